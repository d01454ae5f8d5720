"""SITEMAPS_ENABLED and RSS_ENABLED: adds the URLs in sitemaps and feeds to a page's links."""

import asyncio
import math
import time

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response

from dd_crawler.extract.walls import is_login_wall
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.sitemaps.parser import feeds_named_by, page_linking_to
from dd_crawler.sitemaps.reader import SitemapReader
from dd_crawler.urls import origin_of, site_of
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services


class SitemapLinks:
    """Sitemaps and feeds as an ordinary source.

    As links, the URLs meet the scope rules and the spider's ranking like any others.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._reader = SitemapReader(services)
        self._claimed_by_others: LRUCache[str, float] = LRUCache(50_000)  # until when

    async def add_links(self, request: Request, response: Response) -> None:
        options, page, urls = self._services.options(SitemapOptions), page_of(request, response), []
        if not self._is_followed(request, response):
            return
        if options.sitemaps_enabled and await self._is_new(origin_of(request.url), request):
            urls += await self._reader.sitemaps_of(request)
        if options.rss_enabled:
            own = (feed for feed in feeds_named_by(page) if self._may_read(feed, request))
            urls += [feed for feed in own if await self._is_new(feed, request)]
        if urls:
            entries = await self._reader.read(urls, request)
            listed = await asyncio.to_thread(page_linking_to, page.url, entries.values())
            for url, node in listed.links.items():
                page.links.setdefault(url, node)

    def _is_followed(self, request: Request, response: Response) -> bool:
        """Whether this page's links will be followed. If not, a later page gets the lists."""
        page = page_of(request, response)
        moves_on = page.refresh and page.refresh[0] <= 1
        is_wall = is_login_wall(response.status, page)
        return not (moves_on or is_wall or is_nofollow(self._services, request, response))

    def _may_read(self, feed: str, request: Request) -> bool:
        limited = self._services.options(ScopeOptions).domain_limit
        return not limited or site_of(feed) == site_of(request.url)

    async def _claim(self, name: str, request: Request) -> bool:
        """True for one page of the crawl; and again if that page is retried, so nothing is lost."""
        kv, key, page = self._services.kv, f"listed:{name}", request.url.encode()
        ttl = self._services.options(CrawlOptions).recrawl_after or None
        return await kv.put_if_absent(key, page, ttl) or await kv.get(key) == page

    async def _is_new(self, name: str, request: Request) -> bool:
        if self._claimed_by_others.get(name, 0) > time.monotonic():
            return False
        is_ours = await self._claim(name, request)
        if not is_ours:
            lasts = self._services.options(CrawlOptions).recrawl_after or math.inf
            self._claimed_by_others[name] = time.monotonic() + lasts
        return is_ours
