"""The rows of a corpus, in three passes: list the items, extract them, and choose among them."""

import sqlite3
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import msgspec
from cachetools import LRUCache

from dd_crawler.corpus import items
from dd_crawler.corpus.documents import GROUP_BYTES, Document, documents_of, is_html
from dd_crawler.corpus.folders import last_run_start, visits_in
from dd_crawler.corpus.index import Extracted, Index, Sample, Version
from dd_crawler.corpus.languages import sure_language
from dd_crawler.corpus.lines import lines_of
from dd_crawler.corpus.pool import map_on_all_cores
from dd_crawler.corpus.templates import SAMPLED, HostProfile
from dd_crawler.errors import Contained, UserError
from dd_crawler.extract.content.main import PageBlocks
from dd_crawler.extract.nodes import parse_html
from dd_crawler.urls import host_of, resolve

_HOSTS_COUNTED = 100_000
Progress = Callable[[str, int, int | None], None]  # a step's name, how much is done, and of what
# A page's score by a crawl's final model, from its URL, its HTML and its item's score.
Scorer = Callable[[str, str, float | None], float | None]
_Task = tuple[tuple[int, HostProfile, Scorer | None], bytes]


@dataclass(frozen=True)
class Selection:
    """Which rows are wanted."""

    keeps_all: bool = False  # copies, soft 404s, `noindex` pages and pages that have gone
    min_score: float | None = None  # a page with no score passes
    languages: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()  # or hosts
    changes_only: bool = False

    def refusal(self, document: Document) -> str | None:
        row = document.row
        is_gone = self.changes_only and document.junk == "soft_404"
        if is_gone or (document.junk and not self.keeps_all):
            return document.junk
        if self.min_score is not None and row.score is not None and row.score < self.min_score:
            return "irrelevant"
        if self.languages and row.language not in self.languages:
            return "language"
        if self.sites:
            host = f".{host_of(resolve(row.url) or '')}"
            return None if any(host.endswith(f".{site}") for site in self.sites) else "site"
        return None


class Export:
    def __init__(
        self,
        sources: list[Path],
        selection: Selection,
        progress: Progress = lambda *_: None,
        scorers: Mapping[Path, Scorer] | None = None,
    ) -> None:
        """The items of a source that is in `scorers` are scored again."""
        self.left_out: Counter[str] = Counter()  # by reason; complete once `rows` has ended
        self.whole_pages = 0  # rows on which the extractor failed
        self._selection = selection
        self._progress = progress
        # What came before a source's time here is the earlier corpus, with which changes compare.
        self._since = {s: last_run_start(s) if selection.changes_only else 0 for s in sources}
        self._files = {path: self._since[s] for s in sources for path in items.item_files([s])}
        self._scorers = {p: by for s, by in (scorers or {}).items() for p in items.item_files([s])}
        self._line_counts: list[int] = []
        self._total = 0

    def rows(self) -> Iterator[dict[str, Any]]:
        try:
            with closing(Index()) as index:
                self._fill(index)
                yield from (self._changes if self._selection.changes_only else self._latest)(index)
        except sqlite3.OperationalError as error:
            raise UserError(
                f"Cannot keep the export's index ({error}): set TMPDIR to a disk with room"
            ) from None

    def _fill(self, index: Index) -> None:
        for samples in map_on_all_cores(_sample, items.batches(self._list_items(index))):
            index.add_samples(samples)
        index.add_visits(
            (visit, visit.time < since)
            for folder, since in self._since.items()
            for visit in visits_in(folder)
        )
        self._total, done = index.choose_versions(), 0
        if not self._total and self.left_out:
            raise UserError(
                f"{next(iter(self._files))} has no CDR items: give a crawl's JSON lines"
            )
        extract = partial(_extract, self._selection)
        for documents in map_on_all_cores(extract, items.batches(self._chosen(index))):
            index.add_documents(documents)
            self._progress("Extracting", done := done + len(documents), self._total)
        if not self._selection.keeps_all:
            index.refuse_gates()
        index.cluster_copies()

    def _list_items(self, index: Index) -> Iterator[tuple[str, bytes]]:
        """Enters each item in the index, and gives those that show their sites' templates."""
        pages: LRUCache[str, int] = LRUCache(_HOSTS_COUNTED)
        number = 0
        for path, since in self._files.items():
            first = number
            for number, line in enumerate(lines_of(path), first + 1):
                if (item := items.decode(line)) is None:
                    self.left_out["bad_line"] += 1
                    continue
                host, time = host_of(item.resolved_url), item.fetched_at
                index.add_item(number, item.url, host, time, time < since)
                if item.facts.get("behind_gate"):
                    index.add_page_behind_gate(item.url)
                pages[host] = count = pages.get(host, 0) + 1
                if count in SAMPLED and is_html(item):
                    yield host, line
                if not number % 500:
                    self._progress("Reading", number, None)
            self._line_counts.append(number - first)

    def _chosen(self, index: Index) -> Iterator[_Task]:
        # A running crawl may have added lines since they were counted.
        files = zip(self._files, self._line_counts, strict=True)
        counted = (zip(range(count), lines_of(path), strict=False) for path, count in files)
        lines = enumerate((line for _, line in chain.from_iterable(counted)), 1)
        ends, scorers = list(accumulate(self._line_counts)), [*map(self._scorers.get, self._files)]
        for wanted, host in index.chosen():
            line = next((line for number, line in lines if number == wanted), b"")
            yield (wanted, index.profile(host), scorers[bisect_left(ends, wanted)]), line

    def _versions(self, index: Index) -> Iterator[tuple[Version, Version | None]]:
        for done, versions in enumerate(index.versions(), 1):
            if not done % 500:
                self._progress("Writing", done, self._total)
            yield versions

    def _latest(self, index: Index) -> Iterator[dict[str, Any]]:
        for now, _ in self._versions(index):
            if reason := self._why_left_out(now):
                self.left_out[reason] += 1
            else:
                yield self._row(index, now)

    def _changes(self, index: Index) -> Iterator[dict[str, Any]]:
        """The rows that turn the export before the latest run into the export after it."""
        for now, before in self._versions(index):
            reason = self._why_left_out(now)
            if before is None or self._why_left_out(before):
                change = None if reason else "new"
            elif reason:
                now, change = before, "gone"
            else:
                change = "changed" if now.content_hash != before.content_hash else None
            if change:
                yield self._row(index, now) | {"change": change}
            else:
                self.left_out[reason or "unchanged"] += 1

    def _why_left_out(self, version: Version) -> str | None:
        if version.content_hash is None:  # its file was changed under the export
            return "bad_line"
        selection = self._selection
        if version.is_gone and (selection.changes_only or not selection.keeps_all):
            return "gone"
        return version.refusal or ("copy" if version.is_copy and not selection.keeps_all else None)

    def _row(self, index: Index, version: Version) -> dict[str, Any]:
        document = index.document(version.line)
        document.row.copies = index.copies_of(version)
        self.whole_pages += document.is_whole_page
        return msgspec.structs.asdict(document.row)


def _sample(batch: Iterable[tuple[str, bytes]]) -> list[Sample]:
    samples = []
    for host, line in batch:
        if item := items.decode(line):
            with suppress(Exception), Contained():  # `documents_of` deals with such a page
                page = PageBlocks(parse_html(item.content))
                # Either of the two may be the site's name, and the same on all its pages.
                name = f"{page.title}\n{page.heading}".strip() or item.url
                language = sure_language(block.text for block in page.blocks)
                samples.append((host, name, array("Q", page.hashes()).tobytes(), language))
    return samples


def _extract(selection: Selection, batch: Iterable[_Task]) -> list[Extracted]:
    documents = []
    for group in items.batches(batch, GROUP_BYTES):
        tasks = [(item, task) for task, line in group if (item := items.decode(line))]
        made = documents_of([(item, host) for item, (_, host, _) in tasks])
        for (item, (number, _, scorer)), document in zip(tasks, made, strict=True):
            # A pipeline may have removed the text, and a whole page may be too deep to parse.
            if scorer and document.row.text and not document.is_whole_page:
                document.row.score = scorer(item.url, item.html, item.classifier_score)
            row, refusal = document.row, selection.refusal(document)
            # Among copies the least rank wins: a wanted one, then the canonical, then the shortest.
            is_unwanted = bool(refusal or document.junk)
            rank = 2**21 * is_unwanted + 2**20 * (document.canonical != row.url) + len(row.url)
            packed = msgspec.msgpack.encode(document)
            documents.append((number, packed, row.content_hash, document.outline, rank, refusal))
    return documents
