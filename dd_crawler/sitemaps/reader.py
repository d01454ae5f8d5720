"""Downloads a site's sitemaps and feeds."""

import asyncio
from collections import deque
from collections.abc import Iterable

from scrapy import Request

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.records import FetchError
from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.sitemaps.parser import Entry, UrlList, parse
from dd_crawler.sitemaps.sniffing import MAX_SIZE
from dd_crawler.urls import resolve
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import side_request
from dd_crawler.worker.services import Services


class SitemapReader:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def sitemaps_of(self, request: Request) -> list[str]:
        named = await self._services.robots.sitemaps(request)
        return [url for name in named or ["/sitemap.xml"] if (url := resolve(name, request.url))]

    async def read(self, urls: Iterable[str], beside: Request) -> dict[str, Entry]:
        """The entries of these lists and of those that they name, within the limits."""
        options = self._services.options(SitemapOptions)
        queue, seen, entries = deque(urls), set[str](), dict[str, Entry]()
        while queue and len(seen) < options.sitemap_max_files:
            if (url := queue.popleft()) in seen or len(entries) >= options.sitemap_max_urls:
                continue
            seen.add(url)
            listed = await self._get(url, beside, options.sitemap_max_urls - len(entries))
            queue += listed.sitemaps[: options.sitemap_max_files]
            for entry in listed.entries:
                known = entries.get(entry.url)
                if not known or len(entry.title + entry.summary) > len(known.title + known.summary):
                    entries[entry.url] = entry
        return entries

    async def _get(self, url: str, beside: Request, most: int) -> UrlList:
        request = side_request(url, beside, download_maxsize=MAX_SIZE)
        state_of(request).truncates = True
        try:
            response = await self._services.fetcher.get(request)
        except FetchError:
            self._services.count("listings/failed")
            return UrlList()
        if response.status in self._services.options(PolitenessOptions).retry_http_codes:
            self._services.count("listings/failed")
        if response.status >= 300:
            return UrlList()
        self._services.count("listings/read")
        return await asyncio.to_thread(parse, response.url, response.body, most)
