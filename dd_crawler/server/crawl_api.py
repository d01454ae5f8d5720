"""The HTTP API's operations that take seeds, and those on the crawls that callers start."""

from functools import partial
from typing import Any

import msgspec
from scrapy.settings import Settings

from dd_crawler.control.hosting import HostedCrawls
from dd_crawler.control.seeding import queue_seeds
from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.network import NetworkOptions
from dd_crawler.scope.seeds import read_pasted
from dd_crawler.server import crawl_schemas as schemas
from dd_crawler.server.operations import Operation
from dd_crawler.server.schemas import NoInput


class CrawlApi:
    def __init__(self, settings: Settings) -> None:
        self.hosted = HostedCrawls(settings)
        self._allowed = NetworkOptions.read(settings).allowed_networks
        hosting = partial(Operation, by_name=True)
        self.operations = [
            Operation("POST", "/seeds", "Add seeds", schemas.Added, self.add_seeds),
            hosting("POST", "/crawls", "Start a crawl", schemas.Started, self.start),
            hosting("GET", "/documents", "Read pages", schemas.Documents, self.documents),
            hosting("POST", "/stop", "Stop a crawl", schemas.Stopped, self.stop),
            hosting("POST", "/delete", "Delete a crawl", schemas.Deleted, self.delete),
        ]

    async def add_seeds(self, crawl: Crawl, given: schemas.Seeds) -> Any:
        urls, skipped = _seeds_in(given)
        return await queue_seeds(crawl, urls, self._allowed) | {"skipped": skipped}

    async def start(self, name: str, given: schemas.NewCrawl) -> Any:
        urls, skipped = _seeds_in(given)
        started = await self.hosted.start(urls, given.topic, given.max_pages, given.scope)
        return started | {"skipped": skipped}

    async def documents(self, name: str, given: schemas.DocumentsQuery) -> Any:
        return await self.hosted.documents(name, **msgspec.structs.asdict(given))

    async def stop(self, name: str, given: NoInput) -> Any:
        return await self.hosted.stop(name)

    async def delete(self, name: str, given: NoInput) -> Any:
        return await self.hosted.delete(name)


def _seeds_in(given: schemas.Seeds) -> tuple[list[str], list[str]]:
    """The seeds, and what is wrong with the lines of the text that were skipped."""
    if given.urls and given.text:
        raise UserError("There are both `urls` and `text`: give one of them")
    return read_pasted(given.text) if given.text else (given.urls, [])
