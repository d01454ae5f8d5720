"""The page classifier that `train` makes: a logistic regression over TF-IDF of word stems."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from dd_crawler.scoring.model_files import Stored, dense, sparse
from dd_crawler.scoring.odds import probability
from dd_crawler.scoring.words import WORD_SLOTS, Array, Bag, Words, composed, prominent

KIND = "page classifier"


def bag_for(text: str) -> Bag:
    return prominent(Words(composed(text)).ids)


class PageModel:
    def __init__(self) -> None:
        self.rarity = np.zeros(WORD_SLOTS, np.float32)  # 0 for a word that is not used
        self.weights = np.zeros(WORD_SLOTS, np.float32)
        self.bias = np.zeros(1)

    def vector(self, bag: Bag) -> Array:
        values = (1 + np.log(bag.counts, dtype=np.float32)) * self.rarity.take(bag.ids)
        return np.asarray(values / (np.sqrt(values @ values) + 1e-9))

    def log_odds(self, bag: Bag) -> float:
        return float(self.bias[0] + self.vector(bag) @ self.weights.take(bag.ids))

    def predict_proba(self, texts: Sequence[str]) -> Array:
        odds = [self.log_odds(bag_for(text)) for text in texts]
        chances = probability(np.array(odds))
        return np.column_stack([1 - chances, chances])

    def store(self) -> Stored:
        return Stored(KIND, {}, sparse(vars(self)))

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        model = cls()
        dense(stored.arrays, vars(model))
        return model
