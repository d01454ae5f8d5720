"""Predicts what a link leads to, and learns from each page that is fetched."""

from typing import NamedTuple

import numpy as np

from dd_crawler.focus.model.evidence import CATEGORIES, CATEGORY_SLOTS, NAME_WORDS
from dd_crawler.focus.model.odds import log_odds
from dd_crawler.focus.model.regression import OnlineLogisticRegression
from dd_crawler.focus.model.term_statistics import TermStatistics
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.words import Array


class InitialWeights(NamedTuple):
    """A feature's weights in the two regressions, before any learning."""

    page: float
    hub: float = 0


FEATURES = {
    "base": InitialWeights(-3.6, -2),
    "anchor words": InitialWeights(1.2),
    "anchor length": InitialWeights(0.2),
    "folder words": InitialWeights(0.7),
    "passage": InitialWeights(0.4),
    "nearby words": InitialWeights(0.6),
    "position": InitialWeights(-0.3),
    "parents' scores": InitialWeights(0.8),
    "relevant parents": InitialWeights(0.1),
    "other parents": InitialWeights(-0.7),
    "path to it": InitialWeights(0, 1.5),
    "repeated by parents": InitialWeights(1.2),
    "passages that name it": InitialWeights(1.7),
    "passages above average": InitialWeights(2.1),
    "pages that name it": InitialWeights(1.7),
    "often named": InitialWeights(-0.3),
    "named in bursts": InitialWeights(0.3),
    "rare name": InitialWeights(0.8),
    "common name": InitialWeights(-0.5),
    "deep-deep's score": InitialWeights(0),
}
_BIAS_VARIANCE, _VARIANCE = 2, 0.25
_WORD_VARIANCE = 1
_KEYS = CATEGORY_SLOTS * (len(CATEGORIES) + 1)
_KEY_TABLES = np.minimum(np.arange(len(CATEGORIES) + NAME_WORDS), len(CATEGORIES)) * CATEGORY_SLOTS
_SITE = list(CATEGORIES).index("site")
_DISCOUNT = 0.45  # for each further step
_NEW_SITE_BONUS = 0.015


def score_of(reward: Array) -> Array:
    """A link's score, from 0 to 3. The root spreads out low rewards, for the sites' softmax."""
    return np.asarray(3 * np.sqrt(reward))


class LinkModel:
    """Two regressions. `page` predicts the score of the page behind a link, and `hub` the reward
    of that page's best new links. Rewards include `hub`, so credit flows back along any path."""

    def __init__(self, term_weights: TermWeights) -> None:
        self.term_weights = term_weights
        self.statistics = TermStatistics()
        variances = np.array([_BIAS_VARIANCE] + [_VARIANCE] * (len(FEATURES) - 1))
        key_variances = np.array([*CATEGORIES.values()] + [_WORD_VARIANCE] * NAME_WORDS)
        self.page, self.hub = (
            OnlineLogisticRegression(weights, variances, key_variances, _KEYS)
            for weights in np.array(list(FEATURES.values())).T
        )

    def features(self, evidence: Array) -> Array:
        """A column for each of FEATURES, in that order."""
        sightings, parents, words = evidence["sightings"], evidence["parents"], evidence["words"]
        length = np.maximum(1, np.count_nonzero(words, axis=1))
        columns = [
            np.ones(len(evidence)),
            np.tanh(self.term_weights.of(words).sum(1) / np.sqrt(length) * 2.5),
            np.log(length),
            evidence["folder_weight"],
            evidence["passage_weight"] / sightings,
            evidence["nearby_weight"] / sightings,
            evidence["position"] / sightings,
            parents / sightings,
            np.log1p(parents),
            np.log1p(np.maximum(0, sightings - parents)),
            evidence["path_score"],
            np.log1p(evidence["name_frequency"]),
            *self.statistics.features(words, length),
            evidence["deepdeep_score"] / sightings,
        ]
        return np.column_stack(columns)

    def learn(
        self, regression: OnlineLogisticRegression, evidence: Array, outcomes: list[float]
    ) -> None:
        regression.learn(self.features(evidence), _keys(evidence), outcomes)

    def reward(self, evidence: Array) -> Array:
        """The chance that each link's page is relevant, plus the discounted reward beyond it."""
        features, keys = self.features(evidence), _keys(evidence)
        chance = self.page.predict(features, keys)
        hub = _DISCOUNT * self.hub.predict(features, keys)
        novelty = _NEW_SITE_BONUS / (1 + 10 * self.page.precision(keys[:, _SITE]))
        return np.asarray(chance + (1 - chance) * (hub + novelty))

    def terms(self, evidence: Array) -> dict[str, Array]:
        """What each feature adds to each link's log-odds, by a name that users can read."""
        features, keys = self.features(evidence), _keys(evidence)
        keyed = self.page.keyed_terms(keys).T
        terms = dict(zip(FEATURES, (features * self.page.weights).T, strict=True))
        terms |= {f"same {category} before": keyed[n] for n, category in enumerate(CATEGORIES)}
        terms["same anchor words before"] = keyed[len(CATEGORIES) :].sum(0)
        terms["pages beyond it"] = _DISCOUNT * log_odds(self.hub.predict(features, keys))
        return terms


def _keys(evidence: Array) -> Array:
    slots = np.concatenate([evidence["categories"], evidence["words"] % CATEGORY_SLOTS], axis=1)
    return np.where(slots > 0, slots + _KEY_TABLES, 0)
