"""Whether a page shows a reader anything that earlier pages of its family did not.

New words, numbers and media count. What differs on every generated page does not: dates, clocks,
counters, numbers of results, and values that the page repeats from its URL. See traps.py.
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
_MIN_NEW_WORDS = 3
_MIN_NEW_WORD_PAIRS = 5
_LETTERS_IN_A_WORD = 5  # in scripts without spaces
_LAST_DAY = 31  # smaller integers may be days of a month
_BUCKET_SIZE = 40
_MAX_TEXT_LENGTH = 200_000
_MAX_KNOWN_FEATURES = 30_000


class Novelty:
    """What one family's pages have shown."""

    def __init__(self) -> None:
        self._known: set[int] = set()
        self._recent_buckets: deque[set[int]] = deque(maxlen=16)

    def __len__(self) -> int:
        return len(self._known) + sum(map(len, self._recent_buckets))

    def is_new(self, url: str, text: str, media: Iterable[str], *, is_dated: bool) -> bool:
        """Whether the page has anything new. Its content then counts as known."""
        if len(self._known) > _MAX_KNOWN_FEATURES:
            self._known.clear()
        url, text = unquote_plus(url).lower(), text[:_MAX_TEXT_LENGTH].lower()
        findings = (
            self._has_new_words(url, text, is_dated),
            self._has_new_numbers(url, text, is_dated),
            self._add_new(media),
        )
        return any(findings)

    def _add_new(self, features: Iterable[object]) -> list[object]:
        """Remember the features, and return those that were not known."""
        new = {key: each for each in features if (key := hash(each)) not in self._known}
        self._known.update(new)
        return list(new.values())

    def _has_new_words(self, url: str, text: str, is_dated: bool) -> bool:
        url_words = set(_WORD.findall(url))
        words = [word for word in _WORD.findall(text) if word not in url_words]
        # Known words in a new order count in a dated archive. In a listing they are only re-sorted.
        pairs = self._add_new(pairwise(words[:2000])) if is_dated else ()
        count = sum(
            max(1, len(word) // _LETTERS_IN_A_WORD) if _UNSPACED.match(word) else 1
            for word in map(str, self._add_new(words))
        )
        return count >= _MIN_NEW_WORDS or len(pairs) >= _MIN_NEW_WORD_PAIRS

    def _has_new_numbers(self, url: str, text: str, is_dated: bool) -> bool:
        in_url = set(_DIGITS.findall(url))
        # A number from the URL counts only if it may be an id, and not a date or a filter's value.
        ids = set() if is_dated else in_url - set(_DIGITS.findall(host_of(url)))
        ids -= set(_DIGITS.findall(" ".join(_FILTER.findall(url))))
        amounts, integers, small = [], set(), []
        for currency, number, unit in _NUMBER.findall(_NOISE.sub(" ", text)):
            if number in in_url and number not in ids:
                continue
            if currency or unit or number in ids or not number.isdecimal():
                amounts.append(number)
            elif int(number) > _LAST_DAY:
                integers.add(int(number))
                small += [number] * (int(number) < 100)
        # An integer close to one on a recent page is probably a year or a counter of visitors.
        buckets = {integer // _BUCKET_SIZE for integer in integers}
        recent = {
            bucket + near for page in self._recent_buckets for bucket in page for near in (-1, 0, 1)
        }
        self._recent_buckets.append(set(sorted(buckets)[-50:]))
        far = {integer for integer in integers if integer // _BUCKET_SIZE not in recent}
        has_new_integer = not far.isdisjoint(self._add_new(integers))
        # Small numbers, such as temperatures, soon repeat. Their combination on a page does not.
        combination = (*amounts, *small)
        has_new_combination = (
            is_dated and len(combination) > 1 and bool(self._add_new([combination]))
        )
        return bool(self._add_new(amounts)) or has_new_integer or has_new_combination
