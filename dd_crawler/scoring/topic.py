"""A page model that starts from what the user gave, and improves from the crawl's own pages.

A teacher labels a sample of the crawl by the user's keywords, examples or classifier alone. A
student, a ridge regression, learns the rest of the topic's vocabulary from those labels. Every fit
starts again from the teacher, so that the student's mistakes cannot pile up into a drift.
"""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from dd_crawler.scoring.keywords import Keywords
from dd_crawler.scoring.lessons import EXAMPLE, HINT
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.likeness import by_likeness
from dd_crawler.scoring.odds import SUREST, probability
from dd_crawler.scoring.sample import Matrix, Sample, term_weights
from dd_crawler.scoring.words import WORD_SLOTS, Array, prominent

_KEYWORD_LIFT = 3
_HINT_SHARE = 0.9  # under 1, so that likeness to a seed cannot make up for having no keyword
_REFIT_GROWTH, _REFIT_EVERY = 1.2, 500  # pages
# The most that the student may say in a score. Keywords are a surer teacher than a few examples.
_TRUST_BY_KEYWORDS, _TRUST_BY_EXAMPLES = 0.7, 0.9
_HALF_TRUST_AT = 1.5  # pages on each side
_RIDGE = 0.35
_EXAMPLE_WEIGHT = 2
_UNKNOWN_PAGE = -1.7  # log-odds
_ROUNDS = 4
_TEACHERS_SHARE = 0.2  # of the labels in later rounds
_MOST_STRETCH = 5
_thread_pools = cache(ThreadpoolController)


class Topic:
    def __init__(self, keywords: Keywords | None, lifts: Lifts) -> None:
        self.keywords, self._lifts = keywords, lifts
        if keywords:
            lifts.strongest[:] = 1
            for ids, lift in keywords.stems():
                lifts.told[ids] += lift * _KEYWORD_LIFT
        self.sample = Sample()
        self.table = np.zeros((WORD_SLOTS, 2), np.float32)  # each stem's rarity and weight
        # The log-odds of an empty page, the verdict's share, and the rarity of an unknown word.
        self.constants = np.array([0.0, 1.0, 1.0])
        self.fitted = np.zeros(1, int)  # how many pages the sample had been offered by then

    @property
    def is_known(self) -> bool:
        """Whether there is anything yet to judge a page by."""
        if self.keywords:
            return True
        pages = self.sample.filled
        return bool(((pages["role"] == EXAMPLE) & (pages["verdict"] > 0)).any())

    def score(self, text: Array, verdict: float | None) -> float:
        """`verdict` is the keywords' log-odds. Without one, this is a guess by the words alone."""
        bias, verdicts_share, rarest = self.constants
        bag = prominent(text)
        rarity, weights = self.table.take(bag.ids, axis=0).T
        vector = term_weights(bag.counts) * np.where(rarity > 0, rarity, rarest)
        odds = bias + vector @ weights / (np.sqrt(vector @ vector) + 1e-9)
        if verdict is None:
            return float(probability(odds / max(0.1, 1 - verdicts_share)))
        return float(probability(odds + verdicts_share * verdict))

    def refresh(self, *, now: bool) -> None:
        """Fit again, if the sample has changed enough to be worth it."""
        last, offered = self.fitted[0], self.sample.offered[0]
        if offered > (last if now else min(last * _REFIT_GROWTH, last + _REFIT_EVERY)):
            self.fitted[0] = offered
            # Idle threads would spin for longer than it takes.
            with _thread_pools().limit(limits=1):
                self._fit(self.sample.filled)

    def _fit(self, pages: Array) -> None:
        matrix = Matrix(pages)
        taught, taught_bias, verdicts_share = self._teach(matrix, pages)
        labels = pages["label"]
        learnt, learnt_bias = _student(matrix, labels, pages["role"] == EXAMPLE)
        # A student that has seen only one side of the topic would put every page on that side.
        fewer = min((labels > 0).sum(), (labels <= 0).sum())
        most = _TRUST_BY_KEYWORDS if verdicts_share == 1 else _TRUST_BY_EXAMPLES
        trust = most * fewer / (fewer + _HALF_TRUST_AT)
        weights = trust * learnt + (1 - trust) * taught
        bias = trust * learnt_bias + (1 - trust) * taught_bias
        self.constants[:] = bias, (1 - trust) * verdicts_share, matrix.rarest
        self.table[:] = 0
        self.table[matrix.ids] = np.column_stack([matrix.rarity, weights])
        lifts = weights * matrix.rarity**0.7
        self._lifts.learn(matrix.ids, np.sign(lifts) * np.abs(lifts) ** 1.35)

    def _teach(self, matrix: Matrix, pages: Array) -> tuple[Array, float, float]:
        """Label the pages. Gives the weights, bias and share of the verdict that label others."""
        verdicts, given, hints = pages["verdict"], pages["role"] == EXAMPLE, pages["role"] == HINT
        wanted = given & (verdicts > 0)
        if wanted.any():
            share = 0.5 if self.keywords else 0
            alike, weights, bias = by_likeness(matrix, wanted, given & ~wanted)
            pages["label"] = np.where(given, verdicts, share * verdicts + (1 - share) * alike)
            return (1 - share) * weights, (1 - share) * bias, share
        pages["label"] = verdicts
        if self.keywords and hints.any():
            # A seed may be a portal, so being unlike the seeds counts for little.
            alike = by_likeness(matrix, hints, given)[0].clip(-0.5)
            pages["label"] += _HINT_SHARE * alike * ~given
        return np.zeros(len(matrix.ids)), 0, 1


def _student(matrix: Matrix, labels: Array, is_example: Array) -> tuple[Array, float]:
    """Weights and a bias that give such log-odds to pages that they were not fitted on.

    In each round, a page's label moves towards what all the other pages say of it.
    """
    ridge = _RIDGE / np.where(is_example, _EXAMPLE_WEIGHT, 1)
    inverse = np.linalg.inv(matrix.gram() + 1 + np.diag(1 + ridge))
    targets = labels
    for _ in range(_ROUNDS):
        duals = inverse @ (targets - _UNKNOWN_PAGE)
        left_out = targets - _UNKNOWN_PAGE - duals / inverse.diagonal()
        # A ridge draws its answers together, and this spreads them as widely as the labels.
        stretch = min(_MOST_STRETCH, labels.std() / (left_out.std() + 1e-6))
        offset = labels.mean() - stretch * left_out.mean()
        opinions = (stretch * left_out + offset).clip(-1.5 * SUREST, 1.5 * SUREST)
        blend = _TEACHERS_SHARE * labels + (1 - _TEACHERS_SHARE) * opinions
        targets = np.where(is_example, labels, blend)
    return stretch * matrix.combine(duals) * matrix.is_shared, float(stretch * duals.sum() + offset)
