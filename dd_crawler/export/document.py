"""A file with a head and a tail, such as a JSON array, that is valid after each commit."""

import fcntl
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender
from dd_crawler.export.disk import sync_folder, write_whole


@dataclass(slots=True)
class Frame:
    """What a format puts around its records."""

    head: bytes = b""
    separator: bytes = b""
    tail: bytes = b""


class Document(Appender):
    """A commit writes over the tail, and puts it back after its records.

    While it does, a hidden file beside this one says where it began, so that the next writer can
    undo a commit that a kill cut short. What `compress` makes must be readable when concatenated.
    """

    def __init__(
        self,
        path: Path,
        frame: Frame,
        compress: Callable[[bytes], bytes] | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        self._frame, self._compress = frame, compress
        super().__init__(path, overwrite=overwrite)
        self._undo = path.with_name(f".{path.name}.undo")
        fcntl.fcntl(self._descriptor, fcntl.F_SETFL, 0)  # no O_APPEND

    def _check_start(self) -> None:
        pass  # each commit checks both ends

    async def prepare(self) -> None:
        """Begin a new file and repair an old one. Raises UserError if it cannot be added to."""
        if not self._replaces:
            await self._append_in_thread([])

    def _packed(self, data: bytes) -> bytes:
        return self._compress(data) if self._compress and data else data

    def _append_locked(self, records: list[bytes]) -> None:
        head, tail = self._packed(self._frame.head), self._packed(self._frame.tail)
        self._roll_back(tail)
        size = os.fstat(self._descriptor).st_size
        body = self._frame.separator.join(records)
        if not size:
            self._write_at(0, head + self._packed(body), tail)
            return
        start = size - len(tail)
        has_head = self._compress or os.pread(self._descriptor, len(head), 0) == head
        if not has_head or start < 0 or os.pread(self._descriptor, len(tail), start) != tail:
            raise UserError(
                f"{self.path} cannot be appended to, as it begins or ends otherwise than this feed "
                "does: name a new file"
            )
        if records:
            separator = self._frame.separator if start > len(head) else b""
            self._write_at(start, self._packed(separator + body), tail)

    def _write_at(self, start: int, data: bytes, tail: bytes) -> None:
        mark = b"%d %d" % (os.fstat(self._descriptor).st_ino, start)
        write_whole(self._undo, mark, self._undo.with_suffix(".part"))
        try:
            os.lseek(self._descriptor, start, os.SEEK_SET)
            self._write(data + tail)
        except OSError:
            self._roll_back(tail)
            raise
        self._known_size = start + len(data) + len(tail)
        self._discard_undo()

    def _roll_back(self, tail: bytes) -> None:
        if not self._undo.exists():
            return
        inode, start = map(int, self._undo.read_bytes().split())
        status = os.fstat(self._descriptor)
        if inode == status.st_ino and start <= status.st_size:  # else the file has been replaced
            ending = tail if start else b""
            os.ftruncate(self._descriptor, start + len(ending))
            os.pwrite(self._descriptor, ending, start)
        self._discard_undo()

    def _discard_undo(self) -> None:
        os.fsync(self._descriptor)
        self._undo.unlink()
        sync_folder(self.path.parent)
