"""A file that any number of workers append to, and that a kill at any moment leaves readable."""

import asyncio
import fcntl
import io
import os
import stat
import tempfile
import threading
from pathlib import Path
from typing import Any

import orjson
from isal import isal_zlib

from dd_crawler.errors import UserError
from dd_crawler.export import tails
from dd_crawler.export.disk import unwritable


class Appender(io.BufferedIOBase):
    """`write` only collects whole records; `commit` appends them at once, under the file's lock.

    Each commit to a `gzipped` file is a gzip member of its own. Before it appends, a commit cuts
    off the torn tail that a killed writer left: a part of a member, or of a line if the file has
    `lines`.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        gzipped: bool = False,
        lines: bool = True,
        overwrite: bool = False,
    ) -> None:
        self.path = Path(path).expanduser()
        self.failure: Exception | None = None
        self._gzipped, self._lines = gzipped, lines
        self._pending: list[Any] = []
        self._known_size = 0
        self._commits = asyncio.Lock()
        self._appends = threading.Lock()  # a cancelled commit leaves its thread running
        self._descriptor = -1
        try:
            if not self.path.parent.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
            self._is_regular = stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        except OSError as error:
            raise unwritable(self.path, error) from None
        status = os.fstat(self._descriptor)
        # The content that is to be replaced, and when it was written; 0 if there is none.
        self._replaces = _version(status) if status.st_size and overwrite else None
        self.replaces_from = status.st_mtime if self._replaces else 0
        if self._is_regular and not overwrite:
            self._check_start()

    def _check_start(self) -> None:
        start = os.pread(self._descriptor, 2, 0)
        if start and self._gzipped != b"\x1f\x8b".startswith(start):
            kind = "not gzipped" if self._gzipped else "gzipped"
            raise UserError(f"{self.path} exists and is {kind}: choose another output file")

    def writable(self) -> bool:
        return True

    def write(self, record: Any) -> int:
        # A copy: orjson leaves its result in a buffer many times as large.
        self._pending.append(bytes(memoryview(record)))
        return len(record)

    def write_json(self, record: Any) -> None:
        self.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))

    async def commit(self) -> None:
        """Return once all that was written before the call is on disk."""
        async with self._commits:
            if self.failure:
                raise self.failure
            if self._pending:
                records, self._pending = self._pending, []
                await self._append_in_thread(records)

    async def finish(self) -> None:
        """Commit and close. Even with nothing to add, the file is left whole."""
        if self.closed:
            return
        try:
            await self.commit()
            # A run with no items, such as a finished crawl's, keeps those of the last.
            if not (self._known_size or self._replaces):
                await self._append_in_thread([])
        finally:
            self.close()

    def close(self) -> None:
        with self._appends:
            if self._descriptor >= 0:
                os.close(self._descriptor)
                self._descriptor = -1
        super().close()

    async def _append_in_thread(self, records: list[Any]) -> None:
        try:
            await asyncio.to_thread(self._append, records)
        except (OSError, UserError) as error:
            self.failure = unwritable(self.path, error) if isinstance(error, OSError) else error
            raise self.failure from None

    def _encode(self, records: list[Any]) -> bytes:
        """The bytes of one commit. This runs in a thread."""
        data = b"".join(records)
        return gzip_member(data) if self._gzipped else data

    def _append(self, records: list[Any]) -> None:
        with self._appends:
            if not self._is_regular:
                self._write(self._encode(records))
                return
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            try:
                # Another worker may have replaced the old content already, with items of its own.
                if self._replaces == _version(os.fstat(self._descriptor)):
                    os.ftruncate(self._descriptor, 0)
                self._replaces, self.replaces_from = None, 0
                self._append_locked(records)
            finally:
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.fsync(self._descriptor)

    def _append_locked(self, records: list[Any]) -> None:
        size = self._repair_tail()
        if size and not records:
            return
        data = self._encode(records)
        try:
            self._write(data)
        except OSError:
            os.ftruncate(self._descriptor, size)
            raise
        self._known_size = size + len(data)

    def _write(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[os.write(self._descriptor, view) :]

    def _repair_tail(self) -> int:
        """Cut off a torn tail, and give the size that is left."""
        size = os.fstat(self._descriptor).st_size
        if size in (0, self._known_size):
            return size
        if self._gzipped:
            whole = tails.whole_members_size(self._descriptor, size)
            if whole < size:
                self._replace_torn_member(whole)
        elif self._lines and (whole := tails.whole_lines_size(self._descriptor, size)) < size:
            try:
                orjson.loads(os.pread(self._descriptor, size - whole, whole))
                self._write(b"\n")  # a whole record that an editor left without its newline
            except orjson.JSONDecodeError:
                os.ftruncate(self._descriptor, whole)
        return os.fstat(self._descriptor).st_size

    def _replace_torn_member(self, start: int) -> None:
        """Keep its whole lines: in a file from another program, one member may hold them all."""
        with tempfile.TemporaryFile(dir=self.path.parent) as saved:
            rest = b""
            for piece in tails.inflate(self._descriptor, start) if self._lines else ():
                assert isinstance(piece, bytes)
                lines, newline, rest = (rest + piece).rpartition(b"\n")
                if newline:
                    saved.write(gzip_member(lines + newline))
            saved.seek(0)
            os.ftruncate(self._descriptor, start)
            while block := saved.read(1 << 20):
                self._write(block)


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_mtime_ns, status.st_size


def gzip_member(data: bytes) -> bytes:
    return isal_zlib.compress(data, level=2, wbits=31)
