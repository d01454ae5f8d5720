"""The HTTP API's operations that correct a crawl. The page at /review calls them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from dd_crawler.focus import discovery
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.server import review_schemas as schemas
from dd_crawler.server.operations import Handler, Operation
from dd_crawler.server.schemas import NoInput, Queued

if TYPE_CHECKING:
    from dd_crawler.control.reviewing import Reviews


class ReviewApi:
    def __init__(self, embedding_model: str = "") -> None:
        self._embedding_model = embedding_model

    @cached_property
    def _reviews(self) -> "Reviews":
        from dd_crawler.control.reviewing import Reviews  # the models are slow to import

        return Reviews(self._embedding_model)

    @property
    def operations(self) -> list[Operation]:
        table: list[tuple[str, str, str, type, Handler]] = [
            ("GET", "/pages", "Sampled pages, and the learnt words", schemas.Pages, self.pages),
            ("POST", "/label", "Label a page or a site, or undo it", schemas.Labelled, self.label),
            ("POST", "/topic", "Change the topic or keywords", schemas.ChangedTopic, self.topic),
            ("POST", "/widen", "Undo domain discovery's narrowing", Queued, self.widen),
        ]
        return [Operation(*row) for row in table]

    async def pages(self, crawl: Crawl, given: schemas.PagesQuery) -> Any:
        return await self._reviews.pages(crawl, given.view, given.site, given.top)

    async def label(self, crawl: Crawl, given: schemas.Labelling) -> Any:
        return await self._reviews.label(crawl, given.target, given.label, given.site)

    async def topic(self, crawl: Crawl, given: schemas.NewTopic) -> Any:
        return await self._reviews.set_topic(crawl, msgspec.structs.asdict(given))

    async def widen(self, crawl: Crawl, given: NoInput) -> Any:
        return {"queued": await discovery.widen(crawl)}
