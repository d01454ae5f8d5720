"""Undoing a body's Content-Encoding. libcurl could, but it does not say if a stream was cut."""

import sys
from collections.abc import Callable
from typing import cast

import brotli  # type: ignore[import-untyped]
from isal import isal_zlib  # faster than zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_InflateError = cast("type[Exception]", isal_zlib.error)
ACCEPTED = "gzip, deflate, br, zstd"
GZIP_START = b"\x1f\x8b\x08"
_ZSTD_START = b"\x28\xb5\x2f\xfd"
_MOST_CODINGS = 5
_LONGEST_TAIL = 4096
_MOST_MEMBERS = 1000  # each one copies the rest of the input


def _gzip(data: bytes, most: int) -> tuple[bytes, bool]:
    # 47 takes a zlib header too, which some servers label gzip.
    return _members(data, most, lambda: isal_zlib.decompressobj(47), GZIP_START)


def _deflate(data: bytes, most: int) -> tuple[bytes, bool]:
    try:
        return _gzip(data, most)
    except _InflateError:  # many servers leave the header out
        inflater = isal_zlib.decompressobj(-15)
        return inflater.decompress(data, most), inflater.eof


def _zstd(data: bytes, most: int) -> tuple[bytes, bool]:
    return _members(data, most, zstd.ZstdDecompressor, _ZSTD_START)


def _members(
    data: bytes,
    most: int,
    new_decoder: "Callable[[], isal_zlib.Decompress | zstd.ZstdDecompressor]",
    start: bytes,
) -> tuple[bytes, bool]:
    """A stream may be several in a row. Other bytes after the last are ignored."""
    parts = []
    for _ in range(_MOST_MEMBERS):
        decoder = new_decoder()
        parts.append(decoder.decompress(data, most))
        most, data = most - len(parts[-1]), decoder.unused_data
        if not decoder.eof or not data or not start.startswith(data[: len(start)]):
            return b"".join(parts), decoder.eof
        if not most:
            break
    return b"".join(parts), False


def _brotli(data: bytes, most: int) -> tuple[bytes, bool]:
    try:
        return _brotli_pieces([data], most)
    except brotli.error:  # it refuses bytes after the stream, so the end is looked for
        tail = (bytes([byte]) for byte in data[-_LONGEST_TAIL:])
        return _brotli_pieces([data[:-_LONGEST_TAIL], *tail], most)


def _brotli_pieces(pieces: list[bytes], most: int) -> tuple[bytes, bool]:
    decoder, parts = brotli.Decompressor(), []
    for piece in pieces:
        while most > 0 and not decoder.is_finished():
            parts.append(decoder.process(piece, output_buffer_limit=most))
            piece, most = b"", most - len(parts[-1])
            if not parts[-1]:
                break
    return b"".join(parts), decoder.is_finished()


_DECODERS = {
    b"gzip": _gzip,
    b"deflate": _deflate,
    b"br": _brotli,
    b"brotli": _brotli,
    b"zstd": _zstd,
}


def codings_in(header: bytes) -> list[bytes]:
    """Those that are known, outermost first. Others, such as `none` or `utf-8`, mean nothing."""
    names = (name.strip(b" \t\"'").removeprefix(b"x-") for name in header.lower().split(b","))
    return [name for name in names if name in _DECODERS][::-1]


def decode(data: bytes, codings: list[bytes], most: int) -> tuple[bytes, bool]:
    """The body, or `most` bytes of it at least, and whether it is all there.

    Raises ValueError if the data is not what the codings say.
    """
    if len(codings) > _MOST_CODINGS:
        raise ValueError("too many codings")
    is_whole = False
    for number, coding in enumerate(codings):
        if number and coding == codings[number - 1] == b"gzip" and data[:2] != GZIP_START[:2]:
            continue  # a server and its proxy both named the one coding
        try:
            data, is_whole = _DECODERS[coding](data, most)
        except (_InflateError, brotli.error, zstd.ZstdError) as error:
            raise ValueError("the data is not so coded") from error
        if len(data) >= most:
            return data, False
    return data, is_whole
