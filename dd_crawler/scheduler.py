"""The Scrapy scheduler. Any project can adopt it: SCHEDULER = "dd_crawler.scheduler.Scheduler"."""

import asyncio
import logging
import time
from collections import Counter, deque
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.engine import EngineState
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider, DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from twisted.internet.defer import Deferred

from dd_crawler.errors import Contained, PanicError, UserError, as_exception
from dd_crawler.export.disk import is_full_disk
from dd_crawler.extensions.feeds import Feeds
from dd_crawler.extensions.logs import logs_items
from dd_crawler.handlers.downloader import Downloader
from dd_crawler.options import option_groups
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.output import OutputOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.records import Health, Lease, Outcome, Permit
from dd_crawler.worker import engine
from dd_crawler.worker.feature import start_features
from dd_crawler.worker.outcomes import conclude
from dd_crawler.worker.progress import log_progress, log_summary
from dd_crawler.worker.request_flow import RequestFlow
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import candidate_for, request_for
from dd_crawler.worker.runtime import runtime_of
from dd_crawler.worker.services import Services
from dd_crawler.worker.signal_sending import skip_unheard_signals
from dd_crawler.worker.worker import Worker

logger = logging.getLogger("dd_crawler")
_STOP_GRACE = 2  # seconds for downloads to finish before their leases are given back
_NO_CRASHES = (IgnoreRequest, DownloadCancelledError, CloseSpider)


class Scheduler(BaseScheduler):
    """Serves the leases that the worker's loop claims; no method here waits for Redis."""

    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._runtime = runtime_of(crawler)
        self._worker: Worker | None = None
        self._feeds = Feeds(crawler)
        self._has_checked_output = False
        self._tasks: list[asyncio.Task[None]] = []
        self._running: dict[int, tuple[Lease, Permit | None]] = {}  # by request id
        self._local: deque[Request] = deque()
        self._warned_of_local = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> Deferred[None]:
        return deferred_from_coro(self._open(spider))

    async def _open(self, spider: Spider) -> None:
        self._spider = spider
        runtime, crawler = self._runtime, self._crawler
        try:
            for group in option_groups():
                runtime.settings.options(group)
            worker = self._worker = await Worker.join(runtime, spider.name)
            services = Services.in_crawl(runtime, worker)
            if not runtime.has_our_downloader:
                for group in option_groups():
                    if group.plugin:
                        load_object(group.plugin)(crawler)
            start_features(runtime, services)
            await self._feeds.open(services)
            # scrapy-redis's own spiders read the list themselves.
            key = runtime.settings.options(RedisOptions).redis_start_urls_key.replace(
                "%(name)s", spider.name
            )
            await worker.begin(
                getattr(spider, "seed_urls", ()), None if hasattr(spider, "redis_key") else key
            )
        except UserError as error:
            runtime.shutdown.record_error(error)
            await crawler.engine.close_spider_async(reason="error", error=True)
            return
        skip_unheard_signals(crawler)
        if isinstance(downloader := crawler.engine.downloader, Downloader):
            RequestFlow(crawler.engine, downloader.download, logs_items=logs_items(crawler))
        engine.call_when_processed(crawler.engine, self._processed)
        engine.contain_downloads(crawler.engine, self._download_broke)
        engine.watch_scraping(crawler.engine, self._store_item, self._crashed)
        connect = crawler.signals.connect
        connect(self._start, signals.engine_started)
        connect(self._idle, signals.spider_idle)
        connect(self._item_dropped, signals.item_dropped)
        connect(self._item_failed, signals.item_error)
        connect(self._crashed, signals.spider_error)
        if not runtime.has_our_downloader:
            connect(self._response_received, signals.response_received)

    def _start(self) -> None:
        self._tasks = [asyncio.create_task(self._work()), asyncio.create_task(self._watch())]

    async def _work(self) -> None:
        assert self._worker
        running = self._crawler.engine
        try:
            with Contained():
                await self._worker.run(
                    lambda: engine.is_starting(running), lambda: engine.wake(running)
                )
        except UserError as error:
            self._runtime.shutdown.fail(error)
        except Exception as error:
            logger.exception("The worker's loop broke")
            self._runtime.shutdown.fail(
                UserError(f"Stopped by {error!r}: the same command resumes")
            )

    async def _watch(self) -> None:
        """Log progress and notice a stop. The worker's loop cannot, as it may wait for Redis."""
        assert self._worker
        interval = self._runtime.settings.options(OutputOptions).progress_interval
        logged_at = time.monotonic()
        while self._crawler.engine.state in (EngineState.STARTING, EngineState.RUNNING):
            await asyncio.sleep(0.1)
            if interval and time.monotonic() - logged_at >= interval:
                logged_at = time.monotonic()
                log_progress(self._worker)
        self._worker.accepts_work = False
        await asyncio.sleep(_STOP_GRACE)
        await self._crawler.engine.close_spider_async(mode="fast")

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close(reason))

    async def _close(self, reason: str) -> None:
        worker, stats = self._worker, self._crawler.stats
        if not worker:
            return
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        try:
            await worker.leave()
        except UserError as error:
            self._runtime.shutdown.record_error(error)
        # Components may still use the key-value store as the spider closes.
        worker.crawl.connection.waits_out_outages = False
        await self._feeds.close(is_finished=reason == "finished")
        if self._tasks:
            self._crawler.signals.connect(worker.crawl.connection.close, signals.engine_stopped)
        else:
            await worker.crawl.connection.close()
        for (outcome, _), count in worker.committer.tally.outcomes.items():
            stats.inc_value(f"dd/outcome/{outcome}", count)
        if not self._runtime.shutdown.error:
            prefix = "dd/dropped/"
            dropped = {
                k[len(prefix) :]: n for k, n in stats.get_stats().items() if k.startswith(prefix)
            }
            log_summary(worker, self._spider.name, reason, Counter(dropped))

    def has_pending_requests(self) -> bool:
        return bool(self._local or (self._worker and self._worker.ready))

    def next_request(self) -> Request | None:
        if self._local:
            return self._local.popleft()
        worker = self._worker
        while worker and worker.ready and self._has_output():
            lease = worker.ready.popleft()
            try:
                request = request_for(lease, self._spider)
            except BaseException as raised:
                error = as_exception(raised)
                logger.error("Cannot restore the request for %s: %s", lease.candidate.url, error)
                lease.result.end(Outcome.FAILED, "bad_request")
                worker.complete(lease)
                continue
            permit = (
                None if self._runtime.has_our_downloader else worker.permits.take_spare(lease.site)
            )
            if permit:
                worker.permits.start(permit)
            self._running[request.id] = lease, permit
            return request
        return None

    def _has_output(self) -> bool:
        """Asked at the first page, as a worker that gets none needs no output."""
        if not self._has_checked_output and not self._runtime.shutdown.error:
            try:
                self._feeds.check_for_output()
                self._has_checked_output = True
            except UserError as error:
                self._runtime.shutdown.fail(error)
        return self._has_checked_output

    def enqueue_request(self, request: Request) -> bool:
        assert self._worker
        parent, _ = self._running.get(request.parent_id or 0, (None, None))
        try:
            candidate = candidate_for(
                request, parent, self._spider, self._runtime.has_our_downloader
            )
            self._worker.committer.pending.append(candidate)
        except (ValueError, TypeError) as problem:
            if not self._warned_of_local:
                self._warned_of_local = True
                logger.warning(
                    "%s cannot be shared through Redis (%s). Such requests stay in this worker's "
                    "memory, unfiltered, and are lost if it stops",
                    *(request, problem),
                )
            self._local.append(request)
        self._worker.end_reason = None
        self._worker.wake()
        return True

    def _processed(self, request: Request) -> None:
        if request.id not in self._running:
            return
        assert self._worker
        lease, permit = self._running.pop(request.id)
        state_of(request).parsed = None  # the parse is large, and the request may linger
        if permit:
            self._worker.permits.end(permit, Health.UNKNOWN)
        conclude(lease.result, is_stopping=engine.is_dropping_requests(self._crawler.engine))
        if lease.result.reason == "exception" and self._worker.crawl.connection.stopped_by:
            lease.result.give_back()  # Redis failed, and not the page
        self._worker.complete(lease)

    def _idle(self) -> None:
        reason = self._worker and self._worker.end_reason
        if not reason:
            raise DontCloseSpider
        if reason == "no_seeds" and getattr(self._spider, "seed_urls", ()) is None:
            if not self._runtime.settings.options(CrawlOptions).scheduler_idle_before_close:
                self._runtime.shutdown.record_error(UserError(_NO_SEEDS))
                raise CloseSpider("error", error=True)
        elif reason == "max_pages":
            raise CloseSpider(reason)

    def _response_received(self, response: Response, request: Request) -> None:
        if lease := state_of(request).lease:
            lease.result.status = response.status
            lease.result.latency = request.meta.get("download_latency")

    async def _store_item(self, item: Any, response: Any) -> None:
        await self._feeds.export(item)
        lease = _lease_of(response)
        if lease and lease.result.reason != "exception" and not lease.result.is_given_back:
            lease.result.wrote_item = True

    def _item_dropped(self, response: Any) -> None:
        if (lease := _lease_of(response)) and self._runtime.has_our_downloader:
            lease.result.end(Outcome.SKIPPED, "item_dropped")

    def _item_failed(self, response: Any, failure: Any) -> None:
        """A pipeline may be the output, and its full disk is no fault of the page."""
        error, lease = failure.value, _lease_of(response)
        if not (lease and is_full_disk(error)):
            self._crashed(response)
            return
        lease.result.give_back()
        self._runtime.shutdown.fail(
            UserError(
                f"A pipeline cannot write, as its disk is full ({error}): make room, then run the "
                "same command again"
            )
        )

    def _download_broke(self, request: Request, error: Exception) -> None:
        """An error of the last middleware to run, or a panic, reaches no `process_exception`."""
        lease, _ = self._running.get(request.id, (None, None))
        is_unforeseen = self._runtime.has_our_downloader or isinstance(error, PanicError)
        if lease and is_unforeseen and not isinstance(error, _NO_CRASHES):
            lease.result.end(Outcome.FAILED, "exception")

    def _crashed(self, response: Any) -> None:
        """The traceback has been logged. As a failure, the URL can be queued again."""
        if lease := _lease_of(response):
            lease.result.wrote_item = False
            lease.result.end(Outcome.FAILED, "exception")


_NO_SEEDS = (
    "This crawl has no seeds: give -a seeds=FILE, or wait for some with "
    "-s SCHEDULER_IDLE_BEFORE_CLOSE=SECONDS"
)


def _lease_of(response: Any) -> Lease | None:
    """`response` is a Failure for an errback's output, and None for `start`'s."""
    request = getattr(response, "request", None)
    return state_of(request).lease if request else None
