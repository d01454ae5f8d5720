"""A document's language. Only prose shows it: tables, code and lists of names mislead."""

from collections.abc import Iterable
from functools import lru_cache

import langcodes
from turbohtml.detect import detect_language

_SAMPLE_LENGTH = 1000  # characters
_MIN_PROSE_LINE = 60
_NOT_PROSE = ("\t", "_", "=", "  ")
_MIN_SURE_LENGTH = 200
_SURE_CONFIDENCE = 0.9


def language_of(text: str, declared: str, usual: str | None) -> str | None:
    """Templates often declare English whatever the text is in. `usual` is that of its host."""
    return (
        sure_language(text.splitlines())
        or language_code(declared[:35])
        or _unsure_language(text, usual)
    )


def sure_language(lines: Iterable[str]) -> str | None:
    prose = " ".join(filter(_is_prose, lines))
    if len(prose.encode()) < _MIN_SURE_LENGTH:  # in bytes, as a Chinese character says more
        return None
    found = detect_language(_middle(prose))
    return language_code(found.language) if found.confidence >= _SURE_CONFIDENCE else None


def _unsure_language(text: str, usual: str | None) -> str | None:
    if usual and text.isascii():
        return usual
    found = detect_language(_middle(text))
    return usual if usual and found.script in ("Latin", None) else language_code(found.language)


def _is_prose(line: str) -> bool:
    if line.isascii():
        return len(line) >= _MIN_PROSE_LINE and not any(map(line.__contains__, _NOT_PROSE))
    return len(line.encode()) >= _MIN_PROSE_LINE and "\t" not in line


def _middle(text: str) -> str:
    start = max(0, (len(text) - _SAMPLE_LENGTH) // 2)
    return text[start : start + _SAMPLE_LENGTH]


@lru_cache(maxsize=1000)
def language_code(tag: str | None) -> str | None:
    """The shortest ISO 639 code of a language tag, as `de` for `de-AT` or `deu`."""
    try:
        return langcodes.get(tag).prefer_macrolanguage().language if tag else None
    except ValueError:
        return None
