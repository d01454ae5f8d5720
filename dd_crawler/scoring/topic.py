"""A page model that starts from keywords or examples, and improves from the crawl's own pages.

A teacher labels a sample of the crawl by the user's words alone, and a student, a ridge regression,
learns the rest of the topic's vocabulary from those labels. Every fit starts again from the
teacher, so that the student's mistakes cannot pile up into a drift.
"""

import numpy as np

from dd_crawler.scoring.keywords import Keywords
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.odds import probability
from dd_crawler.scoring.sample import Matrix, Sample, T, stressed, term_weights
from dd_crawler.scoring.words import WORD_SLOTS, Array, Words

SUREST = 3.5  # log-odds


class Topic:
    def __init__(self, keywords: Keywords | None, lifts: Lifts) -> None:
        self.keywords, self._lifts = keywords, lifts
        if keywords:
            for ids, lift in keywords.stems():
                lifts.told[ids] += lift * T["kw"]
            lifts.strongest[:] = 1
        self.sample = Sample()
        self.table = np.zeros((WORD_SLOTS, 2), np.float32)  # each stem's rarity and weight
        # The log-odds of an empty page, the keywords' share, and the rarity of an unknown word.
        self.constants = np.array([0.0, 1.0, 1.0])
        self.fitted = np.zeros(1, int)  # how many pages the sample had been offered

    def verdict(self, words: Words) -> float:
        """A page's log-odds by the keywords alone."""
        strength = self.keywords.strength(words) / T["kt"] if self.keywords else 1
        return float(np.clip(T["ks"] * np.log(max(strength, 1e-3)), -SUREST, SUREST))

    def score(self, words: Words, verdict: float | None) -> float:
        bias, keywords_share, rarest = self.constants
        bag = stressed(words.ids)
        rarity, weights = self.table.take(bag.ids, axis=0).T
        vector = term_weights(bag.counts) * np.where(rarity > 0, rarity, rarest)
        odds = bias + vector @ weights / (np.sqrt(vector @ vector) + 1e-9)
        if verdict is None:
            return float(probability(odds / max(0.1, 1 - keywords_share)))
        return float(probability(odds + keywords_share * verdict))

    def refresh(self) -> None:
        """Fit again if the sample has changed enough to be worth it."""
        last = self.fitted[0]
        if self.sample.offered[0] > min(last * T["refit"], last + 500):
            self.fit()

    def fit(self) -> None:
        self.fitted[:] = self.sample.offered
        if len(self.sample.filled):
            self._fit(self.sample.filled)

    def _fit(self, pages: Array) -> None:
        matrix, given = Matrix(pages), pages["is_example"]
        n = len(pages)
        has_examples = bool((pages["verdict"][given] > 0).any())
        keywords_share = (0.5 if self.keywords else 0) if has_examples else 1
        odds, weights, bias = keywords_share * pages["verdict"], np.zeros(len(matrix.ids)), 0.0
        if has_examples:
            alike, weights, bias = _by_likeness(matrix, pages)
            odds = odds + (1 - keywords_share) * alike.clip(-SUREST, SUREST)
            weights, bias = (1 - keywords_share) * weights, (1 - keywords_share) * bias
        odds = np.where(given, pages["verdict"], odds)
        pages["label"] = odds
        learnt, learnt_bias = _student(matrix, odds, given)
        trust = T["mix"] * max(0, n - T["n0"]) / (n + T["n1"])
        self.constants[:] = (
            trust * learnt_bias + (1 - trust) * bias,
            (1 - trust) * keywords_share,
            matrix.rarest,
        )
        self.table[:] = 0
        blend = trust * learnt + (1 - trust) * weights
        self.table[matrix.ids] = np.column_stack([matrix.rarity, blend])
        trust = T["lmix"] * max(0, n - T["n0"]) / (n + T["n1"])
        lifts = (trust * learnt + (1 - trust) * weights) * matrix.rarity ** T["li"]
        self._lifts.learn(matrix.ids, np.sign(lifts) * np.abs(lifts) ** T["pw"])


def _by_likeness(matrix: Matrix, pages: Array) -> tuple[Array, Array, float]:
    """Each page's log-odds by its likeness to the examples, and the weights and bias for that."""
    wanted = pages["is_example"] & (pages["verdict"] > 0)
    unwanted = pages["is_example"] & ~wanted
    rows, columns, values, count = matrix.rows, matrix.columns, matrix.values, wanted.sum()
    own = wanted[rows]
    sums, holders = matrix.combine(wanted), np.bincount(columns, own)
    against = T["cent"] * matrix.combine(~wanted) / max(3, (~wanted).sum())
    against += 0.5 * matrix.combine(unwanted) / max(1, unwanted.sum())

    def pattern(sums: Array, holders: Array, count: Array, against: Array) -> Array:
        # What most examples share says more of the topic than what one of them dwells on.
        return (sums / count - against) * ((holders + T["h0"]) / count) ** T["agree"]

    # An example is compared only with the others.
    others = pattern(
        sums[columns] - values * own,
        holders[columns] - own,
        np.maximum(1, count - own),
        against[columns],
    )
    likeness = np.bincount(rows, values * others, len(pages))
    ranked = np.sort(likeness)
    best = ranked[-max(2, int(len(pages) * T["topq"])) :].mean()
    typical = likeness[wanted].mean() if count > 1 else ranked[-5:].mean()
    high = max(best, typical * T["self"], 1e-3)
    low = min(np.quantile(likeness, T["lo"]), high * T["cap"])
    slope = T["slope"] / (high - low)
    bias = -slope * (low + T["mid"] * (high - low))
    return slope * likeness + bias, slope * pattern(sums, holders, count, against), float(bias)


def _student(matrix: Matrix, labels: Array, given: Array) -> tuple[Array, float]:
    """Weights and a bias that give these log-odds, for pages that they were not fitted on."""
    inverse = np.linalg.inv(
        matrix.gram() + 1 + np.diag(1 + T["lam"] / np.where(given, T["exw"], 1))
    )
    targets = labels
    for _ in range(int(T["rounds"])):
        duals = inverse @ (targets + T["b"])
        left_out = targets + T["b"] - duals / inverse.diagonal()
        stretch = min(T["kmax"], labels.std() / (left_out.std() + 1e-6))
        offset = labels.mean() - stretch * left_out.mean()
        opinions = (stretch * left_out + offset).clip(-T["clip"], T["clip"])
        targets = np.where(given, labels, T["anch"] * labels + (1 - T["anch"]) * opinions)
    return stretch * matrix.combine(duals) * matrix.is_shared, float(stretch * duals.sum() + offset)
