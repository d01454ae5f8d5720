"""How much work goes into keeping queued URLs' scores up to date."""

from collections.abc import Iterable

_REMEMBERED = 100_000
_PATIENCE, _SETTLED_PATIENCE = 32, 10  # sightings of one link by one worker
SETTLED_AFTER = 300  # pages


def reviews_for(pages: int, learnt: int) -> tuple[int, int]:
    """How many of the best queued URLs, and of the others, to score again after these pages."""
    youth = min(1, SETTLED_AFTER / (learnt + 1)) ** 2  # a young model changes its mind most
    return round(pages * (1.5 + 14 * youth)), round(pages * (1 + 46 * youth))


class Sightings:
    """A menu's links are on every page, and after the first few they tell nothing new."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}  # by the URL's hash, which is far smaller
        self._pages = 0

    def split(self, urls: Iterable[str]) -> tuple[list[str], list[str], set[str]]:
        """The links worth weighing, those that this worker has weighed enough, and the new ones."""
        if len(self._counts) > _REMEMBERED:
            self._counts = {}
        fresh: list[str] = []
        tired: list[str] = []
        self._pages += 1
        counts = self._counts
        patience = _PATIENCE if self._pages < 2 * SETTLED_AFTER else _SETTLED_PATIENCE
        for url in urls:
            key = hash(url)
            counts[key] = count = counts.get(key, 0) + 1
            (fresh if count <= patience else tired).append(url)
        return fresh, tired, {url for url in fresh if counts[hash(url)] == 1}
