"""Scrapes for other programs: cached, bounded, and never with a seed's rights."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson
from cachetools import LRUCache
from scrapy.settings import Settings

from dd_crawler.browser.options import RenderOptions
from dd_crawler.errors import UserError
from dd_crawler.politeness.local_permits import COOLING
from dd_crawler.records import Outcome
from dd_crawler.scrape.options import ScrapeOptions
from dd_crawler.scrape.request import ScrapeRequest
from dd_crawler.scrape.result import Scraped
from dd_crawler.urls import site_of

if TYPE_CHECKING:
    from dd_crawler.scrape.scraper import Scraper

_PATIENCE = 5  # seconds of a site's rest for which a caller is kept waiting
_ENTRY_OVERHEAD = 1000
# A caller gets none of the user's logins, and one wall does not stop the server.
_SETTINGS = {"LOGIN_CREDENTIALS": "", "AUTOLOGIN_URL": "", "AUTH_WALL_POLICY": "skip"}
_Key = tuple[str, str | None]
# The seconds for which something else, such as a crawl, is leaving a URL's site alone.
RestOf = Callable[[str], Awaitable[float]]


class NoPageError(UserError):
    def __init__(self, message: str, reason: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.reason = reason
        self.retry_after = math.ceil(retry_after)


@dataclass(slots=True)
class _Entry:
    url: str  # after redirects
    json: bytes  # so that its size is known, and a hit encodes nothing
    validators: dict[str, str]
    checked_at: float

    def answer(self, cache: str) -> bytes:
        return self.json[:-1] + b',"cache":"%s"}' % cache.encode()


class ScrapeService:
    """The scraper starts at the first order, so that a server that gets none pays nothing."""

    def __init__(self, settings: Settings, rest_of: RestOf | None = None) -> None:
        self._settings = settings.copy()
        self._settings.setdict(_SETTINGS, "cmdline")
        self._render = RenderOptions.read(settings)
        self._options = ScrapeOptions.read(settings)
        self._rest_of = rest_of
        self._cache: LRUCache[_Key, _Entry] = LRUCache(self._options.scrape_cache_size, _size_of)
        self._pending: dict[object, asyncio.Task[bytes]] = {}
        self._scraper: asyncio.Task[Scraper] | None = None

    async def answer(self, given: Any) -> bytes:
        """The page as JSON. Raises NoPageError, or another UserError if the order is at fault."""
        order = ScrapeRequest.read(given, self._render)
        # Actions are meant to happen, so their result is neither kept nor shared.
        key = None if order.actions else (order.url, order.render)
        kept = self._cache.get(key) if key else None
        max_age = self._options.scrape_cache_seconds if order.max_age is None else order.max_age
        if kept and time.monotonic() - kept.checked_at < max_age:
            return kept.answer("hit")
        name = key or object()
        if name not in self._pending:
            if len(self._pending) >= self._options.scrape_max_pending:
                raise NoPageError("Too many scrapes are under way: try again shortly", "busy", 1)
            task = self._pending[name] = asyncio.create_task(self._refresh(order, key, kept))
            task.add_done_callback(lambda _: self._forget(name))
        return await asyncio.shield(self._pending[name])

    def _forget(self, name: object) -> None:
        task = self._pending.pop(name)
        if not task.cancelled():
            task.exception()  # its callers may have left

    async def _refresh(self, order: ScrapeRequest, key: _Key | None, kept: _Entry | None) -> bytes:
        try:
            scraped = await self._scrape(order, kept)
        except NoPageError as error:
            if kept and error.retry_after:
                return kept.answer("stale")
            if key and error.reason in ("http_404", "http_410", "robots_denied"):
                self._cache.pop(key, None)
            raise
        if kept and not scraped.page:
            kept.checked_at = time.monotonic()
            return kept.answer("revalidated")
        entry = _entry_for(scraped)
        if key:
            self._cache.pop(key, None)
            if _size_of(entry) <= self._cache.maxsize and _may_be_kept(scraped):
                self._cache[key] = entry
        return entry.answer("miss")

    async def _scrape(self, order: ScrapeRequest, kept: _Entry | None) -> Scraped:
        """A page, or word that the kept one has not changed."""
        site = site_of(order.url)
        if self._rest_of and (rest := await self._rest_of(order.url)) > _PATIENCE:
            raise NoPageError(f"{site} is cooling down: try in {rest:.0f} seconds", COOLING, rest)
        self._scraper = self._scraper or asyncio.create_task(self._start())
        scraper = await asyncio.shield(self._scraper)
        validators = {kept.url: kept.validators} if kept and kept.validators else {}
        try:
            async with asyncio.timeout(self._options.scrape_timeout):
                scraped = await scraper.scrape(
                    order.url, render=order.render, actions=order.actions, validators=validators
                )
        except TimeoutError:
            raise NoPageError(f"No page at {order.url} within SCRAPE_TIMEOUT", "timeout") from None
        is_unchanged = scraped.result.outcome is Outcome.NOT_MODIFIED and scraped.url in validators
        if not (scraped.page or is_unchanged):
            raise NoPageError(scraped.problem, scraped.reason, scraped.retry_after)
        return scraped

    async def _start(self) -> "Scraper":
        from dd_crawler.scrape.scraper import Scraper

        return await Scraper(self._settings, patience=_PATIENCE).__aenter__()

    async def close(self) -> None:
        for task in self._pending.values():
            task.cancel()
        if self._scraper:
            (scraper,) = await asyncio.gather(self._scraper, return_exceptions=True)
            if not isinstance(scraper, BaseException):
                await scraper.__aexit__()


def _size_of(entry: _Entry) -> int:
    return len(entry.json) + 2 * len(entry.url) + _ENTRY_OVERHEAD


def _entry_for(scraped: Scraped) -> _Entry:
    page, item, result = scraped.page, scraped.item, scraped.result
    assert page and item
    answer = {
        "url": page.url,
        "status": result.status,
        "title": page.title,
        "text": page.text,
        "links": list(page.links),
        "strategy_used": result.strategy_used,
        "fetched_at": item["timestamp_crawl"],
    }
    if "eval_results" in result.facts:
        answer["eval_results"] = result.facts["eval_results"]
    # An unchanged shell says nothing of what its scripts would load now.
    validators = result.validators if result.strategy_used == "http" else None
    # orjson's bytes keep a buffer that can be many times their length.
    json = bytes(memoryview(orjson.dumps(answer)))
    return _Entry(page.url, json, validators or {}, time.monotonic())


def _may_be_kept(scraped: Scraped) -> bool:
    assert scraped.item
    headers = scraped.item["response_headers"].items()
    return not any(n.lower() == "cache-control" and "no-store" in v.lower() for n, v in headers)
