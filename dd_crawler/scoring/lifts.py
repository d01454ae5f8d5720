"""How much each word speaks for the topic, whichever way the topic was given."""

import numpy as np

from dd_crawler.scoring.words import WORD_SLOTS, Array

PASSAGE, NEARBY = 16, 6  # words on each side
_TOLD, _LEARNT = 0.9, 0.7
_STRETCH_GAIN = 0.3
_STRONGEST = 20


class Lifts:
    """A word's lift is about 1 if it is among the most telling, and below 0 if it tells against.

    It is the sum of what the user's keywords or classifier say of the word, and what the crawl's
    pages have shown.
    """

    def __init__(self) -> None:
        self.told = np.zeros(WORD_SLOTS, np.float32)  # in any unit; 0 for an unknown word
        self.strongest = np.zeros(_STRONGEST)  # of those, which set the unit
        self.learnt = np.zeros(WORD_SLOTS, np.float32)

    def tell(self, ids: Array, values: Array) -> None:
        self.told[ids] = values
        self.strongest = np.sort(np.append(self.strongest, values))[-_STRONGEST:]

    def learn(self, ids: Array, values: Array) -> None:
        """These replace all that were learnt before."""
        self.learnt[:] = 0
        unit = np.sort(np.maximum(values, 0))[-_STRONGEST:].mean()
        if unit > 1e-9:
            self.learnt[ids] = np.maximum(values / unit, -3) * _LEARNT

    def of(self, ids: Array) -> Array:
        # Until some word has spoken for the topic, a faint one must not pass for the strongest.
        unit = max(1e-3, float(self.strongest.sum()) / _STRONGEST)
        told = np.maximum(self.told.take(ids) * (_TOLD / unit), -5)
        return np.asarray(told + self.learnt.take(ids))

    def between(self, ids: Array, starts: Array, ends: Array) -> Array:
        """The lift of stretches of a text, from -1 to 1."""
        running = np.concatenate([[0], np.cumsum(self.of(ids))])
        return np.asarray(np.tanh((running[ends] - running[starts]) * _STRETCH_GAIN))

    def around(self, ids: Array, places: Array, reach: Array | int) -> Array:
        starts, ends = np.maximum(0, places - reach), np.minimum(len(ids), places + reach)
        return self.between(ids, starts, ends)
