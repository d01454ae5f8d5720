"""Crawl4AI's best-first crawl, without a browser: `crawl4ai_crawler.py SEED KEYWORDS PAGES LOG`.

It takes one seed, stays on its site, and scores links by the keywords in their URLs.
"""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import TextIO

from crawl4ai import AsyncWebCrawler, CacheMode, CrawlerRunConfig
from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy
from crawl4ai.deep_crawling import BestFirstCrawlingStrategy
from crawl4ai.deep_crawling.scorers import KeywordRelevanceScorer


async def crawl(seed: str, keywords: list[str], pages: int, log: TextIO, folder: Path) -> None:
    strategy = BestFirstCrawlingStrategy(
        max_depth=100, max_pages=pages, url_scorer=KeywordRelevanceScorer(keywords)
    )
    config = CrawlerRunConfig(
        deep_crawl_strategy=strategy, cache_mode=CacheMode.BYPASS, stream=True, verbose=False
    )
    http = AsyncHTTPCrawlerStrategy()
    async with AsyncWebCrawler(crawler_strategy=http, base_directory=str(folder)) as crawler:
        async for result in await crawler.arun(seed, config=config):
            log.write(json.dumps({"time": time.time(), "url": result.url}) + "\n")


if __name__ == "__main__":
    seed, keywords, pages, path = sys.argv[1:]
    with Path(path).open("w") as log:
        asyncio.run(crawl(seed, keywords.split(", "), int(pages), log, Path(path).parent))
