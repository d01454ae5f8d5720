"""Crawlee's adaptive crawler: `crawlee_adaptive.py SEEDS ITEMS CHROMIUM`."""

import asyncio
import json
import sys
from pathlib import Path
from typing import TextIO

from crawlee import ConcurrencySettings
from crawlee.crawlers import AdaptivePlaywrightCrawler, AdaptivePlaywrightCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

_AT_ONCE = 4  # as many pages as dd-crawler renders at once


async def crawl(seeds: list[str], items: TextIO, chromium: str) -> None:
    crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=_AT_ONCE, desired_concurrency=_AT_ONCE, max_concurrency=_AT_ONCE
        ),
        playwright_crawler_specific_kwargs={
            "browser_launch_options": {"executable_path": chromium, "chromium_sandbox": False},
            "fingerprint_generator": None,
        },
        respect_robots_txt_file=True,
        use_session_pool=False,
        retry_on_blocked=False,
    )

    @crawler.router.default_handler
    async def handle(context: AdaptivePlaywrightCrawlingContext) -> None:
        # It has to be told what a whole page looks like. Over HTTP, a page without one is rendered.
        page = await context.parse_with_static_parser("article h1")
        await context.push_data({"url": context.request.url, "text": page.css("article").get()})
        await context.enqueue_links(strategy="same-hostname")

    await crawler.run(seeds)
    for item in (await crawler.get_data()).items:
        items.write(json.dumps({"url": item["url"], "raw_content": item["text"]}) + "\n")


if __name__ == "__main__":
    seeds, path, chromium = sys.argv[1:]
    with Path(path).open("w") as items:
        asyncio.run(crawl(Path(seeds).read_text().split(), items, chromium))
