from dd_crawler.extract.page import Page
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Lease
from dd_crawler.spiders.base import BaseSpider
from dd_crawler.urls import site_of


class BreadthFirstSpider(BaseSpider):
    """Level by level, and within a level a site's own links ahead of outside ones."""

    name = "dd_crawler"

    async def rank(self, lease: Lease, page: Page, urls: list[str]) -> list[Candidate]:
        # Ranks are a whole point apart, so that the frontier's random choice cannot reorder them.
        step = self._services.options(CrawlOptions).dd_priority_multiplier
        depth = lease.candidate.depth + 1
        return [
            Candidate(url, depth, -step * (2 * depth + (site_of(url) != lease.site)))
            for url in urls
        ]
