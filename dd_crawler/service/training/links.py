"""`train links`: a link model from a past crawl's items, by going through that crawl again."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.scoring import evidence as evidences
from dd_crawler.scoring.arguments import Wishes
from dd_crawler.scoring.focus import Aim, Focus
from dd_crawler.scoring.judge import judge
from dd_crawler.scoring.lessons import Lesson
from dd_crawler.scoring.pace import Sightings
from dd_crawler.scoring.reading import Reading
from dd_crawler.service.training.rows import rows_in
from dd_crawler.urls import fingerprint, resolve

_BATCH = 8
_REMEMBERED_LINKS = 1_000_000
Item = tuple[Page, dict[str, Any]]  # with its metadata


def learn_from_items(paths: list[Path], wishes: Wishes) -> tuple[Focus, int]:
    """The model, and how many links it learnt from. Given no topic, it takes the items' scores."""
    items = _items(paths)
    first = list(islice(items, 1))
    focus = wishes.focus
    is_scored = focus.aim.from_seeds and any("page_score" in metadata for _, metadata in first)
    if is_scored:
        focus = Focus(Aim(has_classifier=True))
    items = chain(first, items)
    known: LRUCache[str, bytes] = LRUCache(_REMEMBERED_LINKS)
    sightings, followed = Sightings(), 0
    unsent: list[Lesson] = []
    while batch := list(islice(items, _BATCH)):
        readings = []
        for page, metadata in batch:
            fresh, _, new = sightings.split(page.links)
            reading = Reading(page, fresh, known.pop(page.url, b""))
            reading.first_seen, reading.fingerprint = new, fingerprint(page.url)
            reading.is_seed = metadata.get("parent") is None
            reading.score = metadata.get("page_score") if is_scored else None
            readings.append(reading)
            followed += bool(reading.own)
        focus.learn(unsent + judge(focus, wishes.classifier, readings))
        evidence, unsent = focus.weigh(readings)
        urls = (link.url for reading in readings for link in reading.links)
        for url, packed in zip(urls, evidences.pack(evidence), strict=True):
            known[url] = evidences.merge(known[url], packed) if url in known else packed
    if not followed:
        raise UserError("No item links to a later one: give the items of a crawl, in their order")
    return focus, followed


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
