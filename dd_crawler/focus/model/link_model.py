"""Predicts what a link leads to, and learns from each page that is fetched."""

from typing import NamedTuple

import numpy as np

from dd_crawler.focus.model.evidence import CATEGORIES, CATEGORY_SLOTS, NAME_WORDS, SITE, URL_FORMS
from dd_crawler.focus.model.name_model import NameModel
from dd_crawler.focus.model.odds import log_odds, probability
from dd_crawler.focus.model.regression import OnlineLogisticRegression
from dd_crawler.focus.model.siblings import SiblingOutcomes
from dd_crawler.focus.model.sites import SiteStatistics
from dd_crawler.focus.model.term_statistics import TermStatistics
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.words import Array


class InitialWeights(NamedTuple):
    """A feature's weights in the two regressions, before any learning."""

    page: float
    hub: float = 0


# Model files have the weights in this order: add new features at the end.
FEATURES = {
    "base": InitialWeights(-3.8, -3),
    "anchor words": InitialWeights(0.8, 0.5),
    "anchor length": InitialWeights(0.2),
    "folder words": InitialWeights(0.6),
    "passage": InitialWeights(0.8),
    "nearby words": InitialWeights(0.7),
    "position": InitialWeights(-0.3),
    "parents' scores": InitialWeights(0.7),
    "relevant parents": InitialWeights(0.3),
    "other parents": InitialWeights(-1),
    "path to it": InitialWeights(-0.2, 1),
    "repeated by parents": InitialWeights(0.2),
    "passages that name it": InitialWeights(1.6),
    "passages above average": InitialWeights(2),
    "pages that name it": InitialWeights(1.4),
    "often named": InitialWeights(-0.4),
    "named in bursts": InitialWeights(0.5),
    "rare name": InitialWeights(0.8),
    "common name": InitialWeights(-0.7),
    "deep-deep's score": InitialWeights(0),
    "good pages in its list": InitialWeights(2),
    "good pages with its URL's shape": InitialWeights(0.8),
    "good pages in nearby lists": InitialWeights(1.4),
    "good pages on its site": InitialWeights(-0.2, 1),
    "good pages behind its neighbours": InitialWeights(0, 1.5),
    "poor pages in its list": InitialWeights(-1.8),
    "poor pages with its URL's shape": InitialWeights(-0.3),
    "poor pages in nearby lists": InitialWeights(-0.8),
    "poor pages on its site": InitialWeights(0.1, -0.5),
    "poor pages behind its neighbours": InitialWeights(0, -1),
    "its list's words": InitialWeights(0.8),
    "its list's length": InitialWeights(0.7),
    "relevant sites link to its site": InitialWeights(0.1, 2.5),
    "steps from a seed": InitialWeights(-0.1, -0.5),
    "its URL's depth": InitialWeights(-0.1, -0.4),
    "in a sentence": InitialWeights(0, 0.3),
    "only listed by parents": InitialWeights(-0.5),
    "anchor's meaning": InitialWeights(1.1, 0.7),
    "anchors of like meaning": InitialWeights(1.4),
    "anchor was embedded": InitialWeights(-0.3, -0.3),
    "in a menu or footer": InitialWeights(-2, -2),
}
_BIAS_VARIANCE, _VARIANCE = 2, 0.6
_WORD_VARIANCE = 1
# A table of keys for each category, one for all the words of names, and one for each URL form.
_WORDS = slice(len(CATEGORIES), len(CATEGORIES) + NAME_WORDS)
_TABLES = np.array(
    [*range(_WORDS.start), *[_WORDS.start] * NAME_WORDS]
    + [_WORDS.start + 1 + n for n in range(len(URL_FORMS))]
)
_DISCOUNT = 0.85  # for each further step
_BY_TOPIC = (
    "passage_weight",
    "nearby_weight",
    "name_frequency",
    "path_score",
    "folder_weight",
    "list_weight",
)
_UNKNOWN_SCORE = 0.3
# A classifier gives many wanted pages middling scores, and a list must not be given up for those.
_SHARPNESS, _CLASSIFIERS_CAUTION = 1.7, 1.4  # on log-odds
_NEW_SITE_BONUS = 0.015
_SEED_SITE_BONUS = 0.2
_FIRST_LINK_BONUS, _WAITING_PENALTY = 0.5, 0.5


def score_of(reward: Array) -> Array:
    """A link's score, from 0 to 3. The root spreads out low rewards, for the sites' softmax."""
    return np.asarray(3 * np.sqrt(reward))


class LinkModel:
    """Two regressions. `page` predicts the score of the page behind a link, and `hub` the reward
    of that page's best new links. Rewards include `hub`, so credit flows back along any path."""

    def __init__(self, term_weights: TermWeights) -> None:
        self.term_weights = term_weights
        self.statistics = TermStatistics()
        self.siblings = SiblingOutcomes()
        self.sites = SiteStatistics()
        self.names = NameModel()
        self.topic_number = 0
        self.discount, self.tries_lists = _DISCOUNT, True
        variances = np.array([_BIAS_VARIANCE] + [_VARIANCE] * (len(FEATURES) - 1))
        key_variances = np.array(
            [*CATEGORIES.values(), *[_WORD_VARIANCE] * NAME_WORDS, *URL_FORMS.values()]
        )
        keys = (_TABLES[-1] + 1) * CATEGORY_SLOTS
        page, hub = np.array(list(FEATURES.values())).T
        self.page = OnlineLogisticRegression(page, variances, key_variances, keys)
        self.hub = OnlineLogisticRegression(hub, variances, key_variances, keys)

    def features(self, evidence: Array) -> Array:
        """A column for each of FEATURES, in that order."""
        if self.topic_number:
            evidence = _without_earlier_topics(evidence, self.topic_number)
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
            *self.siblings.features(evidence),
            evidence["list_weight"],
            np.log1p(evidence["list_size"], dtype=float) / 3,
            np.log1p(self.sites.votes.take(evidence["categories"][:, SITE])),
            np.log(np.maximum(1, evidence["depth"]), dtype=float) - 1,
            np.log1p(evidence["url_depth"], dtype=float) - 1,
            evidence["in_prose"],
            np.log1p(evidence["name_frequency"]) * (evidence["in_prose"] == 0),
            *self.names.features(evidence),
            evidence["in_frame"],
        ]
        return np.array(columns, float).T

    def learn_pages(self, evidence: Array, scores: list[float], *, by_classifier: bool) -> None:
        odds = _SHARPNESS * log_odds(np.array(scores)) + by_classifier * _CLASSIFIERS_CAUTION
        outcomes = probability(odds).tolist()
        self.page.learn(self.features(evidence), _keys(evidence), outcomes)
        self.siblings.learn(evidence, outcomes)
        self.names.learn(evidence, outcomes)

    def learn_hubs(self, evidence: Array, rewards: list[float]) -> None:
        self.hub.learn(self.features(evidence), _keys(evidence), rewards)

    def predict(self, evidence: Array) -> tuple[Array, Array]:
        """The chance that each link's page is relevant; and its reward, which adds the discounted
        reward beyond it and a bonus for a site that has had few tries."""
        features, keys = self.features(evidence), _keys(evidence)
        chance = self.page.predict(features, keys)
        beyond = self.discount * self.hub.predict(features, keys)
        beyond += _NEW_SITE_BONUS / (1 + 10 * self.page.precision(keys[:, SITE]))
        beyond += _SEED_SITE_BONUS * self.sites.owed(evidence["categories"][:, SITE])
        return chance, chance + (1 - chance) * np.minimum(1, beyond)

    def with_tries(self, evidence: Array, chance: Array, reward: Array) -> Array:
        """A list's first link also tells what the rest are like, so it goes ahead, the more so the
        longer the list. The others fall back until the list has been tried."""
        if not self.tries_lists:
            return reward
        untried = 1 / (1 + self.siblings.tried_in_list(evidence)) ** 2
        size = np.log(np.maximum(1, evidence["list_size"]), dtype=float)
        bonus = np.minimum(1, _FIRST_LINK_BONUS * size * chance)
        change = np.where(evidence["waits"], -_WAITING_PENALTY * reward, bonus)
        return np.asarray(reward + untried * (1 - reward) * change)

    def forget(self) -> None:
        """Forgets which links were good, for a new topic. What makes a link good stays."""
        self.statistics, self.siblings = TermStatistics(), SiblingOutcomes()
        self.names = NameModel()
        self.topic_number = self.topic_number % 255 + 1
        for array in (self.page.keyed, self.hub.keyed, self.sites.votes, self.sites.pair_votes):
            array[:] = 0

    def terms(self, evidence: Array) -> dict[str, Array]:
        """What each feature adds to each link's log-odds, by a name that users can read."""
        features, keys = self.features(evidence), _keys(evidence)
        keyed = self.page.keyed_terms(keys).T
        terms = dict(zip(FEATURES, (features * self.page.weights).T, strict=True))
        terms |= {f"same {name} before": keyed[n] for n, name in enumerate(CATEGORIES)}
        terms |= {f"same {name} before": keyed[n] for n, name in enumerate(URL_FORMS, _WORDS.stop)}
        terms["same anchor words before"] = keyed[_WORDS].sum(0)
        terms["pages beyond it"] = self.discount * log_odds(self.hub.predict(features, keys))
        return terms


def _without_earlier_topics(evidence: Array, topic_number: int) -> Array:
    """What its parents said of an earlier topic is no evidence for a link under this one."""
    evidence, is_stale = evidence.copy(), evidence["topic_number"] != topic_number
    for name in _BY_TOPIC:
        evidence[name][is_stale] = 0
    evidence["parents"][is_stale] = _UNKNOWN_SCORE * evidence["sightings"][is_stale]
    return evidence


def _keys(evidence: Array) -> Array:
    parts = evidence["categories"], evidence["words"] % CATEGORY_SLOTS, evidence["url_forms"]
    slots = np.concatenate(parts, axis=1)
    return np.where(slots > 0, slots + _TABLES * CATEGORY_SLOTS, 0)
