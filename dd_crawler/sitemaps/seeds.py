"""A seed that is a sitemap or a feed: its URLs are queued as its links, and it gives no item."""

import asyncio
import logging
from typing import cast

from scrapy.http import Response

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Lease, Outcome
from dd_crawler.sitemaps.options import SitemapOptions
from dd_crawler.sitemaps.parser import page_linking_to, parse
from dd_crawler.spiders.base import BaseSpider
from dd_crawler.worker.following import follow, leave_out, links_in_scope
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
_MOST_LEVELS = 5  # of indexes within indexes, so that an endless chain of them ends


async def queue_listed_urls(services: Services, lease: Lease, response: Response) -> None:
    """Ends the lease, or gives it back if the worker is stopping."""
    most, result = services.options(SitemapOptions).sitemap_max_urls, lease.result
    listed = await asyncio.to_thread(parse, response.url, response.body, most)
    page = await asyncio.to_thread(page_linking_to, response.url, listed.entries)
    urls = links_in_scope(services, page.links, lease.candidate.depth + 1, lease)
    candidates = await cast("BaseSpider", services.crawler.spider).rank(lease, page, urls)
    if candidates is None:
        result.give_back()
        return
    follow(services, lease, candidates, response.url)
    level = (lease.candidate.extras or {}).get("sitemap_level", 0)
    if level < _MOST_LEVELS:
        _queue_sitemaps(services, lease, listed.sitemaps, level + 1)
    result.status, result.score = response.status, None
    result.facts["is_sitemap"] = True  # it has no item, so a refresh finds it by this
    if services.options(CrawlOptions).recrawl_after:
        result.validators = {}
    if listed.is_cut:
        logger.warning("%s lists more than %d URLs: raise SITEMAP_MAX_URLS", response.url, most)
        result.end(Outcome.FAILED, "too_many_urls")  # so that `retry` reads it again
    elif listed.sitemaps and level >= _MOST_LEVELS:
        result.end(Outcome.FAILED, "sitemaps_too_deep")
    elif listed.entries or listed.sitemaps or level:  # an index often names empty sitemaps
        result.end(Outcome.SUCCESS, "links_only")
    else:
        result.end(Outcome.FAILED, "lists_no_urls")


def _queue_sitemaps(services: Services, lease: Lease, urls: list[str], level: int) -> None:
    """Each gets a lease of its own, so it is retried and reported as a page is.

    Like a seed it has no parent, and so need not match ALLOW_URLS.
    """
    index = lease.candidate
    forbidden_reason = services.settings.link_filter.forbidden_reason
    for url in urls:
        if reason := forbidden_reason(url):
            leave_out(services, lease, reason, [url])
        else:
            part = Candidate(url, index.depth, index.priority, extras={"sitemap_level": level})
            lease.result.found.append(part)
