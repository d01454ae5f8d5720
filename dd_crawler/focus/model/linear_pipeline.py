"""Reads a pipeline of plain TF-IDF and a logistic regression from its file, as data.

Unpickling it would import scikit-learn and most of SciPy in every worker, for one dot product.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dd_crawler.focus.model.fast_tfidf import FastTfidfPipeline, is_plain
from dd_crawler.focus.model.odds import probability
from dd_crawler.focus.model.unpickling import load_data_only
from dd_crawler.focus.model.words import Array

_LARGEST = 2**22  # bytes; a file of any other model is read twice, so that must be quick


@dataclass(frozen=True)
class _Regression:
    weights: Array
    bias: float

    def predict_proba(self, matrix: Any) -> Array:
        chances = probability(matrix @ self.weights + self.bias)
        return np.column_stack([1 - chances, chances])


def read_linear_pipeline(path: Path) -> FastTfidfPipeline | None:
    """None for any other file, and for one that scikit-learn has laid out in an unknown way."""
    try:
        if path.stat().st_size > _LARGEST:
            return None
        steps = _state(load_data_only(path.read_bytes()), "Pipeline")["steps"]
        (_, first), (_, last) = steps
        settings, regression = _state(first, "TfidfVectorizer"), _state(last, "LogisticRegression")
        settings["dtype"] = getattr(np, settings["dtype"].name)
        idf = _state(settings["_tfidf"], "TfidfTransformer")["idf_"]
        (weights,), (bias,) = regression["coef_"], regression["intercept_"]
        if (
            not is_plain(settings)
            or settings["fixed_vocabulary_"]  # it may have stop words, whose list is not here
            or regression.get("multi_class") == "multinomial"
        ):
            return None
        return FastTfidfPipeline(settings, idf, (), _Regression(weights, float(bias)))
    except Exception:
        return None


def _state(stand_in: Any, name: str) -> dict[str, Any]:
    if stand_in.name != name or not stand_in.module.startswith("sklearn."):
        raise ValueError(f"it is no {name}")
    return dict(stand_in.state)
