"""Text as arrays of hashed word stems, in any script, without a Python step for each word."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_WORD_BITS = 20
WORD_SLOTS = 2**_WORD_BITS
_PLACE_BITS = 32 - _WORD_BITS
_BASE = 0xD6E8FEB86659FD93
_WIDE_AND_NARROW = range(0xFF00, 0xFFEF)
_FIRST_UNSPACED = 0x0E00
# Cutting words short joins their forms in most languages. Saved models depend on this length.
_STEM = 7
_LONGEST_TEXT = 200_000
_LEAD, _LEAD_WEIGHT = 80, 5
TOP_TERMS = 400
MINUS = "-−–—"  # as users type it before what is unwanted
# Scripts whose words are not set apart by spaces, or that glue particles to them.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
)


@cache
def _alphabet() -> tuple[Array, Array]:
    """For each character, its plain lower case (0 if it is no part of a word), and if it is
    unspaced."""
    characters = "".join(map(chr, range(2**16)))
    folded = np.array(
        [ord(c.lower()[0]) if unicodedata.category(c)[0] in "LMN" else 0 for c in characters],
        np.uint16,
    )
    for point in _WIDE_AND_NARROW:
        folded[point] = folded[ord(nfkc(chr(point))[0])]
    unspaced = np.zeros(2**16, bool)
    for run in UNSPACED.finditer(characters):
        unspaced[run.start() : run.end()] = True
    return folded, unspaced & (folded > 0)


def nfkc(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def nfc(text: str) -> str:
    """Enough normalisation for `Words`, at a fifth of NFKC's cost."""
    return unicodedata.normalize("NFC", text)


def points_of(text: str) -> Array:
    """Its code points, with a space before and after."""
    return np.frombuffer(f" {text} ".encode("utf-32-le", "replace"), np.uint32)


@cache
def _powers(bits: int) -> tuple[Array, ...]:
    """Of the base and of its inverse, modulo 2**64."""
    return tuple(np.full(2**bits, b, np.uint64).cumprod() for b in (_BASE, pow(_BASE, -1, 2**64)))


def hash_spans(codes: Array, before: Array, last: Array) -> Array:
    """A 64-bit polynomial hash of the codes after each `before`, up to its `last`."""
    powers, inverses = _powers(max(18, len(codes).bit_length()))
    running = codes.astype(np.uint64)
    running *= powers[: len(codes)]
    running.cumsum(out=running)
    return np.asarray((running.take(last) - running.take(before)) * inverses.take(before))


@dataclass(frozen=True)
class BagOfWords:
    """A text's distinct stems, and how often each occurs."""

    ids: Array
    counts: Array


class Words:
    """The words of a text in NFC. In an unspaced script, a word is a pair of characters."""

    def __init__(self, text: str, longest: int = _LONGEST_TEXT) -> None:
        self.text = text = text[:longest]
        folded, unspaced = _alphabet()
        codes = folded.take(points_of(text), mode="clip")
        letter = codes > 0
        paired = unspaced.take(codes) if codes.max() >= _FIRST_UNSPACED else None
        if paired is not None:
            letter &= ~paired
        edges = (letter[1:] != letter[:-1]).nonzero()[0]
        before = edges[::2].copy()  # each `take` would copy it
        lengths = edges[1::2] - before
        if paired is not None and len(pairs := np.flatnonzero(paired)):
            pairs = pairs[paired[pairs + 1] | ~paired[pairs - 1]]
            before = np.concatenate([before, pairs - 1])
            order = before.argsort(kind="stable")  # fast for two sorted runs
            before, lengths = before[order], np.concatenate([lengths, 1 + paired[pairs + 1]])[order]
        is_plural = (codes.take(before + lengths) == ord("s")) & (lengths > 3)
        hashes = hash_spans(codes, before, before + np.minimum(lengths - is_plural, _STEM))
        slots = (hashes >> (64 - _WORD_BITS)).astype(np.uint32)
        self.ids: Array = np.maximum(slots, 1)  # 0 stands for no word
        self.starts: Array = before  # in `text`, which has no space before it
        self.lengths: Array = lengths

    def __len__(self) -> int:
        return len(self.ids)

    def spelling(self, index: int) -> str:
        start = self.starts[index]
        return self.text[start : start + self.lengths[index]].lower()


def position_weight(places: Array) -> Array:
    """How much the words at these places count: a page says what it is about at its start."""
    return np.asarray(1 + _LEAD_WEIGHT * np.exp(-places / _LEAD))


_POSITION_WEIGHTS = position_weight(np.arange(2**_PLACE_BITS))  # the last is 1, as are all later


def top_terms(ids: Array) -> BagOfWords:
    """A text's most frequent stems, each mention counted by its position weight."""
    # With its place in a stem's spare bits, a plain sort does, which is far faster than an argsort.
    last = len(_POSITION_WEIGHTS) - 1
    mentions = ids << _PLACE_BITS | np.minimum(np.arange(len(ids), dtype=np.uint32), last)
    mentions.sort()
    ordered = mentions >> _PLACE_BITS
    firsts = run_starts(ordered)
    counts = np.add.reduceat(_POSITION_WEIGHTS.take(mentions & last), firsts)
    least = np.partition(counts, -TOP_TERMS)[-TOP_TERMS] if len(counts) > TOP_TERMS else 0
    kept = (counts >= least).nonzero()[0]
    kept = kept[(-counts[kept]).argsort(kind="stable")[:TOP_TERMS]]
    return BagOfWords(ordered[firsts[kept]], counts[kept])


def run_starts(ordered: Array) -> Array:
    """Where each run of equal values starts."""
    is_first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first.nonzero()[0]
