"""Which pages to ask the user about."""

import math
from collections.abc import Container, Iterable
from typing import Protocol, TypeVar

from dd_crawler.focus.model.odds import log_odds


class Scored(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def score(self) -> float | None: ...


P = TypeVar("P", bound=Scored)


def margin(score: float | None, threshold: float) -> float:
    """How far a score is from the threshold of relevance, in log-odds."""
    return math.inf if score is None else abs(float(log_odds(score) - log_odds(threshold)))


def least_sure(pages: Iterable[P], labelled: Container[str], threshold: float) -> list[P]:
    """The pages with no label, the least sure first.

    A label also moves the pages that are like its own, so score them again after each one.
    """
    unlabelled = (page for page in pages if page.key not in labelled)
    return sorted(unlabelled, key=lambda page: margin(page.score, threshold))
