"""Between probabilities and log-odds."""

import numpy as np

from dd_crawler.focus.model.words import Array

MAX_LOG_ODDS = 3.5  # the log-odds of a label


def probability(log_odds: Array | float) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(np.multiply(log_odds, 0.5)))


def log_odds(chance: Array | float, least: float = 0.005) -> Array:
    clipped = np.minimum(np.maximum(chance, least), 1 - least)  # np.clip is slow for few values
    return np.asarray(np.log(clipped / (1 - clipped)))
