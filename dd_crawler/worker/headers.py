"""A reply's headers as Scrapy has them."""

from functools import cached_property
from typing import Self

from scrapy.http import Headers


class IndexedHeaders(Headers):
    """Scrapy's own compare a name that they lack with each of theirs, at every look-up."""

    @classmethod
    def of(cls, lines: list[tuple[bytes, bytes]]) -> Self:
        headers = cls()
        spellings = headers._spellings = {}
        for name, value in lines:
            dict.setdefault(headers, spellings.setdefault(name.lower(), name), []).append(value)
        return headers

    @cached_property
    def _spellings(self) -> dict[bytes, bytes]:
        return {}

    def _normkey(self, key: str | bytes) -> bytes:
        name = key if type(key) is bytes else self._tobytes(key)
        return self._spellings.setdefault(name.lower(), name)


def header_of(headers: Headers, name: bytes) -> bytes:
    """Repeats are joined by commas, and a missing one is empty."""
    return b",".join(dict.get(headers, headers._normkey(name), ()))
