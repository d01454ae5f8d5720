"""With AUTOPAGER, pagination links get a high priority and add no depth."""

from dd_crawler.extract.page import Page
from dd_crawler.extract.pagination import pagination_links
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Lease
from dd_crawler.urls import site_of
from dd_crawler.worker.following import links_in_scope
from dd_crawler.worker.services import Services

_SCORE = 5  # above any other link's, and below a seed's


async def prioritise_pagination(
    services: Services, lease: Lease, page: Page, links: list[str], candidates: list[Candidate]
) -> list[Candidate]:
    """`links` includes known URLs, as one that is queued at a greater depth has to move up."""
    if not links:
        return candidates
    found = await pagination_links(page)
    depth = lease.candidate.depth
    priority = _SCORE * services.options(CrawlOptions).dd_priority_multiplier
    by_url = {candidate.url: candidate for candidate in candidates}
    own = [url for url in links if url in found and site_of(url) == lease.site]
    for url in links_in_scope(services, own, depth):
        family = by_url[url].family if url in by_url else 0  # an endless list is still a trap
        by_url[url] = Candidate(url, depth, priority, family=family)
    return list(by_url.values())
