"""Reading records from JSON lines or CSV, gzipped or not."""

import csv
import gzip
import logging
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import orjson

from dd_crawler.delimited import read_table
from dd_crawler.errors import UserError
from dd_crawler.textfiles import open_text

logger = logging.getLogger("dd_crawler")
Row = tuple[int, dict[str, Any]]  # with its line's number


def rows_in(path: Path) -> Iterator[Row]:
    """A column's name is given in lower case."""
    try:
        with (
            gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
            if path.suffix == ".gz"
            else open_text(path, "file")
        ) as file:
            yield from _rows(path, file)
    except EOFError:  # a worker is still writing it, or was killed
        logger.warning("%s ends in mid-record: using what comes before", path)
    except (OSError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path} ({cause}): give JSON lines or CSV") from None


def _rows(path: Path, file: TextIO) -> Iterator[Row]:
    lines = enumerate(file, 1)
    for start, first in lines:
        if first.lstrip().startswith("{"):
            yield from _objects(path, chain([(start, first)], lines))
        elif first.strip() and not first.startswith("#"):
            skipped = ["\n"] * (start - 1)  # so that the lines keep their numbers
            yield from read_table(path, chain(skipped, [first], file), "label")


def _objects(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        try:
            row = orjson.loads(line) if line.strip() else {}
            if row:
                yield number, {name.lower(): value for name, value in row.items()}
        except (ValueError, AttributeError):
            if line.endswith("\n"):
                raise UserError(
                    f"Line {number} of {path} is not a JSON object: put one on each line"
                ) from None
            logger.warning("%s ends in mid-record: using what comes before", path)
