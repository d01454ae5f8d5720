"""Reading a folder's pages in the order of storing, while workers may be adding to them.

Each worker appends whole gzip members to a file of its own, so a place in the folder is, for each
file, the start of a member and a number of that member's lines.
"""

import logging
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from dd_crawler.errors import UserError
from dd_crawler.export import tails
from dd_crawler.export.disk import unwritable

if TYPE_CHECKING:
    from dd_crawler.library.page import Page

logger = logging.getLogger("dd_crawler")
_FILE = re.compile(r"worker-(\d+)_items\.jl\.gz")
_PLACE = re.compile(r"(\d{1,4})\.(\d{1,18})\.(\d{1,9})", re.ASCII)
Places = dict[int, tuple[int, int]]  # by worker


def each_page_after(
    folder: Path, cursor: str, wanted: int | None = None
) -> Iterator[tuple["Page", str]]:
    """Each page with the cursor for those after it. The empty cursor is the start.

    Pages are extracted in groups. One ends after `wanted` items, where the caller may well stop.
    """
    from dd_crawler.corpus.documents import GROUP_BYTES
    from dd_crawler.corpus.items import batches
    from dd_crawler.library.extraction import pages_of

    lines = ((after, line) for line, after in lines_after(folder, cursor))
    for group in chain(batches(islice(lines, wanted), GROUP_BYTES), batches(lines, GROUP_BYTES)):
        for (after, _), page in zip(group, pages_of([line for _, line in group]), strict=True):
            if page:
                yield page, after
            else:
                _warn_of_bad_items(folder)


@lru_cache(100)  # once
def _warn_of_bad_items(folder: Path) -> None:
    logger.warning("Passing over items in %s from which a pipeline took the URL or content", folder)


def lines_after(folder: Path, cursor: str) -> Iterator[tuple[bytes, str]]:
    """Each item that is stored by now, with the cursor after it. The workers take turns."""
    places, has_more = _places_in(cursor), True
    while has_more:
        has_more = False
        for worker, path in _files_in(folder).items():
            start, given = places.get(worker, (0, 0))
            lines, end = _member_at(path, start)
            for number, line in enumerate(lines[given:], given + 1):
                places[worker] = (start, number) if number < len(lines) else (end, 0)
                yield line, _cursor_of(places)
            if end > start:
                places[worker], has_more = (end, 0), True


def _member_at(path: Path, start: int) -> tuple[list[bytes], int]:
    """Its lines and its end. One that is still being written has no lines."""
    pieces: list[bytes] = []
    with path.open("rb") as file:
        for piece in tails.inflate(file.fileno(), start):
            if isinstance(piece, int):
                return b"".join(pieces).splitlines(), piece
            pieces.append(piece)
    return [], start


def _files_in(folder: Path) -> dict[int, Path]:
    named = ((_FILE.fullmatch(path.name), path) for path in sorted(folder.glob("worker-*.gz")))
    return {int(match[1]): path for match, path in named if match}


def _cursor_of(places: Places) -> str:
    return "-".join(f"{worker}.{start}.{lines}" for worker, (start, lines) in places.items())


def _places_in(cursor: str) -> Places:
    matches = [_PLACE.fullmatch(part) for part in cursor.split("-")] if cursor else []
    if not all(matches):
        raise UserError("That is no cursor: give one from an earlier answer, or none for the start")
    return {int(match[1]): (int(match[2]), int(match[3])) for match in matches if match}


class SavedCursor:
    """How far `crawl` has yielded a folder's pages, so that a later call goes on from there."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / ".cursor"
        text = self._path.read_text(errors="replace") if self._path.exists() else ""
        self._crawl_id, _, self.cursor = text.partition("\n")[0].partition(" ")

    def open_for(self, crawl_id: str) -> None:
        """Before workers start. Pages that `crawl` had no part in storing are passed over."""
        if crawl_id != self._crawl_id:
            ends = {}
            for worker, path in _files_in(self._path.parent).items():
                with path.open("rb") as file:
                    ends[worker] = (tails.whole_members_size(file.fileno(), path.stat().st_size), 0)
            self._crawl_id = crawl_id
            self.save(_cursor_of(ends))

    def save(self, cursor: str) -> None:
        """One write over the old line, so that a kill leaves the one or the other."""
        self.cursor = cursor
        try:
            with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:  # noqa: PTH123
                file.write(f"{self._crawl_id} {cursor}\n".encode())
        except OSError as error:
            raise unwritable(self._path, error) from None
