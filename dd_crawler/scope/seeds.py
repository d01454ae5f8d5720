"""Seed files as people save them: a list of URLs or hosts, or a table with a column of them."""

import io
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
_SEPARATOR = re.compile(r"([,;]\s*|\s+)")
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
    report = partial(logger.warning, "Skipped in %s, %s", path)
    urls = _urls(path, open_text(path, "seed file"), problems, report)
    first = next(urls, None)
    if first is None:
        cause = f" ({problems[0]})" if problems else ""
        raise UserError(f"The seed file {path} has no URLs{cause}: put one URL on each line")
    return chain([first], urls)


def read_pasted(text: str) -> tuple[list[str], list[str]]:
    """The URLs that a seed file with this text gives, and what is wrong with its other lines."""
    problems: list[str] = []
    skipped: list[str] = []
    urls = list(_urls("the text", io.StringIO(text, newline=None), problems, skipped.append))
    if not urls:
        cause = f" ({problems[0]})" if problems else ""
        raise UserError(f"The text has no URLs{cause}: put one URL on each line")
    return urls, skipped


def _urls(
    path: str, file: TextIO, problems: list[str], report: Callable[[str], None]
) -> Iterator[str]:
    """Bad lines wait in `problems`, and are reported once a URL has been found."""
    bad_lines, has_urls = 0, False
    with file:
        lines = _lines(path, file)
        sample = list(islice(lines, SAMPLE_LINES))
        texts_of, header_line = _layout(path, sample)
        for number, line in chain(sample, lines):
            for text in filter(None, texts_of(line)) if number > header_line else ():
                try:
                    url = seed_url(text)
                except ValueError as problem:
                    bad_lines += 1
                    if bad_lines <= _MAX_REPORTED_LINES:
                        problems.append(f"line {number}: {problem}")
                else:
                    has_urls = True
                    _flush(problems, report)
                    yield url
    if has_urls:  # otherwise the first problem goes into the error
        if bad_lines > _MAX_REPORTED_LINES:
            problems.append(f"{bad_lines - _MAX_REPORTED_LINES} more lines")
        _flush(problems, report)


def _flush(problems: list[str], report: Callable[[str], None]) -> None:
    while problems:
        report(problems.pop(0))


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


def _layout(path: str, sample: list[Line]) -> tuple[Callable[[str], list[str]], int]:
    """How to get the URLs out of a line, and the number of the header's line, or 0."""
    for (number, line), (_, following) in pairwise([*sample, (0, "")]):
        if _SCHEME.search(line) or _is_url(line):
            break
        if _HEADER.fullmatch(line.strip(_WRAPPING)) and (_is_url(following) or not following):
            return lambda line: _NEXT_URL.split(_uncommented(line)), number
    delimiter, start = find_table([line for _, line in sample], _is_url)
    rows = [(number, cells_of(line, delimiter)) for number, line in sample]
    data = [cells for _, cells in rows[start:]]
    header_line, header = rows[start - 1] if start else (0, [])
    if len(header) < 2:
        header_line = 0
        if not _is_table(path, [line for _, line in sample[start:]], data, delimiter):
            return _listed, 0

    def url_column_score(column: int) -> tuple[int, bool, int]:
        cells = [row[column] for row in data if column < len(row)]
        is_named = column < len(header) and bool(_HEADER.fullmatch(header[column]))
        urls = sum(map(_is_url, cells))
        return urls * 2 > len(data), is_named, urls + sum("://" in cell for cell in cells)

    column = max(range(max(map(len, data), default=1)), key=url_column_score)

    def in_column(line: str) -> list[str]:
        return _NEXT_URL.split(_uncommented((cells_of(line, delimiter)[column:] or [line])[0]))

    return in_column, header_line


def _uncommented(line: str) -> str:
    return _COMMENT.sub("", line) if "#" in line else line


def _listed(line: str) -> list[str]:
    """The URLs on a line that is not part of a table."""
    line = _uncommented(line)
    if "\t" in line:  # no URL has a tab, so the other cells are titles or notes
        return [cell for cell in line.split("\t") if _is_url(cell)] or [line]
    first, *rest = _SEPARATOR.split(line.rstrip(",; "))
    texts = [first]
    for separator, piece in zip(rest[::2], rest[1::2], strict=True):
        if _is_next_url(texts[-1], separator, piece):
            texts.append(piece)
        else:
            texts[-1] += separator + piece
    return texts


def _is_next_url(before: str, separator: str, piece: str) -> bool:
    """A path or a query may hold commas, spaces, and names that look like hosts."""
    has_space = separator[-1].isspace()
    if _SCHEME.match(piece.lstrip(_WRAPPING)):
        return has_space or "?" not in before
    has_path = "/" in before.split("://")[-1]
    is_apart = (has_space and separator[0] in ",;") or not has_path
    return is_apart and _is_url(before) and _is_url(piece)


def _is_list_of_urls(line: str) -> bool:
    texts = _listed(line)
    if len(texts) == 1 and not _SCHEME.match(line):
        return not _SEPARATOR.search(texts[0])
    return all(_is_url(text) and " " not in text for text in texts)


def _is_table(path: str, lines: list[str], rows: list[list[str]], delimiter: str) -> bool:
    """Whether lines with no header have columns, or are URLs that hold commas."""
    if not rows or sum(len(cells) > 1 for cells in rows) * 2 <= len(rows):
        return False
    if Path(path).suffix.lower() in (".csv", ".tsv") or delimiter == "\t":
        return True
    if any(not _SCHEME.match(line) or " " in _uncommented(line) for line in lines):
        return not all(_is_list_of_urls(line) for line in lines)
    if all(len(_listed(line)) == len(cells) for line, cells in zip(lines, rows, strict=True)):
        return False
    if len(rows) > 1 and len(set(map(len, rows))) == 1:
        raise UserError(
            f"Every line of {path} has {delimiter!r}, which may separate columns or belong to the "
            f"URLs: add a first line, 'url{delimiter}name' if they are columns and 'url' if not"
        )
    return False
