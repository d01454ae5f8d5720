"""The rows of a corpus, in three passes: list the items, extract them, and choose among them."""

import sqlite3
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from cachetools import LRUCache

from dd_crawler.corpus import items
from dd_crawler.corpus.documents import Document, Row, document_of, is_html, parse
from dd_crawler.corpus.folders import gone_pages, last_run_start
from dd_crawler.corpus.index import Index
from dd_crawler.corpus.pool import map_on_all_cores
from dd_crawler.corpus.templates import SAMPLED
from dd_crawler.errors import UserError
from dd_crawler.extract.content.main import PageBlocks
from dd_crawler.urls import host_of, resolve

_HOSTS_COUNTED = 100_000
Progress = Callable[[str, int, int | None], None]  # a step's name, how much is done, and of what


@dataclass(frozen=True)
class Selection:
    """Which rows are wanted."""

    keeps_all: bool = False  # copies, soft 404s, `noindex` pages and pages that have gone
    min_score: float | None = None  # a page with no score passes
    languages: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()  # or hosts
    changes_only: bool = False

    def refusal(self, row: Row) -> str | None:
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
        self, sources: list[Path], selection: Selection, progress: Progress = lambda *_: None
    ) -> None:
        self.left_out: Counter[str] = Counter()  # by reason; complete once `rows` has ended
        self._files = items.item_files(sources)
        self._folders = [source for source in sources if source.is_dir()]
        self._selection = selection
        self._progress = progress
        self._since = last_run_start(self._folders) if selection.changes_only else None
        self._line_counts: list[int] = []

    def rows(self) -> Iterator[dict[str, Any]]:
        try:
            with closing(Index()) as index:
                for samples in map_on_all_cores(_sample, items.batches(self._list_items(index))):
                    index.add_samples(samples)
                index.add_gone(gone_pages(self._folders))
                total, done = index.choose_versions(self._since), 0
                if not total and self.left_out:
                    raise UserError(f"{self._files[0]} has no CDR items: give a crawl's JSON lines")
                for documents in map_on_all_cores(_extract, items.batches(self._chosen(index))):
                    index.add_documents(documents)
                    self._progress("Extracting", done := done + len(documents), total)
                index.cluster_copies()
                yield from self._choose(index, total)
        except sqlite3.OperationalError as error:
            raise UserError(
                f"Cannot keep the export's index ({error}): set TMPDIR to a disk with room"
            ) from None

    def _list_items(self, index: Index) -> Iterator[tuple[str, bytes]]:
        """Enters each item in the index, and gives those that show their sites' templates."""
        pages: LRUCache[str, int] = LRUCache(_HOSTS_COUNTED)
        number = 0
        for path in self._files:
            first = number
            for number, line in enumerate(items.lines_of(path), first + 1):
                if (item := items.decode(line)) is None:
                    self.left_out["bad_line"] += 1
                    continue
                host = host_of(resolve(item.url) or "")
                index.add_item(number, item.url, host, item.fetched_at)
                pages[host] = count = pages.get(host, 0) + 1
                if count in SAMPLED and is_html(item):
                    yield host, line
                if not number % 500:
                    self._progress("Reading", number, None)
            self._line_counts.append(number - first)

    def _chosen(self, index: Index) -> Iterator[tuple[tuple[int, frozenset[int]], bytes]]:
        # A running crawl may have added lines since they were counted.
        files = zip(self._files, self._line_counts, strict=True)
        counted = (zip(range(count), items.lines_of(path), strict=False) for path, count in files)
        lines = enumerate((line for _, line in chain.from_iterable(counted)), 1)
        for wanted, host in index.chosen():
            line = next((line for number, line in lines if number == wanted), b"")
            yield (wanted, index.template(host)), line

    def _choose(self, index: Index, total: int) -> Iterator[dict[str, Any]]:
        selection = self._selection
        for done, (line, is_copy, gone_at, earlier) in enumerate(index.latest(), 1):
            if not done % 500:
                self._progress("Writing", done, total)
            if (document := index.document(line)) is None:
                self.left_out["bad_line"] += 1
                continue
            junk, change = "gone" if gone_at else document.junk, None
            if self._since is not None:
                before = index.document(earlier) if earlier else None
                change = _change(before, document, gone_at and gone_at >= self._since)
                if change == "gone" and before:
                    document, junk, is_copy = before, before.junk, False
            reason = None if selection.keeps_all else junk or ("copy" if is_copy else None)
            if reason := reason or selection.refusal(document.row):
                self.left_out[reason] += 1
            elif self._since is not None and not change:
                self.left_out["unchanged"] += 1
            else:
                document.row.copies = [] if is_copy else index.copies_of(line)
                yield msgspec.structs.asdict(document.row) | ({"change": change} if change else {})


def _change(before: Document | None, now: Document, has_gone: object) -> str | None:
    if before is None or (before.junk == "soft_404" != now.junk):
        return "new"
    if has_gone or (now.junk == "soft_404" != before.junk):
        return "gone"
    return "changed" if now.row.content_hash != before.row.content_hash else None


def _sample(batch: Iterable[tuple[str, bytes]]) -> list[tuple[str, str, bytes]]:
    samples = []
    for host, line in batch:
        if item := items.decode(line):
            page = PageBlocks(parse(item))
            name = page.heading or page.title or item.url
            samples.append((host, name, array("Q", page.hashes()).tobytes()))
    return samples


def _extract(
    batch: Iterable[tuple[tuple[int, frozenset[int]], bytes]],
) -> list[tuple[int, bytes, str, str, int]]:
    documents = []
    for (number, template), line in batch:
        if item := items.decode(line):
            document = document_of(item, template)
            packed = msgspec.msgpack.encode(document)
            row = document.row
            documents.append((number, packed, row.content_hash, document.outline, _rank(document)))
    return documents


def _rank(document: Document) -> int:
    """Among copies the least wins: no junk, then the canonical URL, then the shortest."""
    url = document.row.url
    return 2**21 * bool(document.junk) + 2**20 * (document.canonical != url) + len(url)
