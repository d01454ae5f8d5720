"""Scrapling at its fastest: `scrapling_spider.py SEEDS ITEMS CONCURRENCY [markdown]`.

With `markdown`, each page is also put through trafilatura.
"""

import gzip
import json
import logging
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from scrapling.fetchers import FetcherSession
from scrapling.spiders import Spider

seeds, path, concurrency, *extracts = sys.argv[1:]
if extracts:
    import trafilatura


class Manual(Spider):
    name = "manual"
    start_urls = Path(seeds).read_text().split()
    concurrent_requests = int(concurrency)
    robots_txt_obey = True
    logging_level = logging.ERROR
    origins: ClassVar = {urlsplit(url).netloc for url in start_urls}
    followed: ClassVar = set(start_urls)

    def configure_sessions(self, manager):
        manager.add("default", FetcherSession(stealthy_headers=False, verify=False))

    async def parse(self, response):
        if response.status != 200 or "html" not in response.headers.get("content-type", ""):
            return
        html = response.body.decode(errors="replace")
        item = {
            "url": response.url,
            "timestamp_crawl": datetime.now(UTC).isoformat(),
            "response_headers": dict(response.headers),
            "raw_content": html,
        }
        if extracts:
            item["markdown"] = trafilatura.extract(html, output_format="markdown")
        items.write(json.dumps(item) + "\n")
        for href in {href.partition("#")[0] for href in response.css("a::attr(href)").getall()}:
            if (url := response.urljoin(href)) not in self.followed:
                self.followed.add(url)
                if urlsplit(url).netloc in self.origins:
                    yield response.follow(url)


logging.getLogger("scrapling").setLevel(logging.ERROR)
with gzip.open(path, "wt", 1) if path.endswith(".gz") else Path(path).open("w") as items:
    Manual().start()
