"""The table by site. It is held as columns, so that a million sites stay small."""

import csv
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from dd_crawler.cells import inert
from dd_crawler.reports.timeline import Numbers
from dd_crawler.reports.wording import printable
from dd_crawler.urls import host_of, site_of_host

Indices = NDArray[np.intp]
_MOST_CACHED = 200_000


class SiteRow(NamedTuple):
    site: str
    requests: int
    pages: int
    relevant: int
    failed: int
    max_depth: int
    total_score: float
    mean_score: float


class SiteTable:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._indices: dict[str, int] = {}
        self._by_authority: dict[str, int] = {}
        self._counts: Numbers = np.zeros((4, 0))  # with the rows of a Timeline
        self._depths: Numbers = np.zeros(0)
        self._scores: Numbers = np.zeros(0)

    def __len__(self) -> int:
        return len(self.names)

    def locate(self, urls: list[str]) -> Indices:
        """Where in the table each URL's site is."""
        authorities = [url.split("/", 3)[2] if "://" in url else "" for url in urls]
        known = self._by_authority
        if len(known) > _MOST_CACHED:
            known.clear()
        for authority in sorted(set(authorities).difference(known)):
            name = site_of_host(host_of(f"//{authority}")) if authority else "(no host)"
            known[authority] = index = self._indices.setdefault(name, len(self.names))
            if index == len(self.names):
                self.names.append(name)
        return np.fromiter(map(known.__getitem__, authorities), np.intp, len(urls))

    def add(self, indices: Indices, counts: Numbers, depths: Numbers, scores: Numbers) -> None:
        if len(self) > len(self._depths):
            room = (0, len(self) * 3 // 2 - len(self._depths))
            self._counts = np.pad(self._counts, ((0, 0), room))
            self._depths, self._scores = np.pad(self._depths, room), np.pad(self._scores, room)
        for totals, row in zip(self._counts, counts, strict=True):
            np.add.at(totals, indices, row)
        np.maximum.at(self._depths, indices, depths)
        np.add.at(self._scores, indices, scores)

    def ranked(self, most: int | None = None) -> Iterator[SiteRow]:
        """By relevant pages, then total score, pages and requests."""
        requests, pages, relevant, _ = self._counts[:, : len(self)]
        keys = np.array([requests, pages, self._scores[: len(self)], relevant])
        order = np.lexsort(-keys)[:most]
        return chain.from_iterable(map(self._rows, np.array_split(order, len(order) // 9999 + 1)))

    def _rows(self, indices: Indices) -> Iterator[SiteRow]:
        counts, scores = self._counts[:, indices], self._scores[indices]
        return map(
            SiteRow,
            [printable(self.names[index]) for index in indices.tolist()],
            *counts.astype(int).tolist(),
            self._depths[indices].astype(int).tolist(),
            scores.round(4).tolist(),
            (scores / np.maximum(counts[1], 1)).round(4).tolist(),
        )

    def write_csv(self, file: TextIO) -> None:
        rows = csv.writer(file)
        rows.writerow(SiteRow._fields)
        rows.writerows(row._replace(site=inert(row.site)) for row in self.ranked())
