"""How much each word speaks for the topic, whichever way the topic was given."""

import numpy as np

from dd_crawler.scoring.odds import log_odds, probability
from dd_crawler.scoring.words import WORD_SLOTS, Array, Bag

L = {"reach": 20, "gain": 0.5, "short": 0.5}
_STRONGEST = 20


class Lifts:
    """A word's lift is near 1 if it is among the most telling, and below 0 if it tells against."""

    def __init__(self) -> None:
        self.table = np.zeros(WORD_SLOTS, np.float32)  # in any unit; 0 for an unknown word
        self.strongest = np.full(_STRONGEST, 1e-6)
        self.moments = np.zeros(5)  # of pages' lifts and log-odds, for a line through them

    def set(self, ids: Array, values: Array) -> None:
        self.table[ids] = values
        self.strongest = np.sort(np.append(self.strongest, values))[-_STRONGEST:]

    def clear(self) -> None:
        self.table[:] = 0
        self.strongest[:] = 1e-6

    def of(self, ids: Array) -> Array:
        return np.asarray(self.table.take(ids) * np.float32(_STRONGEST / self.strongest.sum()))

    def between(self, ids: Array, starts: Array, ends: Array) -> Array:
        """The lift of stretches of a text, from -1 to 1."""
        running = np.concatenate([[0], np.cumsum(self.of(ids))])
        return np.tanh((running[ends] - running[starts]) * L["gain"])

    def around(self, ids: Array, places: Array) -> Array:
        return self.between(
            ids, np.maximum(0, places - L["reach"]), np.minimum(len(ids), places + L["reach"])
        )

    def _of_page(self, bag: Bag) -> float:
        weights = 1 + np.log(bag.counts)
        return float(weights @ self.of(bag.ids) / np.sqrt(weights @ weights + 1))

    def calibrate(self, bag: Bag, score: float) -> None:
        lift, odds = self._of_page(bag), float(log_odds(score))
        self.moments = self.moments * 0.995 + [1, lift, odds, lift * lift, lift * odds]

    def guess(self, bag: Bag) -> float:
        """A page's score, for a worker that has nothing better to judge it by."""
        _, lift, odds, square, product = self.moments / (self.moments[0] + 1e-9)
        slope = (product - lift * odds) / (square - lift * lift + 1e-3)
        return float(probability(odds + slope * (self._of_page(bag) - lift)))
