"""Scores pages by what the user gave, and by the words that go with it.

A sample of the crawl is labelled by the user's input alone (the teacher), and a ridge regression
(the student) learns the rest of the topic's vocabulary from those labels. Every fit starts again
from the teacher, so that the student's mistakes cannot build up.
"""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from dd_crawler.focus.model.evidence import VECTOR_SIZE
from dd_crawler.focus.model.keywords import Keywords
from dd_crawler.focus.model.odds import MAX_LOG_ODDS
from dd_crawler.focus.model.sample import PageSample, TfidfMatrix
from dd_crawler.focus.model.similarity import by_similarity
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.student import Linear, fit_student
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.tfidf import damped_tf, tfidf
from dd_crawler.focus.model.updates import EXAMPLE, SEED
from dd_crawler.focus.model.words import WORD_SLOTS, Array, BagOfWords

_KEYWORD_WEIGHT = 3
# How much similarity to the seeds adds to a label. Under 1, so it cannot stand in for a keyword.
_SEEDS_WITH_KEYWORDS, _SEEDS_WITH_DESCRIPTION = 0.9, 0.7
_REFIT_GROWTH, _REFIT_EVERY = 1.2, 500  # pages
# The most that the student may say in a score. The user's words are a surer teacher than examples.
_TRUST_BY_WORDS, _TRUST_BY_EXAMPLES = 0.75, 0.9
_UNMATCHED = -3  # log-odds by the keywords
_HALF_TRUST_AT = 1.5  # pages on each side
# A page's log-odds by the description are this times its cosine similarity above a threshold.
_SLOPE = 20
_BEST_PAGES, _POOR_SHARE = 3, 0.25
_OF_THE_BEST, _OF_THE_POOR, _LENIENCY = 0.45, 0.4, 0.07
_LOWEST_THRESHOLD, _FIRST_THRESHOLD = 0.12, 0.15
_HIGHEST_THRESHOLD = 0.35  # on sites that are all about the topic, even the poor pages are relevant
_BESIDE_CLASSIFIER = 0.1  # the description's share
# Above these log-odds by the user's words a page stays relevant, whatever is learnt; and what is
# learnt can add only so much to them.
_PLAIN_MATCH = 1
_MOST_GAIN, _MOST_GAIN_BY_DESCRIPTION = 3.2, 1.8
one_thread = cache(ThreadpoolController)


class RelevanceModel:
    def __init__(self, spec: TopicSpec, term_weights: TermWeights) -> None:
        self._term_weights = term_weights
        self.sample = PageSample()
        self.table = np.zeros((WORD_SLOTS, 2), np.float32)  # each stem's IDF and weight
        self.embedding_weights = np.zeros(VECTOR_SIZE, np.float32)
        # The bias, the weight of a page's prior, and the IDF of an unknown word.
        self.constants = np.array([0.0, 1.0, 1.0])
        self.threshold = np.array([_FIRST_THRESHOLD])  # of similarity to the description
        self.fitted = np.zeros(1, int)  # how many pages the sample had been offered by then
        self.set_topic(spec)

    def set_topic(self, spec: TopicSpec) -> None:
        """Until the next fit, pages are scored by the teacher alone."""
        self._spec, term_weights = spec, self._term_weights
        self.keywords = Keywords(spec.keywords) if spec.keywords else None
        if not spec.has_classifier:
            term_weights.prior[:] = 0
        if self.keywords:
            term_weights.strongest[:] = 1
            for ids, weight in self.keywords.stems():
                term_weights.prior[ids] += weight * _KEYWORD_WEIGHT
        self.table[:], self.threshold[:], self.fitted[:] = 0, _FIRST_THRESHOLD, 0
        meaning, share = self._by_description(), self._description_share(bool(self.keywords))
        self.embedding_weights[:] = share * meaning.embedding
        self.constants[:2] = share * meaning.bias, 1 - share

    @property
    def is_known(self) -> bool:
        """Whether there is anything yet to score a page by."""
        return self._spec.has_words or self._has_wanted_example()

    def _has_wanted_example(self) -> bool:
        pages = self.sample.filled
        return bool(((pages["role"] == EXAMPLE) & (pages["prior"] > 0)).any())

    def vector_of(self, bag: BagOfWords) -> Array:
        idf = self.table[bag.ids, 0]
        return tfidf(damped_tf(bag.counts), np.where(idf > 0, idf, self.constants[2]))

    def log_odds(self, bag: BagOfWords, prior: float | None, embedding: Array | None) -> float:
        """`prior` is the log-odds by the keywords. Without it, only learnt words count."""
        bias, prior_share, _ = self.constants
        odds = bias + self.vector_of(bag) @ self.table[bag.ids, 1]
        if embedding is not None:
            odds += embedding @ self.embedding_weights
        if prior is None:
            return float(odds / max(0.1, 1 - prior_share))
        odds += prior_share * prior
        stated = [(prior, _MOST_GAIN)] if self.keywords else []
        if (meaning := self.meaning(embedding)) is not None:
            stated.append((meaning, _MOST_GAIN_BY_DESCRIPTION))
        if stated and (plain := sum(own for own, _ in stated) / len(stated)) > _PLAIN_MATCH:
            odds = max(odds, (plain - _PLAIN_MATCH) / 2)
        elif stated and not self._spec.examples:
            odds = min(odds, max(own + gain for own, gain in stated))
        return self._capped(float(odds), embedding)

    def beside_classifier(self, prior: float, embedding: Array | None) -> float:
        """A page's log-odds, when `prior` is the classifier's."""
        if (meaning := self.meaning(embedding)) is None:
            return prior
        return self._capped(prior + _BESIDE_CLASSIFIER * (meaning - prior), embedding)

    def meaning(self, embedding: Array | None) -> float | None:
        """A page's log-odds by the description alone."""
        if embedding is None or not self._spec.description or not embedding.any():
            return None
        similarity = embedding @ self._spec.description.direction
        return float(_SLOPE * (similarity - self.threshold[0]))

    def _capped(self, odds: float, embedding: Array | None) -> float:
        if embedding is None or not self._spec.description:
            return odds
        return min(odds, float(self._spec.description.ceiling(embedding)))

    def refresh(self, *, now: bool) -> bool:
        """Fits again, if the sample has grown enough to be worth it. Says whether it did."""
        last, offered = self.fitted[0], self.sample.offered[0]
        if not offered or not (now or offered > min(last * _REFIT_GROWTH, last + _REFIT_EVERY)):
            return False
        self.fitted[0] = offered
        with one_thread().limit(limits=1):  # idle threads would spin for longer than it takes
            self._fit(self.sample.filled)
        return True

    def _fit(self, pages: Array) -> None:
        matrix, vectors = TfidfMatrix(pages), self.sample.vectors[: len(pages)].astype(np.float32)
        teacher, prior_share = self._label(matrix, pages, vectors)
        labels = pages["label"]
        # Examples give no other way to score pages, so with them even a site's words must count.
        sites = self.sample.sites[: len(pages)] if self._spec.has_words else np.zeros(len(pages))
        student = fit_student(matrix, vectors, labels, pages["role"] == EXAMPLE, sites)
        # A student that has seen only one side of the topic would put every page on that side.
        fewer = min((labels > 0).sum(), (labels <= 0).sum())
        most = _TRUST_BY_EXAMPLES if self._has_wanted_example() else _TRUST_BY_WORDS
        trust = most * fewer / (fewer + _HALF_TRUST_AT)
        model = teacher.mixed(student, trust)
        self.constants[:] = model.bias, (1 - trust) * prior_share, matrix.max_idf
        self.embedding_weights[:] = model.embedding
        self.table[:] = 0
        self.table[matrix.ids] = np.column_stack([matrix.idf, model.terms])

    def _label(self, matrix: TfidfMatrix, pages: Array, vectors: Array) -> tuple[Linear, float]:
        """Labels the pages. Returns the teacher, and the weight of a page's prior beside it."""
        priors, is_example, seeds = pages["prior"], pages["role"] == EXAMPLE, pages["role"] == SEED
        wanted, description = is_example & (priors > 0), self._spec.description
        teacher = Linear(np.zeros(len(matrix.ids)), np.zeros(VECTOR_SIZE), 0)
        labels, prior_share = priors, 1.0
        if wanted.any():
            prior_share = 0.5 if self.keywords else 0
            similar, weights, bias = by_similarity(matrix, wanted, is_example & ~wanted)
            labels = prior_share * priors + (1 - prior_share) * similar
            teacher = teacher.mixed(teacher._replace(terms=weights, bias=bias), 1 - prior_share)
        if description and (is_embedded := vectors.any(axis=1)).any():
            sites = self.sample.sites[: len(pages)][is_embedded]
            self.threshold[:] = _threshold(vectors[is_embedded] @ description.direction, sites)
            share = self._description_share(bool(self.keywords or wanted.any()))
            meaning = self._by_description()
            odds = (vectors @ meaning.embedding + meaning.bias).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
            labels = np.where(is_embedded, share * odds + (1 - share) * labels, labels)
            teacher, prior_share = teacher.mixed(meaning, share), prior_share * (1 - share)
        # Seeds that were chosen for an earlier topic need more than a mention of this one.
        seeds &= labels > (0 if description or self._spec.earlier else _UNMATCHED)
        if self._spec.has_words and seeds.any() and not wanted.any():
            # Seeds that match the user's words are examples of a sort, but being unlike them
            # counts for little.
            similar = by_similarity(matrix, seeds, is_example)[0].clip(-0.5)
            weight = _SEEDS_WITH_DESCRIPTION if description else _SEEDS_WITH_KEYWORDS
            labels = labels + weight * similar
        if description:
            labels = np.minimum(labels, description.ceiling(vectors).clip(-MAX_LOG_ODDS))
        pages["label"] = np.where(is_example, priors, labels)
        return teacher, prior_share

    def _by_description(self) -> Linear:
        description = self._spec.description
        direction = description.direction if description else np.zeros(VECTOR_SIZE)
        return Linear(np.zeros(1), _SLOPE * direction, -_SLOPE * float(self.threshold[0]))

    def _description_share(self, has_other_evidence: bool) -> float:
        if not self._spec.description:
            return 0
        return _BESIDE_CLASSIFIER if self._spec.has_classifier else 0.5 if has_other_evidence else 1


def _threshold(similarities: Array, sites: Array) -> float:
    """It follows the best pages, as broad topics have lower similarities than narrow ones; and the
    poor pages of the same sites, which show how far a page gets by a neighbouring subject."""
    best = np.argsort(similarities)[-_BEST_PAGES:]
    poor = np.quantile(similarities[np.isin(sites, sites[best])], _POOR_SHARE)
    between = _OF_THE_BEST * similarities[best].mean() + _OF_THE_POOR * poor
    return float(np.clip(between - _LENIENCY, _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD))
