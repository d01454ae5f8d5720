"""Features from the embedding of a link's name, which is its anchor or the end of its URL."""

import numpy as np

from dd_crawler.focus.model.evidence import VECTOR_SIZE, decompress
from dd_crawler.focus.model.words import Array

_RIDGE = 0.6
_PROCESS_NOISE = 2e-4  # with each page


class NameModel:
    """A ridge regression, updated by recursive least squares, from names to their pages' scores."""

    def __init__(self) -> None:
        self.topic = np.zeros(VECTOR_SIZE, np.float32)  # the direction of the user's description
        self.weights = np.zeros(VECTOR_SIZE, np.float32)
        self.covariance = np.eye(VECTOR_SIZE, dtype=np.float32) / _RIDGE
        self.totals = np.array([3.0, 1.0])  # pages and their scores, from a guess of the mean

    def learn(self, evidence: Array, scores: list[float]) -> None:
        if not len(known := np.flatnonzero(evidence["has_vector"])):
            return
        for vector, n in zip(decompress(evidence["vector"][known]), known, strict=True):
            self.totals += 1, scores[n]
            spread = np.einsum("ij,j->i", self.covariance, vector)
            gain = spread / (1 + vector @ spread)
            error = scores[n] - self.totals[1] / self.totals[0] - vector @ self.weights
            self.weights += gain * error
            self.covariance -= np.outer(gain, spread)
            self.covariance.flat[:: VECTOR_SIZE + 1] += _PROCESS_NOISE * (vector * vector)

    def features(self, evidence: Array) -> Array:
        """Rows of: similarity to the topic, the regression's prediction, and 1. All are 0 for a
        name that was not embedded."""
        rows = np.zeros((3, len(evidence)), np.float32)
        if len(known := np.flatnonzero(evidence["has_vector"])):
            directions = np.stack([5 * self.topic, 4 * self.weights])  # to a spread of about 1
            vectors = decompress(evidence["vector"][known])
            rows[:2, known], rows[2, known] = np.einsum("kd,nd->kn", directions, vectors), 1
        return rows
