"""Replacing a file so that the old one stays until the new one is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dd_crawler.errors import UserError


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """The file to write. It takes the place of `path` unless the block raises."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error.strerror}): choose another path") from None
