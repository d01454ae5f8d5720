"""Refuses a request that its site's robots.txt forbids."""

from scrapy import Request

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.worker.feature import Component
from dd_crawler.worker.request_state import state_of


class RobotsMiddleware(Component):
    async def process_request(self, request: Request) -> None:
        if not self._services.options(PolitenessOptions).robotstxt_obey:
            state_of(request).crawl_delay = 0  # whatever an earlier run learnt
        elif not request.meta.get("dont_obey_robotstxt"):
            state_of(request).crawl_delay = await self._services.robots.check(request)
