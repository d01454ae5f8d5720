"""Labelling pages by how like a few examples they are."""

import numpy as np

from dd_crawler.scoring.odds import SUREST
from dd_crawler.scoring.sample import Matrix
from dd_crawler.scoring.words import Array

_AGREEMENT = 1.3
_AGAINST_THE_CRAWL, _AGAINST_THE_UNWANTED = 0.4, 0.5
# Likeness has no unit. It is put on a scale between a typical poor page and a typical good one,
_POOR_SHARE, _GOOD_SHARE = 0.15, 0.4
# which may lie neither far below the examples nor close together, whatever the crawl has found.
_LEAST_GOOD, _MOST_POOR = 0.7, 0.65
_RELEVANT_FROM = 0.33  # of the way between them
_STEEPNESS = 7


def by_likeness(matrix: Matrix, wanted: Array, unwanted: Array) -> tuple[Array, Array, float]:
    """Each page's log-odds, and the weights and bias that give those of other pages."""
    rows, columns, values, count = matrix.rows, matrix.columns, matrix.values, wanted.sum()
    own = wanted[rows]
    sums, holders = matrix.combine(wanted), np.bincount(columns, own)
    against = _AGAINST_THE_CRAWL * matrix.combine(~wanted) / max(3, (~wanted).sum())
    against += _AGAINST_THE_UNWANTED * matrix.combine(unwanted) / max(1, unwanted.sum())
    # An example is compared only with the others.
    others = _pattern(
        sums[columns] - values * own,
        holders[columns] - own,
        np.maximum(1, count - own),
        against[columns],
    )
    likeness = np.bincount(rows, values * others)
    ranked = np.sort(likeness)
    typical = likeness[wanted].mean() if count > 1 else ranked[-5:].mean()
    good = max(
        ranked[-max(2, int(len(ranked) * _GOOD_SHARE)) :].mean(), typical * _LEAST_GOOD, 1e-3
    )
    poor = min(np.quantile(likeness, _POOR_SHARE), good * _MOST_POOR)
    slope = _STEEPNESS / (good - poor)
    bias = float(-slope * (poor + _RELEVANT_FROM * (good - poor)))
    odds = (slope * likeness + bias).clip(-SUREST, SUREST)
    return odds, slope * _pattern(sums, holders, count, against), bias


def _pattern(sums: Array, holders: Array, count: Array, against: Array) -> Array:
    """What most examples share says more of the topic than what one of them dwells on."""
    return np.asarray((sums / count - against) * (holders / count) ** _AGREEMENT)
