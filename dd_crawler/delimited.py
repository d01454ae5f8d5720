"""Tables as people and spreadsheets save them: any usual delimiter, and notes above the header."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from dd_crawler.errors import UserError

DELIMITERS = "\t,;|"
SAMPLE_LINES = 50
_MAX_CELL_LENGTH = 50_000_000


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line, as a quoted cell may span lines."""
    csv.field_size_limit(_MAX_CELL_LENGTH)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def cells_of(line: str, delimiter: str) -> list[str]:
    return next(_rows([line], delimiter))[1]


def find_table(sample: Sequence[str], is_wanted: Callable[[str], bool]) -> tuple[str, int]:
    """The delimiter, and the index of the first line that has a wanted cell, or `len(sample)`."""
    split = {d: [cells_of(line, d) for line in sample] for d in DELIMITERS}
    likeliest = sorted(DELIMITERS, key=lambda d: -sum(len(cells) > 1 for cells in split[d]))
    for delimiter in likeliest:
        for index, cells in enumerate(split[delimiter]):
            if any(map(is_wanted, cells)):
                return delimiter, index
    return likeliest[0], len(sample)


def read_table(
    name: object, lines: Iterator[str], column: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row by its columns' names in lower case, with its line's number.

    The header is the first line that names `column`, or else the first that is not blank.
    """
    sample = list(islice(lines, SAMPLE_LINES))
    uncommented = ["" if line.startswith("#") else line for line in sample]
    delimiter, start = find_table(uncommented, lambda cell: cell.lower() == column)
    if start == len(sample):
        start = next((n for n, line in enumerate(uncommented) if line.strip()), start)
    rows = _rows(chain(sample[start:], lines), delimiter)
    header = [cell.lower() for cell in next(rows, (0, []))[1]]
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise UserError(
                f"Line {start + number} of {name} has more cells than the header: put quotes "
                f"around a text that holds {delimiter!r}"
            )
        if any(cells) and not (len(cells) == 1 and cells[0].startswith("#")):
            yield start + number, dict(zip(header, cells, strict=False))
