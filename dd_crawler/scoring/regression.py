"""A logistic regression that learns from one case at a time, and knows how sure it is."""

import numpy as np

from dd_crawler.scoring.odds import probability
from dd_crawler.scoring.words import Array

_DOUBT_REGAINED = 5e-4  # with each case
_MOST_EXPERIENCE = 10
_LEAST_CURVATURE = 0.05


class Regression:
    """It has a weight for each of a few features, and one for each of many keys. Key 0 is none.

    An update is a Kalman filter's: a weight moves as far as it is in doubt, so that a key which
    is seen for the first time takes most of the surprise.
    """

    def __init__(self, weights: Array, doubts: Array, key_doubts: Array, keys: int) -> None:
        self.weights = weights.astype(float)
        self.doubt = np.diag(doubts).astype(float)
        self.keyed = np.zeros((keys, 2), np.float32)  # each one's experience and weight
        self._first_doubt = self.doubt.copy()
        self._key_doubts = key_doubts

    def experience(self, keys: Array) -> Array:
        """0 for a key that has not been seen, and about a tenth more with each case."""
        return np.asarray(self.keyed.take(keys, axis=0)[..., 0])

    def keyed_terms(self, keys: Array) -> Array:
        return np.asarray(self.keyed.take(keys, axis=0)[..., 1])

    def predict(self, features: Array, keys: Array) -> Array:
        return probability(
            np.einsum("ij,j->i", features, self.weights) + self.keyed_terms(keys).sum(1)
        )

    def learn(self, features: Array, keys: Array, outcomes: list[float]) -> None:
        for row, own, outcome in zip(features, keys, outcomes, strict=True):
            cells = self.keyed.take(own, axis=0)
            key_doubts = (own > 0) / (1 / self._key_doubts + cells[:, 0])
            chance = float(probability(row @ self.weights + cells[:, 1].sum()))
            spread = self.doubt @ row
            curvature = max(chance * (1 - chance), _LEAST_CURVATURE)
            step = 1 / (1 + curvature * (row @ spread + key_doubts.sum()))
            self.weights += spread * (step * (outcome - chance))
            self.doubt -= np.outer(spread * (curvature * step), spread)
            cells[:, 1] += key_doubts * (step * (outcome - chance))
            cells[:, 0] = np.minimum(cells[:, 0] + curvature * step, _MOST_EXPERIENCE)
            self.keyed[own] = cells
        # Some doubt comes back, so that the model follows a crawl into new country.
        self.doubt += min(1, _DOUBT_REGAINED * len(outcomes)) * (self._first_doubt - self.doubt)
