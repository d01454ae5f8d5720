"""`dd_crawler.crawl`."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Mapping
from typing import Self, Unpack

from dd_crawler.library.background import BackgroundRun, Ending
from dd_crawler.library.keywords import CrawlKeywords, File
from dd_crawler.library.page import Page
from dd_crawler.library.stored import SavedCursor, each_page_after

logger = logging.getLogger("dd_crawler")
_POLL = 0.05


def crawl(seeds: File | Iterable[File] = (), **options: Unpack[CrawlKeywords]) -> "Crawl":
    """Crawl as `dd-crawler run` does, and yield each page once it is stored.

    `seeds` are URLs, hosts or seed files, and `options` are the flags of `run`, such as `topic`,
    `max_pages` and `delay`. The crawl starts when a `for` or `async for` loop does, and stops when
    the loop is left. With `output`, a later call resumes; without it, nothing is left behind.
    The loop raises UserError for bad input, or if no page could be crawled.
    """
    return Crawl(seeds, options)


class Crawl:
    """The pages of one run. Like any iterator, it can be gone through once."""

    def __init__(self, seeds: object, options: Mapping[str, object]) -> None:
        # Generators refer to this and not to the Crawl, so that dropping either stops the workers.
        self._reader = _Reader(seeds, options)
        self._iterator: Generator[Page] | None = None
        self._async_iterator: AsyncGenerator[Page] | None = None

    @property
    def ending(self) -> Ending | None:
        """What was stored, and what is missing. None until the crawl has ended or been left."""
        return self._reader.ending

    def __iter__(self) -> Iterator[Page]:
        # The loop holds the only reference, so leaving it closes the generator.
        iterator, self._iterator = self._iterator, None
        return iterator or _pages(self._reader)

    def __next__(self) -> Page:
        self._iterator = self._iterator or _pages(self._reader)
        return next(self._iterator)

    def __aiter__(self) -> AsyncGenerator[Page]:
        iterator, self._async_iterator = self._async_iterator, None
        return iterator or _async_pages(self._reader)

    async def __anext__(self) -> Page:
        self._async_iterator = self._async_iterator or _async_pages(self._reader)
        return await anext(self._async_iterator)

    def wait(self) -> Ending:
        """Crawl to the end without yielding pages, as for `read` afterwards."""
        reader = self._reader
        try:
            while not reader.has_ended(_POLL):
                pass
            return reader.finish()
        finally:
            reader.close()

    def close(self) -> None:
        """Stop the crawl, and wait for its processes to end."""
        self._reader.close()

    async def aclose(self) -> None:
        await self._reader.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class _Reader:
    """Starts the run when first asked, and follows its folder."""

    def __init__(self, seeds: object, options: Mapping[str, object]) -> None:
        self.is_closed = False
        self._seeds, self._options = seeds, options
        self._run: BackgroundRun | None = None
        self._saved: SavedCursor | None = None
        self._pages: Iterator[tuple[Page, str]] = iter(())

    @property
    def ending(self) -> Ending | None:
        return self._run.ending if self._run and self._run.has_ended() else None

    def has_ended(self, timeout: float = 0) -> bool:
        if self.is_closed:
            return True
        self._run = self._run or BackgroundRun(self._seeds, self._options)
        return self._run.has_ended(timeout)

    def next_page(self) -> tuple[Page, str] | None:
        """A page and the cursor after it, or None if no more is stored for now."""
        from dd_crawler.library import extraction  # noqa: F401, as it can load while the run starts

        if self.is_closed or not (self._run and self._run.folder):
            return None
        self._saved = self._saved or SavedCursor(self._run.folder)
        if not (found := next(self._pages, None)):
            self._pages = each_page_after(self._run.folder, self._saved.cursor)
            found = next(self._pages, None)
        return found

    def hand_over(self, page: Page, cursor: str) -> Page:
        assert self._saved
        self._saved.save(cursor)
        return page

    def finish(self) -> Ending:
        """Once the run has ended: raise its error, or warn of what is missing."""
        ending = (self._run and self._run.poll()) or Ending("Stopped before it began.")
        if ending.missing and not self.is_closed:
            logger.warning("%s", ending.summary)
        return ending

    def close(self) -> None:
        self.is_closed = True
        if self._run:
            self._run.close()

    async def aclose(self) -> None:
        if self._run:
            self._run.stop()  # at once, as the wait may be cancelled
        await asyncio.to_thread(self.close)


def _pages(reader: _Reader) -> Generator[Page]:
    try:
        timeout = 0.0
        while not reader.is_closed:
            has_ended = reader.has_ended(timeout)  # first, so that its last pages are read
            if found := reader.next_page():
                yield reader.hand_over(*found)
            elif has_ended:
                reader.finish()
                return
            timeout = 0 if found else _POLL
    finally:
        reader.close()


async def _async_pages(reader: _Reader) -> AsyncGenerator[Page]:
    try:
        while not reader.is_closed:
            has_ended = reader.has_ended()
            if found := await asyncio.to_thread(reader.next_page):
                yield reader.hand_over(*found)
            elif has_ended:
                reader.finish()
                return
            else:
                await asyncio.sleep(_POLL)
    finally:
        await reader.aclose()
