"""Counts for each word over the crawl. Pages often mention a thing before any links to it."""

import numpy as np

from dd_crawler.focus.model.term_weights import PASSAGE, TermWeights
from dd_crawler.focus.model.words import WORD_SLOTS, Array, run_starts

_MEMORY = 4000  # pages
# Smoothing: this many average mentions and pages are added, so that one or two prove little.
_ASSUMED_MENTIONS, _ASSUMED_PAGES = 4, 3


class TermStatistics:
    def __init__(self) -> None:
        # For each stem: pages, those pages' scores, mentions, and the term weights around them.
        self.table = np.zeros((WORD_SLOTS, 4), np.float32)
        self.totals = np.zeros(4)

    def learn(self, stems: Array, score: float, term_weights: TermWeights) -> None:
        places = np.arange(len(stems))
        ordered = stems.astype(np.int64) << 32 | places  # as in `top_terms`, to spare an argsort
        ordered.sort()
        firsts = run_starts(ordered >> 32)
        ids, counts = ordered[firsts] >> 32, np.diff(firsts, append=len(stems))
        weights = term_weights.around(stems, places, PASSAGE).take(ordered & 0xFFFFFFFF)
        around = np.add.reduceat(weights, firsts) / counts
        mentions = counts**0.8  # repeats on one page are not independent
        rows = np.empty((len(ids), 4), np.float32)
        rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3] = 1, score, mentions, around * mentions
        self.table[ids] = self.table.take(ids, axis=0) + rows  # faster than +=
        self.totals += [1, score, *rows[:, 2:].cumsum(0)[-1]]  # faster than `sum`
        if self.totals[0] >= _MEMORY:
            self.table /= 2
            self.totals /= 2
            self.table[self.table[:, 0] < 0.2] = 0  # or else every slot would fill in the end

    def features(self, names: Array, length: Array) -> list[Array]:
        """From "passages that name it" to "common name" of link_model.FEATURES."""
        present = names > 0
        pages, scores, mentions, weight = np.moveaxis(self.table.take(names, axis=0), 2, 0)
        all_pages, all_scores, all_mentions, all_weight = self.totals + 1e-9
        spread = (pages + 1) / (all_pages + 1)

        def per_word(values: Array) -> Array:
            return np.asarray(np.einsum("ij,ij->i", values, present) / length)

        def least(values: Array) -> Array:
            return np.asarray(np.where(present, values, values[:, :1]).min(1))

        return [
            per_word(weight / (mentions + _ASSUMED_MENTIONS)),
            per_word(
                (weight - mentions * all_weight / all_mentions) / (mentions + _ASSUMED_MENTIONS)
            ),
            per_word((scores - pages * all_scores / all_pages) / (pages + _ASSUMED_PAGES)) * 3,
            np.log1p(least(scores)) / 3,
            per_word(np.log((mentions + 1) / (pages + 1))),
            np.minimum(5, -np.log(least(spread))) / 3 * present[:, 0],
            per_word(spread),
        ]
