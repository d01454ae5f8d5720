"""Scrapy's downloader without its per-process slots: each request waits for the crawl's turn."""

import asyncio
import time
from functools import partial

from scrapy import Request, signals
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import Response
from twisted.internet.defer import Deferred

from dd_crawler.politeness.health import health_of, retry_after
from dd_crawler.records import FetchError, Health, PostponedError, Turn
from dd_crawler.urls import site_of
from dd_crawler.worker.context import context_of
from dd_crawler.worker.turns import TurnSource

_LONGEST_WAIT = 5  # seconds for a first turn


class Downloader(ScrapyDownloader):
    """A handler calls `request.meta["on_sent"]()`, if it is there, as its request leaves.

    The site's delay counts from that call. Without it, it counts from the end of the download.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._context = context_of(crawler)
        self._context.takes_turns = True
        self._context.upkeep.append(self._note_witnesses)
        self._tasks: set[asyncio.Task[Response | Request]] = set()

    def needs_backout(self) -> bool:
        return False  # the worker claims only what it has room for

    def fetch(self, request: Request) -> Deferred[Response | Request]:  # type: ignore[override]
        task = asyncio.create_task(self._fetch(request))
        self._tasks.add(task)
        self.active.add(request)
        return Deferred.fromFuture(task)

    async def _fetch(self, request: Request) -> Response | Request:
        try:
            if not self._accepting_requests:
                raise DownloadCancelledError("The worker is stopping")
            return await self.middleware.download_async(self.send, request)
        except asyncio.CancelledError:
            raise DownloadCancelledError("The worker is stopping") from None
        finally:
            self.active.discard(request)
            self._tasks.discard(asyncio.current_task())

    async def send(self, request: Request) -> Response:
        """Download in the site's turn, below all middlewares."""
        context = self._context
        if context.turns is None:
            return await self._download_now(request)
        while (response := await self._send_in_turn(request, context.turns)) is None:
            await context.http.uplink.wait(give_up=context.fail)
        await self._context.pacer.admit(len(response.body))
        return response

    async def _send_in_turn(self, request: Request, turns: TurnSource) -> Response | None:
        """None if a crawl's worker has lost its network, which costs the site and page nothing."""
        meta = request.meta
        turn = await self._take_turn(request, turns)
        turn.crawl_delay = meta.get("crawl_delay")
        meta["on_sent"] = partial(turns.start, turn)
        health, pause = Health.UNKNOWN, 0.0
        try:
            response = await self._download_now(request)
            health = health_of(response.status)
            if response.status in (429, 503):
                pause = retry_after(response.headers.get(b"Retry-After"))
                health = Health.STRAINED if pause else health  # a site that names a time is alive
            return response
        except FetchError as error:
            may_wait = self._context.worker and request.method == "GET"
            if may_wait and await self._has_lost_network(request, error):
                return None
            health = error.health
            raise
        finally:
            del meta["on_sent"]
            lease = meta.get("lease")
            if health is Health.DOWN and lease and lease.attempts:
                health = Health.STRAINED  # one broken page, tried again, is not a dead site
            elif health is Health.DOWN and "tests_host" in meta:
                health = Health.UNKNOWN  # nor is one dead host among the site's others
            turns.start(turn)
            turns.end(turn, health, pause)

    async def _note_witnesses(self) -> bool:
        await self._context.http.uplink.note_witnesses(self._context.notes)
        return False

    async def _has_lost_network(self, request: Request, error: FetchError) -> bool:
        http = self._context.http
        # Witnesses are contacted directly, which a worker behind a proxy must not begin to do.
        if not http.routes.proxy_for(request.url, request.meta.get("proxy")):
            await http.uplink.recall_witnesses(self._context.notes)
        return await http.uplink.is_to_blame(error.reason)

    async def _take_turn(self, request: Request, turns: TurnSource) -> Turn:
        """A page whose robots.txt asks for a long delay waits in the frontier: here it would hold
        a place in the worker, and one of MAX_PAGES."""
        lease = request.meta.get("lease") if self._context.worker else None
        is_first = lease and not lease.attempts and "download_latency" not in request.meta
        may_leave = is_first and "leaves_outcome" not in request.meta
        try:
            async with asyncio.timeout(_LONGEST_WAIT if may_leave else None):
                return await turns.take(site_of(request.url))
        except TimeoutError:
            raise PostponedError("site_paused", retry=True) from None

    async def _download_now(self, request: Request) -> Response:
        send, spider = self.signals.send_catch_log, self.crawler.spider
        send(signals.request_reached_downloader, request=request, spider=spider)
        began = time.monotonic()
        try:
            response = await self.handlers.download_request_async(request)
        finally:
            request.meta["download_latency"] = time.monotonic() - began
            send(signals.request_left_downloader, request=request, spider=spider)
        send(signals.response_downloaded, response=response, request=request, spider=spider)
        return response

    async def stop(self) -> int:
        self._accepting_requests = False
        await asyncio.sleep(0)  # a task that has yet to start could not catch its cancellation
        return sum(task.cancel() for task in self._tasks)
