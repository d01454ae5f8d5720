"""Where sitemaps and feeds join a crawl. Their code is imported only once one is to be read."""

from functools import cached_property
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.http import Response

from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.worker.feature import Component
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

    async def process_response(self, request: Request, response: Response) -> Response:
        options = self._services.options(SitemapOptions)
        is_on = (options.sitemaps_enabled or options.rss_enabled) and self._services.worker
        if is_on and response.status == 200 and state_of(request).expects_page:
            await self._links.add_links(request, response)
        return response

    def page_fallback(self) -> PageFallback:
        return self._fallback
