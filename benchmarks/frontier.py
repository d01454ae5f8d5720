"""The frontier alone, at scale: Redis's memory a URL, the cost of a claim, the slowest script."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from dd_crawler.frontier.overview import statistics
from dd_crawler.records import Candidate
from dd_crawler.urls import digest
from tests.support.frontier import Frontier
from tests.support.servers import RedisServer

URL_LENGTH = 80
LINKS_PER_PAGE = 20


@contextmanager
def empty_frontier() -> Iterator[Frontier]:
    with (
        TemporaryDirectory(prefix="dd-benchmark-") as folder,
        RedisServer(Path(folder), "--slowlog-log-slower-than", 3000) as server,
        closing(Frontier(server, LEASE_TIMEOUT=3600)) as frontier,
    ):
        server.client.config_set("slowlog-max-len", 1_000_000)
        yield frontier


def links(count: int, sites: int) -> Iterator[Candidate]:
    """As a breadth-first crawl finds them: a page's at a time, at a few depths."""
    together = min(LINKS_PER_PAGE, max(1, count // sites))
    for n in range(count):
        page = n // together
        url = f"https://www.site-{page % sites}.org/articles/{n}/".ljust(URL_LENGTH, "x")
        depth = 1 + 4 * n // count
        yield Candidate(url, depth, -20_000 * depth, digest(str(page)))


def fill(frontier: Frontier, count: int, sites: int) -> None:
    intake, candidates = frontier.worker().intake, links(count, sites)
    while batch := list(islice(candidates, 10_000)):
        frontier.run(intake.add(batch))


def used(frontier: Frontier, times: list[float]) -> int:
    """Redis's memory, once its log of slow calls has been moved to `times`."""
    log = frontier.redis.execute_command("SLOWLOG", "GET", -1)
    times += [entry[2] / 1000 for entry in log if entry[3][0].startswith(b"EVAL")]
    frontier.redis.slowlog_reset()
    return frontier.redis.info("memory")["used_memory"]


def memory(count: int, sites: int) -> None:
    with empty_frontier() as frontier:
        times: list[float] = []
        before = used(frontier, times)
        fill(frontier, count, sites)
        queued = used(frontier, times) - before
        worker = frontier.worker()
        while leases := worker.claim():
            worker.finish(leases)
        assert worker.totals()["items"] == count
        finished = used(frontier, times) - before
        calls = frontier.redis.info("commandstats")["cmdstat_evalsha"]["calls"]
        print(
            f"{count:,} URLs on {sites:,} sites: {queued / count:.1f} B queued, "
            f"{finished / count:.1f} B finished. Of {calls:,} scripts none took over "
            f"{max(times, default=3):.1f} ms, and {sum(ms > 20 for ms in times)} took over 20",
            flush=True,
        )


def claims(sites: int) -> None:
    with empty_frontier() as frontier:
        fill(frontier, max(sites, 100_000), sites)
        worker, spent, claimed = frontier.worker(), 0.0, 0
        for _ in range(300):
            before = redis_cpu(frontier)
            leases = worker.claim()
            spent += redis_cpu(frontier) - before
            claimed += len(leases)
            worker.finish(leases)
        began = time.monotonic()
        frontier.run(statistics(frontier.crawl, 10))
        print(
            f"{sites:,} sites: {spent / claimed * 1e5:.2f} ms of Redis CPU a claim of 100; "
            f"the queue_stats summary takes {time.monotonic() - began:.3f} s",
            flush=True,
        )


def redis_cpu(frontier: Frontier) -> float:
    cpu = frontier.redis.info("cpu")
    return cpu["used_cpu_user"] + cpu["used_cpu_sys"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.frontier", description=__doc__)
    parser.add_argument("--urls", type=int, nargs="*", default=[10**6, 10**7])
    parser.add_argument("--per-site", type=int, default=100, help="URLs a site, for the memory")
    parser.add_argument("--sites", type=int, nargs="*", default=[100, 10**6], help="for claims")
    options = parser.parse_args()
    for count in options.urls:
        memory(count, count // options.per_site)
    for sites in options.sites:
        claims(sites)


if __name__ == "__main__":
    main()
