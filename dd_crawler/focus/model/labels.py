"""The pages and sites that the user has labelled wanted or unwanted, and what follows from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dd_crawler.focus.model.evidence import CATEGORY_SLOTS, PARENT, SITE, VECTOR_SIZE, slot_of
from dd_crawler.focus.model.odds import MAX_LOG_ODDS, probability
from dd_crawler.focus.model.relevance import RelevanceModel, one_thread
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.model.words import Array, BagOfWords

_TRAINED_ON = 300  # the latest labelled pages; earlier ones keep their own label only
# Prior variances of the correction: for all pages alike, by words, and by embedding.
_BIAS, _TERMS, _EMBEDDING = 1, 40, 15
_NEWTON_STEPS = 12
_WANTED_SITE = 1.5  # log-odds for its pages
# How far a label moves a link's reward towards 1 or 0: its site's label, and its parent's.
_SITE_PULL, _PARENT_PULL = (0.4, 0.999), (0.15, 0.6)


class Labels:
    """The correction is a Gaussian process classifier on top of the model's own log-odds: a label
    moves the pages that are like its page, and as far as the model was wrong about it."""

    def __init__(self) -> None:
        self.pages: dict[str, tuple[bool, int]] = {}  # by hex fingerprint: label, and URL's hash
        self.sites: dict[str, bool] = {}
        self.texts: dict[str, ModelUpdate] = {}  # of the pages that are trained on
        self._slots = np.zeros((2, CATEGORY_SLOTS), np.int8)  # 1 or -1, of sites and of pages
        self.ids: Array = np.zeros(0, np.uint32)  # of stems, sorted
        self.weights: Array = np.zeros(0)
        self.embedding_weights, self._bias = np.zeros(VECTOR_SIZE), 0.0

    def __bool__(self) -> bool:
        return bool(self.pages or self.sites)

    def label_page(self, key: str, slot: int, is_wanted: bool | None, text: ModelUpdate) -> None:
        """None takes the label back."""
        self.pages.pop(key, None)
        self.texts.pop(key, None)
        self._slots[1, slot] = _sign(is_wanted)
        if is_wanted is not None:
            self.pages[key] = is_wanted, slot
            self.texts |= {key: text} if text.stems else {}
        if len(self.texts) > _TRAINED_ON:
            del self.texts[next(iter(self.texts))]

    def label_site(self, site: str, is_wanted: bool | None) -> None:
        self.sites.pop(site, None)
        self.sites |= {} if is_wanted is None else {site: is_wanted}
        self._slots[0, slot_of(site)] = _sign(is_wanted)

    def fit(self, relevance: RelevanceModel, log_odds: Callable[[ModelUpdate], float]) -> None:
        """`log_odds` gives a page's log-odds without any correction."""
        texts = list(self.texts.values())
        if not texts:
            self.ids, self.embedding_weights[:], self._bias = self.ids[:0], 0, 0
            self.weights = self.weights[:0]
            return
        bags = [text.bag() for text in texts]
        self.ids = np.unique(np.concatenate([bag.ids for bag in bags]))
        terms = np.zeros((len(texts), len(self.ids)), np.float32)
        for row, bag in zip(terms, bags, strict=True):
            row[self.ids.searchsorted(bag.ids)] = relevance.vector_of(bag)
        vectors = np.array([text.embedding() for text in texts], np.float32)
        base = np.clip([log_odds(text) for text in texts], -2 * MAX_LOG_ODDS, 2 * MAX_LOG_ODDS)
        wanted = np.array([self.pages[key][0] for key in self.texts])
        with one_thread().limit(limits=1):
            kernel = _BIAS + _TERMS * terms @ terms.T + _EMBEDDING * vectors @ vectors.T
            duals = _posterior_mode(kernel, base, wanted)
            self.weights = _TERMS * duals.astype(np.float32) @ terms
        self.embedding_weights[:], self._bias = _EMBEDDING * duals @ vectors, _BIAS * duals.sum()

    def correction(self, bag: BagOfWords, terms: Array, embedding: Array | None) -> float:
        """What the labelled pages add to a page's log-odds. `terms` is its TF-IDF vector."""
        odds = self._bias + terms @ self.weights_of(bag.ids)
        return float(odds + (0 if embedding is None else embedding @ self.embedding_weights))

    def weights_of(self, ids: Array) -> Array:
        if not len(self.ids):
            return np.zeros(len(ids))
        places = self.ids.searchsorted(ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[places] == ids, self.weights[places], 0)

    def score(self, odds: float, key: str, site: str) -> float:
        """A page's own label comes first, and then its site's."""
        if key in self.pages:
            return float(self.pages[key][0])
        if site not in self.sites:
            return float(probability(odds))
        return float(probability(odds + _WANTED_SITE)) if self.sites[site] else 0

    def steer(self, evidence: Array, reward: Array) -> Array:
        for row, category, (up, down) in ((1, PARENT, _PARENT_PULL), (0, SITE, _SITE_PULL)):
            signs = self._slots[row].take(evidence["categories"][:, category])
            reward = reward + (signs > 0) * up * (1 - reward) - (signs < 0) * down * reward
        return reward

    def to_stored(self) -> dict[str, Any]:
        texts = {key: text.pack().hex() for key, text in self.texts.items()}
        pages = [[key, *page, texts.get(key)] for key, page in self.pages.items()]
        return {"pages": pages, "sites": self.sites}

    def restore(self, stored: dict[str, Any]) -> None:
        for key, is_wanted, slot, text in stored["pages"]:
            update = ModelUpdate.unpack(bytes.fromhex(text)) if text else ModelUpdate(0)
            self.label_page(key, slot, is_wanted, update)
        for site, is_wanted in stored["sites"].items():
            self.label_site(site, is_wanted)


def _sign(is_wanted: bool | None) -> int:
    return 0 if is_wanted is None else 1 if is_wanted else -1


def _posterior_mode(kernel: Array, base: Array, wanted: Array) -> Array:
    """The dual weights, by damped Newton steps."""
    duals = np.zeros(len(base))
    for _ in range(_NEWTON_STEPS):
        chance = probability(base + kernel @ duals)
        curvature = np.maximum(chance * (1 - chance), 0.1)
        hessian = np.eye(len(base)) + curvature[:, None] * kernel
        duals += np.linalg.solve(hessian, wanted - chance - duals)
    return duals
