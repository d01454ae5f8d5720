"""What a sample of a host's pages shows: the blocks that repeat across them, and its language."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

# Which of a host's pages are sampled. The gaps widen so as to reach its other sections, and the
# first pages are passed over so that a host with too few costs nothing.
SAMPLED = frozenset((3, 4, 5, 6, 7, 8, 10, 13, 17, 23, 32, 48, 75, 120, 200, 400, 1000, 3000))
_LEAST_PAGES = 4
_SHARE = 0.6


class HostProfile(NamedTuple):
    template: frozenset[int] = frozenset()  # the hashes of its blocks
    language: str | None = None  # of most of its pages


def usual_language(languages: Iterable[str | None]) -> str | None:
    counts = Counter(filter(None, languages))
    return next((code for code, n in counts.items() if n >= _SHARE * counts.total()), None)


def template_of(samples: Iterable[tuple[str, Iterable[int]]]) -> frozenset[int]:
    """Each sample is a page's name and the hashes of its blocks.

    Pages of one name count once: many views of an article must not make a template of its text.
    """
    pages = dict(samples)
    counts = Counter(block for blocks in pages.values() for block in set(blocks))
    least = max(_LEAST_PAGES, _SHARE * len(pages))
    return frozenset(block for block, count in counts.items() if count >= least)
