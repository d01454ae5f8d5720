"""The pages that a topic is fitted on: a bounded sample, and its TF-IDF matrix."""

import numpy as np

from dd_crawler.scoring.words import PROMINENT_STEMS, Array, prominent

_PAGES = 300
_CHERISHED = 100  # the examples and the best pages stay, when the crawl has run out of such
_LEAST_RARITY = 0.5
_PAGE = np.dtype(
    [
        ("ids", "<u4", PROMINENT_STEMS),
        ("counts", "<f2", PROMINENT_STEMS),
        ("verdict", "<f4"),  # log-odds, as in a Lesson
        ("label", "<f4"),  # log-odds, by the teacher at the last fit
        ("role", "u1"),
    ]
)


def term_weights(counts: Array) -> Array:
    """1 for one mention, and then a little steeper than a logarithm."""
    return np.asarray(4 * counts**0.25 - 3)


class Sample:
    def __init__(self) -> None:
        self.pages = np.zeros(_PAGES, _PAGE)
        self.offered = np.zeros(1, int)

    @property
    def filled(self) -> Array:
        return self.pages[: self.offered[0]]

    def add(self, text: Array, verdict: float, role: int) -> None:
        place = int(self.offered[0])
        self.offered += 1
        if place >= _PAGES:
            examples = int(np.count_nonzero(self.pages["role"]))
            worth = self.pages["label"] + 100 * (self.pages["role"] > 0)
            spare = np.sort(np.argsort(worth, kind="stable")[: -max(_CHERISHED, examples)])
            if not len(spare):
                return
            place = spare[place % len(spare)]
        bag = prominent(text)
        self.pages[place] = 0, 0, verdict, verdict, role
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
        spread = in_effect**0.8 * holders**0.2
        self.rarity = np.log((size + 1) / (spread + 0.5)) + _LEAST_RARITY
        self.rarest = np.log((size + 1) / 1.5) + _LEAST_RARITY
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
