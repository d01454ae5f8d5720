"""A reply's body: held as it comes in, and then decoded and judged whole or not."""

import contextlib
import sys
import tempfile
from typing import IO

from dd_crawler.fetch import codings
from dd_crawler.fetch.content_types import ends_as_a_page, is_binary

_IN_MEMORY = 32 * 2**20  # for all bodies that are coming in
_ALWAYS_IN_MEMORY = 64 * 1024  # for each


class BodyTotals:
    """What all of a client's unfinished bodies come to."""

    def __init__(self) -> None:
        self.count = 0
        self.in_memory = 0
        self.received = 0  # bytes, of finished ones too


class BodyBuffer:
    """Once memory is used up a body goes to a temporary file. To pause its transfer instead would
    let slow sites hold up all others, and servers time out."""

    __slots__ = ("_chunks", "_file", "_incoming", "size")

    def __init__(self, incoming: BodyTotals) -> None:
        self.size = 0
        self._incoming = incoming
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None

    def write(self, chunk: bytes) -> None:
        """Raises OSError."""
        is_full = self._incoming.in_memory > _IN_MEMORY
        if is_full and not self._file and self.size > _ALWAYS_IN_MEMORY:
            self._file = tempfile.TemporaryFile(prefix="dd-crawler-")  # noqa: SIM115
            self._incoming.in_memory -= self.size
            chunks, self._chunks = self._chunks, []
            self._file.writelines(chunks)
        if self._file:
            self._file.write(chunk)
            self._file.flush()
        else:
            self._chunks.append(chunk)
            self._incoming.in_memory += len(chunk)
        self.size += len(chunk)
        self._incoming.received += len(chunk)

    def read(self, most: int = -1) -> bytes:
        """All of it, or at least `most` bytes."""
        if not self._file:
            return b"".join(self._chunks)
        self._file.seek(0)
        return self._file.read(most)

    def tail(self) -> bytes:
        """The last chunk that was written, if it is in memory."""
        return self._chunks[-1] if self._chunks else b""

    def clear(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # a write has failed already
                self._file.close()
        else:
            self._incoming.in_memory -= self.size
        self.size, self._chunks, self._file = 0, [], None


def decoded(
    data: bytes, encoding: bytes, limit: int, *, has_ended: bool, is_page: bool
) -> tuple[bytes, bool]:
    """The body, and whether it is whole. One that is over the limit may be given only in part.

    `has_ended` says that the transfer ended as it should. If it did not, the end of a compressed
    stream or a page's last tag proves as well that nothing is missing.
    """
    most = limit + 1 if limit else sys.maxsize
    named = codings.codings_in(encoding) if encoding else []
    try:
        if named:
            data, has_ended = codings.decode(data, named, most)
        if is_page and len(data) < most and data.startswith(codings.GZIP_START):
            data, has_ended = codings.decode(data, [b"gzip"], most)  # once more than was said
    except ValueError:
        is_plain = ends_as_a_page(data) and not is_binary(data)
        return (data, True) if is_plain else (b"", False)
    if encoding and not named and is_page and is_binary(data):
        return b"", False  # a coding that we do not know
    return data, has_ended or ends_as_a_page(data)
