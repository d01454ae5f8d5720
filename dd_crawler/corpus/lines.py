"""The lines of a plain or gzipped file, which a kill may have torn, and finding one again."""

from collections.abc import Iterator
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from dd_crawler.errors import UserError

_CHUNK = 2**18
_LONGEST_LINE = 2**28
_GZIP_MAGIC = b"\x1f\x8b\x08"


class Place(NamedTuple):
    """It stays true while the file is appended to."""

    start: int  # a position in the file from which it can be read, as a gzip member's is
    skip: int  # bytes of text between there and the line


def lines_of(path: Path) -> Iterator[bytes]:
    return (line for _, line in placed_lines(path))


def placed_lines(path: Path) -> Iterator[tuple[Place, bytes]]:
    """All but the blank ones, with their newlines."""
    parts: list[bytes] = []
    place, start, skip = Place(0, 0), 0, 0
    for chunk_start, chunk in _chunks(path, 0):
        if chunk_start != start:
            start, skip = chunk_start, 0
        for part in BytesIO(chunk):  # which finds newlines many times as fast as `split`
            if not parts:
                place = Place(start, skip)
            skip += len(part)
            if part.endswith(b"\n"):
                if not (line := b"".join([*parts, part])).isspace():
                    yield place, line
                parts.clear()
            elif len(parts) < _LONGEST_LINE // _CHUNK:  # beyond that, it is a bad line
                parts.append(part)
    if (line := b"".join(parts)).strip():
        yield place, line


def line_at(path: Path, place: Place) -> bytes:
    parts, skip = [], place.skip
    for _, chunk in _chunks(path, place.start):
        part, newline, _ = chunk[skip:].partition(b"\n")
        parts.append(part)
        if newline:
            break
        skip = max(0, skip - len(chunk))
    return b"".join(parts)


def _chunks(path: Path, start: int) -> Iterator[tuple[int, bytes]]:
    """The text from `start` on. Each chunk has the last start of a `Place` at or before it."""
    try:
        with path.open("rb") as file:
            if start:  # a pipe cannot seek
                file.seek(start)
            if path.suffix == ".gz":
                yield from _inflated(file, start)
                return
            while chunk := file.read(_CHUNK):
                yield start, chunk
                start += len(chunk)
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}): check the path") from None


def _inflated(file: BufferedReader, start: int) -> Iterator[tuple[int, bytes]]:
    """Unlike `gzip.open`, this goes on at the next member after a damaged one, and gives all that
    comes before an unfinished end. Either leaves a bad line."""
    member, is_open, position = isal_zlib.decompressobj(31), False, start
    while data := file.read(_CHUNK):
        position += len(data)
        while data:
            try:
                yield start, member.decompress(data, _CHUNK)
                while not member.eof and (
                    more := member.decompress(member.unconsumed_tail, _CHUNK)
                ):
                    yield start, more
                data, is_open = member.unused_data, not member.eof
            except isal_zlib.error:  # type: ignore[misc]
                yield start, b"?\n"
                found = data.find(_GZIP_MAGIC, 1)
                data, is_open = data[found:] if found > 0 else b"", False
            if not is_open:
                member, start = isal_zlib.decompressobj(31), position - len(data)
    if is_open:
        yield start, b"?"
