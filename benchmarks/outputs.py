"""Times a crawl with each kind of output, on made-up sites of two sizes."""

import argparse
import gzip
import random
import string
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.nginx import serve
from benchmarks.processes import CHECKOUT, Process, redis_server

_OUTPUTS = {
    "items": [],
    "items with text": ["ITEM_TEXT=1"],
    "example pipeline": ["ITEM_TEXT=1", f"PIPELINE_FILE={CHECKOUT}/examples/pipeline.py"],
    "WARC": ["WARC_FILE=pages.warc.gz"],
    "media": ["FILES_STORE=files"],
}
_FAN_OUT = 20
_IMAGES = 2


def write_site(root: Path, pages: int) -> None:
    """Pages of 15 kB. Each shows the one logo, and two images of its own of 20 kB."""
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    root.mkdir()
    (root / "logo.png").write_bytes(draw.randbytes(20_000))
    for n in range(pages):
        children = range(n * _FAN_OUT + 1, min(pages, (n + 1) * _FAN_OUT + 1))
        parts = [f"<title>{n}</title><img src=logo.png>"]
        parts += [f"<a href={child}.html>more</a>" for child in children]
        parts += [f"<p>{' '.join(draw.choices(words, k=50))}</p>" for _ in range(42)]
        for image in range(_IMAGES):
            (root / f"{n}-{image}.png").write_bytes(draw.randbytes(20_000))
            parts.append(f"<img src={n}-{image}.png>")
        (root / f"{n}.html").write_text("".join(parts))


def check(folder: Path, output: str, pages: int) -> None:
    with (folder / "items.jl").open("rb") as items:
        counts = {"items": (sum(1 for _ in items), pages)}
    if output == "WARC":
        with gzip.open(folder / "pages.warc.gz") as lines:
            counts["records"] = sum(line == b"WARC-Type: response\r\n" for line in lines), pages
    if output == "media":
        counts["files"] = len(list((folder / "files").iterdir())), pages * _IMAGES + 1
    for name, (found, wanted) in counts.items():
        if found != wanted:
            raise SystemExit(f"{output}: {found} {name} of {wanted}")


def measure(root: Path, output: str, pages: int) -> str:
    with TemporaryDirectory(prefix="dd-benchmark-") as name:
        folder = Path(name)
        with serve(root, folder) as web, redis_server(folder) as redis:
            (folder / "seeds.txt").write_text(f"{web.origins[0]}/0.html")
            settings = [f"REDIS_URL={redis.url}", "DOWNLOAD_DELAY=0", "DOMAIN_LIMIT=1"]
            settings += ["CONCURRENT_REQUESTS_PER_DOMAIN=16", *_OUTPUTS[output]]
            command = [sys.executable, "-m", "dd_crawler", "crawl", "dd_crawler", "-o", "items.jl"]
            command += ["-a", "seeds=seeds.txt", *(f"--set={setting}" for setting in settings)]
            with Process(command, folder / "output") as worker:
                usage = worker.wait(600)
                if not usage or usage.status:
                    raise SystemExit(f"{output} failed:\n{worker.last_words()}")
            cpu = usage.cpu + redis.process.stop().cpu
        check(folder, output, pages)
    return f"| {output} | {pages:,} | {cpu:.1f} | {usage.wall:.1f} | {usage.megabytes:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.outputs", description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--outputs", nargs="+", choices=_OUTPUTS, default=list(_OUTPUTS))
    options = parser.parse_args()
    print("| output | pages | CPU-s with Redis | wall s | MB |\n|---|---|---|---|---|")
    for pages in options.pages:
        with TemporaryDirectory(prefix="dd-benchmark-") as folder:
            write_site(Path(folder, "site"), pages)
            for output in options.outputs:
                print(measure(Path(folder, "site"), output, pages), flush=True)


if __name__ == "__main__":
    main()
