"""From response logs: which line is each URL's latest, and when workers ran.

It keeps a hash, a time and a flag for each line, and no text.
"""

from array import array
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dd_crawler.reports.columns import ColumnSpool
from dd_crawler.reports.logs import LogLine, read_log
from dd_crawler.reports.timeline import Clock, Span, guess_spans

# A line's flags.
LATEST = 1  # of its URL's lines
FIRST_ITEM = 2  # the first of them that wrote an item
HAS_ITEM = 4  # on the latest, if any of them did


class LogIndex:
    def __init__(self, logs: Iterable[Path], spool: ColumnSpool) -> None:
        """Each log is read once, and its lines go on to `spool`."""
        self.lengths: list[int] = []  # of the logs, in readable lines
        self.unreadable: Counter[Path] = Counter()
        self.clocks: list[Clock] = []
        self.has_old_scores = False  # lines with no `threshold` have a score other than 0
        self._keys, self._times, self._items = array("q"), array("d"), array("b")
        spans = [span for n, path in enumerate(logs) for span in self._read(n, path, spool)]
        self.clock = Clock(spans)
        self.flags = self._flags()
        del self._keys, self._times, self._items

    def _read(self, worker: int, path: Path, spool: ColumnSpool) -> list[Span]:
        start = len(self._keys)
        ends: dict[float, float] = {}
        starts, old_ends = array("d"), array("d")  # of lines that do not say since when
        for lines, unreadable in read_log(path):
            self.unreadable += Counter({path: unreadable})  # which drops a zero
            if lines:
                spool.add(worker, lines)
            self._keys.extend([hash(line.fingerprint or line.url) for line in lines])
            self._times.extend([line.time for line in lines])
            self._items.extend(map(_wrote_item, lines))
            ends.update({line.since: line.time for line in lines if line.since is not None})
            if old := [line for line in lines if line.since is None]:
                starts.extend([line.time - (line.latency or 0) for line in old])
                old_ends.extend([line.time for line in old])
                self.has_old_scores = self.has_old_scores or any(line.score for line in old)
        spans = [*ends.items(), *guess_spans(np.asarray(starts), np.asarray(old_ends))]
        self.lengths.append(len(self._keys) - start)
        self.clocks.append(Clock(spans))
        return spans

    def _flags(self) -> np.ndarray:
        flags = np.zeros(len(self._keys), np.uint8)
        if not len(flags):
            return flags
        keys = np.asarray(self._keys)
        order = np.lexsort((np.asarray(self._times), keys))
        keys.sort()
        is_last = np.append(keys[1:] != keys[:-1], True)
        wrote_item = np.asarray(self._items).view(bool)[order]
        # Each line's URL, as a number. The times are done with, and lend their memory.
        urls = np.asarray(self._times).view(np.int64)
        urls[0] = 0
        np.cumsum(is_last[:-1], out=urls[1:])
        with_item = urls[wrote_item]
        is_first = wrote_item.copy()
        is_first[wrote_item] = np.append(True, with_item[1:] != with_item[:-1])[: len(with_item)]
        has_item = np.zeros(urls[-1] + 1, np.uint8)
        has_item[with_item] = HAS_ITEM
        in_order = is_first * np.uint8(FIRST_ITEM)
        in_order[is_last] |= has_item | np.uint8(LATEST)
        flags[order] = in_order
        return flags


def _wrote_item(line: LogLine) -> bool:
    if line.wrote_item is None:
        return line.outcome == "success" and line.reason != "links_only"
    return line.wrote_item
