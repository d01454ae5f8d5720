"""A reply's headers as Scrapy has them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from scrapy.http import Headers


class IndexedHeaders(Headers):
    """Scrapy's own compare a name that they lack with each of theirs, at every look-up."""

    @classmethod
    def of(cls, lines: list[tuple[bytes, bytes]]) -> Self:
        headers = cls()
        dict.update(headers, {name: [value] for name, value in lines})
        headers.spellings = dict(zip(map(bytes.lower, headers), headers, strict=True))
        if len(headers.spellings) < len(lines):  # some name is repeated
            headers = cls(lines)
        return headers

    @cached_property
    def spellings(self) -> dict[bytes, bytes]:
        """Each name as it was first given, by its lower case."""
        return {}

    def _normkey(self, key: str | bytes) -> bytes:
        name = self._tobytes(key)
        return self.spellings.setdefault(name.lower(), name)


def values_of(headers: Headers, name: bytes) -> Sequence[bytes]:
    """`name` is in lower case."""
    if type(headers) is IndexedHeaders:
        return dict.get(headers, headers.spellings.get(name), ())
    return headers.getlist(name)


def header_of(headers: Headers, name: bytes) -> bytes:
    """Repeats are joined by commas, and a missing one is empty. `name` is in lower case."""
    return b",".join(values_of(headers, name))
