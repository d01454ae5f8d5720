"""Crawl4AI to Markdown, breadth-first and with no browser: `crawl4ai_markdown.py SEEDS ITEMS`."""

import asyncio
import json
import sys
from pathlib import Path
from typing import TextIO

from crawl4ai import AsyncWebCrawler, CacheMode, CrawlerRunConfig
from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy
from crawl4ai.deep_crawling import BFSDeepCrawlStrategy


async def crawl(seeds: list[str], items: TextIO, folder: Path) -> None:
    http = AsyncHTTPCrawlerStrategy()
    async with AsyncWebCrawler(crawler_strategy=http, base_directory=str(folder)) as crawler:
        for seed in seeds:
            config = CrawlerRunConfig(
                deep_crawl_strategy=BFSDeepCrawlStrategy(max_depth=100),
                cache_mode=CacheMode.BYPASS,
                semaphore_count=16,
                mean_delay=0,
                max_range=0,
                stream=True,
                verbose=False,
            )
            async for result in await crawler.arun(seed, config=config):
                if result.success:
                    items.write(json.dumps({"url": result.url, "markdown": result.markdown}) + "\n")


if __name__ == "__main__":
    seeds, path = map(Path, sys.argv[1:])
    with path.open("w") as items:
        asyncio.run(crawl(seeds.read_text().split(), items, path.parent))
