"""Looking at a crawl's pages and correcting it. The command, the HTTP API and MCP all call this.

Each operation gives plain values that are ready for JSON, and raises UserError for bad input.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self

from dd_crawler.errors import UserError
from dd_crawler.focus.corrections import open_model, rerank_queue, send_changes
from dd_crawler.focus.discovery import admit_site, is_narrowed
from dd_crawler.focus.model.changes import label_site
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_scoring import embed_pages
from dd_crawler.focus.model.reasons import learnt_words
from dd_crawler.focus.review.final_model import embedding_model_of, folder_of, save_model
from dd_crawler.focus.review.ordering import least_sure
from dd_crawler.focus.review.sample import SampledPage, SampleStore, keywords_digest
from dd_crawler.focus.review.scoring import ReviewedPage, label_name, without_numbers
from dd_crawler.focus.review.topic import load_embedder, set_topic, topic_of
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.reports.wording import printable, readable_url
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import fingerprint, host_of, site_of

MOST_LABELS = 2000  # of pages, and of sites
_EXCERPT = 300  # characters
_LEARNT_WORDS = 20
FindPage = Callable[[str], Awaitable[SampledPage | None]]  # by URL, outside the sample


class Review:
    """A copy of one crawl's model and sample. It is not safe for two operations at once."""

    def __init__(self, crawl: Crawl, shared: SharedModel, embedding_model: str) -> None:
        self._crawl = crawl
        self._shared = shared
        self._embedding_model = embedding_model
        self._store = SampleStore(crawl)
        self._pages: dict[str, ReviewedPage] = {}  # by key

    @classmethod
    async def open(cls, crawl: Crawl, embedding_model: str) -> Self:
        shared = await open_model(crawl)
        return cls(crawl, shared, embedding_model or embedding_model_of(await folder_of(crawl)))

    @property
    def _model(self) -> FocusModel:
        return self._shared.model

    async def _update(self) -> None:
        await self._shared.exchange([])
        known = {(page.sampled.url, page.sampled.time): page for page in self._pages.values()}
        found = (known.get((s.url, s.time)) or ReviewedPage(s) for s in await self._store.pages())
        pages = {page.key: page for page in found}
        for key in self._model.labels.pages.keys() - pages.keys():
            if key in self._pages:
                pages[key] = self._pages[key]
            elif kept := await self._store.labelled(key):
                pages[key] = ReviewedPage(kept)
        self._pages = pages

    async def _embed(self, pages: list[ReviewedPage]) -> None:
        """Pages from before the crawl was given a sentence have no embedding."""
        lacking = [page.features for page in pages if page.features.embedding is None and page.text]
        if lacking and (description := self._model.spec.description):
            embedder = await asyncio.to_thread(load_embedder, self._embedding_model)
            description.require(embedder)
            await asyncio.to_thread(embed_pages, embedder, lacking)

    async def pages(self, view: str, site: str, most: int) -> dict[str, Any]:
        """`view` is best, latest, unsure or labelled. `site` may be empty, a site or a host."""
        wanted_host = f".{host_of(_url_of(site)).removeprefix('www.')}" if site else ""
        await self._update()
        model, everything = self._model, list(self._pages.values())
        pages = [p for p in everything if f".{host_of(p.sampled.url)}".endswith(wanted_host)]
        await self._embed(pages)
        digest = keywords_digest(model.spec)
        for page in pages:
            page.rescore(model, digest)
        threshold = CrawlOptions.read(await self._crawl.shared_settings()).page_relevancy_threshold
        ordered = self._ordered(pages, view, threshold)
        counts = Counter(dict.fromkeys(model.labels.sites, 0))
        counts.update(page.site for page in everything)
        texts = (f"{page.sampled.title} {page.text}" for page in everything)
        words_for, words_against = learnt_words(model, texts, 2 * _LEARNT_WORDS)
        return {
            **topic_of(model.spec),
            "threshold": threshold,
            "total": len(ordered),
            "pages": [self._described(page) for page in ordered[:most]],
            "sites": [
                {"site": name, "pages": count, "label": label_name(model.labels.sites.get(name))}
                for name, count in counts.most_common()
            ],
            "words_for": without_numbers(word for word, _ in words_for)[:_LEARNT_WORDS],
            "words_against": without_numbers(word for word, _ in words_against)[:_LEARNT_WORDS],
            "narrowed": await is_narrowed(self._crawl),
        }

    def _ordered(
        self, pages: list[ReviewedPage], view: str, threshold: float
    ) -> list[ReviewedPage]:
        labels = self._model.labels.pages
        if view == "unsure":
            return least_sure(pages, labels, threshold)
        if view == "labelled":
            by_key = {page.key: page for page in pages}
            return [by_key[key] for key in reversed(labels) if key in by_key]
        if view == "latest":
            return sorted(pages, key=lambda page: -page.sampled.time)
        return sorted(pages, key=lambda page: -(page.score or 0))

    def _described(self, page: ReviewedPage) -> dict[str, Any]:
        labels, sampled = self._model.labels, page.sampled
        excerpt = page.text_after_heading
        return {
            "url": sampled.url,
            "readable_url": readable_url(sampled.url),
            "site": page.site,
            "title": printable(sampled.title),
            "excerpt": printable(excerpt[:_EXCERPT]) + "…" * (len(excerpt) > _EXCERPT),
            "score": None if page.score is None else round(page.score, 4),
            "reasons": page.reasons(self._model),
            "label": label_name(labels.pages[page.key][0] if page.key in labels.pages else None),
            "site_label": label_name(labels.sites.get(page.site)),
        }

    async def label_page(
        self, typed: str, is_wanted: bool | None, find: FindPage
    ) -> dict[str, Any]:
        """None takes the label back. To repeat a label changes nothing."""
        url = _url_of(typed)
        key = fingerprint(url).hex()
        shown = self._pages.get(key)  # it may have left the sample since the user saw it
        await self._update()
        labels = self._model.labels.pages
        before = labels[key][0] if key in labels else None
        page = self._pages.get(key) or shown
        if is_wanted is not None and not (page and page.is_known):
            page = ReviewedPage(await find(url) or SampledPage(url, 0))
            if not self._model.spec.has_classifier:
                page.sampled.classifier_score = None
        page = page or ReviewedPage(SampledPage(url, 0))
        if is_wanted is not None:
            _check_room(labels, key)
            await self._embed([page])
        is_new_text = is_wanted is not None and page.text and key not in self._model.labels.texts
        if is_wanted != before or is_new_text:
            if is_wanted is not None:
                await self._store.keep(key, page.sampled)
            await send_changes(self._shared, [page.label_update(self._model, is_wanted)])
            self._pages[key] = page
        if is_wanted is None:
            await self._store.forget(key)
        return _answer(url, is_wanted, before) | {"has_text": bool(page.text)}

    async def label_site(self, typed: str, is_wanted: bool | None) -> dict[str, Any]:
        site = site_of(_url_of(typed))
        await self._shared.exchange([])
        before = self._model.labels.sites.get(site)
        if is_wanted != before:
            if is_wanted is not None:
                _check_room(self._model.labels.sites, site)
            await send_changes(self._shared, [label_site(site, is_wanted)])
        if is_wanted or before:
            await admit_site(self._crawl, site, bool(is_wanted))
        return _answer(site, is_wanted, before)

    async def set_topic(self, given: Mapping[str, str]) -> dict[str, Any]:
        """`given` has any of topic, not_topic and keywords. An empty one is removed."""
        await self._shared.exchange([])
        before = topic_of(self._model.spec)
        await set_topic(self._shared, given, self._embedding_model)
        return topic_of(self._model.spec) | {"before": before}

    async def save(self) -> None:
        """Brings the model in the crawl's folder up to date, if this machine has that."""
        if folder := await folder_of(self._crawl):
            await asyncio.to_thread(save_model, self._model, folder)

    async def rerank(self, crawl: Crawl) -> None:
        """`crawl` is this one, under the settings that it has now."""
        await rerank_queue(crawl, self._shared)


def _url_of(typed: str) -> str:
    try:
        return seed_url(typed)
    except ValueError as problem:
        raise UserError(f"Cannot use that, as {problem}: give a page's URL or a site") from None


def _check_room(labels: Mapping[str, object], key: str) -> None:
    if key not in labels and len(labels) >= MOST_LABELS:
        raise UserError(
            f"This crawl has {MOST_LABELS:,} such labels, which is the most: undo some, or use "
            "`dd-crawler train pages` or `ban`"
        )


def _answer(target: str, is_wanted: bool | None, before: bool | None) -> dict[str, Any]:
    return {"target": target, "label": label_name(is_wanted), "before": label_name(before)}
