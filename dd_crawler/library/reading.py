"""`dd_crawler.read`."""

import logging
import os
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, Unpack, overload

import orjson

from dd_crawler.library.child import ChildCommand
from dd_crawler.library.keywords import File, ReadKeywords

logger = logging.getLogger("dd_crawler")


def read(source: File | Iterable[File] = "out", **options: Unpack[ReadKeywords]) -> "Rows":
    """The rows that `dd-crawler export` gives for output folders or files of items.

    `options` are its flags, such as `min_score` and `language`. Bad input raises UserError.
    """
    child = ChildCommand("export", source, options)
    child.wait()
    return Rows(child)


class Rows(Sequence[dict[str, Any]]):
    """Like a list of dicts, but kept in a temporary file, so a corpus need not fit in memory."""

    def __init__(self, export: ChildCommand) -> None:
        self._export = export  # which owns the file
        export.stdout.seek(0)
        self._offsets = array("Q", accumulate(map(len, export.stdout), initial=0))
        said = export.last_words.rpartition("\nWrote ")[2].splitlines()[1:]
        self.summary = " ".join(said)  # what was left out, and why
        for line in said:
            if line.startswith("Skipped"):
                logger.warning("%s", line)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...

    def __getitem__(self, index: int | slice) -> dict[str, Any] | list[dict[str, Any]]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        number = range(len(self))[index]
        start, end = self._offsets[number : number + 2]
        return dict(orjson.loads(os.pread(self._export.stdout.fileno(), end - start, start)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<Rows: {len(self):,}>"
