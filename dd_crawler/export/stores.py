"""Where saved files go: a folder, or S3."""

import hashlib
import os
import secrets
import tempfile
from pathlib import Path
from typing import Protocol

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.options.media import MediaOptions


class Store(Protocol):
    location: str

    def put(self, name: str, body: bytes) -> None:
        """Block until the file is safe, or raise UserError. No reader ever sees a part of it."""


def open_store(options: MediaOptions) -> Store:
    """Raises UserError unless it can be written to."""
    if options.files_store.startswith("s3://"):
        extras.require("s3")
        from dd_crawler.export.s3 import Bucket

        return Bucket(options)
    path = options.files_store.removeprefix("file://")
    if "://" in path:
        scheme = path.partition("://")[0]
        raise UserError(f"FILES_STORE cannot be {scheme}://: give a folder or s3://bucket/prefix")
    return Folder(Path(path).expanduser())


def save(store: Store, body: bytes) -> str:
    """Gives the file's name. It depends on the content alone, so copies are stored once."""
    name = hashlib.sha256(body).hexdigest().upper()
    store.put(name, body)
    return name


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.location = str(path.resolve())
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise self._unwritable(error) from None

    def put(self, name: str, body: bytes) -> None:
        try:
            if not (self._path / name).exists():
                self._write(name, body)
            folder = os.open(self._path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise self._unwritable(error) from None

    def _write(self, name: str, body: bytes) -> None:
        draft = self._path / f".{secrets.token_hex(8)}.part"
        try:
            with draft.open("xb") as file:
                file.write(body)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path / name)
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def _unwritable(self, error: OSError) -> UserError:
        return UserError(
            f"Cannot write to FILES_STORE {self._path} ({error.strerror}): make room or choose "
            "another folder, then run the same command again"
        )
