"""Crawlee with Parsel and its in-memory queue: `crawlee_crawler.py SEEDS ITEMS CONCURRENCY`."""

import asyncio
import gzip
import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient


async def crawl(seeds: list[str], items: TextIO, concurrency: int) -> None:
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        http_client=ImpitHttpClient(verify=False),
        # Left to itself, it starts with few requests and backs off when the CPU is busy.
        concurrency_settings=ConcurrencySettings(
            min_concurrency=concurrency,
            desired_concurrency=concurrency,
            max_concurrency=concurrency,
        ),
        respect_robots_txt_file=True,
        # No site here blocks anyone, so it is spared the cost of watching for that.
        use_session_pool=False,
        retry_on_blocked=False,
    )

    @crawler.router.default_handler
    async def handle(context: ParselCrawlingContext) -> None:
        response = context.http_response
        if "html" not in response.headers.get("content-type", ""):
            return
        item = {
            "url": context.request.url,
            "timestamp_crawl": datetime.now(UTC).isoformat(),
            "response_headers": dict(response.headers),
            "raw_content": (await response.read()).decode(errors="replace"),
        }
        items.write(json.dumps(item) + "\n")
        await context.enqueue_links(strategy="same-hostname")

    await crawler.run(seeds)


if __name__ == "__main__":
    seeds, path, concurrency = sys.argv[1:]
    with gzip.open(path, "wt", 1) if path.endswith(".gz") else Path(path).open("w") as items:
        asyncio.run(crawl(Path(seeds).read_text().split(), items, int(concurrency)))
