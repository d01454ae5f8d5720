"""Scrapy's downloader without its per-process slots: each request waits for the crawl's turn."""

import asyncio
import time
from functools import partial

from scrapy import Request, signals
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from twisted.internet.defer import Deferred

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.health import health_of, retry_after
from dd_crawler.records import FetchError, Health, PostponedError, Turn
from dd_crawler.urls import host_of, is_onion, site_of
from dd_crawler.worker.context import context_of
from dd_crawler.worker.turns import TurnSource

_LONGEST_WAIT = 5  # seconds for a first turn


class AddressBusyError(IgnoreRequest):
    """Many requests wait for this one's server address, so its page goes back to the frontier."""


def is_unsent(request: Request) -> bool:
    """Whether this is a lease's page, and nothing has been asked of its site for it yet."""
    meta = request.meta
    return "lease" in meta and "download_latency" not in meta and "leaves_outcome" not in meta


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
        except AddressBusyError:
            if lease := request.meta.get("lease"):
                lease.report.is_given_back = True
            raise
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
            await self._wait_for_address(request, turns, turn)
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
        is_leased = self._context.worker and is_unsent(request)
        may_leave = is_leased and not request.meta["lease"].attempts
        try:
            async with asyncio.timeout(_LONGEST_WAIT if may_leave else None):
                return await turns.take(site_of(request.url))
        except TimeoutError:
            raise PostponedError("site_paused", retry=True) from None

    async def _wait_for_address(self, request: Request, turns: TurnSource, turn: Turn) -> None:
        if not request.url.startswith(("http:", "https:")):
            return
        address = await self._address_of(request)
        may_leave = is_unsent(request) or request.meta.get("for_unsent_page", False)
        options = self._context.options(PolitenessOptions)
        if not await turns.admit(turn, address, options, may_leave=may_leave):
            raise AddressBusyError

    async def _address_of(self, request: Request) -> str:
        """Behind a proxy, only names that are looked up anyway go to DNS, which leaves out onions
        and the seeds' hosts. A name then stands for its address."""
        http, host = self._context.http, host_of(request.url)
        proxy = http.routes.proxy_for(request.url, request.meta.get("proxy"))
        if proxy and is_onion(request.url):
            return site_of(request.url)
        if proxy and request.meta.get("seed_host") == host and not host.endswith(".localhost"):
            return host.strip("[]")
        try:
            return (await http.addresses(host))[0]
        except FetchError:
            if not proxy:
                raise
            return host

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
