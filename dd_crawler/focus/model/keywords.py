"""The user's keywords, and how well a page matches them."""

import re
from collections.abc import Iterator

import numpy as np

from dd_crawler.errors import UserError
from dd_crawler.focus.model.inflections import pattern_of
from dd_crawler.focus.model.links import menu_text
from dd_crawler.focus.model.odds import MAX_LOG_ODDS
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.words import (
    MINUS,
    UNSPACED,
    Array,
    BagOfWords,
    Words,
    nfkc,
    position_weight,
)

_MOST = 2000
_AGAINST = -1.5
_IN_A_MENU = 0.1  # such a mention tells of another page
_PERHAPS_IN_A_MENU = 0.3
_SHORT_PAGE = 400  # words
_JUST_RELEVANT = 1.9
# A matching page that has a keyword among its heading's first words has at least these log-odds.
_HEADING, _BY_HEADING = 8, 1.5
_SEPARATOR = re.compile(r"[,;\n\r\t、،؛]")


def split_keywords(text: str) -> list[str]:
    """Keywords as typed, with commas or line ends between them, each in one spelling."""
    keywords = []
    for line in nfkc(text).splitlines():
        for typed in [] if line.lstrip().startswith("# ") else _SEPARATOR.split(line):
            word = typed.strip().strip("\"'“”‘’«»")
            sign = "-" if word[:1] in MINUS else ""
            word = " ".join(_fold(word).lstrip(MINUS + " ").strip("\"'“”‘’«»").split())
            if any(map(str.isalnum, word)):
                keywords.append(sign + word)
    if len(keywords) > _MOST:
        raise UserError(f"There are {len(keywords)} keywords: give at most {_MOST}")
    if not keywords:
        raise UserError('There are no keywords: give some, as in keywords="bird, feather, -toy"')
    return list(dict.fromkeys(keywords))


def _fold(text: str) -> str:
    """Lower case, with no more characters than before."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("’", "'")


def _searchable(text: str) -> str:
    """In the keywords' spelling. One character beyond ASCII makes that ten times the work for a
    whole string, so it is done sentence by sentence."""
    return ".".join([s.lower() if s.isascii() else _fold(nfkc(s)) for s in text.split(".")])


class Keywords:
    def __init__(self, keywords: list[str]) -> None:
        self.keywords = keywords
        self._patterns = [pattern_of(keyword.removeprefix("-")) for keyword in keywords]
        self._signs = np.array([_AGAINST if word[0] == "-" else 1 for word in keywords])
        self._stems = [_stems_of(keyword) for keyword in keywords]
        self.wanted = int((self._signs > 0).sum())

    def match(self, features: PageFeatures) -> tuple[float, set[int]]:
        """A page's log-odds by the keywords alone, and the numbers of those that it has."""
        (root, words), menus = features.content, None
        is_in_heading = False
        text, mentions = _searchable(words.text), np.zeros(len(self._patterns))
        for number, pattern in enumerate(self._patterns):
            if offsets := [match.start() for match in pattern.finditer(text)]:
                if menus is None:
                    menus = _searchable(" ".join(menu_text(root).split()))
                places = (words.starts.searchsorted(offsets) - features.heading) % max(
                    1, len(words)
                )
                # Which mentions are in menus is not known, but they are seldom the prominent ones.
                weights = np.sort(position_weight(places))
                weights[: len(pattern.findall(menus))] *= _IN_A_MENU
                mentions[number] = weights.sum()
                is_in_heading |= bool(self._signs[number] > 0 and places.min() < _HEADING)
        odds = self._log_odds(mentions, len(words))
        if is_in_heading and odds > 0:
            odds = max(odds, _BY_HEADING)
        return odds, set(mentions.nonzero()[0].tolist())

    def estimate(self, bag: BagOfWords) -> float:
        """The log-odds of a page of which only the top terms are left."""
        counts = dict(zip(bag.ids.tolist(), bag.counts.tolist(), strict=True))
        mentions = [min((counts.get(n, 0) for n in ids.tolist()), default=0) for ids in self._stems]
        return self._log_odds(_PERHAPS_IN_A_MENU * np.array(mentions), float(bag.counts.sum()))

    def _log_odds(self, mentions: Array, words: float) -> float:
        length = max(1, words / _SHORT_PAGE) ** 0.75
        # More keywords match more by chance, but no page has them all.
        needed = _JUST_RELEVANT * (max(1, self.wanted) / 5) ** 0.3
        strength = np.log1p(mentions / length) @ self._signs / needed
        return min(max(2 * float(np.log(max(strength, 1e-3))), -MAX_LOG_ODDS), MAX_LOG_ODDS)

    def stems(self) -> Iterator[tuple[Array, float]]:
        """Each keyword's stems and their term weight. A phrase's words share a weight of 1."""
        for ids, sign in zip(self._stems, self._signs, strict=True):
            yield ids, sign / max(1, len(ids))


def _stems_of(keyword: str) -> Array:
    words = Words(keyword)
    is_long = words.lengths > 3  # the short words of "theory of mind" are everywhere
    return words.ids[is_long] if is_long.any() else words.ids


def unmatched_warning(keywords: list[str], pages: int) -> str:
    """What to tell a user whose keywords have been on none of so many pages."""
    shown = ", ".join(f'"{keyword[:60]}"' for keyword in keywords[:5])
    shown += f" and {len(keywords) - 5} more" if len(keywords) > 5 else ""
    advice = "check the spelling and the language"
    if any(map(reads_like_a_sentence, keywords)):
        advice = "a keyword matches word for word, so give a sentence as --topic (-a topic=...)"
    where = "this page" if pages == 1 else f"{pages} pages"
    return (
        f"Nothing has matched the keyword{'s' * (len(keywords) > 1)} {shown} in {where}: {advice}"
    )


def reads_like_a_sentence(keyword: str) -> bool:
    return len(Words(keyword)) >= (8 if UNSPACED.search(keyword) else 4)
