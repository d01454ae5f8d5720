"""Holds each request to its site's robots.txt."""

from functools import cached_property, partial

from scrapy import Request

from dd_crawler.handlers.downloader import is_unsent
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.robots import MAX_SIZE, Robots
from dd_crawler.records import Reply
from dd_crawler.urls import origin_of
from dd_crawler.worker.context import Component
from dd_crawler.worker.requests import reply_from, side_request


class RobotsMiddleware(Component):
    @cached_property
    def _robots(self) -> Robots:
        options = partial(self._context.options, PolitenessOptions)
        return Robots(options, self._context.notes, self._context.set_crawl_delay)

    async def process_request(self, request: Request) -> None:
        if not self._context.options(PolitenessOptions).robotstxt_obey:
            request.meta["crawl_delay"] = 0  # whatever an earlier run learnt
        elif not request.meta.get("dont_obey_robotstxt"):
            get = partial(self._get, request, for_unsent_page=is_unsent(request))
            request.meta["crawl_delay"] = await self._robots.check(
                origin_of(request.url), request.url, get
            )

    async def sitemaps(self, request: Request) -> list[str]:
        """The sitemaps that robots.txt lists at the request's origin."""
        rules = await self._robots.rules_for(origin_of(request.url), partial(self._get, request))
        return rules.parsed.sitemaps

    async def _get(self, page: Request, url: str, **meta: bool) -> Reply:
        request = side_request(url, page, dont_obey_robotstxt=True, tests_host=True, **meta)
        request.meta.update(download_maxsize=MAX_SIZE, truncate=True, crawl_delay=0)
        return reply_from(await self._crawler.engine.download_async(request))
