"""What response logs add up to. One pass, and memory that grows only with the number of sites."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dd_crawler.records import Outcome
from dd_crawler.reports.logs import LogLine, read_log
from dd_crawler.reports.sites import Indices, SiteRow, SiteTable
from dd_crawler.reports.timeline import MergedTimeline, Numbers, Timeline, merge
from dd_crawler.reports.wording import printable

_BEST_PAGES = 100
SCORE_BANDS = 10
LAST_DEPTH = 20  # deeper pages are charted with it


class Gap(StrEnum):
    """Why a crawl lacks pages that it set out to fetch."""

    FAILED = "Failures"
    AUTH_WALL = "Login walls"
    BLOCKED = "Blocked"
    ROBOTS = "Kept out by robots.txt"


def gap_of(outcome: str, reason: str) -> Gap | None:
    if outcome == Outcome.AUTH_WALL:
        return Gap.AUTH_WALL
    if reason.startswith("robots_denied"):
        return Gap.ROBOTS
    if outcome != Outcome.FAILED:
        return None
    blocked = reason.startswith("blocked") or reason in ("http_403", "http_429", "http_451")
    return Gap.BLOCKED if blocked else Gap.FAILED


class ScoredPage(NamedTuple):
    score: float
    url: str
    depth: int


@dataclass
class OutcomeCount:
    """The URLs that ended with one outcome and reason."""

    outcome: str
    reason: str
    example: str
    count: int = 0
    by_site: Counter[int] = field(default_factory=Counter)  # only if it is a Gap


@dataclass
class WorkerLog:
    name: str
    timeline: Timeline = field(default_factory=Timeline)


class Summary:
    """A request is a line of a log, and a page is a request that ended in `success`."""

    def __init__(self, logs: Iterable[Path], threshold: float) -> None:
        self.threshold = threshold
        self.requests = self.pages = self.relevant = self.failed = 0
        self.unreadable_by_log: Counter[Path] = Counter()
        self.first, self.last = math.inf, -math.inf
        self.total_score = 0.0
        self.workers: list[WorkerLog] = []
        self.sites = SiteTable()
        self.best_pages: list[ScoredPage] = []  # best first, and none that scored 0
        self.strategies: Counter[str | None] = Counter()
        self.by_score = np.zeros(SCORE_BANDS, int)
        self.by_depth = np.zeros(LAST_DEPTH + 1, int)
        self._outcomes: dict[tuple[str, str | None], OutcomeCount] = {}
        for name, path in _name_workers(logs):
            worker = WorkerLog(name)
            for lines, unreadable in read_log(path):
                self.unreadable_by_log += Counter({path: unreadable})  # which drops a zero
                if lines:
                    self._add(lines, worker.timeline)
            if len(worker.timeline.ticks):
                self.workers.append(worker)

    @property
    def unreadable(self) -> int:
        return self.unreadable_by_log.total()

    @property
    def is_scored(self) -> bool:
        """A crawl with no topic logs no scores, or only zeros."""
        return bool(self.best_pages)

    @property
    def harvest(self) -> float | None:
        """The share of pages that are relevant; None for a crawl with no topic."""
        return self.relevant / self.pages if self.is_scored else None

    @cached_property
    def timeline(self) -> MergedTimeline:
        return merge([worker.timeline for worker in self.workers])

    @property
    def seconds(self) -> float:
        """The time spent crawling, without the pauses between runs."""
        return self.timeline.seconds

    @property
    def pages_per_second(self) -> float:
        return self.pages / self.seconds if self.pages else 0

    @property
    def outcomes(self) -> list[OutcomeCount]:
        """The commonest first."""
        return sorted(self._outcomes.values(), key=lambda group: -group.count)

    @property
    def gaps(self) -> dict[Gap, list[OutcomeCount]]:
        gaps = defaultdict(list)
        for group in self.outcomes:
            gaps[gap_of(group.outcome, group.reason)].append(group)
        return {gap: gaps[gap] for gap in Gap if gaps[gap]}

    def best_sites(self, most: int) -> list[SiteRow]:
        return list(self.sites.ranked(most))

    def _add(self, lines: list[LogLine], timeline: Timeline) -> None:
        success, failed = Outcome.SUCCESS.value, Outcome.FAILED.value
        times = np.array([line.time for line in lines])
        # A page that is fetched again only for its links was counted the first time.
        is_page = np.array([n.outcome == success and n.reason != "links_only" for n in lines])
        has_failed = np.array([line.outcome == failed for line in lines])
        depths = np.array([line.depth or 0 for line in lines], float)
        scores = np.array([line.score or 0.0 for line in lines]) * is_page
        is_relevant = (scores >= self.threshold) & is_page
        counts = np.array([np.ones(len(lines)), is_page, is_relevant, has_failed])
        indices = self.sites.locate([line.url for line in lines])

        timeline.add(times, counts)
        self.sites.add(indices, counts, depths, scores)
        self.requests += len(lines)
        self.pages += int(is_page.sum())
        self.relevant += int(is_relevant.sum())
        self.failed += int(has_failed.sum())
        self.total_score += float(scores.sum())
        self.first, self.last = min(self.first, times.min()), max(self.last, times.max())
        self.by_score += _histogram(scores[is_page] * SCORE_BANDS, SCORE_BANDS)
        self.by_depth += _histogram(depths[is_page], LAST_DEPTH + 1)
        self.strategies.update([line.strategy_used for line in compress(lines, is_page.tolist())])
        self._keep_best(lines, scores)
        self._count_outcomes(lines, indices, is_page)

    def _keep_best(self, lines: list[LogLine], scores: Numbers) -> None:
        floor = self.best_pages[-1].score if len(self.best_pages) == _BEST_PAGES else 0
        better = np.flatnonzero(scores > floor).tolist()
        if better:
            pages = [
                ScoredPage(float(scores[n]), lines[n].url, lines[n].depth or 0) for n in better
            ]
            # A page that was crawled again is listed once, with its best score.
            by_url = {page.url: page for page in sorted(self.best_pages + pages)}
            self.best_pages = heapq.nlargest(_BEST_PAGES, by_url.values())

    def _count_outcomes(self, lines: list[LogLine], indices: Indices, is_page: np.ndarray) -> None:
        usual = is_page & np.array([line.reason is None for line in lines])
        if pages := int(usual.sum()):
            self._outcome_count(
                Outcome.SUCCESS.value, None, lines[usual.argmax()].url
            ).count += pages
        others = defaultdict(list)
        for n in np.flatnonzero(~usual).tolist():
            others[lines[n].outcome, lines[n].reason].append(n)
        for (outcome, reason), numbers in others.items():
            group = self._outcome_count(outcome, reason, lines[numbers[0]].url)
            group.count += len(numbers)
            if gap_of(outcome, reason or ""):
                group.by_site.update(indices[numbers].tolist())

    def _outcome_count(self, outcome: str, reason: str | None, url: str) -> OutcomeCount:
        if (outcome, reason) not in self._outcomes:
            group = OutcomeCount(printable(outcome), printable(reason or ""), url)
            self._outcomes[outcome, reason] = group
        return self._outcomes[outcome, reason]


def _histogram(values: Numbers, bands: int) -> np.ndarray:
    return np.bincount(values.clip(0, bands - 1).astype(int), minlength=bands)


def _name_workers(logs: Iterable[Path]) -> list[tuple[str, Path]]:
    """By file name, or by path where names repeat. A file that is given twice counts once."""
    paths = list({path.resolve(): path for path in logs}.values())
    repeats = len({path.name for path in paths}) < len(paths)
    names = [str(path) if repeats else path.name for path in paths]
    return [
        (printable(name.removesuffix(".gz").removesuffix(".jl").removesuffix(".log")), path)
        for name, path in zip(names, paths, strict=True)
    ]
