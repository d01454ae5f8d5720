"""The table by site. It is held as columns, so that a million sites stay small."""

import csv
from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from dd_crawler.cells import inert
from dd_crawler.reports.timeline import Numbers
from dd_crawler.reports.wording import printable
from dd_crawler.urls import host_of, site_of_host

Indices = NDArray[np.intp]
_MOST_CACHED = 200_000
_URLS, _PAGES, _RELEVANT, _FAILED, _SCORED, _SCORES, _WEIGHT = range(7)  # the rows of the sums


class SiteRow(NamedTuple):
    site: str
    requests: int  # URLs that workers took
    pages: int
    relevant: int
    failed: int
    max_depth: int
    total_score: float
    mean_score: float
    weight: float  # the sum of the squares of its relevant pages' scores


class SiteTable:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._indices: dict[str, int] = {}
        self._by_authority: dict[str, int] = {}
        self._sums: Numbers = np.zeros((7, 0))
        self._depths: Numbers = np.zeros(0)

    def __len__(self) -> int:
        return len(self.names)

    def locate(self, urls: list[str]) -> Indices:
        """Where in the table each URL's site is."""
        authorities = [url.split("/", 3)[2] if "://" in url else "" for url in urls]
        known = self._by_authority
        if len(known) > _MOST_CACHED:
            known.clear()
        indices = np.fromiter(map(known.get, authorities, repeat(-1)), np.intp, len(urls))
        for n in sorted(np.flatnonzero(indices < 0).tolist(), key=authorities.__getitem__):
            indices[n] = self._index_of(authorities[n])
        return indices

    def _index_of(self, authority: str) -> int:
        if authority not in self._by_authority:
            name = site_of_host(host_of(f"//{authority}")) if authority else "(no host)"
            self._by_authority[authority] = self._indices.setdefault(name, len(self.names))
            if len(self._indices) > len(self.names):
                self.names.append(name)
        return self._by_authority[authority]

    def add(self, indices: Indices, sums: Numbers, depths: Numbers) -> None:
        if len(self) > len(self._depths):
            room = (0, len(self) * 3 // 2 - len(self._depths))
            self._sums = np.pad(self._sums, ((0, 0), room))
            self._depths = np.pad(self._depths, room)
        for totals, row in zip(self._sums, sums, strict=True):
            np.add.at(totals, indices, row)
        np.maximum.at(self._depths, indices, depths)

    @property
    def with_pages(self) -> int:
        return int(np.count_nonzero(self._sums[_PAGES]))

    def ranked(self, most: int | None = None) -> Iterator[SiteRow]:
        """By weight, with ties from Z to A, as the frontier's sorted set has them. Sites with no
        relevant page follow, by total score, then pages, then URLs."""
        sums = self._sums[:, : len(self)]
        relevant = np.flatnonzero(sums[_RELEVANT]).tolist()
        by_name = np.zeros(len(self))
        by_name[sorted(relevant, key=self.names.__getitem__)] = np.arange(1, len(relevant) + 1)
        keys = np.array([*sums[[_URLS, _PAGES, _SCORES]], by_name, sums[_WEIGHT].round(6)])
        order = np.lexsort(-keys)[:most]
        return chain.from_iterable(map(self._rows, np.array_split(order, len(order) // 9999 + 1)))

    def _rows(self, indices: Indices) -> Iterator[SiteRow]:
        sums = self._sums[:, indices]
        return map(
            SiteRow,
            [printable(self.names[index]) for index in indices.tolist()],
            *sums[[_URLS, _PAGES, _RELEVANT, _FAILED]].astype(int).tolist(),
            self._depths[indices].astype(int).tolist(),
            sums[_SCORES].round(4).tolist(),
            (sums[_SCORES] / np.maximum(sums[_SCORED], 1)).round(4).tolist(),
            sums[_WEIGHT].round(4).tolist(),
        )

    def write_csv(self, file: TextIO) -> None:
        rows = csv.writer(file)
        rows.writerow(SiteRow._fields)
        rows.writerows(row._replace(site=inert(row.site)) for row in self.ranked())
