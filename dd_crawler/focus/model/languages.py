"""Which language a link leads to, and which languages the topic is in."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.links import Link
from dd_crawler.focus.model.words import Array, Words, nfc

ANY = "any"
_CODES = """ar bg bn ca cs da de el en es et eu fa fi fr gl he hi hr hu id it ja ko lt lv ms nb nl
    no pl pt ro ru sk sl sr sv ta th tr uk ur vi zh"""
_IN_URL = re.compile(
    rf"(?:/|\b(?:lang|hl|locale)=)({'|'.join(_CODES.split())})([-_](?:[A-Z]{{2}}|[Hh]an[st]))?(?=[/.&]|$)"
)
_TAG = re.compile(r"\s*([a-z]{2})(?:[-_]|\s*$)")
_SWITCHER = 3  # languages among a page's links, from which a bare /it/ is taken for one
_MOST_WORDS = 60
_ENOUGH = 0.6  # of the user's words, found in one language, before any is preferred
_AS_GOOD = 0.85


def _code(tag: str | None) -> str:
    match = _TAG.match((tag or "").lower())
    return match[1] if match else ""


@lru_cache(maxsize=8192)
def _in_url(url: str) -> tuple[str, bool]:
    """The code, and whether it has a region, as in de-DE, which can mean nothing else."""
    match = _IN_URL.search(url, 6, 300)
    return (match[1], bool(match[2])) if match else ("", False)


def language_of(page: Page) -> str:
    """As the page or its URL declares it; "" if neither does."""
    code, is_sure = _in_url(page.url)
    root = page.tree.root
    return code if is_sure or not root else _code(root.attr("lang") or root.attr("xml:lang"))


def languages_of_links(links: Sequence[Link], page_url: str, own: str) -> list[str]:
    """A link that says nothing of its language has the page's `own`, if it stays on the host."""
    found = [_in_url(link.url) for link in links]
    has_switcher = len({code for code, _ in found if code}) >= _SWITCHER
    origin = page_url[: page_url.find("/", 8) + 1]
    return [
        (link.hreflang and _code(link.hreflang))
        or (code if is_sure or has_switcher else "")
        or (own if link.url.startswith(origin) else "")
        for link, (code, is_sure) in zip(links, found, strict=True)
    ]


class Languages:
    """A few words are too little to detect a language from, so the crawl finds it out: the topic's
    language is the one whose pages have the most of the user's words."""

    def __init__(self, users_words: str) -> None:
        self._stems = np.unique(Words(nfc(users_words)).ids[:_MOST_WORDS])
        self.found: dict[str, int] = {}  # for each language, a bit for each stem
        self.chosen: Sequence[str] = ()  # by the user, who then has the last word

    @property
    def matter(self) -> bool:
        return ANY not in self.chosen and bool(self.chosen or len(self._stems))

    def learn(self, language: str, stems: Array) -> None:
        everything = 2 ** len(self._stems) - 1
        if language and self.found.get(language, 0) != everything:
            bits = sum(1 << n for n, stem in enumerate(self._stems) if stem in stems)
            self.found[language] = self.found.get(language, 0) | bits

    def preferred(self) -> list[str]:
        """Empty if all are alike."""
        if self.chosen:
            return [] if ANY in self.chosen else list(self.chosen)
        counts = {language: bits.bit_count() for language, bits in self.found.items()}
        best = max(counts.values(), default=0)
        if not best or best < _ENOUGH * len(self._stems):
            return []
        return [language for language, count in counts.items() if count >= _AS_GOOD * best]

    def are_foreign(self, codes: Array) -> Array:
        is_foreign = codes != b"" if (preferred := self.preferred()) else np.zeros(len(codes), bool)
        for language in preferred:
            is_foreign &= codes != language.encode()
        return np.asarray(is_foreign)
