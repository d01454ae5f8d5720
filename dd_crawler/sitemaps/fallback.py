"""For a site that blocks its pages: what its sitemaps and feeds say of them."""

from dataclasses import astuple

from cachetools import TTLCache
from scrapy import Request
from scrapy.http import Response

from dd_crawler.once import local_lock
from dd_crawler.records import Candidate, Lease, Reply
from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.sitemaps.parser import Entry, feeds_named_by
from dd_crawler.sitemaps.reader import SitemapReader
from dd_crawler.urls import origin_of, site_of
from dd_crawler.worker.following import follow, links_in_scope
from dd_crawler.worker.request_state import lease_of
from dd_crawler.worker.requests import page_of, response_from
from dd_crawler.worker.services import Services

_USUAL_FEEDS = ("/feed", "/rss.xml", "/atom.xml", "/feed.xml")
_KEPT_ENTRIES = 100_000
_KEPT_SECONDS = 600


class SitemapFallback:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._reader = SitemapReader(services)
        # For the other URLs of the same host that were queued before it was known to block.
        self._read: TTLCache[str, dict[str, Entry]] = TTLCache(
            _KEPT_ENTRIES,
            _KEPT_SECONDS,
            getsizeof=lambda entries: min(len(entries) + 1, _KEPT_ENTRIES),
        )

    @property
    def is_enabled(self) -> bool:
        return self._services.options(SitemapOptions).sitemap_fallback

    async def summary(self, request: Request, refusal: Response) -> Response | None:
        """Queue what the host's sitemaps and feeds list, and give what they say of this page."""
        lease = lease_of(request)
        if listed := self.queued_summary(lease):
            return listed
        origin = origin_of(request.url)
        async with local_lock(self, origin):
            if (entries := self._read.get(origin)) is None:
                entries = self._read[origin] = await self._entries(request, refusal)
                self._queue(lease, entries)
        entry = entries.get(lease.candidate.url)
        return _response(entry) if entry else None

    async def _entries(self, request: Request, refusal: Response) -> dict[str, Entry]:
        origin = origin_of(request.url)
        feeds = feeds_named_by(page_of(request, refusal)) or [origin + f for f in _USUAL_FEEDS]
        urls = [*feeds, *await self._reader.sitemaps_of(request)]
        site = site_of(request.url)
        entries = await self._reader.read(urls, request)
        # What one site says of another's page must not become that page's item.
        return {url: entry for url, entry in entries.items() if site_of(url) == site}

    def _queue(self, lease: Lease, entries: dict[str, Entry]) -> None:
        depth, priority = lease.candidate.depth + 1, min(lease.candidate.priority, 0)
        candidates = (
            Candidate(url, depth, priority, extras={"listed": list(astuple(entries[url])[1:])})
            for url in links_in_scope(self._services, entries, depth, lease)
        )
        follow(self._services, lease, candidates, lease.candidate.url)

    def queued_summary(self, lease: Lease) -> Response | None:
        listed = (lease.candidate.extras or {}).get("listed")
        return _response(Entry(lease.candidate.url, *listed)) if listed else None


def _response(entry: Entry) -> Response:
    """Its one flag names the source of the summary."""
    headers = [(b"Content-Type", b"text/html; charset=utf-8")]
    response = response_from(Reply(entry.url, 200, headers, entry.as_html().encode()), is_page=True)
    response.flags.append(entry.source)
    return response
