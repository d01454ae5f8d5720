"""A ridge regression that learns a topic's vocabulary from a teacher's noisy labels."""

from typing import NamedTuple

import numpy as np

from dd_crawler.focus.model.odds import MAX_LOG_ODDS
from dd_crawler.focus.model.sample import TfidfMatrix
from dd_crawler.focus.model.words import Array

_RIDGE = 0.35
_EXAMPLE_WEIGHT = 2
_UNKNOWN_PAGE = -1.7  # log-odds
_ROUNDS = 4
_TEACHERS_SHARE = 0.2  # of the labels in later rounds
_MAX_SCALE = 5
_SITE_WEIGHT = 0.15
_EMBEDDING_WEIGHT = 0.25  # beside that of the words


class Linear(NamedTuple):
    """Log-odds as a linear function of a page's TF-IDF vector and its embedding."""

    terms: Array  # for each column of the TfidfMatrix
    embedding: Array
    bias: float

    def mixed(self, other: "Linear", share: float) -> "Linear":
        """`share` is the other's."""
        parts = ((1 - share) * a + share * b for a, b in zip(self, other, strict=True))  # type: ignore[operator]
        return Linear(*parts)  # type: ignore[arg-type]


def fit_student(
    matrix: TfidfMatrix, vectors: Array, labels: Array, is_example: Array, sites: Array
) -> Linear:
    """It gives log-odds like `labels` to pages that it was not fitted on.

    In each round, a page's label moves towards what all the other pages say of it. What all of a
    site's pages share is put down to the site, and not to its words.
    """
    ridge = _RIDGE / np.where(is_example, _EXAMPLE_WEIGHT, 1)
    kernel = matrix.gram() + _EMBEDDING_WEIGHT * vectors @ vectors.T + 1
    same_site = _SITE_WEIGHT * (sites[:, None] == sites) * (np.ptp(sites) > 0)
    inverse = np.linalg.inv(kernel + same_site + np.diag(1 + ridge))
    targets = labels
    for _ in range(_ROUNDS):
        duals = inverse @ (targets - _UNKNOWN_PAGE)
        left_out = targets - _UNKNOWN_PAGE - duals / inverse.diagonal()
        left_out -= same_site @ duals - same_site.diagonal() * duals
        # Ridge regression shrinks its predictions, so rescale them to the labels' spread.
        scale = min(_MAX_SCALE, labels.std() / (left_out.std() + 1e-6))
        offset = labels.mean() - scale * left_out.mean()
        predictions = (scale * left_out + offset).clip(-1.5 * MAX_LOG_ODDS, 1.5 * MAX_LOG_ODDS)
        blend = _TEACHERS_SHARE * labels + (1 - _TEACHERS_SHARE) * predictions
        targets = np.where(is_example, labels, blend)
    duals *= scale
    terms = matrix.combine(duals) * matrix.is_shared
    return Linear(terms, _EMBEDDING_WEIGHT * duals @ vectors, float(duals.sum() + offset))
