"""Fitting a page classifier to labelled texts, and measuring it on those that it did not see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from xxhash import xxh3_64_intdigest

from dd_crawler.errors import UserError
from dd_crawler.focus.model.tfidf_classifier import TfidfClassifier, bag_for
from dd_crawler.focus.model.words import WORD_SLOTS, Array, BagOfWords

_FOLDS = 5
_FEWER_FOLDS_FROM = 20_000
_FEW_PAGES = 50  # with more, a word that is on one page only is noise


@dataclass(frozen=True)
class Quality:
    folds: int
    precision: float
    recall: float


class TrainingSet:
    """Labelled pages, kept as counts of their words."""

    def __init__(self) -> None:
        self.labels: list[bool] = []
        self.left_out = 0
        self._bags: list[BagOfWords] = []
        self._known: set[tuple[int, bool]] = set()

    def add(self, text: str, is_wanted: bool) -> None:
        """A duplicate is left out: in another fold, it would inflate precision and recall."""
        key = xxh3_64_intdigest(text.encode(errors="replace")), is_wanted
        if key in self._known or not len((bag := bag_for(text)).ids):
            self.left_out += 1
            return
        self._known.add(key)
        self._bags.append(BagOfWords(bag.ids, bag.counts.astype(np.float32)))
        self.labels.append(is_wanted)

    def fit(self, threshold: float) -> tuple[TfidfClassifier, Quality]:
        labels = np.array(self.labels, bool)
        fewest = int(min(labels.sum(), (~labels).sum()))
        if fewest < 2:
            raise UserError(
                f"There are {labels.sum()} wanted pages and {(~labels).sum()} others: give at "
                "least two of each"
            )
        model = TfidfClassifier()
        ids, matrix = self._matrix(model)
        folds = min(fewest, _FOLDS if len(labels) < _FEWER_FOLDS_FROM else 3)
        found = np.zeros(len(labels), bool)
        for seen, unseen in StratifiedKFold(folds, shuffle=True, random_state=0).split(
            labels, labels
        ):
            fitted = _regression(matrix[seen], labels[seen])
            found[unseen] = fitted.predict_proba(matrix[unseen])[:, 1] >= threshold
        fitted = _regression(matrix, labels)
        model.weights[ids], model.bias[:] = fitted.coef_[0], fitted.intercept_
        right = (found & labels).sum()
        return model, Quality(folds, right / max(1, found.sum()), right / labels.sum())

    def _matrix(self, model: TfidfClassifier) -> tuple[Array, Any]:
        """The TF-IDF matrix and its columns' stems. This also sets the model's IDF."""
        stems = np.concatenate([bag.ids for bag in self._bags])
        document_counts = np.bincount(stems, minlength=WORD_SLOTS)
        is_used = document_counts > (len(self._bags) > _FEW_PAGES)
        ids = np.flatnonzero(is_used)
        if not len(ids):
            raise UserError("No two of the pages have a word in common: give longer texts")
        model.idf[ids] = np.log((len(self._bags) + 1) / (document_counts[ids] + 1)) + 1
        # An unused stem has the value 0, so its column does not matter.
        columns = np.maximum(0, is_used.cumsum(dtype=np.int32) - 1).take(stems)
        values = np.concatenate([model.vector(bag) for bag in self._bags], dtype=np.float32)
        starts = np.cumsum([0, *(len(bag.ids) for bag in self._bags)], dtype=np.int32)
        return ids, csr_array((values, columns, starts), shape=(len(self._bags), len(ids)))


def _regression(matrix: Any, labels: Array) -> Any:
    return LogisticRegression(C=30, class_weight="balanced", max_iter=300).fit(matrix, labels)
