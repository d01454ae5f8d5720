"""Repairing the end of a file whose writer was killed."""

import os
import zlib
from collections.abc import Iterator

_BLOCK = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b\x08"


def _positions_backwards(descriptor: int, size: int, needle: bytes) -> Iterator[int]:
    for end in range(size, 0, -_BLOCK):
        start = max(0, end - _BLOCK)
        block = os.pread(descriptor, end - start + len(needle) - 1, start)
        position = len(block)
        while (position := block.rfind(needle, 0, position)) >= 0:
            yield start + position


def whole_lines_size(descriptor: int, size: int) -> int:
    """The size of the file up to its last newline."""
    if os.pread(descriptor, 1, size - 1) == b"\n":
        return size
    return next(_positions_backwards(descriptor, size, b"\n"), -1) + 1


def inflate(descriptor: int, start: int) -> Iterator[bytes | int]:
    """As much of the gzip member at `start` as can be read, then its end if it is whole."""
    member, position = zlib.decompressobj(wbits=31), start
    try:
        while not member.eof:
            data = member.unconsumed_tail
            if not data:
                data = os.pread(descriptor, 1 << 16, position)
                position += len(data)
            piece = member.decompress(data, _BLOCK)
            if not (data or piece):
                return
            yield piece
    except zlib.error:
        return
    yield position - len(member.unused_data)


def whole_members_size(descriptor: int, size: int) -> int:
    """The size of the file up to the end of its last whole gzip member."""
    for start in _positions_backwards(descriptor, size, _GZIP_MAGIC):
        for end in inflate(descriptor, start):
            # A member is followed by another or by nothing; otherwise it is content within one.
            if isinstance(end, int) and _GZIP_MAGIC.startswith(
                os.pread(descriptor, 3, end).rstrip(b"\0")
            ):
                return end
    return 0
