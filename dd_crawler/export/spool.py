"""Items that are safe on the local disk until a storage has taken them."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import orjson

from dd_crawler.export.appender import Appender
from dd_crawler.export.disk import sync_folder, write_whole


@dataclass(slots=True)
class SpoolState:
    uri: str  # as the feed names it, without credentials
    batch_id: int = 1
    target: str = ""  # the name that was reserved for it at the storage
    sent: int = 0  # the size of its items when they were last delivered


class Spool:
    """A folder with the items of one file of a feed, as JSON lines. One worker holds it at a time,
    by a lock that ends with the process, and any worker may take up one that nobody holds."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder = folder
        self._lock = lock
        self.state = SpoolState(**orjson.loads((folder / "state.json").read_bytes()))
        self.items = Appender(folder / "items.jl")

    @classmethod
    def create(cls, root: Path, state: SpoolState) -> Self:
        folder = root / secrets.token_hex(6)
        folder.mkdir(parents=True, mode=0o700)
        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "items.jl").touch()
        _save(folder, state)
        sync_folder(root)
        return cls(folder, lock)

    @classmethod
    def unlocked(cls, root: Path) -> Iterator[Self]:
        for state in sorted(root.glob("*/state.json")):
            with suppress(FileNotFoundError):  # its holder has just removed it
                lock = os.open(state.parent, os.O_RDONLY)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    spool = cls(state.parent, lock)
                except (BlockingIOError, FileNotFoundError):
                    os.close(lock)
                else:
                    yield spool

    @property
    def size(self) -> int:
        return self.items.path.stat().st_size

    def read(self) -> Iterator[Any]:
        """Call `items.finish` first, which cuts off a torn line."""
        with self.items.path.open("rb") as file:
            yield from map(orjson.loads, file)

    def save(self) -> None:
        _save(self.folder, self.state)

    def release(self) -> None:
        self.items.close()
        os.close(self._lock)

    def remove(self) -> None:
        (self.folder / "state.json").unlink()
        shutil.rmtree(self.folder)
        self.release()


def _save(folder: Path, state: SpoolState) -> None:
    write_whole(folder / "state.json", orjson.dumps(state), folder / "state.part")
