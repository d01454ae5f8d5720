"""Where sitemaps and feeds join a crawl. Their code is imported only once one is to be read."""

from functools import cached_property
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.sitemaps.sniffing import SitemapOrFeed
from dd_crawler.worker.feature import Component
from dd_crawler.worker.outcomes import LeaseDone
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.runtime import PageFallback

if TYPE_CHECKING:
    from dd_crawler.sitemaps.fallback import SitemapFallback
    from dd_crawler.sitemaps.links import SitemapLinks


class SitemapMiddleware(Component):
    @cached_property
    def _links(self) -> "SitemapLinks":
        from dd_crawler.sitemaps.links import SitemapLinks

        return SitemapLinks(self._services)

    @cached_property
    def _fallback(self) -> "SitemapFallback":
        from dd_crawler.sitemaps.fallback import SitemapFallback

        return SitemapFallback(self._services)

    def process_request(self, request: Request) -> None:
        state = state_of(request)
        extras = (state.lease and state.expects_page and state.lease.candidate.extras) or {}
        if ("seed" in extras or "sitemap_level" in extras) and self._services.worker:
            state.accepts_other = SitemapOrFeed(request.url)

    async def process_response(self, request: Request, response: Response) -> Response:
        options = self._services.options(SitemapOptions)
        is_on = (options.sitemaps_enabled or options.rss_enabled) and self._services.worker
        is_page = is_on and isinstance(response, TextResponse) and state_of(request).expects_page
        if is_page and response.status == 200:
            await self._links.add_links(request, response)
        return response

    def page_fallback(self) -> PageFallback:
        return self._fallback


class SitemapSeedMiddleware(Component):
    async def process_response(self, request: Request, response: Response) -> Response:
        state = state_of(request)
        if not ((wanted := state.accepts_other) and (lease := state.page_lease)):
            return response
        if not (response.status == 200 and wanted.matches(response.body)):
            return response
        from dd_crawler.sitemaps.seeds import queue_listed_urls

        lease.result.latency = request.meta.get("download_latency")
        await queue_listed_urls(self._services, lease, response)
        raise LeaseDone
