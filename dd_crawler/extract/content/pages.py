"""The main content of a page that has just been fetched. The extractor loads at its first use."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from dd_crawler.extract.document import DocumentPage
from dd_crawler.extract.nodes import parse_html
from dd_crawler.extract.page import Page

_LARGE_PAGE = 50_000  # characters; a smaller page takes a few milliseconds at most


@dataclass(frozen=True, slots=True)
class Content:
    text: str
    markdown: str  # empty unless it was asked for


async def content_of(page: Page, *, with_markdown: bool = False) -> Content:
    if isinstance(page, DocumentPage):
        text = page.content.strip()
        return Content(text, text if with_markdown else "")
    if len(page.html) < _LARGE_PAGE:
        return _extract(page.html, page.base, with_markdown)
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_thread(), _extract, page.html, page.base, with_markdown)


@cache
def _thread() -> ThreadPoolExecutor:
    """Only one: more would each hold a large tree, and take turns with the event loop."""
    return ThreadPoolExecutor(1, "main-content")


@cache
def _use_one_blas_thread() -> None:
    """The arrays are small, and idle BLAS threads spin on cores that other workers need."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)


def _extract(html: str, base: str, with_markdown: bool) -> Content:
    from dd_crawler.extract.content.main import PageBlocks

    _use_one_blas_thread()
    content = PageBlocks(parse_html(html)).main_content()
    return Content(content.text, content.markdown(base) if with_markdown else "")
