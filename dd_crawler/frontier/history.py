"""A crawl's speed and harvest over time, from the samples of lua/lib/history.lua."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl

Sample = list[float]  # milliseconds of crawling, then the totals: items, ended, scored, relevant
_SHORTEST_STEP = 2000


@dataclass(frozen=True)
class Interval:
    """A stretch of crawling time, which leaves out the pauses between runs."""

    start: float
    end: float
    pages_per_second: float
    harvest: float | None  # the share of its scored pages that are relevant
    harvest_so_far: float | None


async def _samples(crawl: Crawl, key: str) -> list[list[Sample]]:
    read = crawl.connection.read
    lists = [await read("LRANGE", crawl.key(p, key), 0, -1) for p in crawl.partitions]
    return [[codec.unpack(packed) for packed in listed] for listed in lists]


async def current_speed(crawl: Crawl) -> float:
    """Pages a second, in the last few seconds for which there were workers."""
    ends = [(samples[0], samples[-1]) for samples in await _samples(crawl, "recent") if samples]
    return sum(1000 * (last[1] - first[1]) / max(last[0] - first[0], 1) for first, last in ends)


async def history_of(crawl: Crawl, most: int = 60) -> list[Interval]:
    """The whole crawl in at most that many equal steps."""
    older, newer = await _samples(crawl, "history"), await _samples(crawl, "recent")
    parts = [old + new[-1:] for old, new in zip(older, newer, strict=True) if old]
    length = max((samples[-1][0] for samples in parts), default=0)
    if not length:
        return []
    steps = max(1, min(most, int(length / _SHORTEST_STEP)))
    times = [length * n / steps for n in range(steps + 1)]
    totals = [
        [sum(column) for column in zip(*(_at(samples, time) for samples in parts), strict=True)]
        for time in times
    ]
    return [
        Interval(
            round(start / 1000, 3),
            round(end / 1000, 3),
            round(1000 * (after[0] - before[0]) / (end - start), 3),
            _share(after[3] - before[3], after[2] - before[2]),
            _share(after[3], after[2]),
        )
        for (start, end), (before, after) in zip(pairwise(times), pairwise(totals), strict=True)
    ]


def _at(samples: list[Sample], time: float) -> list[float]:
    """The totals at a time, on the straight line between the samples around it."""
    position = bisect_left(samples, [time])
    if position in (0, len(samples)):
        return samples[min(position, len(samples) - 1)][1:]
    before, after = samples[position - 1], samples[position]
    way = (time - before[0]) / (after[0] - before[0])
    return [old + way * (new - old) for old, new in zip(before[1:], after[1:], strict=True)]


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole > 0 else None
