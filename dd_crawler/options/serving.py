from dataclasses import dataclass

from dd_crawler.options.declare import OptionGroup, option


@dataclass(frozen=True)
class ServingOptions(OptionGroup):
    """Crawls that the HTTP API, MCP and the dashboard start"""

    order = 81

    api_crawls_folder: str = option("crawls", "Holds an output folder for each such crawl.")
    api_max_running: int = option(2, "The most that one server runs at once. 0 allows none.")
    api_max_crawls: int = option(20, "The most that are kept. One more needs one deleted first.")
    api_max_pages: int = option(1000, "The most pages that a caller may ask for.", least=1)
    api_max_seconds: float = option(1800, "A crawl is stopped after this long.", least=1)
