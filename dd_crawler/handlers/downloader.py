"""Scrapy's downloader without its per-process slots: each request waits for a permit."""

import asyncio
import time
from collections.abc import Awaitable
from functools import partial

from scrapy import Request, signals
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import Response
from twisted.internet.defer import Deferred

from dd_crawler.handlers.http import HttpHandler
from dd_crawler.handlers.middleware_chain import MiddlewareChain
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.health import health_of, retry_after
from dd_crawler.records import FetchError, Health, Permit, PostponedError
from dd_crawler.urls import site_of
from dd_crawler.worker.feature import Feature, start_features
from dd_crawler.worker.outcomes import LeaseDone, give_back
from dd_crawler.worker.permits import PermitSource
from dd_crawler.worker.request_state import RequestState, is_unsent, lease_of, state_of
from dd_crawler.worker.runtime import runtime_of
from dd_crawler.worker.services import Services

_LONGEST_WAIT = 5  # seconds for a page's first permit
_HANDLER_KEYS = frozenset(("download_handler", "body_file"))


class AddressBusyError(LeaseDone):
    """Many requests wait for this one's server address, so its page goes back to the frontier."""


class Downloader(ScrapyDownloader, Feature):
    """A handler calls `state_of(request).on_sent()`, if it is there, as its request leaves.

    The site's delay counts from that call. Without it, it counts from the end of the download.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.middleware.__class__ = MiddlewareChain  # its middlewares must not be built twice
        self._runtime = runtime_of(crawler)
        self._runtime.has_our_downloader = True
        self._runtime.hooks.append(self)
        crawler.signals.connect(self._start_if_alone, signals.spider_opened)
        self._tasks: set[asyncio.Task[object]] = set()

    def _start_if_alone(self) -> None:
        """Scrapy's `fetch` and `view` run our spiders without our scheduler."""
        if not self._runtime.is_started:
            start_features(self._runtime, Services.outside_crawl(self._runtime))

    def needs_backout(self) -> bool:
        return False  # the worker claims only what it has room for

    def fetch(self, request: Request) -> Deferred[Response | Request]:  # type: ignore[override]
        return Deferred.fromFuture(asyncio.create_task(self.download(request)))

    async def download(self, request: Request) -> Response | Request:
        """Through all the middlewares. `stop` cancels the task that is in here."""
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        self.active.add(request)
        try:
            if not self._accepting_requests:
                raise DownloadCancelledError("The worker is stopping")
            return await self.middleware.download_async(self.send, request)
        except AddressBusyError:  # also from the request for its robots.txt
            give_back(request)
            raise
        except (asyncio.CancelledError, DownloadCancelledError):
            give_back(request)
            raise DownloadCancelledError("The worker is stopping") from None
        finally:
            self.active.discard(request)
            self._tasks.discard(task)

    async def send(self, request: Request) -> Response:
        """Download with a permit for the site, below all middlewares."""
        services = self._services
        while (response := await self._send_with_permit(request, services.permits)) is None:
            await services.http.connectivity.wait(give_up=services.fail)
        await services.pacer.admit(len(response.body))
        return response

    async def _send_with_permit(self, request: Request, permits: PermitSource) -> Response | None:
        """None if a crawl's worker has lost its network, which costs the site and page nothing."""
        state = state_of(request)
        site, worker = site_of(request.url), self._services.worker
        permit = (worker and worker.permits.take_spare(site)) or await self._wait_for_permit(
            request, site
        )
        permit.crawl_delay = state.crawl_delay
        state.on_sent = partial(permits.start, permit)
        health, pause = Health.UNKNOWN, 0.0
        try:
            await self._wait_for_address(request, state, permit)
            response = await self._download_now(request, state)
            health = health_of(response.status)
            if response.status in (429, 503):
                pause = retry_after(response.headers.get(b"Retry-After"))
                health = Health.STRAINED if pause else health  # a site that names a time is alive
            return response
        except FetchError as error:
            may_wait = self._services.worker and request.method == "GET"
            if may_wait and await self._has_lost_network(request, error):
                return None
            health = error.health
            raise
        finally:
            state.on_sent = None
            lease = state.lease
            if health is Health.DOWN and lease and lease.attempts:
                health = Health.STRAINED  # one broken page, tried again, is not a dead site
            elif health is Health.DOWN and state.probes_host:
                health = Health.UNKNOWN  # nor is one dead host among the site's others
            permits.start(permit)
            permits.end(permit, health, pause)

    async def on_heartbeat(self) -> bool:
        await self._services.http.connectivity.save_probe_hosts(self._services.kv)
        return False

    async def _has_lost_network(self, request: Request, error: FetchError) -> bool:
        http = self._services.http
        # Probe hosts are contacted directly, which a worker behind a proxy must not begin to do.
        if not http.routes.proxy_for(request.url, request.meta.get("proxy")):
            await http.connectivity.load_probe_hosts(self._services.kv)
        return await http.connectivity.is_to_blame(error.reason)

    async def _wait_for_permit(self, request: Request, site: str) -> Permit:
        """A page whose robots.txt asks for a long delay waits in the frontier: here it would hold
        capacity in the worker, and one of MAX_PAGES."""
        worker, permits = self._services.worker, self._services.permits
        may_leave = worker and is_unsent(request) and not lease_of(request).attempts
        try:
            async with asyncio.timeout(_LONGEST_WAIT if may_leave else None):
                return await permits.take(site)
        except TimeoutError:
            raise PostponedError("site_paused", retry=True) from None

    async def _wait_for_address(
        self, request: Request, state: RequestState, permit: Permit
    ) -> None:
        if not (url := request.url).startswith(("http:", "https:")):
            return
        services, proxy = self._services, request.meta.get("proxy")
        address = await services.http.server_address(url, proxy, state.seed_host)
        if state.render:
            # Each of the browser's requests takes its own slot, and its page must not starve them.
            address = f"browser {address}"
        may_leave = state.for_unsent_page or is_unsent(request)
        options = services.options(PolitenessOptions)
        if not await services.permits.admit(permit, address, options, may_leave=may_leave):
            raise AddressBusyError

    async def _download_now(self, request: Request, state: RequestState) -> Response:
        send, spider = self.signals.send_catch_log, self.crawler.spider
        send(signals.request_reached_downloader, request=request, spider=spider)
        began, render = time.monotonic(), state.render
        try:
            response = await (render() if render else self._handle(request))
        finally:
            request.meta["download_latency"] = time.monotonic() - began
            send(signals.request_left_downloader, request=request, spider=spider)
        send(signals.response_downloaded, response=response, request=request, spider=spider)
        return response

    def _handle(self, request: Request) -> Awaitable[Response]:
        """Ours is called directly once it is loaded, as Scrapy parses each URL to choose one."""
        handler = self.handlers._handlers.get(request.url.partition(":")[0])  # noqa: SLF001
        if type(handler) is HttpHandler and _HANDLER_KEYS.isdisjoint(request.meta):
            return handler.download_request(request)
        return self.handlers.download_request_async(request)

    async def stop(self) -> int:
        self._accepting_requests = False
        return sum(task.cancel() for task in self._tasks)
