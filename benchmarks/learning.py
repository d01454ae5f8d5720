"""What learning costs: `train` on many pages, and Redis's memory for a queued URL."""

import argparse
import asyncio
import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks import sites
from benchmarks.processes import Process, redis_server
from dd_crawler.extract.page import Page
from dd_crawler.focus.model.evidence import WITHOUT_VECTOR
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.records import Candidate

_TOPIC = "Science.Physics"
_EXCERPT = 5000  # characters
_SITES = 1000


def time_training(corpus: Path, pages: int, folder: Path) -> None:
    """The pages are excerpts, which overlap: the precision that it prints means nothing."""
    articles = [
        (Page("http://example.org/", article.html).text, _TOPIC in article.topics)
        for article in sites.read_corpus(corpus)
    ]
    draw = random.Random(0)
    with (folder / "pages.jl").open("w") as file:
        for number, (text, label) in enumerate(draw.choices(articles, k=pages)):
            start = draw.randrange(max(1, len(text) - _EXCERPT))
            excerpt = f"{number} {text[start : start + _EXCERPT]}"
            print(json.dumps({"text": excerpt, "label": label}), file=file)
    command = [sys.executable, "-m", "dd_crawler", "train", "pages", "pages.jl"]
    with Process(command, folder / "train.log") as process:
        usage = process.wait(3600)
        if not usage or usage.status:
            raise SystemExit(process.last_words())
    print(f"train pages, {pages} pages: {usage.cpu:.1f} CPU-s, {usage.megabytes:.0f} MB")


async def queue_urls(url: str, count: int) -> None:
    connection = await Connection.open(RedisOptions(redis_url=url))
    intake = Intake(await Crawl.create(connection, "deepdeep"), CrawlOptions())
    draw = random.Random(0)
    for start in range(0, count, 1000):
        await intake.add(
            Candidate(
                f"https://site{number % _SITES}.org/{number}/".ljust(80, "x"),
                depth=3,
                priority=draw.randrange(30_000),
                parent=draw.randbytes(16),
                evidence=draw.randbytes(WITHOUT_VECTOR),
            )
            for number in range(start, min(count, start + 1000))
        )
    await connection.close()


def weigh_queue(count: int, folder: Path) -> None:
    with redis_server(folder) as server, redis.Redis.from_url(server.url) as client:
        before = client.info("memory")["used_memory"]
        asyncio.run(queue_urls(server.url, count))
        used = client.info("memory")["used_memory"] - before
    print(f"{count} queued URLs of 80 characters on {_SITES} sites: {used / count:.0f} bytes each")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("--corpus", type=Path, help="encyclopedia.jsonl.xz, to time `train` on")
    parser.add_argument("--pages", type=int, default=100_000, help="to train on (100000)")
    parser.add_argument("--urls", type=int, default=1_000_000, help="to queue (1000000)")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="dd-benchmark-") as folder:
        weigh_queue(options.urls, Path(folder))
        if options.corpus:
            time_training(options.corpus, options.pages, Path(folder))


if __name__ == "__main__":
    main()
