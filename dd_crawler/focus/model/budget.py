"""Limits on the work of keeping queued URLs' scores up to date."""

from collections.abc import Iterable

_REMEMBERED = 100_000
_MAX_SIGHTINGS, _SETTLED_MAX_SIGHTINGS = 32, 10  # sightings of one link by one worker
SETTLED_AFTER = 300  # pages


def rescoring_budget(pages: int, learnt: int) -> tuple[int, int]:
    """How many of the best queued URLs, and of the others, to score again after these pages."""
    immaturity = min(1, SETTLED_AFTER / (learnt + 1)) ** 2  # a young model changes its mind most
    return round(pages * (1.5 + 28 * immaturity)), round(pages * (1 + 46 * immaturity))


class LinkCounter:
    """Counts each link's sightings: a menu's links are on every page, and soon tell nothing new."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}  # by the URL's hash, which is far smaller
        self._pages = 0

    def split(self, urls: Iterable[str]) -> tuple[list[str], list[str], set[str]]:
        """The links to score, those that have been scored often enough, and those never seen."""
        if len(self._counts) > _REMEMBERED:
            self._counts = {}
        fresh: list[str] = []
        repeated: list[str] = []
        self._pages += 1
        counts = self._counts
        limit = _MAX_SIGHTINGS if self._pages < 2 * SETTLED_AFTER else _SETTLED_MAX_SIGHTINGS
        for url in urls:
            key = hash(url)
            counts[key] = count = counts.get(key, 0) + 1
            (fresh if count <= limit else repeated).append(url)
        return fresh, repeated, {url for url in fresh if counts[hash(url)] == 1}
