"""Counts over time from response logs, in the same memory however long the crawl ran."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

REQUESTS, PAGES, RELEVANT, FAILED = range(4)  # the rows of every `counts`
_MOST_TICKS = 4096
_MOST_STEPS = 80
_LEAST_PAUSE = 60


class Timeline:
    """One log's counts in time slots, called ticks, which widen as the log grows."""

    def __init__(self) -> None:
        self.width = 2**-7
        self.ticks: Numbers = np.zeros(0)
        self.counts: Numbers = np.zeros((4, 0))

    def add(self, times: Numbers, counts: Numbers) -> None:
        self._gather(
            np.concatenate([self.ticks, np.floor(times / self.width)]),
            np.concatenate([self.counts, counts], axis=1),
        )
        while len(self.ticks) > _MOST_TICKS:
            self.width *= 2
            self._gather(self.ticks // 2, self.counts)

    def _gather(self, ticks: Numbers, counts: Numbers) -> None:
        self.ticks, indices = np.unique(ticks, return_inverse=True)
        self.counts = np.array([np.bincount(indices, row) for row in counts])

    @property
    def seconds(self) -> float:
        """From the first line to the last, without pauses."""
        return float(_without_pauses(self.ticks, self.width)[-1] + 1) * self.width


@dataclass(frozen=True)
class MergedTimeline:
    """All workers' counts in a few equal steps of crawling time."""

    seconds: float
    middles: Numbers  # of the steps, in seconds
    lengths: Numbers
    counts: Numbers  # by worker, row and step

    def rate(self, row: int, worker: int | None = None) -> list[float]:
        counts = self.counts[:, row].sum(axis=0) if worker is None else self.counts[worker, row]
        return list(counts / self.lengths)

    def harvest(self, *, so_far: bool) -> list[float]:
        """NaN where there were no pages."""
        totals = self.counts.sum(axis=0)
        if so_far:
            totals = totals.cumsum(axis=1)
        return list(totals[RELEVANT] / np.where(totals[PAGES], totals[PAGES], np.nan))


def merge(timelines: Sequence[Timeline]) -> MergedTimeline:
    if not timelines:
        return MergedTimeline(0, np.zeros(0), np.zeros(0), np.zeros((0, 4, 0)))
    width = max(timeline.width for timeline in timelines)
    own_ticks = [timeline.ticks // (width / timeline.width) for timeline in timelines]
    ticks = np.unique(np.concatenate(own_ticks))
    elapsed = _without_pauses(ticks, width)
    span = int(elapsed[-1]) + 1
    # Steps that hold only a few lines would chart noise.
    lines = sum(timeline.counts[REQUESTS].sum() for timeline in timelines)
    step = math.ceil(span / min(_MOST_STEPS, max(2, lines // 25)))
    steps = max(1, round(span / step))
    # Each step is whole ticks, and the last takes what is left.
    edges = np.append(np.arange(steps) * float(step), span)
    counts = []
    for timeline, own in zip(timelines, own_ticks, strict=True):
        indices = np.minimum(elapsed[np.searchsorted(ticks, own)] // step, steps - 1).astype(int)
        counts.append([np.bincount(indices, row, steps) for row in timeline.counts])
    middles = (edges[1:] + edges[:-1]) / 2
    return MergedTimeline(span * width, middles * width, np.diff(edges) * width, np.array(counts))


def _without_pauses(ticks: Numbers, width: float) -> Numbers:
    """Ticks since the first. A crawl resumed a day later was not slow for a day."""
    gaps = np.diff(ticks)
    if len(gaps):
        usual = np.floor(np.median(gaps))
        gaps[gaps > max(_LEAST_PAUSE / width, 20 * usual)] = usual
    return np.concatenate([[0.0], gaps.cumsum()])
