"""Labelling pages by their cosine similarity to a few examples (Rocchio's method)."""

import numpy as np

from dd_crawler.focus.model.odds import MAX_LOG_ODDS
from dd_crawler.focus.model.sample import TfidfMatrix
from dd_crawler.focus.model.words import Array

_AGREEMENT = 1.3
_AGAINST_THE_CRAWL, _AGAINST_THE_UNWANTED = 0.4, 0.5
# Similarities are put on a scale from a typical poor page to a typical good one.
_POOR_SHARE, _GOOD_SHARE = 0.15, 0.4
# Whatever the crawl has found, `good` stays near the examples and well above `poor`.
_LEAST_GOOD, _MOST_POOR = 0.7, 0.65
_RELEVANT_FROM = 0.33  # of the way between them
_STEEPNESS = 7


def by_similarity(
    matrix: TfidfMatrix, wanted: Array, unwanted: Array
) -> tuple[Array, Array, float]:
    """Each page's log-odds, and the weights and bias that give those of other pages."""
    rows, columns, values, count = matrix.rows, matrix.columns, matrix.values, wanted.sum()
    own = wanted[rows]
    sums, document_counts = matrix.combine(wanted), np.bincount(columns, own)
    against = _AGAINST_THE_CRAWL * matrix.combine(~wanted) / max(3, (~wanted).sum())
    against += _AGAINST_THE_UNWANTED * matrix.combine(unwanted) / max(1, unwanted.sum())
    # An example is compared only with the others.
    others = _pattern(
        sums[columns] - values * own,
        document_counts[columns] - own,
        np.maximum(1, count - own),
        against[columns],
    )
    similarity = np.bincount(rows, values * others)
    ranked = np.sort(similarity)
    typical = similarity[wanted].mean() if count > 1 else ranked[-5:].mean()
    good = max(
        ranked[-max(2, int(len(ranked) * _GOOD_SHARE)) :].mean(), typical * _LEAST_GOOD, 1e-3
    )
    poor = min(np.quantile(similarity, _POOR_SHARE), good * _MOST_POOR)
    slope = _STEEPNESS / (good - poor)
    bias = float(-slope * (poor + _RELEVANT_FROM * (good - poor)))
    odds = (slope * similarity + bias).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    return odds, slope * _pattern(sums, document_counts, count, against), bias


def _pattern(sums: Array, document_counts: Array, count: Array, against: Array) -> Array:
    """The centroid, in which a word counts for more the more examples have it."""
    return np.asarray((sums / count - against) * (document_counts / count) ** _AGREEMENT)
