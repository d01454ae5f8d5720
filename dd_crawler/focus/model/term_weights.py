"""How strongly each word indicates the topic, whichever way the topic was given."""

import numpy as np

from dd_crawler.focus.model.words import WORD_SLOTS, Array

PASSAGE, NEARBY = 16, 6  # words on each side
_PRIOR_SCALE, _LEARNT_SCALE = 0.9, 0.7
_SPAN_GAIN = 0.3
_STRONGEST = 20


class TermWeights:
    """A weight is about 1 for the most indicative words, and negative for words against the topic.

    It is the sum of a prior, from the user's keywords or classifier, and a part learnt from pages.
    """

    def __init__(self) -> None:
        self.prior = np.zeros(WORD_SLOTS, np.float32)  # in any unit; 0 for an unknown word
        self.strongest = np.zeros(_STRONGEST)  # the highest priors, which set the unit
        self.learnt = np.zeros(WORD_SLOTS, np.float32)

    def set_prior(self, ids: Array, values: Array) -> None:
        self.prior[ids] = values
        self.strongest = np.sort(np.append(self.strongest, values))[-_STRONGEST:]

    def learn(self, ids: Array, values: Array) -> None:
        """These replace all that were learnt before."""
        self.learnt[:] = 0
        unit = np.sort(np.maximum(values, 0))[-_STRONGEST:].mean()
        if unit > 1e-9:
            self.learnt[ids] = np.maximum(values / unit, -3) * _LEARNT_SCALE

    def of(self, ids: Array) -> Array:
        # The floor keeps a weak word from being scaled up while no strong one is known.
        unit = max(1e-3, float(self.strongest.sum()) / _STRONGEST)
        prior = np.maximum(self.prior.take(ids) * (_PRIOR_SCALE / unit), -5)
        return np.asarray(prior + self.learnt.take(ids))

    def between(self, ids: Array, starts: Array, ends: Array) -> Array:
        """The summed weights of spans of a text, squashed to between -1 and 1."""
        running = np.concatenate([[0], self.of(ids).cumsum(dtype=float)])
        return np.asarray(np.tanh((running[ends] - running[starts]) * _SPAN_GAIN))

    def around(self, ids: Array, places: Array, reach: Array | int) -> Array:
        starts, ends = np.maximum(0, places - reach), np.minimum(len(ids), places + reach)
        return self.between(ids, starts, ends)
