"""Skips what the URL store says is covered, and tells it what this crawl covers."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.frontier.overview import overview_of
from dd_crawler.records import Lease
from dd_crawler.url_store.options import UrlStoreOptions
from dd_crawler.worker.feature import Component
from dd_crawler.worker.outcomes import LeaseDone, give_back
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

if TYPE_CHECKING:
    from dd_crawler.url_store.tracker import CoverageTracker

_STOP_GRACE = 2  # seconds that a worker which was told to stop still gives the store


class UrlStoreMiddleware(Component):
    """It does nothing outside a crawl, as in `scrape`."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        extras.require("grpc")
        from dd_crawler.url_store.client import Client

        self._client = Client(self._settings.options(UrlStoreOptions))
        self._tracker: CoverageTracker | None = None
        self._saving: set[asyncio.Task[None]] = set()
        crawler.signals.connect(self._closed, signals.spider_closed)

    def on_start(self, services: Services) -> None:
        from dd_crawler.url_store.tracker import CoverageTracker

        super().on_start(services)
        if services.worker:
            self._tracker = CoverageTracker(services, services.worker.crawl, self._client)

    async def on_heartbeat(self) -> bool:
        return await self._tracker.requeue_if_needed() if self._tracker else False

    async def process_request(self, request: Request) -> None:
        if self._tracker and (lease := _lease_of(request)):
            try:
                is_covered = await self._tracker.skips(lease)
            except UserError as error:
                self._services.fail(error)
                raise give_back(request) from None
            if is_covered:
                raise LeaseDone

    def process_response(self, request: Request, response: Response) -> Response:
        if self._tracker and (lease := _lease_of(request)):
            self._tracker.note_page(lease, page_of(response.request or request, response))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        if self._tracker and (lease := _lease_of(request)):
            self._tracker.note_redirect(lease)

    def on_leases_ended(self, leases: list[Lease]) -> None:
        if self._tracker and (records := self._tracker.records_of(leases)):
            task = asyncio.create_task(self._or_fail(self._tracker.save_pages(records)))
            self._saving.add(task)
            task.add_done_callback(self._saving.discard)

    async def _or_fail(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except UserError as error:
            self._services.fail(error)

    async def _closed(self, reason: str) -> None:
        if not self._tracker:
            await self._client.close()
            return
        worker, was_stopped = self._services.worker, reason in ("shutdown", "error")
        try:
            if self._saving:
                await asyncio.wait(self._saving, timeout=_STOP_GRACE if was_stopped else None)
            if was_stopped or self._services.shutdown.error or not worker:
                return
            # Each worker leaves before it adds its last records, so the last to add finds none.
            if not (await overview_of(worker.crawl)).workers:
                await self._tracker.save_depths()
        except UserError as error:
            self._services.shutdown.record_error(error)
        finally:
            for task in self._saving:
                task.cancel()
            await self._client.close()


def _lease_of(request: Request) -> Lease | None:
    """Only for a link's own request: not a second try at it, nor one that a spider yielded."""
    state = state_of(request)
    return None if state.cookie_redirects else state.page_lease
