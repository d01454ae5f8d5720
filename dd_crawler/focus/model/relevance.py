"""Scores pages by the user's keywords or examples, and by the words that go with them.

A sample of the crawl is labelled by the user's input alone (the teacher), and a ridge regression
(the student) learns the rest of the topic's vocabulary from those labels. Every fit starts again
from the teacher, so that the student's mistakes cannot build up.
"""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from dd_crawler.focus.model.keywords import Keywords
from dd_crawler.focus.model.odds import MAX_LOG_ODDS, probability
from dd_crawler.focus.model.sample import PageSample, TfidfMatrix
from dd_crawler.focus.model.similarity import by_similarity
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.tfidf import damped_tf, tfidf
from dd_crawler.focus.model.updates import EXAMPLE, SEED
from dd_crawler.focus.model.words import WORD_SLOTS, Array, top_terms

_KEYWORD_WEIGHT = 3
_SEED_SHARE = 0.9  # under 1, so that likeness to a seed cannot make up for having no keyword
_REFIT_GROWTH, _REFIT_EVERY = 1.2, 500  # pages
# The most that the student may say in a score. Keywords are a surer teacher than a few examples.
_TRUST_BY_KEYWORDS, _TRUST_BY_EXAMPLES = 0.7, 0.9
_HALF_TRUST_AT = 1.5  # pages on each side
_RIDGE = 0.35
_EXAMPLE_WEIGHT = 2
_UNKNOWN_PAGE = -1.7  # log-odds
_ROUNDS = 4
_TEACHERS_SHARE = 0.2  # of the labels in later rounds
_MAX_SCALE = 5
_thread_pools = cache(ThreadpoolController)


class RelevanceModel:
    def __init__(self, keywords: Keywords | None, term_weights: TermWeights) -> None:
        self.keywords, self._term_weights = keywords, term_weights
        if keywords:
            term_weights.strongest[:] = 1
            for ids, weight in keywords.stems():
                term_weights.prior[ids] += weight * _KEYWORD_WEIGHT
        self.sample = PageSample()
        self.table = np.zeros((WORD_SLOTS, 2), np.float32)  # each stem's IDF and weight
        # The bias, the weight of a page's prior, and the IDF of an unknown word.
        self.constants = np.array([0.0, 1.0, 1.0])
        self.fitted = np.zeros(1, int)  # how many pages the sample had been offered by then

    @property
    def is_known(self) -> bool:
        """Whether there is anything yet to judge a page by."""
        if self.keywords:
            return True
        pages = self.sample.filled
        return bool(((pages["role"] == EXAMPLE) & (pages["prior"] > 0)).any())

    def score(self, stems: Array, prior: float | None) -> float:
        """`prior` is the log-odds by the keywords. Without it, only learnt words count."""
        bias, prior_share, max_idf = self.constants
        bag = top_terms(stems)
        idf, weights = self.table.take(bag.ids, axis=0).T
        odds = bias + tfidf(damped_tf(bag.counts), np.where(idf > 0, idf, max_idf)) @ weights
        if prior is None:
            return float(probability(odds / max(0.1, 1 - prior_share)))
        return float(probability(odds + prior_share * prior))

    def refresh(self, *, now: bool) -> None:
        """Fit again, if the sample has changed enough to be worth it."""
        last, offered = self.fitted[0], self.sample.offered[0]
        if offered > (last if now else min(last * _REFIT_GROWTH, last + _REFIT_EVERY)):
            self.fitted[0] = offered
            # Idle threads would spin for longer than it takes.
            with _thread_pools().limit(limits=1):
                self._fit(self.sample.filled)

    def _fit(self, pages: Array) -> None:
        matrix = TfidfMatrix(pages)
        taught, taught_bias, prior_share = self._label(matrix, pages)
        labels = pages["label"]
        learnt, learnt_bias = _student(matrix, labels, pages["role"] == EXAMPLE)
        # A student that has seen only one side of the topic would put every page on that side.
        fewer = min((labels > 0).sum(), (labels <= 0).sum())
        most = _TRUST_BY_KEYWORDS if prior_share == 1 else _TRUST_BY_EXAMPLES
        trust = most * fewer / (fewer + _HALF_TRUST_AT)
        weights = trust * learnt + (1 - trust) * taught
        bias = trust * learnt_bias + (1 - trust) * taught_bias
        self.constants[:] = bias, (1 - trust) * prior_share, matrix.max_idf
        self.table[:] = 0
        self.table[matrix.ids] = np.column_stack([matrix.idf, weights])
        scaled = weights * matrix.idf**0.7
        self._term_weights.learn(matrix.ids, np.sign(scaled) * np.abs(scaled) ** 1.35)

    def _label(self, matrix: TfidfMatrix, pages: Array) -> tuple[Array, float, float]:
        """Labels the pages. Returns the teacher's term weights, bias and weight of the prior."""
        priors, is_example, seeds = pages["prior"], pages["role"] == EXAMPLE, pages["role"] == SEED
        wanted = is_example & (priors > 0)
        if wanted.any():
            share = 0.5 if self.keywords else 0
            similar, weights, bias = by_similarity(matrix, wanted, is_example & ~wanted)
            pages["label"] = np.where(is_example, priors, share * priors + (1 - share) * similar)
            return (1 - share) * weights, (1 - share) * bias, share
        pages["label"] = priors
        if self.keywords and seeds.any():
            # A seed may be a portal, so being unlike the seeds counts for little.
            similar = by_similarity(matrix, seeds, is_example)[0].clip(-0.5)
            pages["label"] += _SEED_SHARE * similar * ~is_example
        return np.zeros(len(matrix.ids)), 0, 1


def _student(matrix: TfidfMatrix, labels: Array, is_example: Array) -> tuple[Array, float]:
    """Weights and a bias that give such log-odds to pages that they were not fitted on.

    In each round, a page's label moves towards what all the other pages say of it.
    """
    ridge = _RIDGE / np.where(is_example, _EXAMPLE_WEIGHT, 1)
    inverse = np.linalg.inv(matrix.gram() + 1 + np.diag(1 + ridge))
    targets = labels
    for _ in range(_ROUNDS):
        duals = inverse @ (targets - _UNKNOWN_PAGE)
        left_out = targets - _UNKNOWN_PAGE - duals / inverse.diagonal()
        # Ridge regression shrinks its predictions, so rescale them to the labels' spread.
        scale = min(_MAX_SCALE, labels.std() / (left_out.std() + 1e-6))
        offset = labels.mean() - scale * left_out.mean()
        predictions = (scale * left_out + offset).clip(-1.5 * MAX_LOG_ODDS, 1.5 * MAX_LOG_ODDS)
        blend = _TEACHERS_SHARE * labels + (1 - _TEACHERS_SHARE) * predictions
        targets = np.where(is_example, labels, blend)
    return scale * matrix.combine(duals) * matrix.is_shared, float(scale * duals.sum() + offset)
