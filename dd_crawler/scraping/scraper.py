"""Fetches single URLs through a crawl's own Scrapy components. It stands in for the frontier: it
makes each lease, and acts on its result."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider, DropItem, IgnoreRequest
from scrapy.settings import Settings
from scrapy.utils.reactor import install_reactor, is_reactor_installed

from dd_crawler.errors import Contained, UserError
from dd_crawler.extract.page import Page
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.local_permits import COOLING, LocalPermits
from dd_crawler.records import Candidate, Lease, Outcome
from dd_crawler.scraping.result import ScrapeResult
from dd_crawler.spiders.base import BaseSpider
from dd_crawler.urls import host_of, site_of
from dd_crawler.worker.engine import contain_downloads
from dd_crawler.worker.feature import start_features
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of, request_for
from dd_crawler.worker.runtime import runtime_of
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
_SETTINGS: dict[str, Any] = {
    "SCHEDULER": "scrapy.core.scheduler.Scheduler",
    "ASYNCIO_EVENT_LOOP": None,  # the caller's
    "RECRAWL_AFTER": 1,  # so that each result has its page's validators
    "FEEDS": {},
    "FILES_STORE": "",
    "WARC_FILE": "",
}


class _OnePageSpider(BaseSpider):
    name = "scrape"

    async def start(self) -> AsyncIterator[Any]:
        for request in ():  # type: ignore[var-annotated]
            yield request

    async def rank(self, lease: Lease, page: Page, urls: list[str]) -> list[Candidate]:
        return []


class Scraper:
    """An async context manager. A process may use scrapers in one event loop only.

    It waits up to `longest_wait` seconds for a permit, and then fails with `site_cooling`.
    """

    def __init__(self, settings: Settings, *, longest_wait: float = 60) -> None:
        settings = settings.copy()
        settings.setdict(_SETTINGS, "cmdline")
        self._crawler = Crawler(_OnePageSpider, settings)
        self._runtime = runtime_of(self._crawler)
        self._politeness = self._runtime.settings.options(PolitenessOptions)
        self._room = asyncio.Semaphore(self._politeness.concurrent_requests)
        self._permits = LocalPermits(self._politeness, longest_wait)

    async def __aenter__(self) -> Self:
        if not is_reactor_installed():
            install_reactor()  # on the running loop, which then drives it
        self._started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._crawler.signals.connect(self._on_started, signals.engine_started)
        self._crawler.signals.connect(self._start_features, signals.spider_opened)
        self._crawler.signals.connect(_stay_open, signals.spider_idle)
        self._running = asyncio.create_task(self._crawler.crawl_async())
        await asyncio.wait([self._started, self._running], return_when=asyncio.FIRST_COMPLETED)
        self._check()
        return self

    def _start_features(self) -> None:
        start_features(self._runtime, Services.outside_crawl(self._runtime, self._permits))

    def _on_started(self) -> None:
        contain_downloads(self._crawler.engine)
        self._started.set_result(None)

    @property
    def has_stopped(self) -> bool:
        return bool(self._runtime.shutdown.error) or self._running.done()

    def _check(self) -> None:
        if self._runtime.shutdown.error:
            raise self._runtime.shutdown.error
        if self._running.done():
            self._running.result()
            raise UserError("A Scrapy component stopped the scraper: see the log")

    async def __aexit__(self, *exception: object) -> None:
        await self._crawler.stop_async(mode="fast")
        await self._running

    async def scrape(
        self,
        url: str,
        *,
        as_seed: bool = False,
        render: str | None = None,
        actions: list[Any] | None = None,
        validators: dict[str, dict[str, str]] | None = None,
    ) -> ScrapeResult:
        """Follow a URL's redirects and retries to their end. `url` comes from `urls.resolve`.

        `as_seed` is for a URL that the user typed: its host may have a non-public address, and gets
        the user's credentials. `validators` are conditional headers, by URL.
        """
        meta = {key: value for key, value in (("render", render), ("actions", actions)) if value}
        if actions and not as_seed:  # they may log in, which must not log in other callers
            meta["dont_merge_cookies"] = "1"
        priority = self._runtime.settings.options(CrawlOptions).seed_priority
        candidate = Candidate(url, 0, priority, extras={"seed": True})
        retries = 0 if actions else self._politeness.retry_times  # an action may submit a form
        attempts = 0
        while True:
            assert candidate.extras
            candidate.extras["validators"] = (validators or {}).get(candidate.url, {})
            lease = Lease("", site_of(candidate.url), candidate, attempts)
            lease.on_seed_host = as_seed and host_of(candidate.url) == host_of(url)
            async with self._room:
                scraped = await self._fetch(lease, meta)
            result = lease.result
            if result.outcome is Outcome.REDIRECTED and result.found:
                candidate, attempts = result.found[-1], 0
            elif result.retry_in is not None and attempts < retries:
                await asyncio.sleep(result.retry_in)
                attempts += 1
            else:
                if result.reason in (COOLING, "http_429"):
                    scraped.retry_after = max(1, self._permits.rest_of(lease.site))
                return scraped

    async def as_stored(self, item: Any) -> Any:
        """The item after the user's pipelines, or None if one drops it."""
        try:
            return await self._crawler.engine.scraper.itemproc.process_item_async(item)
        except DropItem:
            return None

    async def _fetch(self, lease: Lease, meta: dict[str, Any]) -> ScrapeResult:
        self._check()
        try:
            with Contained():
                return await self._read(lease, meta)
        except IgnoreRequest:
            pass
        except UserError:
            raise
        except Exception:
            self._check()  # a component that stopped the engine has said why
            logger.exception("Error processing %s", lease.candidate.url)
            lease.result.end(Outcome.FAILED, "exception")
        return ScrapeResult(lease.candidate.url, lease.result)

    async def _read(self, lease: Lease, meta: dict[str, Any]) -> ScrapeResult:
        spider = self._crawler.spider
        assert isinstance(spider, _OnePageSpider)
        request = request_for(lease, spider)
        request.meta.update(meta)
        response = await self._crawler.engine.download_async(request)
        assert response.request
        page = page_of(response.request, response)
        (item,) = [item async for item in spider.parse(response)]
        state_of(response.request).parsed = None  # the parse is large, and the request may linger
        return ScrapeResult(page.url, lease.result, page, item)


def _stay_open() -> None:
    raise DontCloseSpider
