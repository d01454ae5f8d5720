"""Whether a page shows a reader anything that earlier pages of its family did not.

Words, numbers and media all count. What a generator varies for ever without saying anything does
not: dates, clocks, counters, numbers of results, and whatever only repeats a filter in the URL.
"""

import re
from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from urllib.parse import unquote_plus

import regex

from dd_crawler.urls import host_of

# `re` takes a vowel sign for the end of a word, and most Indic words have one.
_WORD = regex.compile(r"\b(?:[a-z]{3,30}\b|(?=[a-z]?[^\x00-\x7f])[\p{L}\p{M}]{2,}|\p{L}{3,30}\b)")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_YEAR, _MONTH = r"(?:19|2\d)\d\d", "(?:0[1-9]|1[0-2])"
_NOISE = re.compile(
    r"(?<![\w.,])(?:\d{4}[-/.]\d\d?[-/.]\d\d?t?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"  # dates
    rf"|(?:\d\d?[-/]|{_MONTH}\.){_YEAR}\b|{_YEAR}(?:[-/]\d\d?|\.{_MONTH}|{_MONTH}[0-3]\d)\b"
    r"|\d[\d.,]* ?(?:[mµ]?s|secs?|(?:milli)?seconds?|sekunden|quer(?:y|ies)|[km]i?b|days|weeks"
    r"|results?|items|products|matches|hits|found|online)\b)"
    r"|\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\(\d+\)"  # clocks, and the counts beside filters
    r"|\b(?:week|day|page|of|found) \d+\b(?![.,]\d)"
    r"|\b(?:generated in|rendered in|load time|request(?: id)?):? #?\d[\d.]*"
    r"|\b[\da-f]{8}-[\da-f-]{27}\b"
)
_NUMBER = re.compile(
    r"(?<![a-z\d])([$€£¥₹] ?)?(\d{1,9}(?:[.,]\d{1,9}){0,4})"
    r"( ?(?:[%$€£¥₹]|°[cf]?|(?:[mck]?m|k?g|kwh?|usd|eur|gbp)\b))?(?![a-z\d])"
)
_DIGITS = re.compile(r"\d+")
# A number under one of these keys narrows a listing. Under another, it may name a product.
_FILTER = re.compile(
    r"[?&/][^=&/]*(?:price|min|max|from|size|width|height|weight|year|limit|sort|page|offset|start"
    r"|rating|time|rand|seed)[^=&/]*[=/][^&/]*|[?&](?:to|_|r|ts)=[^&]*"
)
_NEW_WORDS = 3
_NEW_PAIRS = 5
_LETTERS_IN_A_WORD = 5  # in scripts without spaces
_LAST_DAY = 31
_COUNTER_STEP = 40
_MOST_TEXT = 200_000
_MOST_REMEMBERED = 30_000


class Novelty:
    """What one family's pages have shown."""

    def __init__(self) -> None:
        self._known: set[int] = set()
        self._counters: deque[set[int]] = deque(maxlen=16)

    def __len__(self) -> int:
        return len(self._known) + sum(map(len, self._counters))

    def is_new(self, url: str, text: str, media: Iterable[str], *, is_dated: bool) -> bool:
        """It also remembers the page."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        url, text = unquote_plus(url).lower(), text[:_MOST_TEXT].lower()
        signs = (
            self._has_new_words(url, text, is_dated),
            self._has_new_numbers(url, text, is_dated),
            self._learn(media),
        )
        return any(signs)

    def _learn(self, features: Iterable[object]) -> list[object]:
        """Gives those that are new."""
        new = {key: each for each in features if (key := hash(each)) not in self._known}
        self._known.update(new)
        return list(new.values())

    def _has_new_words(self, url: str, text: str, is_dated: bool) -> bool:
        echoes = set(_WORD.findall(url))
        words = [word for word in _WORD.findall(text) if word not in echoes]
        # Known words in a new order are a new entry in an archive, but not in a listing.
        pairs = self._learn(pairwise(words[:2000])) if is_dated else ()
        count = sum(
            max(1, len(word) // _LETTERS_IN_A_WORD) if _UNSPACED.match(word) else 1
            for word in map(str, self._learn(words))
        )
        return count >= _NEW_WORDS or len(pairs) >= _NEW_PAIRS

    def _has_new_numbers(self, url: str, text: str, is_dated: bool) -> bool:
        in_url = set(_DIGITS.findall(url))
        names = set() if is_dated else in_url - set(_DIGITS.findall(host_of(url)))
        names -= set(_DIGITS.findall(" ".join(_FILTER.findall(url))))
        amounts, wholes, small = [], set(), []
        for currency, number, unit in _NUMBER.findall(_NOISE.sub(" ", text)):
            if number in in_url and number not in names:
                continue
            if currency or unit or number in names or not number.isdecimal():
                amounts.append(number)
            elif int(number) > _LAST_DAY:
                wholes.add(int(number))
                small += [number] * (int(number) < 100)
        # A whole number close to a recent one is a year, a day's number or a visitors' counter.
        steps = {whole // _COUNTER_STEP for whole in wholes}
        recent = {step + near for page in self._counters for step in page for near in (-1, 0, 1)}
        self._counters.append(set(sorted(steps)[-50:]))
        far = {whole for whole in wholes if whole // _COUNTER_STEP not in recent}
        has_new_whole = not far.isdisjoint(self._learn(wholes))
        # Temperatures and lottery draws soon repeat one by one, but not together.
        readings = (*amounts, *small)
        has_new_readings = is_dated and len(readings) > 1 and bool(self._learn([readings]))
        return bool(self._learn(amounts)) or has_new_whole or has_new_readings
