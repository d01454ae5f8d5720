"""Regular expressions from users, which must not freeze the process that runs them.

The syntax is that of Python's `re`, lookarounds included. The `regex` package runs them: it avoids
most backtracking, and can be stopped where it does not.
"""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# A pattern earns time with each search, and may save some up. So a page's or a queue's many URLs
# are bounded together, where a limit for each would add up.
_SECONDS_PER_SEARCH = 0.0002
_MOST_SECONDS = 0.05
_LARGEST = 20_000
_KEPT_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE


class Pattern:
    """Raises ValueError, with the cause, for what is no regular expression or is too large."""

    def __init__(self, given: "str | re.Pattern[str]") -> None:
        import regex  # here, as most crawls have no pattern

        self.pattern = given if isinstance(given, str) else given.pattern
        flags = 0 if isinstance(given, str) else given.flags & _KEPT_FLAGS
        try:
            if _size(_parser.parse(self.pattern, flags)) > _LARGEST:
                raise ValueError(f"its repeats come to over {_LARGEST:,} parts")
            self._search = regex.compile(self.pattern, int(flags)).search
        except (re.error, regex.error, RecursionError, OverflowError) as error:
            raise ValueError(str(error)) from None
        self._seconds = _MOST_SECONDS

    def search(self, text: str) -> bool | None:
        """Whether it finds a match, or None if it ran out of time."""
        return self.search_each((text,))[0]

    def search_each(self, texts: Sequence[str]) -> list[bool | None]:
        """Reading the CPU's clock costs more than most searches, so quick ones share a reading."""
        found: list[bool | None] = []
        while (first := len(found)) < len(texts):
            allowed = min(self._seconds + _SECONDS_PER_SEARCH, _MOST_SECONDS)
            start, until = time.thread_time(), time.perf_counter() + _SECONDS_PER_SEARCH
            for text in islice(texts, first, None):
                try:
                    found.append(bool(self._search(text, timeout=allowed, concurrent=False)))
                except TimeoutError:
                    found.append(None)
                if time.perf_counter() > until:
                    break
            earned = _SECONDS_PER_SEARCH * (len(found) - first - 1)
            self._seconds = max(0, allowed + earned - (time.thread_time() - start))
        return found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and other.pattern == self.pattern

    def __hash__(self) -> int:
        return hash(self.pattern)

    def __repr__(self) -> str:
        return f"Pattern({self.pattern!r})"


def search_any(patterns: Iterable[Pattern], text: str) -> bool | None:
    """Whether one of them finds a match, or None if that depends on one that ran out of time."""
    verdict: bool | None = False
    for pattern in patterns:
        if found := pattern.search(text):
            return True
        if found is None:
            verdict = None
    return verdict


def _size(parsed: Any) -> int:
    """The number of parts once required repeats are written out, as compiling does, untimed."""
    size = 0
    for operator, operands in parsed:
        copies = operands[0] + 1 if str(operator).endswith("_REPEAT") else 1
        size += 1 + copies * sum(map(_size, _nested(operands)))
    return size


def _nested(operands: Any) -> Iterator[Any]:
    if isinstance(operands, _parser.SubPattern):
        yield operands
    elif isinstance(operands, tuple | list):
        for operand in operands:
            yield from _nested(operand)
