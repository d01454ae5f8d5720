"""Holds each request to its site's robots.txt."""

from functools import cached_property, partial

from scrapy import Request

from dd_crawler.handlers.downloader import is_unsent
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.robots import MAX_SIZE, Robots
from dd_crawler.records import Reply
from dd_crawler.urls import origin_of
from dd_crawler.worker.feature import Component
from dd_crawler.worker.request_state import (
    state_of,
)
from dd_crawler.worker.requests import reply_from, side_request


class RobotsMiddleware(Component):
    @cached_property
    def _robots(self) -> Robots:
        options = partial(self._services.options, PolitenessOptions)
        return Robots(options, self._services.kv, self._services.permits.set_crawl_delay)

    async def process_request(self, request: Request) -> None:
        if not self._services.options(PolitenessOptions).robotstxt_obey:
            state_of(request).crawl_delay = 0  # whatever an earlier run learnt
        elif not request.meta.get("dont_obey_robotstxt"):
            get = partial(self._get, request, for_unsent_page=is_unsent(request))
            state_of(request).crawl_delay = await self._robots.check(
                origin_of(request.url), request.url, get
            )

    async def sitemaps(self, request: Request) -> list[str]:
        """The sitemaps that robots.txt lists at the request's origin."""
        rules = await self._robots.rules_for(origin_of(request.url), partial(self._get, request))
        return rules.parsed.sitemaps

    async def _get(self, page: Request, url: str, for_unsent_page: bool = False) -> Reply:
        request = side_request(url, page, dont_obey_robotstxt=True, download_maxsize=MAX_SIZE)
        state = state_of(request)
        state.truncates = state.probes_host = True
        state.crawl_delay, state.for_unsent_page = 0, for_unsent_page
        return reply_from(await self._crawler.engine.download_async(request))
