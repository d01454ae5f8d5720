"""One page's words and links, and the evidence for each of those links."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.evidence import (
    CATEGORY_SLOTS,
    EVIDENCE,
    NAME_WORDS,
    categories_of,
    unpack,
)
from dd_crawler.focus.model.links import describe_links, url_words
from dd_crawler.focus.model.term_weights import NEARBY, PASSAGE, TermWeights
from dd_crawler.focus.model.updates import LONGEST_TEXT
from dd_crawler.focus.model.words import Array, BagOfWords, Words, bag_of, nfc

_PATH_DECAY = 0.8  # from one step to the next
_LONGEST_NAMES = 2_000_000  # characters


class PageFeatures:
    """`urls` are the links to score. `own` is the evidence with which the page was queued."""

    def __init__(self, page: Page, urls: Collection[str], own: bytes = b"") -> None:
        self.page = page
        self.urls = urls
        self.own = own if len(own) == EVIDENCE.itemsize else b""
        self.is_seed = False
        self.first_seen: Collection[str] = set(urls)  # the links that no earlier page had
        self.fingerprint = b""  # of the URL that was asked for, before any redirect
        self.score: float | None = None
        self.deepdeep_scores: Array | None = None  # each link's score by a deep-deep model
        self._text = nfc(page.text)
        self.links = describe_links(page, self._text, urls)

    @cached_property
    def words(self) -> Words:
        return Words(self._text)

    @cached_property
    def heading(self) -> int:
        """The index of the first word of the <h1>. What comes before is mostly menus."""
        node = self.page.tree.css_first("h1")
        heading = nfc(" ".join(node.text(separator=" ").split())[:100]) if node else ""
        offset = self._text.find(heading, len(self.page.title)) if heading else 0
        return int(self.words.starts.searchsorted(offset)) % max(1, len(self.words))

    @cached_property
    def stems(self) -> Array:
        """The stems that the page is scored by: from the heading on, and then the menus."""
        ids = self.words.ids
        return np.concatenate([ids[self.heading :], ids[: self.heading]])[:LONGEST_TEXT]

    @cached_property
    def bag(self) -> BagOfWords:
        return bag_of(self.words.ids)

    @cached_property
    def names(self) -> tuple[Words, Array]:
        """Each link's name (anchor and end of URL) and folders as one text, and their bounds."""
        parts = [""]
        for link in self.links:
            last, folders = url_words(link.url)
            is_repeat = last.lower() in link.anchor.lower()
            parts += f"{link.anchor} " if is_repeat else f"{link.anchor} {last} ", f"{folders} "
        words = Words("".join(parts), _LONGEST_NAMES)
        return words, words.starts.searchsorted(np.cumsum([len(part) for part in parts]))

    def evidence(self, score: float, term_weights: TermWeights) -> Array:
        evidence = np.zeros(len(self.links), EVIDENCE)
        if not self.links:
            return evidence
        words = self.words
        spans = [(link.offset, link.offset + len(link.anchor)) for link in self.links]
        first, following = words.starts.searchsorted(np.array(spans)).T
        evidence["sightings"] = 1
        evidence["parents"] = score
        reach = np.array([[PASSAGE], [NEARBY]])
        evidence["passage_weight"], evidence["nearby_weight"] = term_weights.around(
            words.ids, first, reach
        )
        evidence["position"] = first / max(1, len(words))
        if self.deepdeep_scores is not None:
            evidence["deepdeep_score"] = self.deepdeep_scores

        names, bounds = self.names
        places = bounds[:-1:2, None] + np.arange(NAME_WORDS)
        name = _then_zero(names.ids).take(places, mode="clip") * (places < bounds[1::2, None])
        evidence["words"] = name
        evidence["folder_weight"] = term_weights.between(names.ids, bounds[1::2], bounds[2::2])
        evidence["name_frequency"] = score * np.log1p(self._repeats(name))

        evidence["categories"][:, :-2] = [categories_of(link, self.page.url) for link in self.links]
        padded = np.concatenate([[0], words.ids, [0]])
        evidence["categories"][:, -2] = padded[first] % CATEGORY_SLOTS
        evidence["categories"][:, -1] = padded[following + 1] % CATEGORY_SLOTS
        inherited = float(unpack([self.own])["path_score"][0]) if self.own else 0
        evidence["path_score"] = max(score, inherited * _PATH_DECAY)
        return evidence

    def _repeats(self, names: Array) -> Array:
        """How often the page has the rarest word of each name."""
        places = self.bag.ids.searchsorted(names)
        is_there = _then_zero(self.bag.ids)[places] == names
        repeats = _then_zero(self.bag.counts)[places] * is_there
        return np.asarray(np.where(names > 0, repeats, repeats[:, :1]).min(1))


def _then_zero(values: Array) -> Array:
    """Not `np.append`, whose type for a bare number differs between NumPy's versions."""
    return np.concatenate([values, [0]])
