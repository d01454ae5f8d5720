"""TF-IDF vectors of length 1."""

import numpy as np

from dd_crawler.focus.model.words import Array


def log_tf(counts: Array) -> Array:
    """scikit-learn's sublinear term frequency, which page classifiers use."""
    return np.asarray(1 + np.log(counts))


def damped_tf(counts: Array) -> Array:
    """1 for one mention, and then a little steeper than `log_tf`. The relevance model uses it."""
    return np.asarray(4 * counts**0.25 - 3)


def tfidf(tf: Array, idf: Array, rows: Array | None = None) -> Array:
    """One text's vector, or with `rows`, which gives each value's text, those of many."""
    values = tf * idf
    squares = values @ values if rows is None else np.bincount(rows, values * values)[rows]
    return np.asarray(values / np.maximum(np.sqrt(squares), 1e-9))
