"""Telling live workers from killed or frozen ones, which stay listed for LEASE_TIMEOUT."""

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.crawl import CrawlOptions

_SILENT_AFTER = 5  # seconds; a worker's heartbeat comes every second


async def are_workers_silent(crawl: Crawl) -> bool:
    """Whether no worker has had a heartbeat of late."""
    timeout = CrawlOptions.read(await crawl.shared_settings()).lease_timeout
    now = (await crawl.run("progress", 0, top=0))["now"]
    # A worker's score is the time, in Redis's milliseconds, at which its leases lapse.
    earliest = now + (timeout - _SILENT_AFTER) * 1000
    return not await crawl.connection.read("ZCOUNT", crawl.key(0, "workers"), earliest, "+inf")
