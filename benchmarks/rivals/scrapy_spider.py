"""The spider that runs under plain Scrapy and under scrapy-redis."""

from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor


class RivalSpider(Spider):
    name = "rival"
    custom_settings: ClassVar[dict[str, Any]] = {
        "ROBOTSTXT_OBEY": True,
        "LOG_LEVEL": "INFO",
        # Its cookie middleware may download the public suffix list.
        "COOKIES_ENABLED": False,
        # With these off, only the links that `parse` lets through are fetched.
        "REDIRECT_ENABLED": False,
        "METAREFRESH_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        # At the default of 5 MB, large pages and high concurrency stall the downloader.
        "RESPONSE_MAX_ACTIVE_SIZE": 100_000_000,
    }

    def __init__(self, seeds: str, cut_fragments: str = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seeds = Path(seeds).read_text().split()
        cut = (lambda url: url.partition("#")[0]) if cut_fragments else None
        self.links = LinkExtractor(process_value=cut)

    async def start(self) -> AsyncIterator[Request]:
        for seed in self.seeds:
            yield Request(seed)

    def parse(self, response: Response) -> Iterator[Request | dict[str, Any]]:
        if not isinstance(response, HtmlResponse):
            return
        yield {
            "url": response.url,
            "timestamp_crawl": datetime.now(UTC).isoformat(),
            "response_headers": dict(response.headers.to_unicode_dict()),
            "raw_content": response.text,
        }
        # Cheaper for Scrapy than `allowed_domains`, above all with thousands of sites.
        origin = response.url[: response.url.index("/", 8) + 1]
        for link in self.links.extract_links(response):
            if link.url.startswith(origin):
                yield Request(link.url)
