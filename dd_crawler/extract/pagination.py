"""Which of a page's links lead to its other pages."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from dd_crawler.extract.page import Page

_THREAD = ThreadPoolExecutor(1, "autopager")  # its one model is not safe for several


def _hrefs(html: str) -> list[str]:
    import autopager

    hrefs: list[str] = autopager.urls(html, baseurl=None)
    return hrefs


async def pagination_links(page: Page) -> set[str]:
    hrefs = await asyncio.get_running_loop().run_in_executor(_THREAD, _hrefs, page.html)
    return {url for href in hrefs if (url := page.resolve(href))}
