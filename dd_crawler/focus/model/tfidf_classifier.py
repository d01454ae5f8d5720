"""The page classifier that `train` makes: a logistic regression over TF-IDF of word stems."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from dd_crawler.focus.model.model_files import StoredModel, dense, sparse
from dd_crawler.focus.model.odds import probability
from dd_crawler.focus.model.tfidf import log_tf, tfidf
from dd_crawler.focus.model.words import WORD_SLOTS, Array, BagOfWords, Words, nfc, top_terms

KIND = "page classifier"


def bag_for(text: str) -> BagOfWords:
    return top_terms(Words(nfc(text)).ids)


class TfidfClassifier:
    def __init__(self) -> None:
        self.idf = np.zeros(WORD_SLOTS, np.float32)  # 0 for a word that is not used
        self.weights = np.zeros(WORD_SLOTS, np.float32)
        self.bias = np.zeros(1)

    def vector(self, bag: BagOfWords) -> Array:
        return tfidf(log_tf(bag.counts.astype(np.float32)), self.idf.take(bag.ids))

    def log_odds(self, bag: BagOfWords) -> float:
        return float(self.bias[0] + self.vector(bag) @ self.weights.take(bag.ids))

    def predict_proba(self, texts: Sequence[str]) -> Array:
        odds = [self.log_odds(bag_for(text)) for text in texts]
        chances = probability(np.array(odds))
        return np.column_stack([1 - chances, chances])

    def _arrays(self) -> dict[str, Array]:
        """By their names in a model file, which must never change."""
        return {"rarity": self.idf, "weights": self.weights, "bias": self.bias}

    def store(self) -> StoredModel:
        return StoredModel(KIND, {}, sparse(self._arrays()))

    @classmethod
    def restore(cls, stored: StoredModel) -> Self:
        model = cls()
        dense(stored.arrays, model._arrays())
        return model
