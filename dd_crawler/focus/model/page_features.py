"""One page's words and links."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from dd_crawler.extract.nodes import text_of
from dd_crawler.extract.page import Page
from dd_crawler.focus.model.content import main_content
from dd_crawler.focus.model.languages import language_of
from dd_crawler.focus.model.links import describe_links
from dd_crawler.focus.model.updates import LONGEST_TEXT
from dd_crawler.focus.model.words import Array, BagOfWords, Words, nfc, top_terms
from dd_crawler.urls import fingerprint, site_of

_TITLE_SEPARATOR = re.compile(r" [-|–—·] ")
_TELLING_START = 12  # characters
_MOST_HEADINGS = 3
_LONGEST_LEAD = 1500  # characters


class PageFeatures:
    """`urls` are the links to score. `own` is the evidence with which the page was queued."""

    def __init__(self, page: Page, urls: Collection[str], own: bytes = b"") -> None:
        self.page = page
        self.urls = urls
        self.own = own
        self.is_seed = False
        self.first_seen: Collection[str] = set(urls)  # the links that no earlier page had
        self.fingerprint = b""  # of the URL that was asked for, before any redirect
        self.score: float | None = None
        self.prior: float | None = None  # its log-odds by the classifier or keywords alone
        self.classifier_score: float | None = None
        self.deepdeep_scores: Array | None = None  # each link's score by a deep-deep model
        self.embedding: Array | None = None  # of `lead`
        self._text = nfc(page.text)
        self.links = describe_links(page, self._text, urls)

    @property
    def key(self) -> str:
        """By which a label names the page."""
        return fingerprint(self.page.url).hex()

    @property
    def site(self) -> str:
        return site_of(self.page.url)

    @cached_property
    def language(self) -> str:
        return language_of(self.page)

    @cached_property
    def words(self) -> Words:
        """Of the whole page, in which its links stand."""
        return Words(self._text)

    @cached_property
    def content(self) -> tuple[Any, Words]:
        """The element and the words that the page is scored by: its title and main content."""
        if main := main_content(self.page):
            return main[0], Words(nfc(f"{self.page.title} {main[1]}"))
        return self.page.tree, self.words

    def _is_titled(self, text: str) -> bool:
        """Whether the text starts as the title does, which may go on with the site's name."""
        name = name_in_title(nfc(self.page.title))[:_TELLING_START]
        return bool(name) and text.lower().startswith(name.lower())

    @cached_property
    def heading(self) -> int:
        """The index in the content of the <h1>'s first word. What comes before is mostly menus."""
        root, words = self.content
        headings = [nfc(text_of(node)[:100]) for node in root.select("h1")[:_MOST_HEADINGS]]
        heading = max(headings, key=self._is_titled, default="")  # the first may name the site
        offset = words.text.find(heading, len(self.page.title)) if heading else 0
        return int(words.starts.searchsorted(offset)) % max(1, len(words))

    @cached_property
    def stems(self) -> Array:
        """Of the content: from the heading on, and then what comes before it."""
        ids = self.content[1].ids
        return np.concatenate([ids[self.heading :], ids[: self.heading]])[:LONGEST_TEXT]

    @cached_property
    def top_terms(self) -> BagOfWords:
        return top_terms(self.stems)

    @property
    def lead(self) -> str:
        """The title and the start of the content, which say what the page is about."""
        words, title = self.content[1], nfc(self.page.title)
        start = int(words.starts[self.heading]) if self.heading else len(title)
        text = words.text[start : start + _LONGEST_LEAD].lstrip()
        # A title that the heading repeats adds only the site's name.
        is_repeated = self._is_titled(text) or text[:_TELLING_START].lower() in title.lower()
        return text if text and is_repeated else f"{title[:100]} {text}"


def name_in_title(title: str) -> str:
    """The part that usually names the page."""
    return _TITLE_SEPARATOR.split(title)[0]
