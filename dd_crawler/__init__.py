"""A distributed, focused web crawler on Scrapy and Redis.

    for page in dd_crawler.crawl(["https://example.org"], topic="solar power", max_pages=200):
        print(page.url, page.score, page.markdown)
    page = dd_crawler.scrape("https://example.org")
    rows = dd_crawler.read("out")

Bad input, and anything else that the user can mend, raises UserError.
"""

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from dd_crawler.errors import UserError
    from dd_crawler.library.background import Ending
    from dd_crawler.library.crawling import Crawl, crawl
    from dd_crawler.library.page import Page
    from dd_crawler.library.reading import Rows, read
    from dd_crawler.library.scraping import scrape, scrape_async

__all__ = [
    "Crawl",
    "Ending",
    "Page",
    "Rows",
    "UserError",
    "crawl",
    "read",
    "scrape",
    "scrape_async",
]
_MODULES = {
    "UserError": "errors",
    "Ending": "library.background",
    "Page": "library.page",
    **dict.fromkeys(("Crawl", "crawl"), "library.crawling"),
    **dict.fromkeys(("Rows", "read"), "library.reading"),
    **dict.fromkeys(("scrape", "scrape_async"), "library.scraping"),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return [*globals(), *__all__]
