"""Fetches and stores a page's files, each once in the whole crawl."""

import asyncio
from functools import partial
from typing import Any

import orjson
from cachetools import TTLCache
from scrapy import Request
from scrapy.http import Response
from xxhash import xxh3_128_hexdigest

from dd_crawler.export.cdr import cdr_object
from dd_crawler.extract.media import has_ending, is_served_as
from dd_crawler.media.options import MediaOptions
from dd_crawler.media.stores import Store, save
from dd_crawler.once import local_lock, once
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import FetchError, Outcome
from dd_crawler.urls import canonical, is_onion, site_of
from dd_crawler.worker.fetcher import follow_location
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import side_request
from dd_crawler.worker.services import Services

_FAILURE_TTL = 600  # so that a broken logo is not asked for by every page
_PAGE_TYPES = (b"text/html", b"application/xhtml")


class _RefusedHere(Exception):
    """A file that this page may not have, though another might."""


class Files:
    def __init__(self, services: Services, store: Store) -> None:
        self._services = services
        options = services.options(MediaOptions)
        self._store = store
        self._known: TTLCache[str, bytes] = TTLCache(5000, 60)
        self._answering: TTLCache[str, bool] = TTLCache(100_000, options.files_patience)
        self._silent: TTLCache[str, bool] = TTLCache(100_000, options.files_patience)

    @property
    def _options(self) -> MediaOptions:
        return self._services.options(MediaOptions)

    async def object_for(
        self, url: str, page: Request, *, any_type: bool, fetched: Response | None = None
    ) -> dict[str, Any] | None:
        """The CDR object of a file that is safe in the store, or None if it cannot be had.

        `fetched` is its reply, if the caller has that already.
        """
        key = self._key(url, page)
        try:
            self._check_scope(url, page.url)
            async with local_lock(self, key):
                if (stored := self._known.get(key)) is None:
                    making = partial(self._fetch_and_save, url, page, any_type, fetched)
                    stored = self._known[key] = await once(self._services.kv, key, making)
        except _RefusedHere as refusal:
            self._services.count(f"files/left_out/{refusal}")
            return None
        return {"obj_original_url": url, **orjson.loads(stored)} if stored else None

    async def take_gone_status(self, url: str, page: Request) -> int | None:
        """404 or 410, if the file has just answered so. It is told once: a retry asks the site."""
        kv, key = self._services.kv, f"gone:{self._key(url, page)}"
        if not (status := await kv.get(key)):
            return None
        await kv.delete(key)
        return int(status)

    def _key(self, url: str, page: Request) -> str:
        # A file that is refused to the public may be served after a login.
        name = f"{self._store.location} {canonical(url)} {bool(state_of(page).session_id)}"
        return "file:" + xxh3_128_hexdigest(name.encode())

    def _check_scope(self, url: str, page_url: str) -> None:
        scope = self._services.options(ScopeOptions)
        if is_onion(page_url) and not is_onion(url):  # it would show who read the page
            raise _RefusedHere("leaves_tor")
        if len(url) > scope.urllength_limit:
            raise _RefusedHere("too_long")
        if reason := self._services.settings.link_filter.forbidden_reason(url):
            raise _RefusedHere(reason)

    async def _fetch_and_save(
        self, url: str, page: Request, any_type: bool, fetched: Response | None
    ) -> tuple[bytes, float | None]:
        try:
            response = fetched or await self._download(url, page)
        except FetchError as error:
            if error.outcome is Outcome.SKIPPED and error.status is None:  # it was never asked for
                raise _RefusedHere(error.reason) from None
            self._services.count(f"files/left_out/{error.reason}")
            if error.reason in ("http_404", "http_410"):
                status = error.reason.removeprefix("http_").encode()
                await self._services.kv.put(f"gone:{self._key(url, page)}", status, _FAILURE_TTL)
            return b"", _FAILURE_TTL
        if not (any_type or self._is_wanted(response)):
            raise _RefusedHere("other_type")
        name = await asyncio.to_thread(save, self._store, response.body)
        self._services.count("files/saved")
        stored = orjson.dumps(cdr_object(name, dict.items(response.headers)))
        return stored, self._services.options(CrawlOptions).recrawl_after or None

    def _is_wanted(self, response: Response) -> bool:
        endings, names = self._options.endings, ("Content-Type", "Content-Disposition")
        headers = [(response.headers.get(name) or b"").decode("latin-1") for name in names]
        return has_ending(response.url, endings) or is_served_as(endings, *headers)

    async def _download(self, url: str, page: Request) -> Response:
        request = side_request(url, page, download_maxsize=self._options.files_maxsize)
        follows = self._services.options(ScopeOptions).redirect_enabled

        def next_hop(request: Request, response: Response) -> Request | None:
            if following := follows and follow_location(request, response):
                self._check_scope(following.url, page.url)
            return following or None

        response = await self._services.fetcher.get(request, next_hop=next_hop, send=self._send)
        if response.status != 200:
            is_endless = follows and follow_location(request, response)
            raise FetchError("too_many_redirects" if is_endless else f"http_{response.status}")
        if (response.headers.get(b"Content-Type") or b"").lower().startswith(_PAGE_TYPES):
            raise FetchError("not_a_file")  # such as a login form, or "not found"
        return response

    async def _send(self, request: Request) -> Response:
        """A file waits as long as its site answers others, so a dead site holds no page up."""
        site = site_of(request.url)
        if site in self._silent:
            raise _RefusedHere("site_silent")
        download = asyncio.ensure_future(self._services.fetcher.send(request))
        try:
            while not (await asyncio.wait([download], timeout=self._options.files_patience))[0]:
                if site not in self._answering:
                    self._silent[site] = True
                    raise _RefusedHere("site_silent")
            response = download.result()
        finally:
            download.cancel()
        if response.status not in self._services.options(PolitenessOptions).retry_http_codes:
            self._answering[site] = True
        return response
