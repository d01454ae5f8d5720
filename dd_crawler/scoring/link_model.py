"""Predicts what a link leads to, and learns from each page that is fetched."""

from typing import NamedTuple

import numpy as np

from dd_crawler.scoring.evidence import NAME_WORDS, TRAIT_SLOTS, TRAITS
from dd_crawler.scoring.lexicon import Lexicon
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.odds import log_odds
from dd_crawler.scoring.regression import Regression
from dd_crawler.scoring.words import Array


class Start(NamedTuple):
    """A feature's weights before any learning."""

    page: float
    beyond: float = 0


FEATURES = {
    "base": Start(-3.6, -2),
    "anchor words": Start(1.2),
    "anchor length": Start(0.2),
    "folder words": Start(0.7),
    "passage": Start(0.4),
    "nearby words": Start(0.6),
    "position": Start(-0.3),
    "parents' scores": Start(0.8),
    "relevant parents": Start(0.1),
    "other parents": Start(-0.7),
    "path to it": Start(0, 1.5),
    "repeated by parents": Start(1.2),
    "passages that name it": Start(1.7),
    "passages above average": Start(2.1),
    "pages that name it": Start(1.7),
    "often named": Start(-0.3),
    "named in bursts": Start(0.3),
    "rare name": Start(0.8),
    "common name": Start(-0.5),
    "deep-deep's score": Start(0),
}
_BASE_DOUBT, _DOUBT = 2, 0.25
_WORD_DOUBT = 1
_KEYS = TRAIT_SLOTS * (len(TRAITS) + 1)
_KEY_TABLES = np.minimum(np.arange(len(TRAITS) + NAME_WORDS), len(TRAITS)) * TRAIT_SLOTS
_SITE = list(TRAITS).index("site")
_DISCOUNT = 0.45  # for each further step
_NEW_SITE_BONUS = 0.015


def score_of(worth: Array) -> Array:
    """From 0 to 3. The softmax between sites goes by differences, and this spreads the low end."""
    return np.asarray(3 * np.sqrt(worth))


class LinkModel:
    """`page` predicts the score of the page behind a link, and `beyond` the worth of its best new
    links. That worth has `beyond` in it too, so credit flows back through any number of hubs."""

    def __init__(self, lifts: Lifts) -> None:
        self.lifts = lifts
        self.lexicon = Lexicon()
        doubts = np.array([_BASE_DOUBT] + [_DOUBT] * (len(FEATURES) - 1))
        key_doubts = np.array([*TRAITS.values()] + [_WORD_DOUBT] * NAME_WORDS)
        self.page, self.beyond = (
            Regression(weights, doubts, key_doubts, _KEYS)
            for weights in np.array(list(FEATURES.values())).T
        )

    def features(self, evidence: Array) -> Array:
        """A column for each of FEATURES, in that order."""
        sightings, parents, words = evidence["sightings"], evidence["parents"], evidence["words"]
        length = np.maximum(1, np.count_nonzero(words, axis=1))
        columns = [
            np.ones(len(evidence)),
            np.tanh(self.lifts.of(words).sum(1) / np.sqrt(length) * 2.5),
            np.log(length),
            evidence["address"],
            evidence["context"] / sightings,
            evidence["near"] / sightings,
            evidence["position"] / sightings,
            parents / sightings,
            np.log1p(parents),
            np.log1p(np.maximum(0, sightings - parents)),
            evidence["scent"],
            np.log1p(evidence["stress"]),
            *self.lexicon.features(words, length),
            evidence["given"] / sightings,
        ]
        return np.column_stack(columns)

    def learn(self, regression: Regression, evidence: Array, outcomes: list[float]) -> None:
        regression.learn(self.features(evidence), _keys(evidence), outcomes)

    def worth(self, evidence: Array) -> Array:
        """The chance of a relevant page behind each link; failing that, what lies beyond it."""
        features, keys = self.features(evidence), _keys(evidence)
        chance = self.page.predict(features, keys)
        beyond = _DISCOUNT * self.beyond.predict(features, keys)
        novelty = _NEW_SITE_BONUS / (1 + 10 * self.page.experience(keys[:, _SITE]))
        return np.asarray(chance + (1 - chance) * (beyond + novelty))

    def terms(self, evidence: Array) -> dict[str, Array]:
        """What each feature and trait adds to the log-odds of each link's page, and of its hubs."""
        features, keys = self.features(evidence), _keys(evidence)
        keyed = self.page.keyed_terms(keys).T
        terms = dict(zip(FEATURES, (features * self.page.weights).T, strict=True))
        terms |= {f"same {trait} before": keyed[n] for n, trait in enumerate(TRAITS)}
        terms["same anchor words before"] = keyed[len(TRAITS) :].sum(0)
        terms["pages beyond it"] = _DISCOUNT * log_odds(self.beyond.predict(features, keys))
        return terms


def _keys(evidence: Array) -> Array:
    slots = np.concatenate([evidence["traits"], evidence["words"] % TRAIT_SLOTS], axis=1)
    return np.where(slots > 0, slots + _KEY_TABLES, 0)
