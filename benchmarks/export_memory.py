"""Measures the memory of `export` on many small made-up items."""

import argparse
import random
import string
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from isal import igzip

from benchmarks.processes import Process

_PAGES_PER_SITE = 1000
_COPY_EVERY = 10


def write_items(path: Path, count: int) -> None:
    """Pages of about 400 bytes. Every tenth is a copy of the one before it."""
    draw, html = random.Random(0), ""
    words = ["".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    with igzip.open(path, "wb") as file:  # type: ignore[no-untyped-call]
        for n in range(count):
            if n % _COPY_EVERY != 1:
                text = " ".join(draw.choices(words, k=40))
                html = f"<title>Page {n}</title><nav><a href=/>Home</a></nav><p>{text}.</p>"
            url = f"http://site{n // _PAGES_PER_SITE}.example/{n}"
            item = {"url": url, "timestamp_crawl": "2026-01-01T00:00:00Z", "raw_content": html}
            file.write(orjson.dumps(item) + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=int, nargs="*", default=[100_000, 1_000_000])
    for count in parser.parse_args().items:
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_items(folder / "items.jl.gz", count)
            export = ["export", "items.jl.gz", "-o", "corpus.parquet"]
            with Process([sys.executable, "-m", "dd_crawler", *export], folder / "log") as process:
                usage = process.wait(float("inf"))
            if not usage or usage.status:
                raise SystemExit(process.last_words())
            print(
                f"{count:,} items: {usage.megabytes:.0f} MB in the largest process, "
                f"{usage.cpu:.0f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    main()
