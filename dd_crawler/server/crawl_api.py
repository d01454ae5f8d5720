"""The HTTP API's operations that depend on the server's own settings."""

from typing import Any

from scrapy.settings import Settings

from dd_crawler.control.seeding import queue_seeds
from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.network import NetworkOptions
from dd_crawler.scope.seeds import read_pasted
from dd_crawler.server import schemas
from dd_crawler.server.operations import Operation


class CrawlApi:
    def __init__(self, settings: Settings) -> None:
        self._allowed = NetworkOptions.read(settings).allowed_networks

    def operations(self) -> list[Operation]:
        return [
            Operation("POST", "/seeds", "Add seeds", schemas.Seeds, schemas.Added, self.add_seeds),
        ]

    async def add_seeds(self, crawl: Crawl, given: schemas.Seeds) -> Any:
        urls, skipped = _seeds_in(given)
        return await queue_seeds(crawl, urls, self._allowed) | {"skipped": skipped}


def _seeds_in(given: schemas.Seeds) -> tuple[list[str], list[str]]:
    """The seeds, and what is wrong with the lines of the text that were skipped."""
    if given.urls and given.text:
        raise UserError("There are both `urls` and `text`: give one of them")
    return read_pasted(given.text) if given.text else (given.urls, [])
