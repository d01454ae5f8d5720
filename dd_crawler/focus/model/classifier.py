"""The user's page classifier: a black box with `predict_proba`, or a file that `train` made."""

import math
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dd_crawler.errors import UserError
from dd_crawler.focus.model.fast_tfidf import FastTfidfPipeline
from dd_crawler.focus.model.linear_pipeline import read_linear_pipeline
from dd_crawler.focus.model.model_files import StoredModel
from dd_crawler.focus.model.odds import log_odds
from dd_crawler.focus.model.tfidf_classifier import KIND, TfidfClassifier
from dd_crawler.focus.model.words import Array

INPUTS = ("text", "text_url")
# Probing with single words may take this many seconds, plus this share of the time on pages.
_FIRST_PROBES = 1.0
_PROBE_SHARE = 0.1
_NO_URL = "http://example.invalid/"
_NO_WORD = "qzqzqz"
_EPSILON = 1e-6


class PageClassifier:
    def __init__(self, model: Any, takes_urls: bool = False) -> None:
        self._model = model
        self._takes_urls = takes_urls
        self._allowance = _FIRST_PROBES
        self._ask([_NO_WORD], [_NO_URL])  # a first answer may be slow for other reasons
        started = time.perf_counter()
        self._blank = log_odds(self._ask([_NO_WORD], [_NO_URL]), _EPSILON)
        self._word_cost = self._page_cost = max(0.01, time.perf_counter() - started)

    @classmethod
    def load(cls, path: str, classifier_input: str = "text") -> "PageClassifier":
        """This may run the file's code, as any unpickling does."""
        if classifier_input not in INPUTS:
            raise UserError(
                f"classifier_input cannot be {classifier_input!r}: give text or text_url"
            )
        try:
            file = Path(path).expanduser()
            model: Any = read_linear_pipeline(file) or _unpickle(file)
        except Exception as error:
            raise UserError(
                f"Cannot load the page classifier {path} ({cause_of(error)}): give a joblib file "
                "of a model with predict_proba, or make one with `dd-crawler train pages`"
            ) from None
        if StoredModel.is_ours(model):
            return cls(TfidfClassifier.restore(StoredModel.from_plain(model, KIND, path)))
        try:
            takes_urls = classifier_input == "text_url"
            return cls(
                FastTfidfPipeline.of(model) if FastTfidfPipeline.fits(model) else model, takes_urls
            )
        except Exception as error:
            raise UserError(
                f"The page classifier {path} cannot score a page ({cause_of(error)}): it needs a "
                "predict_proba of two classes, for texts or, with classifier_input=text_url, dicts"
            ) from None

    def _ask(self, texts: Sequence[str], urls: Sequence[str]) -> Array:
        pages: Any = texts
        if self._takes_urls:
            pages = [{"text": text, "url": url} for text, url in zip(texts, urls, strict=True)]
        scores = np.asarray(self._model.predict_proba(pages), float)[:, 1].reshape(len(texts))
        return np.asarray(np.nan_to_num(scores).clip(0, 1))

    def score(self, texts: Sequence[str], urls: Sequence[str]) -> Array:
        started = time.perf_counter()
        scores = self._ask(texts, urls)
        spent = time.perf_counter() - started
        self._allowance += spent * _PROBE_SHARE
        self._page_cost = spent / len(texts)
        return scores

    @property
    def pages_per_second(self) -> int:
        return math.ceil(1 / max(1e-6, self._page_cost))

    @property
    def affordable_words(self) -> int:
        return int(self._allowance / self._word_cost) if self._allowance > 0.02 else 0

    def probe(self, words: list[str]) -> Array:
        """How far each word, given as a whole text, moves the log-odds from a blank text's.

        No result is 0, which stands for a word that has not been probed.
        """
        started = time.perf_counter()
        try:
            shifts = log_odds(self._ask(words, [_NO_URL] * len(words)), _EPSILON) - self._blank
        except Exception:  # it accepts only whole pages, so stop probing
            self._allowance, shifts = -math.inf, np.zeros(len(words))
        spent = time.perf_counter() - started
        self._allowance -= spent
        self._word_cost = spent / len(words)
        return np.where(np.abs(shifts) < 1e-12, 1e-12, shifts)


def _unpickle(file: Path) -> Any:
    import joblib

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return joblib.load(file)


def cause_of(error: Exception) -> str:
    """A library's exception as one short line."""
    said = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    return " ".join(said.split())[:150]
