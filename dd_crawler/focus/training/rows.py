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

from dd_crawler.errors import UserError
from dd_crawler.textfiles import open_text

logger = logging.getLogger("dd_crawler")
_LONGEST_FIELD = 50_000_000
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
        elif first.strip(" \t\n,;") and not first.startswith(("#", "sep=")):
            yield from _table(path, start, first, file)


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


def _table(path: Path, start: int, header: str, file: TextIO) -> Iterator[Row]:
    csv.field_size_limit(_LONGEST_FIELD)
    delimiter = max(",;\t|", key=header.count)
    reader = csv.reader(chain([header], file), delimiter=delimiter, skipinitialspace=True)
    names = [name.strip().lower() for name in next(reader)]
    for cells in reader:
        number = start + reader.line_num - 1
        if any(cell.strip() for cell in cells[len(names) :]):
            raise UserError(
                f"Line {number} of {path} has more cells than the header: put quotes around a "
                f"text that holds {delimiter!r}"
            )
        if any(map(str.strip, cells)) and not (len(cells) == 1 and cells[0].startswith("#")):
            yield number, dict(zip(names, map(str.strip, cells), strict=False))
