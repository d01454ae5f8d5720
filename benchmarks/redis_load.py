"""What a crawl asks of Redis: round trips, commands and CPU a page, with one worker and two."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks import sites
from benchmarks.crawlers import settings
from benchmarks.nginx import serve
from benchmarks.processes import CHECKOUT, Process, redis_server
from benchmarks.worker import COMMAND, write_site


def crawl(folder: Path, root: Path, workers: int, options: argparse.Namespace) -> None:
    count = options.slow_sites or options.sites
    pace = settings(CONCURRENT_REQUESTS=1000 // workers)
    if not options.slow_sites:
        pace = settings(CONCURRENT_REQUESTS=16 * count // workers, DOWNLOAD_DELAY=0)
        pace += settings(CONCURRENT_REQUESTS_PER_DOMAIN=16)
    first = "0" if options.slow_sites else "index.html"
    with (
        serve(root, folder, sites=count, latency=0.2 if options.slow_sites else 0) as web,
        redis_server(folder) as server,
        redis.Redis.from_url(server.url) as client,
        ExitStack() as stack,
    ):
        (folder / "seeds.txt").write_text("".join(f"{o}/{first}\n" for o in web.origins))
        command = [*COMMAND, "crawl", "dd_crawler", "-a", "seeds=seeds.txt", *pace]
        command += settings(REDIS_URL=server.url, DOMAIN_LIMIT=1)
        env = {"PYTHONPATH": str(options.code)}
        processes = [
            stack.enter_context(Process([*command, "-o", f"{n}.jl"], folder / f"{n}.log", env))
            for n in range(workers)
        ]
        worker_cpu = 0.0
        for process in processes:
            usage = process.wait(600)
            if not usage or usage.status:
                raise SystemExit(process.last_words())
            worker_cpu += usage.cpu
        calls = {name[8:]: each["calls"] for name, each in client.info("commandstats").items()}
        trips = client.info("stats")["total_reads_processed"]
        pages, redis_cpu = len(web.pages()), server.process.stop().cpu
    print(
        f"{workers} worker(s), {pages:,} pages. A page: {worker_cpu / pages * 1e6:.0f} µs in "
        f"workers, {redis_cpu / pages * 1e6:.0f} µs in Redis, {trips / pages:.3f} round trips, "
        f"{sum(calls.values()) / pages:.1f} commands"
    )
    commonest = sorted(calls, key=calls.__getitem__, reverse=True)[:12]
    print("  " + ", ".join(f"{name} {calls[name] / pages:.2f}" for name in commonest), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.redis_load", description=__doc__)
    parser.add_argument("--sites", type=int, default=8, help="copies of the PostgreSQL manual (8)")
    parser.add_argument("--slow-sites", type=int, help="or so many at default politeness")
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 2])
    parser.add_argument("--code", type=Path, default=CHECKOUT, help="another checkout to run")
    options = parser.parse_args()
    for workers in options.workers:
        with TemporaryDirectory(prefix="dd-benchmark-") as scratch:
            folder = Path(scratch)
            root = write_site(folder, 10) if options.slow_sites else sites.manual("postgresql")
            crawl(folder, root, workers, options)


if __name__ == "__main__":
    main()
