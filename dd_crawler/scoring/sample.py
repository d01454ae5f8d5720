"""The pages that a topic is fitted on: a bounded sample, and its TF-IDF matrix."""

import numpy as np

from dd_crawler.scoring.words import Array, Bag, prominence

T = {
    "kt": 1.8,
    "ks": 1.8,
    "refit": 1.1,
    "kw": 3,
    "mix": 0.9,
    "lmix": 1,
    "n0": 4,
    "n1": 5,
    "li": 0.7,
    "pw": 1.35,
    "cent": 0.45,
    "h0": 0,
    "agree": 1.8,
    "topq": 0.4,
    "self": 0.7,
    "lo": 0.15,
    "cap": 0.6,
    "slope": 7,
    "mid": 0.35,
    "lam": 0.5,
    "exw": 2,
    "rounds": 4,
    "b": 1.7,
    "kmax": 3.5,
    "clip": 5,
    "anch": 0.2,
    "tfp": 0.25,
    "idf0": 0.5,
    "burst": 0.8,
}
_PAGES = 300
_CHERISHED = 100  # the examples and the best pages stay, when the crawl has run out of such
_STEMS = 400
_PAGE = np.dtype(
    [
        ("ids", "<u4", _STEMS),
        ("counts", "<f2", _STEMS),
        ("verdict", "<f4"),  # log-odds, by the keywords or by the user's label
        ("label", "<f4"),  # log-odds, by the teacher at the last fit
        ("is_example", "?"),
    ]
)


def stressed(ids: Array) -> Bag:
    """A text's most prominent stems."""
    stems, which = np.unique(ids, return_inverse=True)
    counts = np.bincount(which, prominence(np.arange(len(ids))), len(stems))
    kept = np.argsort(-counts, kind="stable")[:_STEMS]
    return Bag(stems[kept], counts[kept])


def term_weights(counts: Array) -> Array:
    return (counts ** T["tfp"] - 1) / T["tfp"] + 1


class Sample:
    def __init__(self) -> None:
        self.pages = np.zeros(_PAGES, _PAGE)
        self.offered = np.zeros(1, int)

    @property
    def filled(self) -> Array:
        return self.pages[: self.offered[0]]

    def add(self, text: Array, verdict: float, is_example: bool) -> None:
        place = int(self.offered[0])
        self.offered += 1
        if place >= _PAGES:
            examples = int(self.pages["is_example"].sum())
            worth = self.pages["label"] + 100 * self.pages["is_example"]
            spare = np.sort(np.argsort(worth, kind="stable")[: -max(_CHERISHED, examples)])
            if not len(spare):
                return
            place = spare[place % len(spare)]
        bag = stressed(text)
        self.pages[place] = 0, 0, verdict, verdict, is_example
        self.pages["ids"][place, : len(bag.ids)] = bag.ids
        self.pages["counts"][place, : len(bag.ids)] = bag.counts


class Matrix:
    """A row for each page and a column for each of the stems `ids`, with rows of length 1."""

    def __init__(self, pages: Array) -> None:
        self._size = size = len(pages)
        self.rows, places = np.nonzero(pages["ids"])
        counts = pages["counts"][self.rows, places].astype(float)
        self.ids, self.columns, holders = np.unique(
            pages["ids"][self.rows, places], return_inverse=True, return_counts=True
        )
        self.is_shared = holders > 1
        # In a focused crawl the topic's words are on most pages, but unlike "the" they come in
        # bursts. The entropy of a word's rates says on how many pages it is in effect.
        rates = counts / (np.bincount(self.rows, counts)[self.rows] + 100)
        shares = rates / np.bincount(self.columns, rates)[self.columns]
        in_effect = np.exp(-np.bincount(self.columns, shares * np.log(shares)))
        spread = in_effect ** T["burst"] * holders ** (1 - T["burst"])
        self.rarity = np.log((size + 1) / (spread + 0.5)) + T["idf0"]
        self.rarest = np.log((size + 1) / 1.5) + T["idf0"]
        values = term_weights(counts) * self.rarity[self.columns]
        self.values = values / np.sqrt(np.bincount(self.rows, values * values))[self.rows]

    def combine(self, amounts: Array) -> Array:
        """The sum of so much of each row."""
        return np.bincount(self.columns, self.values * amounts[self.rows])

    def gram(self) -> Array:
        """The products of the rows, with 0 for each with itself."""
        kept = self.is_shared[self.columns]
        dense = np.zeros((self._size, self.is_shared.sum()), np.float32)
        columns = self.is_shared.cumsum() - 1
        dense[self.rows[kept], columns[self.columns[kept]]] = self.values[kept]
        products = dense @ dense.T
        np.fill_diagonal(products, 0)
        return products
