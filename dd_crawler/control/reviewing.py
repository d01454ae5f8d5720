"""Reviews of crawls for the command, the HTTP API and MCP: one operation at a time on each."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from dd_crawler.control.connecting import connected
from dd_crawler.corpus import items
from dd_crawler.corpus.lines import lines_of
from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.focus.corrections import open_model
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.review.final_model import folder_of
from dd_crawler.focus.review.review import Review
from dd_crawler.focus.review.sample import SampledPage
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.redis import RedisOptions
from dd_crawler.urls import canonical

logger = logging.getLogger("dd_crawler")
_OPEN_REVIEWS = 3  # each holds a model
_LABELS = {"wanted": True, "unwanted": False, "none": None}


@dataclass
class _Open:
    review: Review | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Reviews:
    """After a correction the queue is ranked again in the background; `finish` waits for that."""

    def __init__(self, embedding_model: str) -> None:
        self._embedding_model = embedding_model
        self._open: LRUCache[str, _Open] = LRUCache(_OPEN_REVIEWS)  # by the crawl's id
        self._reranking: dict[str, asyncio.Task[None]] = {}

    @contextlib.asynccontextmanager
    async def _review(self, crawl: Crawl) -> AsyncIterator[Review]:
        entry = self._open.setdefault(crawl.id, _Open())
        async with entry.lock:
            entry.review = entry.review or await Review.open(crawl, self._embedding_model)
            yield entry.review

    @contextlib.asynccontextmanager
    async def _correcting(self, crawl: Crawl) -> AsyncIterator[Review]:
        async with self._review(crawl) as review:
            yield review
            if earlier := self._reranking.get(crawl.id):
                earlier.cancel()  # so that the best URLs are done first again
            self._reranking[crawl.id] = task = asyncio.create_task(review.rerank(crawl))
            task.add_done_callback(_log_failure)
            await review.save()

    async def pages(self, crawl: Crawl, view: str, site: str, most: int) -> dict[str, Any]:
        async with self._review(crawl) as review:
            return await review.pages(view, site, most)

    async def label(self, crawl: Crawl, target: str, label: str, is_site: bool) -> dict[str, Any]:
        """`label` is wanted, unwanted or none."""
        async with self._correcting(crawl) as review:
            if is_site:
                return await review.label_site(target, _LABELS[label])
            return await review.label_page(target, _LABELS[label], partial(_stored_page, crawl))

    async def set_topic(self, crawl: Crawl, given: Mapping[str, str | None]) -> dict[str, Any]:
        """A part that is None stays as it is."""
        parts = {name: text for name, text in given.items() if text is not None}
        if not parts:
            raise UserError("There is nothing to change: give topic, not_topic or keywords")
        async with self._correcting(crawl) as review:
            return await review.set_topic(parts)

    async def finish(self) -> None:
        if self._reranking:
            await asyncio.wait(self._reranking.values())


async def model_of_crawl(name: str, options: RedisOptions) -> FocusModel:
    async with connected(options) as connection:
        return (await open_model(await Crawl.find(connection, name))).model


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        logger.warning("Only part of the queue was ranked again (%s): workers do the rest", error)


async def _stored_page(crawl: Crawl, url: str) -> SampledPage | None:
    """A page that is not in the sample, from the items in the crawl's folder."""
    folder = await folder_of(crawl)
    item = await asyncio.to_thread(_latest_item, folder, url) if folder else None
    if not item:
        return None
    features = PageFeatures(Page(item.url, item.html), ())
    features.classifier_score = item.classifier_score
    return SampledPage.of(features, TopicSpec())


def _latest_item(folder: Path, url: str) -> items.Item | None:
    wanted = canonical(url)
    with contextlib.suppress(UserError):  # the folder has no items yet
        lines = (line for path in items.item_files([folder]) for line in lines_of(path))
        found = (i for i in map(items.decode, lines) if i and canonical(i.url) == wanted)
        return max(found, key=lambda item: item.fetched_at, default=None)
    return None
