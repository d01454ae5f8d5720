"""A bounded sample of the crawl's pages to fit the relevance model on."""

from collections.abc import Callable

import numpy as np

from dd_crawler.focus.model.evidence import VECTOR_SIZE
from dd_crawler.focus.model.tfidf import damped_tf, tfidf
from dd_crawler.focus.model.updates import EXAMPLE, SEED, ModelUpdate
from dd_crawler.focus.model.words import TOP_TERMS, Array, BagOfWords

_PAGES = 300
_PROTECTED = 100  # the examples and the best pages, which newer pages never replace
_MIN_IDF = 0.5
_PAGE = np.dtype(
    [
        ("ids", "<u4", TOP_TERMS),
        ("counts", "<f2", TOP_TERMS),
        ("prior", "<f4"),  # log-odds, as in ModelUpdate
        ("label", "<f4"),  # log-odds, by the teacher at the last fit
        ("role", "u1"),
    ]
)


class PageSample:
    def __init__(self) -> None:
        self.pages = np.zeros(_PAGES, _PAGE)
        self.vectors = np.zeros((_PAGES, VECTOR_SIZE), np.float16)  # 0 for no embedding
        self.sites = np.zeros(_PAGES, np.uint16)
        self.offered = np.zeros(1, int)

    @property
    def filled(self) -> Array:
        return self.pages[: self.offered[0]]

    def add(self, page: ModelUpdate) -> None:
        place = int(self.offered[0])
        self.offered += 1
        if place >= _PAGES:
            examples = int(np.count_nonzero(self.pages["role"]))
            merit = self.pages["label"] + 100 * (self.pages["role"] > 0)
            spare = np.sort(np.argsort(merit, kind="stable")[: -max(_PROTECTED, examples)])
            if not len(spare):
                return
            place = spare[place % len(spare)]
        bag = page.bag()
        self.vectors[place], self.sites[place] = page.embedding(), page.site
        self.pages[place] = 0, 0, page.prior, page.prior, page.role
        self.pages["ids"][place, : len(bag.ids)] = bag.ids
        self.pages["counts"][place, : len(bag.ids)] = bag.counts

    def set_priors(self, prior_of: Callable[[BagOfWords], float]) -> None:
        for page in self.filled:
            if page["role"] != EXAMPLE:
                page["prior"] = prior_of(BagOfWords(page["ids"], page["counts"].astype(float)))

    def demote_examples(self) -> None:
        """For seeds that stood in for examples."""
        self.pages["role"][self.pages["role"] == EXAMPLE] = SEED

    def drop_unembedded(self) -> None:
        """Examples stay."""
        pages = self.filled
        kept = np.flatnonzero(self.vectors[: len(pages)].any(axis=1) | (pages["role"] == EXAMPLE))
        if len(kept) < len(pages):
            for array in (self.pages, self.vectors, self.sites):
                array[: len(kept)] = array[kept]
            self.offered[0] = len(kept)


class TfidfMatrix:
    """A row for each page and a column for each of the stems `ids`, with rows of length 1."""

    def __init__(self, pages: Array) -> None:
        self._size = size = len(pages)
        self.rows, places = np.nonzero(pages["ids"])
        counts = pages["counts"][self.rows, places].astype(float)
        self.ids, self.columns, document_counts = np.unique(
            pages["ids"][self.rows, places], return_inverse=True, return_counts=True
        )
        self.is_shared = document_counts > 1
        # In a focused crawl the topic's words are on most pages, but unlike "the" they come in
        # bursts. So IDF uses an effective document count: the perplexity of a word's rates.
        rates = counts / (np.bincount(self.rows, counts)[self.rows] + 100)
        shares = rates / np.bincount(self.columns, rates)[self.columns]
        in_effect = np.exp(-np.bincount(self.columns, shares * np.log(shares)))
        spread = in_effect**0.8 * document_counts**0.2
        self.idf = np.log((size + 1) / (spread + 0.5)) + _MIN_IDF
        self.max_idf = np.log((size + 1) / 1.5) + _MIN_IDF
        self.values = tfidf(damped_tf(counts), self.idf[self.columns], self.rows)

    def combine(self, amounts: Array) -> Array:
        """The sum of the rows, weighted by `amounts`."""
        return np.bincount(self.columns, self.values * amounts[self.rows])

    def gram(self) -> Array:
        """The Gram matrix of the rows, with a diagonal of 0."""
        kept = self.is_shared[self.columns]
        dense = np.zeros((self._size, self.is_shared.sum()), np.float32)
        columns = self.is_shared.cumsum() - 1
        dense[self.rows[kept], columns[self.columns[kept]]] = self.values[kept]
        products = dense @ dense.T
        np.fill_diagonal(products, 0)
        return products
