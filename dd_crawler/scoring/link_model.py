"""Predicts the relevance of the page behind a link, and learns from each page that is fetched."""

import numpy as np

from dd_crawler.scoring.evidence import ROUTE_TRAITS, TRAIT_SLOTS, TRAITS, route_of
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.odds import probability
from dd_crawler.scoring.words import WORD_SLOTS, Array

PRIOR = {
    "base": -2.5,
    "name": 1.4,
    "address": 0.7,
    "context": 0.8,
    "parents": 0.0,
    "relevant parents": 0.3,
    "other parents": -0.8,
    "stress": 0.7,
    "position": -0.4,
    "mentions": 0.8,
    "mentions above average": 1.5,
    "mentioning pages": 0.5,
    "rarity": 0.6,
    "spread": -1.0,
    "name words": 1.0,
    "given": 0.0,
    "anchor": 1.0,
    "section": 1.0,
    "place": 1.0,
    "folder": 1.0,
    "template": 1.0,
    "site": 1.0,
    "parent": 0.7,
    "ending": 1.0,
    "shape": 0.7,
    "word before": 0.7,
    "word after": 0.7,
}
K = {
    "var": 0.05,
    "bvar": 1.0,
    "drift": 1e-3,
    "resid": 0.0,
    "shrink": 2,
    "route": 1.0,
    "explore": 0.1,
    "mem": 60,
}
_LEXICON_MEMORY = 4000


class Tally:
    """The recent mean of a value, for each of many keys. Key 0 stands for none."""

    def __init__(self, slots: int) -> None:
        self.cells = np.zeros((slots, 2), np.float32)

    def add(self, keys: Array, weights: Array | float, values: Array | float) -> None:
        cells = self.cells[keys]
        cells[:, 0] += weights
        cells[:, 1] += values
        cells *= np.minimum(1, K["mem"] / (cells[:, :1] + 1e-9))
        self.cells[keys] = cells
        self.cells[0] = 0

    def mean(self, keys: Array, doubt: float) -> Array:
        cells = self.cells.take(keys, axis=0)
        return np.asarray(cells[..., 1] / (cells[..., 0] + doubt))


class LinkModel:
    def __init__(self, lifts: Lifts) -> None:
        self.lifts = lifts
        self.weights = np.array(list(PRIOR.values()))
        self._prior_doubt = np.diag([K["bvar"]] + [K["var"]] * (len(PRIOR) - 1))
        self.doubt = self._prior_doubt.copy()
        # For each stem: mentions, the lift around them, pages, and those pages' scores.
        self.lexicon = np.zeros((WORD_SLOTS, 4), np.float32)
        self.totals = np.zeros(4)
        self.traits = Tally(TRAIT_SLOTS * (len(TRAITS) + 1))
        self.routes = Tally(TRAIT_SLOTS * (ROUTE_TRAITS + 1))
        self.average = Tally(2)

    def features(self, evidence: Array) -> Array:
        sightings, parents = evidence["sightings"], evidence["parents"]
        words = evidence["words"]
        present = words > 0
        share = present / np.maximum(1, present.sum(1, keepdims=True))
        mentions, lift, pages, scores = np.moveaxis(self.lexicon.take(words, axis=0), 2, 0)
        all_mentions, all_lift, all_pages, all_scores = self.totals + 1e-9
        spread = (pages + 1) / (all_pages + 1)

        def per_word(values: Array) -> Array:
            return np.asarray(np.einsum("ij,ij->i", values, share))

        columns = [
            np.ones(len(evidence)),
            np.tanh(per_word(self.lifts.of(words)) * np.sqrt(present.sum(1)) * 2),
            evidence["address"],
            evidence["context"] / sightings,
            parents / sightings,
            np.log1p(parents),
            np.log1p(np.maximum(0, sightings - parents)),
            np.log1p(evidence["stress"]),
            evidence["position"] / sightings,
            per_word(lift / (mentions + 2)),
            per_word((lift - mentions * all_lift / all_mentions) / (mentions + 2)),
            per_word((scores - pages * all_scores / all_pages) / (pages + 2)) * 3,
            np.minimum(5, -np.log(np.where(present, spread, 1).min(1))) / 3,
            per_word(spread),
            per_word(self.traits.mean(_word_keys(words, len(TRAITS)), 1)) * 3,
            evidence["given"] / sightings,
        ]
        traits = self.traits.mean(_trait_keys(evidence["traits"]), K["shrink"]) * 3
        return np.column_stack([*columns, traits])

    def score(self, evidence: Array) -> Array:
        chance = probability(np.einsum("ij,j->i", self.features(evidence), self.weights))
        behind = self.routes.mean(_trait_keys(route_of(evidence)), 2).max(1) * K["route"]
        visits = self.traits.cells[_trait_keys(evidence["traits"])[:, TRAITS.index("site")], 0]
        return np.asarray(chance + (1 - chance) * (behind * 0.5 + K["explore"] / (1 + visits)))

    def learn_links(self, evidence: Array, scores: Array) -> None:
        for row, record, score in zip(self.features(evidence), evidence, scores, strict=True):
            chance = float(probability(row @ self.weights))
            spread = self.doubt @ row
            curvature = max(chance * (1 - chance), 0.05)
            gain = spread / (1 + curvature * (row @ spread))
            self.weights += gain * (score - chance)
            self.doubt -= curvature * np.outer(gain, spread)
            self.doubt += K["drift"] * (self._prior_doubt - self.doubt)
            one = np.array([1])
            self.average.add(one, 1, score)
            expected = K["resid"] * chance + (1 - K["resid"]) * self.average.mean(one, 0)[0]
            keys = [_trait_keys(record["traits"]), _word_keys(record["words"], len(TRAITS))]
            self.traits.add(np.concatenate(keys), 1, score - expected)
            self.routes.add(_trait_keys(route_of(record)), 1, 0)
            for route, hub in zip(record["route"], record["route_scores"].tolist(), strict=True):
                self.routes.add(_trait_keys(route), 1 - hub, (1 - hub) * score)

    def learn_words(self, text: Array, score: float) -> None:
        ids, which, counts = np.unique(text, return_inverse=True, return_counts=True)
        around = np.bincount(which, self.lifts.around(text, np.arange(len(text))), len(ids))
        mentions = counts**0.8  # a page that repeats a word is one witness, not many
        lift = around * mentions / counts
        rows = np.empty((len(ids), 4), np.float32)
        rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3] = mentions, lift, 1, score
        self.lexicon[ids] += rows
        self.totals += [*rows[:, :2].sum(0), 1, score]
        if self.totals[2] >= _LEXICON_MEMORY:
            self.lexicon /= 2
            self.totals /= 2


def _trait_keys(traits: Array) -> Array:
    return np.where(traits > 0, traits + np.arange(traits.shape[-1]) * TRAIT_SLOTS, 0)


def _word_keys(words: Array, table: int) -> Array:
    return np.where(words > 0, words % TRAIT_SLOTS + table * TRAIT_SLOTS, 0)
