"""The settings that the Lua scripts enforce, in their words and units."""

import math
from typing import Any

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.declare import Source
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.scope import ScopeOptions

# For each cap, the new URLs that are held themselves. Beyond it, only the pages that link to them.
MOST_HELD = 50_000


def rules_from(settings: Source, partitions: int, joined: float) -> dict[str, Any]:
    """`joined` is when this worker joined, by Redis's clock."""
    crawl = CrawlOptions.read(settings)
    politeness = PolitenessOptions.read(settings)
    scope = ScopeOptions.read(settings)
    rules = {
        # Across partitions the budget is kept by Leases.claim instead.
        "max_pages": crawl.max_pages if partitions == 1 else 0,
        "max_pages_per_site": crawl.max_pages_per_site,
        "max_queued": math.ceil(crawl.queue_max_urls / partitions),
        "max_queued_per_site": crawl.queue_max_urls_per_site,
        "most_held": MOST_HELD // partitions,
        "depth_limit": crawl.depth_limit,
        "recrawl_after": crawl.recrawl_after * 1000,
        "lease_timeout": crawl.lease_timeout * 1000,
        "lapse_limit": crawl.lease_lapse_limit,
        "temperature": crawl.dd_balancing_temperature * crawl.dd_priority_multiplier,
        "seed_priority": crawl.seed_priority,
        "good_priority": crawl.good_link_score * crawl.dd_priority_multiplier,
        "relevance_threshold": crawl.page_relevancy_threshold,
        "domain_limit": scope.domain_limit,
        "subdomains": scope.domain_limit_subdomains,
        "trap_pages": scope.trap_pages,
        "concurrency": politeness.concurrent_requests_per_domain,
        "address_concurrency": politeness.concurrent_requests_per_address,
        "address_gap": politeness.address_gap * 1000,
        "delay": politeness.download_delay * 1000,
        "jitter": politeness.download_delay_jitter,
        "delay_max": politeness.download_delay_max * 1000,
        "delay_growth": politeness.download_delay_growth,
        "delay_decay": politeness.download_delay_decay,
        "pause_max": politeness.site_pause_max * 1000,
        "failure_limit": politeness.site_failure_limit,
        "cooldown": politeness.site_cooldown * 1000,
    }
    if not crawl.scheduler_idle_before_close:
        # A run that is meant to end refreshes each page once, however long that takes.
        rules["recrawl_until"] = joined * 1000
    return rules
