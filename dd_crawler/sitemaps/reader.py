"""Reads a site's sitemaps and feeds, and offers their URLs as links of one of its pages."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterable
from html import escape

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response
from selectolax.lexbor import LexborNode

from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import is_login_wall
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import FetchError
from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.sitemaps.parser import MAX_SIZE, Entry, Listing, feeds_named_by, read_listing
from dd_crawler.urls import origin_of, resolve, site_of
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of, side_request
from dd_crawler.worker.services import Services

USUAL_FEEDS = ("/feed", "/rss.xml", "/atom.xml", "/feed.xml")


class Listings:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def is_ours_to_read(self, name: str, request: Request) -> bool:
        """True for one page of the crawl; and again if that page is retried, so nothing is lost."""
        kv, key, page = self._services.kv, f"listed:{name}", request.url.encode()
        ttl = self._services.options(CrawlOptions).recrawl_after or None
        return await kv.put_if_absent(key, page, ttl) or await kv.get(key) == page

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
            listing = await self._get(url, beside, options.sitemap_max_urls - len(entries))
            queue += listing.sitemaps[: options.sitemap_max_files]
            for entry in listing.entries:
                known = entries.get(entry.url)
                if not known or len(entry.title + entry.summary) > len(known.title + known.summary):
                    entries[entry.url] = entry
        return entries

    async def _get(self, url: str, beside: Request, most: int) -> Listing:
        request = side_request(url, beside, download_maxsize=MAX_SIZE)
        state_of(request).truncates = True
        try:
            response = await self._services.fetcher.get(request)
        except FetchError:
            self._services.count("listings/failed")
            return Listing()
        if response.status in self._services.options(PolitenessOptions).retry_http_codes:
            self._services.count("listings/failed")
        if response.status >= 300:
            return Listing()
        self._services.count("listings/read")
        return await asyncio.to_thread(read_listing, response.url, response.body, most)


class ListedLinks:
    """Sitemaps and feeds as an ordinary source.

    As links, the URLs meet the scope rules and the spider's ranking like any others.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._listings = Listings(services)
        self._asked: LRUCache[str, float] = LRUCache(50_000)  # until when the answer stands

    async def add_links(self, request: Request, response: Response) -> None:
        options, page, urls = self._services.options(SitemapOptions), page_of(request, response), []
        if not self._is_followed(request, response):
            return
        if options.sitemaps_enabled and await self._is_new(origin_of(request.url), request):
            urls += await self._listings.sitemaps_of(request)
        if options.rss_enabled:
            own = (feed for feed in feeds_named_by(page) if self._may_read(feed, request))
            urls += [feed for feed in own if await self._is_new(feed, request)]
        if urls:
            entries = await self._listings.read(urls, request)
            for url, node in (await asyncio.to_thread(_as_links, page.url, entries)).items():
                page.links.setdefault(url, node)

    def _is_followed(self, request: Request, response: Response) -> bool:
        """The lists wait for a page whose links will be taken."""
        page = page_of(request, response)
        moves_on = page.refresh and page.refresh[0] <= 1
        is_wall = is_login_wall(response.status, page)
        return not (moves_on or is_wall or is_nofollow(self._services, request, response))

    def _may_read(self, feed: str, request: Request) -> bool:
        limited = self._services.options(ScopeOptions).domain_limit
        return not limited or site_of(feed) == site_of(request.url)

    async def _is_new(self, name: str, request: Request) -> bool:
        if self._asked.get(name, 0) > time.monotonic():
            return False
        is_ours = await self._listings.is_ours_to_read(name, request)
        if not is_ours:
            lasts = self._services.options(CrawlOptions).recrawl_after or math.inf
            self._asked[name] = time.monotonic() + lasts
        return is_ours


def _as_links(url: str, entries: dict[str, Entry]) -> dict[str, LexborNode]:
    anchors = (f'<a href="{escape(e.url)}">{escape(e.title)}</a>' for e in entries.values())
    return Page(url, "".join(anchors)).links
