from dataclasses import dataclass

from dd_crawler.options.declare import OptionGroup, option


@dataclass(frozen=True)
class ScrapeOptions(OptionGroup):
    """Scrapes for the HTTP API and MCP"""

    order = 80

    scrape_cache_seconds: float = option(
        300, "Seconds for which a scrape is answered from the cache without asking the site."
    )
    scrape_cache_size: int = option(64 * 2**20, "The cache's size in bytes. 0 means no cache.")
    scrape_timeout: float = option(
        200, "Seconds for one scrape, with its waits, redirects and retries.", least=0.01
    )
    scrape_max_pending: int = option(
        200, "The most scrapes under way. More are refused with status 429.", least=1
    )
