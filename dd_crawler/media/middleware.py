"""FILES_STORE: holds each item back until its page's files are stored, and lists them in it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from dd_crawler.errors import UserError
from dd_crawler.extract.media import has_ending, images
from dd_crawler.media.files import Files
from dd_crawler.media.options import MediaOptions
from dd_crawler.media.stores import open_store
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.urls import host_of, site_of
from dd_crawler.worker.action_links import without_actions
from dd_crawler.worker.engine import is_dropping_requests
from dd_crawler.worker.feature import Component
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.request_state import lease_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
_AT_ONCE = 4  # for one page
_LOOK_FOR_STOP = 0.25


class MediaMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.store = open_store(self._settings.options(MediaOptions))
        crawler.signals.connect(self._log_summary, signals.spider_closed)

    def on_start(self, services: Services) -> None:
        super().on_start(services)
        self.files = Files(services, self.store)

    @property
    def _options(self) -> MediaOptions:
        return self._services.options(MediaOptions)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        async for output in result:
            is_item = isinstance(output, dict) and "objects" in output
            if is_item and isinstance(response, HtmlResponse) and (urls := self._urls(response)):
                assert response.request
                objects = await self.objects_for(urls, response.request)
                if objects is None:
                    lease_of(response.request).result.give_back()
                    continue
                output["objects"] = objects
            yield output

    def _urls(self, response: HtmlResponse) -> list[str]:
        assert response.request
        page = page_of(response.request, response)
        urls = list(images(page)) if self._options.files_images else []
        if not is_nofollow(self._services, response.request, response):
            endings = self._options.endings
            linked = [url for url in page.links if has_ending(url, endings)]
            linked = without_actions(self._services, page, linked)
            urls = [url for url in linked if self._is_in_scope(url, page.url)] + urls
        urls, most = list(dict.fromkeys(urls)), self._options.files_per_page
        if len(urls) > most:
            self._services.count("files/left_out/too_many", len(urls) - most)
        return urls[:most]

    def _is_in_scope(self, url: str, page_url: str) -> bool:
        """Only for links: an image is a part of its page, wherever it is served from."""
        scope = self._services.options(ScopeOptions)
        place_of = site_of if scope.domain_limit_subdomains else _bare_host
        is_limited = scope.domain_limit and not self._options.files_any_site
        if is_limited and place_of(url) != place_of(page_url):
            self._services.count("files/left_out/off_site")
            return False
        return True

    async def objects_for(
        self,
        urls: list[str],
        page: Request,
        *,
        any_type: bool = True,
        fetched: Response | None = None,
    ) -> list[dict[str, Any]] | None:
        """The objects, or None if the worker stops first: an item never lacks files for that."""
        found: dict[str, dict[str, Any] | None] = dict.fromkeys(urls)
        remaining = iter(urls)

        async def take_next() -> None:
            try:
                for url in remaining:
                    found[url] = await self.files.object_for(
                        url, page, any_type=any_type, fetched=fetched
                    )
            except UserError as error:
                if not self._services.shutdown.error:
                    self._services.fail(error)
                raise

        takers = [asyncio.create_task(take_next()) for _ in urls[:_AT_ONCE]]
        all_done = asyncio.gather(*takers, return_exceptions=True)
        try:
            while not (all_done.done() or self._is_stopping):
                await asyncio.wait([all_done], timeout=_LOOK_FOR_STOP)
        finally:
            for taker in takers:
                taker.cancel()
        errors = [error for error in await all_done if error]
        if errors and self._is_stopping:
            return None
        if errors:
            raise errors[0]
        return [entry for entry in found.values() if entry]

    @property
    def _is_stopping(self) -> bool:
        return bool(self._services.shutdown.error) or is_dropping_requests(self._crawler.engine)

    def _log_summary(self) -> None:
        stats, prefix = self._crawler.stats.get_stats(), "dd/files/left_out/"
        left_out = [f"{n} {k.removeprefix(prefix)}" for k, n in stats.items() if prefix in k]
        saved = stats.get("dd/files/saved", 0)
        if saved or left_out:
            logger.info("Files: %d saved. Left out: %s", saved, ", ".join(left_out) or "none")


def _bare_host(url: str) -> str:
    return host_of(url).removeprefix("www.")
