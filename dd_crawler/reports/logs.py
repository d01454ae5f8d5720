"""Reading response logs, a few thousand lines at a time."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated

import msgspec

from dd_crawler.errors import UserError

_BATCH_BYTES = 2**20


class LogLine(msgspec.Struct, gc=False):
    """The fields that reports use. Logs of domain-discovery-crawler have no `outcome`."""

    time: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    url: str
    depth: Annotated[int, msgspec.Meta(ge=0, le=10**9)] | None = None
    score: Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)] | None = None
    outcome: str = "success"
    reason: str | None = None
    strategy_used: str | None = None
    latency: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None
    # Earlier versions wrote none of these.
    since: Annotated[float, msgspec.Meta(ge=0, le=1e11)] | None = None
    wrote_item: bool | None = None
    threshold: float | None = None
    title: str | None = None
    fingerprint: str | None = None


_DECODER = msgspec.json.Decoder(LogLine)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def find_logs(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.log.jl"), *folder.glob("*.log.jl.gz")])


def read_log(path: Path) -> Iterator[tuple[list[LogLine], int]]:
    """Batches of lines, each with the number of unreadable ones that were left out.

    A worker that is killed, or still writing, leaves a torn line, so those are no error.
    """
    return (_decode(block.removeprefix(codecs.BOM_UTF8)) for block in blocks_of(path))


def blocks_of(path: Path) -> Iterator[bytes]:
    """The log's bytes, cut at the ends of lines."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield from _blocks(file)
    except (OSError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path} ({cause}): give a RESPONSE_LOG_FILE") from None


def _blocks(file: BufferedIOBase) -> Iterator[bytes]:
    parts, size = [], 0
    with suppress(EOFError):  # the torn end of a gzipped log
        while chunk := file.read1(_BATCH_BYTES):
            parts.append(chunk)
            if (size := size + len(chunk)) >= _BATCH_BYTES:
                yield b"".join([*parts, file.readline(_BATCH_BYTES)])
                parts, size = [], 0
    yield b"".join(parts)


def _decode(block: bytes) -> tuple[list[LogLine], int]:
    try:
        return _DECODER.decode_lines(block), 0
    except _UNREADABLE:
        lines, unreadable = [], 0
        for text in filter(bytes.strip, block.splitlines()):
            try:
                lines.append(_DECODER.decode(text))
            except _UNREADABLE:
                unreadable += 1
        return lines, unreadable
