"""Decides whether a page that is fetched again has changed, and when it is next due."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.http import Response

from dd_crawler.export.cdr import shown_headers
from dd_crawler.extract.document import DocumentPage
from dd_crawler.extract.page import Page
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Extras, Lease, Outcome
from dd_crawler.refresh.options import RefreshOptions
from dd_crawler.refresh.validators import conditional_headers
from dd_crawler.worker.feature import Component

if TYPE_CHECKING:
    from dd_crawler.refresh.store import StoredPages

logger = logging.getLogger("dd_crawler")
_NO_URLS = (
    "RECRAWL_AFTER cannot revisit the pages that were crawled without it, as Redis kept no URL "
    "that was done. Only `run` can, from its folder; or `reset` the crawl"
)
# A page's interval is RECRAWL_AFTER times its `recrawl_factor`.
_SLOWER, _FASTER = 1.5, 0.5
_MIN_FACTOR, _MAX_FACTOR = 0.25, 16


class ChangeDetector(Component):
    _has_checked = False

    async def on_heartbeat(self) -> bool:
        worker = self._services.worker
        if worker and not self._has_checked and self._services.options(CrawlOptions).recrawl_after:
            self._has_checked = True
            if not self._settings.options(RefreshOptions).stored_pages_file:
                from dd_crawler.refresh.queueing import has_forgotten_pages

                if await has_forgotten_pages(worker.crawl):
                    logger.warning(_NO_URLS)
        return False

    async def on_claimed(self, leases: list[Lease]) -> None:
        for lease in leases:
            if extras := lease.candidate.extras:
                if "revisit" in extras:
                    lease.has_item = False  # it is fetched for more than its links
                if "validators" in extras:  # until a change is seen; a 304 never gets that far
                    self._scale_interval(extras, _SLOWER)

    async def is_unchanged(self, lease: Lease, page: Page, response: Response) -> bool:
        candidate, result = lease.candidate, lease.result
        is_recrawled = result.validators is not None
        if not (is_recrawled or "revisit" in (candidate.extras or ())):
            return False
        extras = candidate.extras = candidate.extras.copy() if candidate.extras else {}
        is_same = await asyncio.wrap_future(
            self._thread.submit(self._compare, extras, page, is_recrawled)
        )
        if not is_same or result.outcome is not Outcome.SUCCESS:
            if "validators" in extras:
                self._scale_interval(extras, _FASTER / _SLOWER)
            return False
        result.end(Outcome.NOT_MODIFIED, "same_content")
        # With no new item, the response log is where the next refresh finds these.
        if validators := conditional_headers(shown_headers(dict.items(response.headers))):
            result.facts["validators"] = validators
        return True

    def _compare(self, extras: Extras, page: Page, is_recrawled: bool) -> bool:
        """Also leaves the page's digest in `extras`, for its next visit."""
        from dd_crawler.refresh.versions import PageVersion

        digest = extras.get("content")
        store = None if digest else self._stored
        stored = store.content_of(page.url, page.html) if store else None
        if stored == page.html and not is_recrawled:
            return True
        is_html = not isinstance(page, DocumentPage)
        now = PageVersion.of(page.html, is_html=is_html)
        extras["content"] = now.digest(page.url)
        if stored is None:
            return bool(extras["content"] == digest)
        return now.has_content_of(PageVersion.of(stored, is_html=is_html))

    def _scale_interval(self, extras: Extras, by: float) -> None:
        """Only a crawl that goes on refreshing adapts. It must not seem idle, or it would end."""
        options = self._services.options(CrawlOptions)
        factor = extras.pop("recrawl_factor", 1) * by
        if options.recrawl_after and (idle := options.scheduler_idle_before_close):
            most = min(_MAX_FACTOR, max(1, 0.9 * idle / options.recrawl_after))
            extras["recrawl_factor"] = min(most, max(_MIN_FACTOR, factor))

    @cached_property
    def _thread(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, "refresh")

    @cached_property
    def _stored(self) -> "StoredPages | None":
        from dd_crawler.refresh.store import StoredPages

        name = self._settings.options(RefreshOptions).stored_pages_file
        return StoredPages(Path(name)) if name and Path(name).is_file() else None
