"""The user's page classifier: a black box with `predict_proba`, or a file that `train` made."""

import math
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dd_crawler.errors import UserError
from dd_crawler.scoring.model_files import Stored
from dd_crawler.scoring.odds import log_odds
from dd_crawler.scoring.page_model import KIND, PageModel
from dd_crawler.scoring.shortcut import Shortcut
from dd_crawler.scoring.words import Array

INPUTS = ("text", "text_url")
# Asking about single words may take this long at first, and then this share of the pages' time.
_FIRST_PROBES = 1.0
_PROBE_SHARE = 0.1
_NO_URL = "http://example.invalid/"
_NO_WORD = "qzqzqz"
_SUREST = 1e-6


class Classifier:
    def __init__(self, model: Any, takes_urls: bool = False) -> None:
        self._model = model
        self._takes_urls = takes_urls
        self._allowance = _FIRST_PROBES
        self._ask([_NO_WORD], [_NO_URL])  # a first answer may be slow for other reasons
        started = time.perf_counter()
        self._blank = log_odds(self._ask([_NO_WORD], [_NO_URL]), _SUREST)
        self._word_cost = self._page_cost = max(0.01, time.perf_counter() - started)

    @classmethod
    def load(cls, path: str, classifier_input: str = "text") -> "Classifier":
        """This runs the file's code, as any unpickling does."""
        import joblib

        if classifier_input not in INPUTS:
            raise UserError(
                f"classifier_input cannot be {classifier_input!r}: give text or text_url"
            )
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                model = joblib.load(Path(path).expanduser())
        except Exception as error:
            raise UserError(
                f"Cannot load the page classifier {path} ({cause_of(error)}): give a joblib file "
                "of a model with predict_proba, or make one with `dd-crawler train pages`"
            ) from None
        if Stored.is_ours(model):
            return cls(PageModel.restore(Stored.from_plain(model, KIND, path)))
        try:
            takes_urls = classifier_input == "text_url"
            return cls(Shortcut(model) if Shortcut.fits(model) else model, takes_urls)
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
    def pages_a_second(self) -> int:
        return math.ceil(1 / max(1e-6, self._page_cost))

    @property
    def affordable_words(self) -> int:
        return int(self._allowance / self._word_cost) if self._allowance > 0.02 else 0

    def lifts(self, words: list[str]) -> Array:
        """How far each word, as a text by itself, moves the score. None of these is 0."""
        started = time.perf_counter()
        try:
            lifts = log_odds(self._ask(words, [_NO_URL] * len(words)), _SUREST) - self._blank
        except Exception:  # it was made for whole pages: do without its view of words
            self._allowance, lifts = -math.inf, np.zeros(len(words))
        spent = time.perf_counter() - started
        self._allowance -= spent
        self._word_cost = spent / len(words)
        return np.where(np.abs(lifts) < 1e-12, 1e-12, lifts)


def cause_of(error: Exception) -> str:
    """Another's exception, made fit for one line."""
    said = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    return " ".join(said.split())[:150]
