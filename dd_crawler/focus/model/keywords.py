"""The user's keywords, and how well a page matches them."""

import re
from collections.abc import Iterator

import numpy as np

from dd_crawler.errors import UserError
from dd_crawler.focus.model.inflections import pattern_of
from dd_crawler.focus.model.links import menu_text
from dd_crawler.focus.model.odds import MAX_LOG_ODDS
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.words import Array, Words, nfkc, position_weight

_MOST = 2000
_AGAINST = -1.5
_IN_A_MENU = 0.1  # such a mention tells of another page
_SHORT_PAGE = 400  # words
_JUST_RELEVANT = 1.9
_SEPARATOR = re.compile(r"[,;\n\r\t、،؛]")
_MINUS = "-−–—"


def split_keywords(text: str) -> list[str]:
    """Keywords as typed, with commas or line ends between them, each in one spelling."""
    keywords = []
    for line in nfkc(text).splitlines():
        for typed in [] if line.lstrip().startswith("# ") else _SEPARATOR.split(line):
            word = typed.strip().strip("\"'“”‘’«»")
            sign = "-" if word[:1] in _MINUS else ""
            word = " ".join(_fold(word).lstrip(_MINUS + " ").strip("\"'“”‘’«»").split())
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


class Keywords:
    def __init__(self, keywords: list[str]) -> None:
        self.keywords = keywords
        self._patterns = [pattern_of(keyword.removeprefix("-")) for keyword in keywords]
        self._signs = np.array([_AGAINST if word[0] == "-" else 1 for word in keywords])
        self.wanted = int((self._signs > 0).sum())

    def prior(self, features: PageFeatures) -> float:
        """A page's log-odds by the keywords alone."""
        words, menus = features.words, None
        text, mentions = _fold(nfkc(words.text)), np.zeros(len(self._patterns))
        for number, pattern in enumerate(self._patterns):
            if offsets := [match.start() for match in pattern.finditer(text)]:
                if menus is None:
                    menus = _fold(nfkc(" ".join(menu_text(features.page).split())))
                places = (words.starts.searchsorted(offsets) - features.heading) % max(
                    1, len(words)
                )
                # Which mentions are in menus is not known, but they are seldom the prominent ones.
                weights = np.sort(position_weight(places))
                weights[: len(pattern.findall(menus))] *= _IN_A_MENU
                mentions[number] = weights.sum()
        length = max(1, len(words) / _SHORT_PAGE) ** 0.75
        # More keywords match more by chance, but no page has them all.
        needed = _JUST_RELEVANT * (max(1, self.wanted) / 5) ** 0.3
        strength = np.log1p(mentions / length) @ self._signs / needed
        return float(np.clip(2 * np.log(max(strength, 1e-3)), -MAX_LOG_ODDS, MAX_LOG_ODDS))

    def stems(self) -> Iterator[tuple[Array, float]]:
        """Each keyword's stems and their term weight. A phrase's words share a weight of 1."""
        for keyword, sign in zip(self.keywords, self._signs, strict=True):
            words = Words(keyword)
            is_long = words.lengths > 3  # the short words of "theory of mind" are everywhere
            ids = words.ids[is_long] if is_long.any() else words.ids
            yield ids, sign / max(1, len(ids))
