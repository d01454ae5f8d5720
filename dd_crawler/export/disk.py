"""Durable writes, and the error messages for those that fail."""

import errno
import os
from pathlib import Path

from dd_crawler.errors import UserError


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def unwritable(path: Path, error: OSError, setting: str = "") -> UserError:
    cause, fix = error.strerror or str(error), "make room or choose another path"
    if is_full_disk(error):
        real = path.resolve()
        disk = next(place for place in (real, *real.parents) if os.path.ismount(place))
        cause, fix = f"{cause}: the disk at {disk} is full", "make room there"
    name = f"to {setting} {path}" if setting else path
    return UserError(f"Cannot write {name} ({cause}): {fix}, then run the same command again")


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_whole(path: Path, content: bytes, draft: Path) -> None:
    """Write atomically. `draft` is a temporary name in the same folder."""
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)
