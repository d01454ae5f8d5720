"""Seed files as people save them: a list of URLs or hosts, or a table with a column of them."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO

from dd_crawler.delimited import DELIMITERS, SAMPLE_LINES, cells_of, find_table
from dd_crawler.errors import UserError
from dd_crawler.textfiles import open_text
from dd_crawler.urls import resolve

logger = logging.getLogger(__name__)

_MAX_LINE_LENGTH = 100_000
_MAX_REPORTED_LINES = 20
_WRAPPING = " \t\xa0\u200b\ufeff\"'<>“”‘’"
_HEADER = re.compile(
    r"(?:\w+[ _-])?(?:urls?|uris?|links?|seeds?|sites?|websites?|domains?|hosts?|address|homepage)",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"https?://[^/]", re.IGNORECASE)
_BARE_HOST = re.compile(
    r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]+\]|(?:[^\s/:@.,;]+\.)+[^\W\d][\w-]+\.?"
    r"|[\w-]+(?=:\d))(?::\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s+#.*")
_NEXT_URL = re.compile(r"[,;]?\s+(?=https?://)", re.IGNORECASE)
_CREDENTIALS = re.compile(r"\w+://[^/?#]*@")
Line = tuple[int, str]


def seed_url(text: str) -> str:
    """The URL that someone means by this text. A ValueError says what is wrong with it."""
    text = text.strip(_WRAPPING)
    if "\ufffd" in text:
        raise ValueError("it is not UTF-8 text; save the file as UTF-8")
    if _CREDENTIALS.match(text):
        raise ValueError("it holds a password; send an Authorization header with HEADERS_FILE")
    full = text if _SCHEME.match(text) else _BARE_HOST.match(text) and f"http://{text}"
    url = resolve(full) if full else None
    if not url:
        raise ValueError(f"{text[:80]!r} is not an http(s) URL or a host name")
    return url


def read_seeds(path: str) -> Iterator[str]:
    """The file's URLs, read as they are asked for. A file that has none is an error at once."""
    problems: list[str] = []
    urls = _urls(path, open_text(path, "seed file"), problems)
    first = next(urls, None)
    if first is None:
        cause = f" ({problems[0]})" if problems else ""
        raise UserError(f"The seed file {path} has no URLs{cause}: put one URL on each line")
    return chain([first], urls)


def _urls(path: str, file: TextIO, problems: list[str]) -> Iterator[str]:
    bad_lines, has_urls = 0, False
    with file:
        lines = _lines(path, file)
        sample = list(islice(lines, SAMPLE_LINES))
        cell_of, header_line = _layout(path, sample)
        for number, line in chain(sample, lines):
            cell = cell_of(line) if number > header_line else ""
            for text in _NEXT_URL.split(cell) if cell else ():
                try:
                    url = seed_url(text)
                except ValueError as problem:
                    bad_lines += 1
                    if bad_lines <= _MAX_REPORTED_LINES:
                        problems.append(f"line {number}: {problem}")
                else:
                    has_urls = True
                    _report(path, problems)
                    yield url
    if has_urls:  # otherwise the first problem goes into the error
        if bad_lines > _MAX_REPORTED_LINES:
            problems.append(f"{bad_lines - _MAX_REPORTED_LINES} more lines")
        _report(path, problems)


def _report(path: str, problems: list[str]) -> None:
    while problems:
        logger.warning("Skipped in %s, %s", path, problems.pop(0))


def _lines(path: str, file: TextIO) -> Iterator[Line]:
    for number, line in enumerate(iter(partial(file.readline, _MAX_LINE_LENGTH), ""), 1):
        if len(line) == _MAX_LINE_LENGTH or "\0" in line:
            raise UserError(
                f"Line {number} of {path} is binary or over {_MAX_LINE_LENGTH} characters: save "
                "the seeds as text or CSV, one URL on each line"
            )
        content = line.strip(_WRAPPING + DELIMITERS + "\n")
        if content and not content.startswith("#"):
            yield number, line.strip(" \n")


def _is_url(text: str) -> bool:
    text = text.strip(_WRAPPING)
    return bool(_SCHEME.match(text) or _BARE_HOST.match(text))


def _layout(path: str, sample: list[Line]) -> tuple[Callable[[str], str], int]:
    """How to get the URL out of a line, and the number of the header's line, or 0."""
    for (number, line), (_, following) in pairwise([*sample, (0, "")]):
        if _SCHEME.search(line) or _is_url(line):
            break
        if _HEADER.fullmatch(line.strip(_WRAPPING)) and (_is_url(following) or not following):
            return _whole_line, number
    delimiter, start = find_table([line for _, line in sample], _is_url)
    rows = [(number, cells_of(line, delimiter)) for number, line in sample]
    data = [cells for _, cells in rows[start:]]
    header_line, header = rows[start - 1] if start else (0, [])
    if len(header) < 2:
        header_line = 0
        if not _is_table(path, [line for _, line in sample[start:]], data, delimiter):
            return _whole_line, 0

    def url_column_score(column: int) -> tuple[int, bool, int]:
        cells = [row[column] for row in data if column < len(row)]
        is_named = column < len(header) and bool(_HEADER.fullmatch(header[column]))
        urls = sum(map(_is_url, cells))
        return urls * 2 > len(data), is_named, urls + sum("://" in cell for cell in cells)

    column = max(range(max(map(len, data), default=1)), key=url_column_score)
    return lambda line: (cells_of(line, delimiter)[column:] or [line])[0], header_line


def _whole_line(line: str) -> str:
    return _COMMENT.sub("", line) if "#" in line else line


def _is_list_of_urls(line: str) -> bool:
    return all(_SCHEME.match(part) and " " not in part for part in _NEXT_URL.split(line))


def _is_table(path: str, lines: list[str], rows: list[list[str]], delimiter: str) -> bool:
    """Whether lines with no header have columns, or are URLs that hold commas."""
    if not rows or sum(len(cells) > 1 for cells in rows) * 2 <= len(rows):
        return False
    if Path(path).suffix.lower() in (".csv", ".tsv") or delimiter == "\t":
        return True
    if any(not _SCHEME.match(line) or " " in _whole_line(line) for line in lines):
        return not all(_is_list_of_urls(line) for line in lines)
    if len(rows) > 1 and len(set(map(len, rows))) == 1:
        raise UserError(
            f"Every line of {path} has {delimiter!r}, which may separate columns or belong to the "
            f"URLs: add a first line, 'url{delimiter}name' if they are columns and 'url' if not"
        )
    return False
