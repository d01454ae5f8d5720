"""One real crawl over HTTP, in one order."""

import asyncio
import json
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks.crawlers import offline_crawl4ai, settings
from benchmarks.harvest.webs import Pages, Topic
from benchmarks.processes import Process, redis_server
from dd_crawler.control.reviewing import model_of_crawl
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.options.redis import RedisOptions

_IN_FLIGHT = 8
_TIMEOUT = 900


@dataclass(frozen=True)
class Order:
    spider: str
    arguments: tuple[str, ...] = ()
    workers: int = 1


ORDERS = {
    "breadth-first": Order("dd_crawler"),
    "anchor-n-grams": Order("anchor-n-grams", ("page_clf",)),
    "best-first": Order("best-first", ("page_clf",)),
    "crawl4ai": Order("", ("keywords",)),
    "seeds": Order("deepdeep"),
    "keywords": Order("deepdeep", ("keywords",)),
    "page_clf": Order("deepdeep", ("page_clf",)),
    "topic": Order("deepdeep", ("topic",)),
    "topic+page_clf": Order("deepdeep", ("topic", "page_clf")),
    "3-workers": Order("deepdeep", ("page_clf",), workers=3),
    "oracle": Order("oracle", ("distances",)),
}


@dataclass(frozen=True)
class Crawled:
    urls: list[str]  # the first that were fetched, up to the budget
    scores: dict[str, float | None]
    model: FocusModel | None = None  # of a crawl by a sentence alone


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
) -> Crawled:
    """`given` has a value for each spider argument.

    With `defaults`, the crawler keeps its own concurrency and delay.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dd-harvest-")))
        server = stack.enter_context(redis_server(folder))
        workers = []
        for number in reversed(range(order.workers)):
            command = [sys.executable, "-m", "dd_crawler", "crawl", order.spider]
            command += [
                word for name in order.arguments for word in ("-a", f"{name}={given[name]}")
            ]
            if not number:  # the others are ready by now, so that all take part from the start
                _wait_for_workers(server.url, order.workers - 1)
                command += ["-a", f"seeds={given['seeds']}"]
            command += settings(
                SPIDER_MODULES="dd_crawler.spiders,dd_crawler.focus.spider,benchmarks.harvest.spiders",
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
        crawled = _finish(workers, folder, budget)
        if order.arguments != ("topic",):
            return crawled
        options = RedisOptions.read({"REDIS_URL": server.url})
        return replace(crawled, model=asyncio.run(model_of_crawl("deepdeep", options)))


def crawl4ai(python: Path, seed: str, keywords: str, budget: int) -> Crawled:
    script = Path(__file__).parents[1] / "rivals/crawl4ai_crawler.py"
    with TemporaryDirectory(prefix="dd-harvest-") as name:
        folder = Path(name)
        command = [python, script, seed, keywords, budget, folder / "0.jl"]
        with Process([*offline_crawl4ai(folder), *command], folder / "0.log") as process:
            return _finish([process], folder, budget)


def _finish(workers: list[Process], folder: Path, budget: int) -> Crawled:
    for worker in workers:
        usage = worker.wait(_TIMEOUT)
        if not usage or usage.status:
            raise SystemExit(f"A crawler failed:\n{worker.last_words()}")
    logs = [path.read_text().splitlines() for path in folder.glob("*.jl")]
    lines = sorted((json.loads(line) for log in logs for line in log), key=lambda x: x["time"])
    scores = {line["url"]: line.get("score") for line in lines[:budget]}
    return Crawled([line["url"] for line in lines[:budget]], scores)


def _wait_for_workers(url: str, count: int) -> None:
    deadline = time.monotonic() + 60
    with redis.Redis.from_url(url) as client:
        while client.zcard("dd:{deepdeep:0}:workers") < count and time.monotonic() < deadline:
            time.sleep(0.05)
