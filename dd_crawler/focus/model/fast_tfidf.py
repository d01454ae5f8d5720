"""A faster way to the same scores, for the commonest classifier: TF-IDF of words, then any model.

scikit-learn takes a Python step for each word, which is most of a focused crawl's work. This finds
the same words with array operations, and hands the matrix to the rest of the user's pipeline.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from dd_crawler.focus.model.tfidf import log_tf, tfidf
from dd_crawler.focus.model.words import Array, hash_spans, points_of

# The vectorizer's settings under which a token is simply a run of two or more letters.
_PLAIN = {
    "input": "content",
    "analyzer": "word",
    "ngram_range": (1, 1),
    "token_pattern": r"(?u)\b\w\w+\b",
    "preprocessor": None,
    "tokenizer": None,
    "strip_accents": None,
    "use_idf": True,
    "norm": "l2",
    "binary": False,
    "dtype": np.float64,
}
_SLOT_BITS = 20
_LONGEST = 2**21  # characters at once
_SHARED = -1


def _code(character: str, lowercase: bool) -> int:
    """0 if it is no part of a word."""
    character = character.lower()[0] if lowercase else character
    return ord(character) if character.isalnum() or character == "_" else 0


@cache
def _codes(lowercase: bool) -> Array:
    return np.array([_code(chr(point), lowercase) for point in range(2**16)], np.uint32)


def _hashed_words(text: str, lowercase: bool) -> tuple[Array, Array]:
    """A 64-bit hash of each word, and its offset."""
    points = points_of(text)
    codes = _codes(lowercase).take(points, mode="clip")
    if points.max() >= 2**16:
        rare = np.flatnonzero(points >= 2**16)
        codes[rare] = [_code(chr(point), lowercase) for point in points[rare].tolist()]
    is_letter = codes > 0
    edges = (is_letter[1:] != is_letter[:-1]).nonzero()[0]
    return hash_spans(codes, edges[::2], edges[1::2]), edges[::2]


def _columns_of(vectorizer: Any) -> dict[str, int]:
    """A vocabulary that the user gave may have entries that no text can match."""
    stop_words = vectorizer.get_stop_words() or ()
    return {
        word: column
        for word, column in vectorizer.vocabulary_.items()
        if re.fullmatch(r"\w\w+", word) and word not in stop_words
    }


class FastTfidfPipeline:
    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._rest = pipeline[1] if len(pipeline) == 2 else pipeline[1:]
        self._vectorizer = vectorizer = pipeline[0]
        self._idf = vectorizer.idf_
        columns = _columns_of(vectorizer)
        hashes = _hashed_words(" ".join(columns), lowercase=False)[0]
        order = hashes.argsort()
        self._hashes, self._columns = hashes[order], np.array(list(columns.values()))[order]
        # Most words are found by their slot, and only those that share one are searched for.
        slots = (self._hashes >> (64 - _SLOT_BITS)).astype(int)
        self._places = np.zeros(2**_SLOT_BITS, np.int32)
        self._places[slots] = np.arange(len(slots))
        self._places[slots[1:][slots[1:] == slots[:-1]]] = _SHARED

    @staticmethod
    def fits(model: Any) -> bool:
        """A subclass may do anything, so only scikit-learn's own classes will do."""

        def is_own(part: Any, name: str) -> bool:
            return type(part).__name__ == name and type(part).__module__.startswith("sklearn.")

        return (
            is_own(model, "Pipeline")
            and len(model) > 1
            and is_own(model[0], "TfidfVectorizer")
            and all(getattr(model[0], name) == value for name, value in _PLAIN.items())
            and sum(map(len, model[0].vocabulary_)) < _LONGEST
            and bool(_columns_of(model[0]))
        )

    def predict_proba(self, texts: Sequence[str]) -> Any:
        from scipy.sparse import csr_matrix

        if sum(map(len, texts)) > _LONGEST:
            return self._pipeline.predict_proba(texts)
        if lowercase := self._vectorizer.lowercase:
            # A table is faster than `lower`, but one of these becomes two characters, and the other
            # depends on its neighbours.
            texts = [text.lower() if "İ" in text or "Σ" in text else text for text in texts]
        hashes, offsets = _hashed_words(" ".join(texts), lowercase)
        places = self._places.take((hashes >> (64 - _SLOT_BITS)).astype(int))
        shared = np.flatnonzero(places == _SHARED)
        places[shared] = self._hashes.searchsorted(hashes[shared]).clip(max=len(self._hashes) - 1)
        known = np.flatnonzero(self._hashes.take(places) == hashes)
        ends = offsets.take(known).searchsorted(np.cumsum([len(text) + 1 for text in texts]))
        rows, width = np.arange(len(texts)).repeat(np.diff(ends, prepend=0)), len(self._idf)
        cells, counts = np.unique(
            rows * width + self._columns.take(places.take(known)), return_counts=True
        )
        rows, columns = np.divmod(cells, width)
        tf = log_tf(counts) if self._vectorizer.sublinear_tf else counts
        values = tfidf(tf, self._idf[columns], rows)
        starts = rows.searchsorted(np.arange(len(texts) + 1))
        return self._rest.predict_proba(csr_matrix((values, columns, starts), (len(texts), width)))
