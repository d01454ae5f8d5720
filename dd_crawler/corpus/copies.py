"""Telling near copies: the same document, but for a date stamp or a counter."""

from collections import Counter

_MOST_DIFFERENT = 0.05
_MOST_DIFFERENT_WITH_HINT = 0.25


def is_near_copy(text: str, other: str, *, is_hinted: bool) -> bool:
    """For two pages with the same title and headings. The hint is that one's `rel=canonical` names
    the other, which is no proof: some sites name their home page on every page."""
    lines, others = Counter(text.splitlines()), Counter(other.splitlines())
    different = max(_size(lines - others), _size(others - lines))
    share = _MOST_DIFFERENT_WITH_HINT if is_hinted else _MOST_DIFFERENT
    return bool(text) and different <= share * max(len(text), len(other))


def _size(lines: Counter[str]) -> int:
    return sum(len(line) * count for line, count in lines.items())
