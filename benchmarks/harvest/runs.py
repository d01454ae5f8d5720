"""One real crawl over HTTP, in one order."""

import json
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks.crawlers import settings
from benchmarks.harvest.webs import Pages, Topic
from benchmarks.processes import Process, redis_server

_IN_FLIGHT = 8
_TIMEOUT = 900


@dataclass(frozen=True)
class Order:
    spider: str
    argument: str = ""
    workers: int = 1


ORDERS = {
    "breadth-first": Order("dd_crawler"),
    "anchor-n-grams": Order("anchor-n-grams", "page_clf"),
    "best-first": Order("best-first", "page_clf"),
    "seeds": Order("deepdeep"),
    "keywords": Order("deepdeep", "keywords"),
    "page_clf": Order("deepdeep", "page_clf"),
    "3-workers": Order("deepdeep", "page_clf", workers=3),
    "oracle": Order("oracle", "distances"),
}


def distances_to(topic: Topic, pages: Pages) -> dict[str, int]:
    """For the oracle: the fewest links from each page to a relevant one."""
    parents = defaultdict(list)
    for url, links in pages.links.items():
        for link in links:
            parents[link].append(url)
    distances = dict.fromkeys(topic.relevant, 0)
    for url in (reached := list(distances)):
        for parent in parents[url]:
            if parent not in distances:
                distances[parent] = distances[url] + 1
                reached.append(parent)
    return distances


def crawl(
    order: Order, given: dict[str, object], scope: dict[str, object], budget: int, defaults: bool
) -> list[str]:
    """The first URLs that were fetched. `given` has a value for each spider argument.

    With `defaults`, the crawler keeps its own concurrency and delay.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dd-harvest-")))
        server = stack.enter_context(redis_server(folder))
        workers = []
        for number in reversed(range(order.workers)):
            command = [sys.executable, "-m", "dd_crawler", "crawl", order.spider]
            command += ["-a", f"{order.argument}={given[order.argument]}"] if order.argument else []
            if not number:  # the others are ready by now, so that all take part from the start
                _wait_for_workers(server.url, order.workers - 1)
                command += ["-a", f"seeds={given['seeds']}"]
            command += settings(
                SPIDER_MODULES="dd_crawler.spiders,benchmarks.harvest.spiders",
                REDIS_URL=server.url,
                RESPONSE_LOG_FILE=folder / f"{number}.jl",
                MAX_PAGES=budget,
                SCHEDULER_IDLE_BEFORE_CLOSE=60 if number else 0,
                **scope,
            )
            if not defaults:
                command += settings(
                    CONCURRENT_REQUESTS=len(range(number, _IN_FLIGHT, order.workers)),
                    CONCURRENT_REQUESTS_PER_DOMAIN=_IN_FLIGHT,
                    DOWNLOAD_DELAY=0,
                )
            workers.append(stack.enter_context(Process(command, folder / f"{number}.log")))
        for worker in workers:
            usage = worker.wait(_TIMEOUT)
            if not usage or usage.status:
                raise SystemExit(f"A {order.spider} worker failed:\n{worker.last_words()}")
        logs = [path.read_text().splitlines() for path in folder.glob("*.jl")]
        lines = sorted((json.loads(line) for log in logs for line in log), key=lambda x: x["time"])
        return [line["url"] for line in lines[:budget]]


def _wait_for_workers(url: str, count: int) -> None:
    deadline = time.monotonic() + 60
    with redis.Redis.from_url(url) as client:
        while client.zcard("dd:{deepdeep:0}:workers") < count and time.monotonic() < deadline:
            time.sleep(0.05)
