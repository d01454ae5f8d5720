"""What response logs add up to, with each URL counted once."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dd_crawler.frontier.codec import why_missing
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.reports.columns import Columns, ColumnSpool
from dd_crawler.reports.figures import Figures
from dd_crawler.reports.latest import FIRST_ITEM, HAS_ITEM, LATEST, LogIndex
from dd_crawler.reports.sites import SiteRow, SiteTable
from dd_crawler.reports.timeline import Numbers, Timeline
from dd_crawler.reports.wording import printable

_LISTED_PAGES = 100
EXAMPLES = 5  # URLs for each reason
SCORE_BANDS = 10
LAST_DEPTH = 20  # deeper pages are charted with it


class ListedPage(NamedTuple):
    score: float
    url: str
    depth: int
    title: str


@dataclass
class OutcomeCount:
    """The URLs whose latest visit had one outcome and reason."""

    outcome: str
    reason: str
    missing: str | None  # the reason under which the frontier counts them, if it does
    count: int = 0
    examples: list[str] = field(default_factory=list)
    by_site: Counter[int] = field(default_factory=Counter)  # only if they are missing


class WorkerLog(NamedTuple):
    name: str
    number: int  # in the timeline
    seconds: float


class Summary:
    """`threshold` replaces the one that each page was judged by. Lines of an earlier version name
    none, and get `old_threshold`."""

    def __init__(
        self,
        logs: Iterable[Path],
        threshold: float | None = None,
        old_threshold: float | None = None,
    ) -> None:
        given = (threshold, old_threshold, CrawlOptions().page_relevancy_threshold)
        self.threshold = next(value for value in given if value is not None)  # the latest
        self.is_rejudged = threshold is not None
        self.urls = self.pages = self.scored = self.relevant = self.failed = 0
        self.total_score = 0.0
        self.sites = SiteTable()
        self.best_pages: list[ListedPage] = []  # best first, and none that scored 0
        self.first_pages: list[ListedPage] = []  # the nearest to the seeds
        self.strategies: Counter[str | None] = Counter()
        self.by_score = np.zeros(SCORE_BANDS, int)
        self.by_depth = np.zeros(LAST_DEPTH + 1, int)
        self._outcomes: dict[tuple[str, str | None], OutcomeCount] = {}
        self._usual_threshold, self._judged_at = self.threshold, 0.0
        named = _name_workers(logs)
        self.logs = list(named.values())
        with closing(ColumnSpool(self.sites)) as spool:
            index = LogIndex(self.logs, spool)
            self.clock = index.clock
            self.timeline = Timeline(index.clock, len(self.logs), len(index.flags))
            self._has_old_scores = index.has_old_scores
            self._outcome_names, self._strategy_names = [*spool.outcomes], [*spool.strategies]
            end = 0
            for lines in spool:
                start, end = end, end + len(lines.times)
                self._add(lines, index.flags[start:end])
        self.unreadable_by_log = index.unreadable
        self.workers = [
            WorkerLog(name, n, index.clocks[n].seconds)
            for n, name in enumerate(named)
            if index.lengths[n]
        ]

    @property
    def unreadable(self) -> int:
        return self.unreadable_by_log.total()

    @property
    def figures(self) -> Figures:
        """Of the URLs that workers took: logs know of no others."""
        left_out = self.urls - self.pages - self.failed
        return Figures(
            self.pages, left_out, self.failed, 0, self.scored, self.relevant, self.clock.seconds
        )

    @property
    def harvest(self) -> float | None:
        return self.figures.harvest

    @property
    def outcomes(self) -> list[OutcomeCount]:
        """The commonest first."""
        return sorted(self._outcomes.values(), key=lambda group: -group.count)

    @property
    def missing(self) -> dict[str, list[OutcomeCount]]:
        """By the reason under which the frontier counts them."""
        groups = defaultdict(list)
        for group in self.outcomes:
            if group.missing:
                groups[group.missing].append(group)
        return dict(groups)

    def best_sites(self, most: int) -> list[SiteRow]:
        return list(self.sites.ranked(most))

    def _add(self, lines: Columns, flags: np.ndarray) -> None:
        is_latest, is_new = flags & LATEST > 0, flags & FIRST_ITEM > 0
        is_stored, has_failed = self._count_outcomes(lines, flags)
        is_scored, thresholds = self._thresholds(lines)
        is_scored &= is_new
        scores, depths = lines.scores * is_scored, lines.depths
        is_relevant = (scores >= thresholds) & is_scored

        counts = np.array([is_new, is_scored, is_relevant, has_failed])
        self.timeline.add(lines.worker, lines.times, counts)
        weights = scores * scores * is_relevant
        sums = [is_latest, is_stored, is_relevant, has_failed, is_scored, scores, weights]
        self.sites.add(lines.sites, np.array(sums), depths * is_latest)
        self.urls += int(is_latest.sum())
        self.pages += int(is_stored.sum())
        self.scored += int(is_scored.sum())
        self.relevant += int(is_relevant.sum())
        self.failed += int(has_failed.sum())
        self.total_score += float(scores.sum())
        self.by_score += _histogram(scores[is_scored] * SCORE_BANDS, SCORE_BANDS)
        self.by_depth += _histogram(depths[is_stored], LAST_DEPTH + 1)
        for number, count in enumerate(np.bincount(lines.strategies[is_new]).tolist()):
            self.strategies += Counter({self._strategy_names[number]: count})  # which drops a zero
        self._list_pages(lines, scores, np.where(is_new, depths, np.inf))

    def _thresholds(self, lines: Columns) -> tuple[np.ndarray, Numbers | float]:
        """Whether each line has a score, and from which it is relevant."""
        own = lines.thresholds
        is_scored = own >= 0
        if is_scored.any() and not self.is_rejudged:
            last = np.flatnonzero(is_scored)[-1]
            if lines.times[last] >= self._judged_at:
                self._judged_at, self.threshold = lines.times[last], float(own[last])
        thresholds = np.where(is_scored & (not self.is_rejudged), own, self._usual_threshold)
        if self._has_old_scores:
            is_scored |= lines.is_old
        return is_scored, thresholds

    def _list_pages(self, lines: Columns, scores: Numbers, depths: Numbers) -> None:
        def pages(are_wanted: np.ndarray) -> list[ListedPage]:
            return [
                ListedPage(float(scores[n]), lines.urls[n], int(depths[n]), lines.titles[n] or "")
                for n in np.flatnonzero(are_wanted).tolist()
            ]

        best, first = self.best_pages, self.first_pages
        better = pages(scores > (best[-1].score if len(best) == _LISTED_PAGES else 0))
        nearer = pages(depths < (first[-1].depth if len(first) == _LISTED_PAGES else 2))
        self.best_pages = heapq.nlargest(_LISTED_PAGES, best + better)
        self.first_pages = heapq.nsmallest(_LISTED_PAGES, first + nearer, key=lambda p: p.depth)

    def _count_outcomes(self, lines: Columns, flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gives which lines stand for a stored URL, as in lua/lib/seen.lua, and a failed one."""
        is_stored, has_failed = np.zeros((2, len(flags)), bool)
        latest = np.flatnonzero(flags & LATEST)
        kinds = lines.outcomes[latest]
        for kind in dict.fromkeys(kinds.tolist()):
            numbers, (outcome, reason) = latest[kinds == kind], self._outcome_names[kind]
            missing = why_missing(outcome, reason)
            new = OutcomeCount(printable(outcome), printable(reason or ""), missing)
            group = self._outcomes.setdefault((outcome, reason), new)
            group.count += len(numbers)
            group.examples += [lines.urls[n] for n in numbers[: EXAMPLES - len(group.examples)]]
            if missing:
                group.by_site.update(lines.sites[numbers].tolist())
                has_failed[numbers] = outcome == "failed"
            elif outcome != "redirected":
                is_stored[numbers] = (flags[numbers] & HAS_ITEM > 0) | (outcome == "not_modified")
        return is_stored, has_failed


def _histogram(values: Numbers, bands: int) -> np.ndarray:
    return np.bincount(values.clip(0, bands - 1).astype(int), minlength=bands)


def _name_workers(logs: Iterable[Path]) -> dict[str, Path]:
    """By file name, or by path where names repeat. A file that is given twice counts once."""
    paths = list({path.resolve(): path for path in logs}.values())
    names = [p.name.removesuffix(".gz").removesuffix(".jl").removesuffix(".log") for p in paths]
    if len(set(names)) < len(paths):
        names = list(map(str, paths))
    return dict(zip(names, paths, strict=True))
