"""One page as words and links, and the evidence that it gives of those links."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from dd_crawler.scoring.evidence import (
    EVIDENCE,
    NAME_WORDS,
    TRAIT_SLOTS,
    traits_of,
    unpack,
)
from dd_crawler.scoring.lessons import LONGEST_TEXT
from dd_crawler.scoring.lifts import NEARBY, PASSAGE, Lifts
from dd_crawler.scoring.links import ParsedPage, describe_links, url_words
from dd_crawler.scoring.words import Array, Bag, Words, bag_of, composed

_SCENT_KEPT = 0.8  # from one step to the next
_LONGEST_NAMES = 2_000_000  # characters


class Reading:
    """`urls` are the links to weigh. `own` is the evidence under which the page was queued."""

    def __init__(self, page: ParsedPage, urls: Collection[str], own: bytes = b"") -> None:
        self.page = page
        self.urls = urls
        self.own = own if len(own) == EVIDENCE.itemsize else b""
        self.is_seed = False
        self.first_seen: Collection[str] = set(urls)  # the links that no earlier page had
        self.fingerprint = b""  # of the URL that was asked for, before any redirect
        self.score: float | None = None
        self.given: Array | None = None  # each link's score by a deep-deep model
        self._text = composed(page.text)
        self.links = describe_links(page, self._text, urls)

    @cached_property
    def words(self) -> Words:
        return Words(self._text)

    @cached_property
    def heading(self) -> int:
        """The word at which the page's own text begins. What comes before is mostly menus."""
        node = self.page.tree.css_first("h1")
        heading = composed(" ".join(node.text(separator=" ").split())[:100]) if node else ""
        offset = self._text.find(heading, len(self.page.title)) if heading else 0
        return int(self.words.starts.searchsorted(offset)) % max(1, len(self.words))

    @cached_property
    def text(self) -> Array:
        """The stems that a topic is judged by: those from the heading on, and then the menus."""
        ids = self.words.ids
        return np.concatenate([ids[self.heading :], ids[: self.heading]])[:LONGEST_TEXT]

    @cached_property
    def bag(self) -> Bag:
        return bag_of(self.words.ids)

    @cached_property
    def names(self) -> tuple[Words, Array]:
        """The links' names and folders as one text, and the word at which each of those begins."""
        parts = [""]
        for link in self.links:
            last, folders = url_words(link.url)
            is_repeat = last.lower() in link.anchor.lower()
            parts += f"{link.anchor} " if is_repeat else f"{link.anchor} {last} ", f"{folders} "
        words = Words("".join(parts), _LONGEST_NAMES)
        return words, words.starts.searchsorted(np.cumsum([len(part) for part in parts]))

    def evidence(self, score: float, lifts: Lifts) -> Array:
        evidence = np.zeros(len(self.links), EVIDENCE)
        if not self.links:
            return evidence
        words = self.words
        spans = [(link.offset, link.offset + len(link.anchor)) for link in self.links]
        first, following = words.starts.searchsorted(np.array(spans)).T
        evidence["sightings"] = 1
        evidence["parents"] = score
        reach = np.array([[PASSAGE], [NEARBY]])
        evidence["context"], evidence["near"] = lifts.around(words.ids, first, reach)
        evidence["position"] = first / max(1, len(words))
        if self.given is not None:
            evidence["given"] = self.given

        names, bounds = self.names
        places = bounds[:-1:2, None] + np.arange(NAME_WORDS)
        name = _then_zero(names.ids).take(places, mode="clip") * (places < bounds[1::2, None])
        evidence["words"] = name
        evidence["address"] = lifts.between(names.ids, bounds[1::2], bounds[2::2])
        evidence["stress"] = score * np.log1p(self._repeats(name))

        evidence["traits"][:, :-2] = [traits_of(link, self.page.url) for link in self.links]
        padded = np.concatenate([[0], words.ids, [0]])
        evidence["traits"][:, -2] = padded[first] % TRAIT_SLOTS
        evidence["traits"][:, -1] = padded[following + 1] % TRAIT_SLOTS
        inherited = float(unpack([self.own])["scent"][0]) if self.own else 0
        evidence["scent"] = max(score, inherited * _SCENT_KEPT)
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
