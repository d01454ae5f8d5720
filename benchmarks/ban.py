"""Banning a tenth of the queued URLs by pattern: the time, and the CPU on each side.

First as `ban` does it, which leaves to the workers what it has no time for; then as `ban --wait`.
"""

import argparse
import math
import time

from benchmarks.frontier import empty_frontier, fill, redis_cpu
from dd_crawler.commands.ban import PURGE_SECONDS
from dd_crawler.frontier.steering import ban_urls
from dd_crawler.patterns import Pattern


def ban(urls: int, sites: int, seconds: float) -> None:
    with empty_frontier() as frontier:
        fill(frontier, urls, sites)
        before = time.monotonic(), time.process_time(), redis_cpu(frontier)
        purged = frontier.run(ban_urls(frontier.crawl, "tenth", Pattern("7/x"), seconds))
        print(
            f"{purged.urls:,} of {urls:,} URLs on {sites:,} sites "
            f"({'all' if purged.is_whole else 'not all'} read): "
            f"{time.monotonic() - before[0]:.2f} s; "
            f"{time.process_time() - before[1]:.2f} CPU-s here and "
            f"{redis_cpu(frontier) - before[2]:.2f} in Redis",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ban", description=__doc__)
    parser.add_argument("--sites", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--per-site", type=int, default=1, help="URLs a site (1)")
    given = parser.parse_args()
    for size in given.sites:
        for limit in (PURGE_SECONDS, math.inf):
            ban(size * given.per_site, size, limit)
