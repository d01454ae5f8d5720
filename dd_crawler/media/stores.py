"""Where saved files go: a folder, or S3."""

import hashlib
import secrets
import tempfile
from pathlib import Path
from typing import Protocol

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.export.disk import sync_folder, unwritable, write_whole
from dd_crawler.media.options import MediaOptions


class Store(Protocol):
    location: str

    def put(self, name: str, body: bytes) -> str:
        """Block until the file is safe, or raise UserError. No reader ever sees a part of it.

        Gives its `obj_stored_url`.
        """

    def get(self, stored_url: str) -> bytes | None:
        """Blocks. None if it cannot be read."""


def open_store(options: MediaOptions) -> Store:
    """Raises UserError unless it can be written to."""
    if options.files_store.startswith("s3://"):
        extras.require("s3")
        from dd_crawler.media.s3 import Bucket

        return Bucket(options)
    path = options.files_store.removeprefix("file://")
    if "://" in path:
        scheme = path.partition("://")[0]
        raise UserError(f"FILES_STORE cannot be {scheme}://: give a folder or s3://bucket/prefix")
    return Folder(Path(path).expanduser())


def save(store: Store, body: bytes) -> str:
    """The file's name depends on the content alone, so copies are stored once."""
    name = hashlib.sha256(body).hexdigest().upper()
    return store.put(name, body)


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.location = str(path.resolve())
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise unwritable(path, error, "FILES_STORE") from None

    def put(self, name: str, body: bytes) -> str:
        try:
            if (self._path / name).exists():
                sync_folder(self._path)  # its writer may not have yet
            else:
                write_whole(self._path / name, body, self._path / f".{secrets.token_hex(8)}.part")
        except OSError as error:
            raise unwritable(self._path, error, "FILES_STORE") from None
        return name

    def get(self, stored_url: str) -> bytes | None:
        try:
            return (self._path / stored_url).read_bytes()
        except OSError:
            return None
