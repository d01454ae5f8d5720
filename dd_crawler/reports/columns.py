"""Response logs as columns, which wait in a file until each URL's latest line is known.

Decoding JSON is the largest part of a report's work, so it is done once.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec
import numpy as np

from dd_crawler.errors import UserError
from dd_crawler.reports.logs import LogLine
from dd_crawler.reports.sites import Indices, SiteTable
from dd_crawler.reports.timeline import Numbers

_IN_MEMORY = 2**24  # bytes


@dataclass
class Columns:
    """A batch of one worker's lines."""

    worker: int
    sites: Indices
    outcomes: Indices  # this and the next are numbers that the spool has given
    strategies: Indices
    times: Numbers
    scores: Numbers
    depths: Numbers
    thresholds: Numbers  # -1 for none
    is_old: np.ndarray  # an earlier version wrote it
    packed_urls: bytes  # a report shows few, so most are never unpacked
    packed_titles: bytes

    @cached_property
    def urls(self) -> list[str]:
        return msgspec.msgpack.decode(self.packed_urls, type=list[str])

    @cached_property
    def titles(self) -> list[str | None]:
        return msgspec.msgpack.decode(self.packed_titles, type=list[str | None])


class ColumnSpool:
    def __init__(self, sites: SiteTable) -> None:
        # Each value has a number, which is its place here.
        self.outcomes: dict[tuple[str, str | None], int] = defaultdict(count().__next__)
        self.strategies: dict[str | None, int] = defaultdict(count().__next__)
        self._sites = sites
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    def add(self, worker: int, lines: list[LogLine]) -> None:
        def numbers(known: dict[Any, int], *names: str) -> Indices:
            return np.fromiter(map(known.__getitem__, map(attrgetter(*names), lines)), np.intp)

        urls = [line.url for line in lines]
        columns = Columns(
            worker,
            self._sites.locate(urls),
            numbers(self.outcomes, "outcome", "reason"),
            numbers(self.strategies, "strategy_used"),
            np.array([line.time for line in lines]),
            np.array([line.score or 0.0 for line in lines]),
            np.array([line.depth or 0 for line in lines], float),
            np.array([-1.0 if line.threshold is None else line.threshold for line in lines]),
            np.array([line.since is None for line in lines]),
            msgspec.msgpack.encode(urls),
            msgspec.msgpack.encode([line.title for line in lines]),
        )
        try:
            pickle.dump(columns, self._file)
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"Cannot keep the report's figures ({error.strerror}): set TMPDIR to a disk with "
                "room"
            ) from None

    def __iter__(self) -> Iterator[Columns]:
        self._file.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self._file)

    def close(self) -> None:
        with suppress(OSError):  # `add` has told of it
            self._file.close()
