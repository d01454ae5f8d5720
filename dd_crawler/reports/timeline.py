"""Running time, which leaves out the time when no worker ran, and counts over it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Span = tuple[float, float]  # Unix times

PAGES, SCORED, RELEVANT, FAILED = range(4)  # the rows of a timeline
_MOST_STEPS = 80
_LEAST_STOP = 60


class Clock:
    """The union of some spans."""

    def __init__(self, spans: Iterable[Span]) -> None:
        edges: list[float] = []
        for start, end in sorted((min(span), span[1]) for span in spans):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += [start, end]
        self.edges = np.array(edges or [0.0, 0.0])
        steps = np.diff(self.edges, prepend=0)
        steps[::2] = 0
        self._elapsed = steps.cumsum()

    @property
    def seconds(self) -> float:
        return float(self._elapsed[-1])

    def elapsed(self, times: Numbers) -> Numbers:
        """The running time up to each of these Unix times."""
        return np.asarray(np.interp(times, self.edges, self._elapsed))


def guess_spans(starts: Numbers, ends: Numbers) -> list[Span]:
    """For the lines of an earlier version, which say only when each request ran.

    A stop is a silence of over a minute that is also 20 times the usual gap between lines.
    """
    if not len(ends):
        return []
    ends.sort()
    starts.sort()
    gaps = np.diff(ends)
    longest = max(_LEAST_STOP, 20 * float(np.median(gaps))) if len(gaps) else 0
    stops = np.flatnonzero(gaps > longest)
    return list(zip(starts[[0, *stops + 1]].tolist(), ends[[*stops, -1]].tolist(), strict=True))


class Timeline:
    """Each worker's counts in a few equal steps of running time."""

    def __init__(self, clock: Clock, workers: int, lines: int) -> None:
        self._clock = clock
        self.seconds = clock.seconds
        self._steps = min(_MOST_STEPS, max(2, lines // 25))  # smaller ones would chart noise
        self._length = max(self.seconds, 1e-6) / self._steps
        self.middles = [(n + 0.5) * self._length for n in range(self._steps)]
        self.counts = np.zeros((workers, 4, self._steps))

    def add(self, worker: int, times: Numbers, counts: Numbers) -> None:
        steps = np.minimum(self._clock.elapsed(times) // self._length, self._steps - 1).astype(int)
        self.counts[worker] += [np.bincount(steps, row, self._steps) for row in counts]

    def rate(self, row: int, worker: int | None = None) -> list[float]:
        counts = self.counts[:, row].sum(axis=0) if worker is None else self.counts[worker, row]
        return list(counts / self._length)

    def harvest(self, *, so_far: bool) -> list[float]:
        """NaN where no page was scored."""
        totals = self.counts.sum(axis=0)
        if so_far:
            totals = totals.cumsum(axis=1)
        return list(totals[RELEVANT] / np.where(totals[SCORED], totals[SCORED], np.nan))
