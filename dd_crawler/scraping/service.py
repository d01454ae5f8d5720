"""Scrapes for other programs: cached, bounded, with no credentials or private addresses."""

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
from dd_crawler.extract.content.pages import content_of
from dd_crawler.politeness.local_permits import COOLING
from dd_crawler.records import Outcome
from dd_crawler.scraping.options import ScrapeOptions
from dd_crawler.scraping.request import ScrapeRequest
from dd_crawler.scraping.result import ScrapeResult
from dd_crawler.urls import site_of

if TYPE_CHECKING:
    from dd_crawler.scraping.scraper import Scraper

_LONGEST_WAIT = 5  # seconds for a permit; a site that needs longer is cooling down
_ENTRY_OVERHEAD = 1000
# A caller gets none of the user's logins, and a login wall does not stop the server.
_SETTINGS = {"LOGIN_CREDENTIALS": "", "AUTOLOGIN_URL": "", "AUTH_WALL_POLICY": "skip"}
_Key = tuple[str, str | None]
# The seconds for which something else, such as a crawl, is leaving a URL's site alone.
CooldownOf = Callable[[str], Awaitable[float]]


class NoPageError(UserError):
    def __init__(self, message: str, reason: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.reason = reason
        self.retry_after = math.ceil(retry_after)


@dataclass(slots=True)
class _CacheEntry:
    url: str  # after redirects
    json: bytes  # so that its size is known, and a hit encodes nothing
    validators: dict[str, str]
    checked_at: float

    def answer(self, cache: str) -> bytes:
        return self.json[:-1] + b',"cache":"%s"}' % cache.encode()


class ScrapeService:
    """The scraper starts at the first scrape, so that a server that gets none pays nothing."""

    def __init__(self, settings: Settings, cooldown_of: CooldownOf | None = None) -> None:
        self._settings = settings.copy()
        self._settings.setdict(_SETTINGS, "cmdline")
        self._render = RenderOptions.read(settings)
        self._options = ScrapeOptions.read(settings)
        self._cooldown_of = cooldown_of
        self._cache: LRUCache[_Key, _CacheEntry] = LRUCache(
            self._options.scrape_cache_size, _size_of
        )
        self._pending: dict[object, asyncio.Task[bytes]] = {}
        self._scraper: asyncio.Task[Scraper] | None = None

    async def answer(self, given: Any) -> bytes:
        """The page as JSON. Raises NoPageError, or another UserError if the request is at fault."""
        request = ScrapeRequest.read(given, self._render)
        # Actions are meant to happen, so their result is neither cached nor shared.
        key = None if request.actions else (request.url, request.render)
        cached = self._cache.get(key) if key else None
        max_age = self._options.scrape_cache_seconds if request.max_age is None else request.max_age
        if cached and time.monotonic() - cached.checked_at < max_age:
            return cached.answer("hit")
        name = key or object()
        if name not in self._pending:
            if len(self._pending) >= self._options.scrape_max_pending:
                raise NoPageError("Too many scrapes are under way: try again shortly", "busy", 1)
            task = self._pending[name] = asyncio.create_task(self._refresh(request, key, cached))
            task.add_done_callback(lambda _: self._forget(name))
        return await asyncio.shield(self._pending[name])

    def _forget(self, name: object) -> None:
        task = self._pending.pop(name)
        if not task.cancelled():
            task.exception()  # its callers may have left

    async def _refresh(
        self, request: ScrapeRequest, key: _Key | None, cached: _CacheEntry | None
    ) -> bytes:
        try:
            scraped = await self._scrape(request, cached)
        except NoPageError as error:
            if cached and error.retry_after:
                return cached.answer("stale")
            if key and error.reason in ("http_404", "http_410", "robots_denied"):
                self._cache.pop(key, None)
            raise
        if cached and not scraped.page:
            cached.checked_at = time.monotonic()
            return cached.answer("revalidated")
        entry = await _entry_for(scraped)
        if key:
            self._cache.pop(key, None)
            if _size_of(entry) <= self._cache.maxsize and _is_cacheable(scraped):
                self._cache[key] = entry
        return entry.answer("miss")

    async def _scrape(self, request: ScrapeRequest, cached: _CacheEntry | None) -> ScrapeResult:
        """The result has no page if the cached one has not changed."""
        site = site_of(request.url)
        if self._cooldown_of and (wait := await self._cooldown_of(request.url)) > _LONGEST_WAIT:
            raise NoPageError(f"{site} is cooling down: try in {wait:.0f} seconds", COOLING, wait)
        self._scraper = self._scraper or asyncio.create_task(self._start())
        scraper = await asyncio.shield(self._scraper)
        validators = {cached.url: cached.validators} if cached and cached.validators else {}
        try:
            async with asyncio.timeout(self._options.scrape_timeout):
                scraped = await scraper.scrape(
                    request.url,
                    render=request.render,
                    actions=request.actions,
                    validators=validators,
                )
        except TimeoutError:
            raise NoPageError(
                f"No page at {request.url} within SCRAPE_TIMEOUT", "timeout"
            ) from None
        is_unchanged = scraped.result.outcome is Outcome.NOT_MODIFIED and scraped.url in validators
        if not (scraped.page or is_unchanged):
            raise NoPageError(scraped.problem, scraped.reason, scraped.retry_after)
        return scraped

    async def _start(self) -> "Scraper":
        from dd_crawler.scraping.scraper import Scraper

        return await Scraper(self._settings, longest_wait=_LONGEST_WAIT).__aenter__()

    async def close(self) -> None:
        for task in self._pending.values():
            task.cancel()
        if self._scraper:
            (scraper,) = await asyncio.gather(self._scraper, return_exceptions=True)
            if not isinstance(scraper, BaseException):
                await scraper.__aexit__()


def _size_of(entry: _CacheEntry) -> int:
    return len(entry.json) + 2 * len(entry.url) + _ENTRY_OVERHEAD


async def _entry_for(scraped: ScrapeResult) -> _CacheEntry:
    page, item, result = scraped.page, scraped.item, scraped.result
    assert page and item
    content = await content_of(page, with_markdown=True)
    answer = {
        "url": page.url,
        "status": result.status,
        "title": page.title,
        "text": content.text,
        "markdown": content.markdown,
        "content_type": item["content_type"].partition(";")[0].strip().lower() or "text/html",
        "links": list(page.links),
        "strategy_used": result.strategy_used,
        "fetched_at": item["timestamp_crawl"],
    }
    if "eval_results" in result.facts:
        answer["eval_results"] = result.facts["eval_results"]
    # Unchanged HTML says nothing of what its scripts would load now.
    validators = result.validators if result.strategy_used == "http" else None
    # orjson's bytes keep a buffer that can be many times their length.
    json = bytes(memoryview(orjson.dumps(answer)))
    return _CacheEntry(page.url, json, validators or {}, time.monotonic())


def _is_cacheable(scraped: ScrapeResult) -> bool:
    assert scraped.item
    headers = scraped.item["response_headers"].items()
    return not any(n.lower() == "cache-control" and "no-store" in v.lower() for n, v in headers)
