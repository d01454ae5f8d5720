"""A faster way to the same scores, for the commonest classifier: TF-IDF of words, then any model.

scikit-learn takes a Python step for each word, which is most of a focused crawl's work. This finds
the same words with array operations, and hands the matrix to the rest of the user's pipeline.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Self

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
_PIECE = 2**17  # characters at once, which bounds the memory that a huge page takes
_NO_LETTER = re.compile(r"\W")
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
    parts = [_hashed_piece(piece, start, lowercase) for start, piece in _pieces(text)]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """They end between words. Only a word longer than a piece is cut short."""
    start = 0
    while start <= len(text):
        gap = _NO_LETTER.search(text, start + _PIECE // 2)
        end = gap.start() if gap else len(text)
        yield start, text[start : min(end, start + _PIECE)]
        start = end + 1


def _hashed_piece(text: str, start: int, lowercase: bool) -> tuple[Array, Array]:
    points = points_of(text)
    codes = _codes(lowercase).take(points, mode="clip")
    if points.max() >= 2**16:
        rare = np.flatnonzero(points >= 2**16)
        codes[rare] = [_code(chr(point), lowercase) for point in points[rare].tolist()]
    is_letter = codes > 0
    edges = (is_letter[1:] != is_letter[:-1]).nonzero()[0]
    return hash_spans(codes, edges[::2], edges[1::2]), edges[::2] + start


def is_plain(settings: Mapping[str, Any]) -> bool:
    """`settings` are a fitted TfidfVectorizer's attributes."""
    return all(settings[name] == value for name, value in _PLAIN.items())


def _columns_of(vocabulary: Mapping[str, int], stop_words: Container[str]) -> dict[str, int]:
    """A vocabulary that the user gave may have entries that no text can match."""
    is_word = re.compile(r"\w\w+").fullmatch
    return {word: n for word, n in vocabulary.items() if is_word(word) and word not in stop_words}


class FastTfidfPipeline:
    def __init__(
        self, settings: Mapping[str, Any], idf: Array, stop_words: Container[str], rest: Any
    ) -> None:
        """`rest` has the `predict_proba` that takes the matrix."""
        self._lowercase, self._sublinear_tf = settings["lowercase"], settings["sublinear_tf"]
        self._idf, self._rest = idf, rest
        columns = _columns_of(settings["vocabulary_"], stop_words)
        hashes = _hashed_words(" ".join(columns), lowercase=False)[0]
        order = hashes.argsort()
        self._hashes, self._columns = hashes[order], np.array(list(columns.values()))[order]
        # Most words are found by their slot, and only those that share one are searched for.
        slots = (self._hashes >> (64 - _SLOT_BITS)).astype(int)
        self._places = np.zeros(2**_SLOT_BITS, np.int32)
        self._places[slots] = np.arange(len(slots))
        self._places[slots[1:][slots[1:] == slots[:-1]]] = _SHARED

    @classmethod
    def of(cls, pipeline: Any) -> Self:
        vectorizer, rest = pipeline[0], pipeline[1] if len(pipeline) == 2 else pipeline[1:]
        return cls(vars(vectorizer), vectorizer.idf_, vectorizer.get_stop_words() or (), rest)

    @staticmethod
    def fits(model: Any) -> bool:
        """A subclass may do anything, so only scikit-learn's own classes will do."""

        def is_own(part: Any, name: str) -> bool:
            return type(part).__name__ == name and type(part).__module__.startswith("sklearn.")

        return (
            is_own(model, "Pipeline")
            and len(model) > 1
            and is_own(model[0], "TfidfVectorizer")
            and is_plain(vars(model[0]))
            and bool(_columns_of(model[0].vocabulary_, model[0].get_stop_words() or ()))
        )

    def predict_proba(self, texts: Sequence[str]) -> Any:
        from scipy.sparse import csr_matrix

        if self._lowercase:
            # A table is faster than `lower`, but one of these becomes two characters, and the other
            # depends on its neighbours.
            texts = [text.lower() if "İ" in text or "Σ" in text else text for text in texts]
        hashes, offsets = _hashed_words(" ".join(texts), self._lowercase)
        places = self._places.take((hashes >> (64 - _SLOT_BITS)).astype(int))
        shared = np.flatnonzero(places == _SHARED)
        places[shared] = self._hashes.searchsorted(hashes[shared]).clip(max=len(self._hashes) - 1)
        known = np.flatnonzero(self._hashes.take(places) == hashes)
        ends = offsets.take(known).searchsorted(np.cumsum([len(text) + 1 for text in texts]))
        rows, width = np.arange(len(texts)).repeat(np.diff(ends, prepend=0)), len(self._idf)
        cells = rows * width + self._columns.take(places.take(known))
        narrow = np.promote_types(np.uint32, np.min_scalar_type(len(texts) * width))  # sorts faster
        cells, counts = np.unique(cells.astype(narrow), return_counts=True)
        rows, columns = np.divmod(cells.astype(int), width)
        tf = log_tf(counts) if self._sublinear_tf else counts
        values = tfidf(tf, self._idf[columns], rows)
        starts = rows.searchsorted(np.arange(len(texts) + 1))
        return self._rest.predict_proba(csr_matrix((values, columns, starts), (len(texts), width)))
