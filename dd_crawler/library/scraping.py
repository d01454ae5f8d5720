"""`dd_crawler.scrape`."""

import asyncio
from typing import Unpack

from dd_crawler.library.child import ChildCommand
from dd_crawler.library.keywords import ScrapeKeywords
from dd_crawler.library.page import Page


def scrape(url: str, **options: Unpack[ScrapeKeywords]) -> Page:
    """Fetch one page as `dd-crawler scrape` does. If there is none, UserError says why."""
    return _page_from(ChildCommand("scrape", url, options))


async def scrape_async(url: str, **options: Unpack[ScrapeKeywords]) -> Page:
    """`scrape`, without blocking the event loop."""
    child = ChildCommand("scrape", url, options)
    try:
        return await asyncio.to_thread(_page_from, child)
    finally:
        child.stop()


def _page_from(child: ChildCommand) -> Page:
    from dd_crawler.library.extraction import page_of  # it loads while the page is fetched

    child.wait()
    child.stdout.seek(0)
    return page_of(child.stdout.read())
