"""One worker at scale: its start-up, its memory, a million seeds, and slow sites among fast."""

import argparse
import re
import resource
import statistics
import sys
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks.crawlers import settings
from benchmarks.nginx import serve
from benchmarks.processes import Process, redis_server
from tests.support.web import page, tree

COMMAND = (sys.executable, "-m", "dd_crawler")


def write_site(folder: Path, size: int) -> Path:
    """Each page also links to things that are its own, as real ones do, to fill the caches."""
    root = folder / "site"
    root.mkdir()
    for path, html in tree(size).items():
        images = page(*(f"{path}/{n}.png" for n in range(10)), text="Some words. " * 300)
        (root / f"{path[1:]}.html").write_text(html + images)
    return root


def crawl(folder: Path, seeds: Iterable[str], keywords: str = "", **given: object) -> Process:
    with (folder / "seeds.txt").open("w") as file:
        file.writelines(f"{seed}\n" for seed in seeds)
    spider = ["deepdeep", "-a", f"keywords={keywords}"] if keywords else ["dd_crawler"]
    arguments = ["crawl", *spider, "-a", "seeds=seeds.txt", "-o", "gzip:items.jl"]
    given = {"DOMAIN_LIMIT": 1, "RESPONSE_LOG_FILE": "log.jl", **given}
    return Process([*COMMAND, *arguments, *settings(**given)], folder / "worker.log")


def megabytes(process: Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int((re.findall(r"VmRSS:\s+(\d+)", status) or [0])[0]) / 1024


def start_up(folder: Path, _: float) -> None:
    root, first_requests, helps = write_site(folder, 1), [], []
    for run in range(5):
        (folder / str(run)).mkdir()
        with serve(root, folder) as web:
            began = time.time()
            with crawl(folder / str(run), [f"{web.origins[0]}/0"]) as worker:
                worker.wait(60)
            first_requests.append(web.hits()[0].time - began)
        with Process([*COMMAND, "--help"], folder / "help.log") as process:
            helps.append(process.wait(60).wall)
    print(
        f"Start-up, private Redis included: first request after "
        f"{statistics.median(first_requests):.2f} s; --help takes {statistics.median(helps):.2f} s"
    )


def memory(folder: Path, scale: float, keywords: str = "") -> None:
    sites, samples = int(10_000 * scale), []
    with (
        serve(write_site(folder, 50), folder, sites=sites, cookies=True) as web,
        redis_server(folder) as server,
        crawl(
            folder, (f"{origin}/0" for origin in web.origins), keywords, REDIS_URL=server.url
        ) as worker,
    ):
        while not (usage := worker.wait(1)):
            samples.append(megabytes(worker))
        pages, redis_cpu = len(web.pages()), server.process.stop().cpu
    fifths = ", ".join(f"{samples[len(samples) * n // 5 - 2]:.0f}" for n in range(1, 6))
    print(
        f"{pages:,} pages on {sites:,} sites: {fifths} MB after each fifth, {usage.megabytes:.0f} "
        f"MB at most; CPU a page {usage.cpu / pages * 1e3:.2f} ms, and "
        f"{redis_cpu / pages * 1e3:.3f} ms in Redis"
    )


def seeds(folder: Path, scale: float) -> None:
    count = int(1_000_000 * scale)
    with serve(write_site(folder, 1), folder, sites=100) as web, redis_server(folder) as server:
        urls = (f"{web.origins[n % 100]}/0?n={n}" for n in range(count))
        with crawl(folder, urls, REDIS_URL=server.url, DOWNLOAD_DELAY=10) as worker:
            began, client = time.time(), redis.Redis.from_url(server.url)
            while int(client.hget("dd:{dd_crawler:0}:state", "seen") or 0) < count:
                assert not worker.wait(0.1), worker.last_words()
            loaded = time.time() - began
        print(
            f"{count:,} seeds: first request after {web.hits()[0].time - began:.1f} s, all queued "
            f"after {loaded:.0f} s, in {worker.stop().megabytes:.0f} MB"
        )


def slow_sites(folder: Path, _: float) -> None:
    root, times = write_site(folder, 1), []
    for slow_count in (0, 500):
        (run := folder / str(slow_count)).mkdir()
        with (
            serve(root, folder, sites=50) as fast,
            serve(root, folder, sites=100, latency=10) as slow,
        ):
            urls = [f"{slow.origins[50 + n % 50]}/0?n={n}" for n in range(slow_count)]
            urls += [f"{fast.origins[n % 50]}/0?n={n}" for n in range(500)]
            with crawl(run, urls) as worker:
                began = time.time()
                worker.wait(300)
            times.append(fast.hits()[-1].time - began)
    print(
        f"500 URLs on 50 fast sites take {times[0]:.1f} s alone, and {times[1]:.1f} s behind 500 "
        "on 50 sites that answer in 10 s"
    )


PARTS = {
    "start-up": start_up,
    "slow-sites": slow_sites,
    "seeds": seeds,
    "memory": memory,
    "learning-memory": partial(memory, keywords="words"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.worker", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the seeds and sites")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    for name in options.parts or PARTS:
        with TemporaryDirectory(prefix="dd-benchmark-") as folder:
            PARTS[name](Path(folder), options.scale)


if __name__ == "__main__":
    main()
