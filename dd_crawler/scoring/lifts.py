"""How much each word speaks for the topic, whichever way the topic was given."""

import numpy as np

from dd_crawler.scoring.words import WORD_SLOTS, Array

L = {"reach": 16, "near": 6, "gain": 0.3, "told": 0.7, "learnt": 0.7}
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
        self.learnt[ids] = values / max(
            1e-9, np.sort(np.abs(values * (values > 0)))[-_STRONGEST:].mean()
        )

    def of(self, ids: Array) -> Array:
        unit = max(1e-6, float(self.strongest.sum()) / _STRONGEST)
        return np.asarray(
            self.told.take(ids) * (L["told"] / unit) + self.learnt.take(ids) * L["learnt"]
        )

    def between(self, ids: Array, starts: Array, ends: Array) -> Array:
        """The lift of stretches of a text, from -1 to 1."""
        running = np.concatenate([[0], np.cumsum(self.of(ids))])
        return np.asarray(np.tanh((running[ends] - running[starts]) * L["gain"]))

    def around(self, ids: Array, places: Array, reach: str = "reach") -> Array:
        r = int(L[reach])
        return self.between(ids, np.maximum(0, places - r), np.minimum(len(ids), places + r))
