"""Online logistic regression with a Gaussian posterior over its weights."""

import numpy as np

from dd_crawler.focus.model.odds import probability
from dd_crawler.focus.model.words import Array

_PROCESS_NOISE = 5e-4  # with each case
_MAX_PRECISION = 10
_LEAST_CURVATURE = 0.05


class OnlineLogisticRegression:
    """It has dense features, and sparse one-hot features called keys. Key 0 means none.

    An update is an extended Kalman filter's: a weight moves in proportion to its variance, so a
    key that is seen for the first time absorbs most of the error.
    """

    def __init__(self, weights: Array, variances: Array, key_variances: Array, keys: int) -> None:
        self.weights = weights.astype(float)
        self.covariance = np.diag(variances).astype(float)
        self.keyed = np.zeros((keys, 2), np.float32)  # each key's precision and weight
        self._initial_covariance = self.covariance.copy()
        self._key_variances = key_variances

    def precision(self, keys: Array) -> Array:
        """The precision gained from data: 0 for a new key, and about 0.1 more with each case."""
        return np.asarray(self.keyed.take(keys, axis=0)[..., 0])

    def keyed_terms(self, keys: Array) -> Array:
        return np.asarray(self.keyed.take(keys, axis=0)[..., 1])

    def predict(self, features: Array, keys: Array) -> Array:
        return probability(
            np.einsum("ij,j->i", features, self.weights) + self.keyed_terms(keys).sum(1)
        )

    def learn(self, features: Array, keys: Array, outcomes: list[float]) -> None:
        weights, covariance, keyed = self.weights, self.covariance, self.keyed
        precisions = np.where(keys > 0, 1 / self._key_variances, np.inf)  # before any data
        for row, own, precision, outcome in zip(features, keys, precisions, outcomes, strict=True):
            cells = keyed.take(own, axis=0)
            gained, key_weights = cells.T
            key_variances = 1 / (precision + gained)
            chance = float(probability(row.dot(weights) + key_weights.sum()))
            spread = covariance.dot(row)
            curvature = max(chance * (1 - chance), _LEAST_CURVATURE)
            step = 1 / (1 + curvature * float(row.dot(spread) + key_variances.sum()))
            weights += spread * (step * (outcome - chance))
            covariance -= (spread * (curvature * step))[:, None].dot(spread[None])
            key_weights += key_variances * (step * (outcome - chance))
            np.minimum(gained + curvature * step, _MAX_PRECISION, out=gained)
            keyed[own] = cells
        # Add process noise, so that the weights keep adapting as the crawl reaches new sites.
        self.covariance += min(1, _PROCESS_NOISE * len(outcomes)) * (
            self._initial_covariance - self.covariance
        )
