"""`train links`: a link model from a past crawl's items, by going through that crawl again."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.arguments import FocusConfig
from dd_crawler.focus.model.budget import LinkCounter
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.page_scoring import evidence_with_names, score_pages
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.training.rows import rows_in
from dd_crawler.urls import fingerprint, resolve

_BATCH = 8
_REMEMBERED_LINKS = 1_000_000
Item = tuple[Page, dict[str, Any]]  # with its metadata


def learn_from_items(paths: list[Path], config: FocusConfig) -> tuple[FocusModel, int]:
    """The model, and how many links it learnt from. Given no topic, it takes the items' scores."""
    items = _items(paths)
    first = list(islice(items, 1))
    model = config.model
    is_scored = model.spec.from_seeds and any("page_score" in metadata for _, metadata in first)
    if is_scored:
        model = FocusModel(TopicSpec(has_classifier=True))
    items = chain(first, items)
    known: LRUCache[str, bytes] = LRUCache(_REMEMBERED_LINKS)
    counter, followed = LinkCounter(), 0
    unsent: list[ModelUpdate] = []
    while chunk := list(islice(items, _BATCH)):
        batch = []
        for page, metadata in chunk:
            fresh, _, new = counter.split(page.links)
            features = PageFeatures(page, fresh, known.pop(page.url, b""))
            features.first_seen, features.fingerprint = new, fingerprint(page.url)
            features.is_seed = metadata.get("parent") is None
            features.score = metadata.get("page_score") if is_scored else None
            batch.append(features)
            followed += bool(features.own)
        model.learn(unsent + score_pages(model, config.classifier, batch, config.embedder))
        evidence, unsent = model.score_links(
            batch, evidence_with_names(model, batch, config.embedder)
        )
        urls = (link.url for features in batch for link in features.links)
        for url, packed in zip(urls, evidences.pack(evidence), strict=True):
            known[url] = evidences.merge(known[url], packed) if url in known else packed
    if not followed:
        raise UserError("No item links to a later one: give the items of a crawl, in their order")
    return model, followed


def _items(paths: list[Path]) -> Iterator[Item]:
    """From all the files by turns, since their workers wrote them side by side."""
    files = [(path, rows_in(path)) for path in paths]
    while files:
        for path, rows in files[:]:
            number, row = next(rows, (0, {}))
            if not number:
                files.remove((path, rows))
                continue
            url, html, metadata = (
                resolve(str(row.get("url"))),
                row.get("raw_content"),
                row.get("metadata"),
            )
            if not (url and isinstance(html, str) and isinstance(metadata, dict)):
                raise UserError(
                    f"Line {number} of {path} is not an item with url, raw_content and metadata: "
                    "give a file that `crawl -o` wrote as JSON lines"
                )
            yield Page(url, html), metadata
