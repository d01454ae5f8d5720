"""Predicts what a link leads to, and learns from each page that is fetched."""

import numpy as np

from dd_crawler.scoring.evidence import NAME_WORDS, TRAIT_SLOTS, TRAITS
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.regression import Regression
from dd_crawler.scoring.words import WORD_SLOTS, Array

PRIOR = {
    "base": -3.6,
    "name": 1.2,
    "address": 0.7,
    "context": 0.4,
    "near": 0.6,
    "parents": 0.8,
    "relevant parents": 0.1,
    "other parents": -0.7,
    "scent": 0,
    "stress": 1.2,
    "position": -0.3,
    "mentions": 1.7,
    "mentions above average": 2.1,
    "mentioning pages": 1.7,
    "rarity": 0.8,
    "spread": -0.5,
    "x2": -0.3,
    "x4": 0.3,
    "x5": 0.2,
    "given": 0.0,
}
DOUBTS = {
    "anchor": 1,
    "place": 1,
    "folder": 1,
    "template": 0.5,
    "site": 1,
    "parent": 0.5,
    "ending": 0.3,
    "shape": 0.3,
    "word before": 0.2,
    "word after": 0.2,
    "words": 0.5,
}
K = {
    "var": 0.3,
    "bvar": 2,
    "explore": 0.03,
    "gamma": 0.5,
    "hb": -2.0,
    "hv": 0.2,
    "hk": 1.0,
    "pow": 0.5,
    "scale": 3.0,
    "namek": 2,
    "sh": 4,
    "sh2": 3,
    "damp": 0.8,
    "top": 3,
    "hs": 1.0,
    "fade": 0.8,
}
_LEXICON_MEMORY = 4000
_KEYS = TRAIT_SLOTS * (len(TRAITS) + 1)
_KEY_TABLES = np.minimum(np.arange(len(TRAITS) + NAME_WORDS), len(TRAITS)) * TRAIT_SLOTS


class LinkModel:
    def __init__(self, lifts: Lifts) -> None:
        self.lifts = lifts
        key_doubts = np.array([DOUBTS[t] for t in TRAITS] + [DOUBTS["words"]] * NAME_WORDS)
        doubts = np.array([K["bvar"]] + [K["var"]] * (len(PRIOR) - 1))
        self.page = Regression(np.array(list(PRIOR.values())), doubts, key_doubts, _KEYS)
        hub = np.array([{"base": K["hb"], "scent": K["hs"]}.get(name, 0) for name in PRIOR])
        doubts[1:] = K["hv"]
        self.beyond = Regression(hub, doubts, key_doubts * K["hk"], _KEYS)
        # For each stem: pages, those pages' scores, mentions, and the lift around the mentions.
        self.lexicon = np.zeros((WORD_SLOTS, 4), np.float32)
        self.totals = np.zeros(4)

    def features(self, evidence: Array) -> Array:
        sightings, parents = evidence["sightings"], evidence["parents"]
        words = evidence["words"]
        present = words > 0
        count = np.maximum(1, present.sum(1))
        pages, scores, mentions, lift = np.moveaxis(self.lexicon.take(words, axis=0), 2, 0)
        all_pages, all_scores, all_mentions, all_lift = self.totals + 1e-9
        spread = (pages + 1) / (all_pages + 1)
        lifts = self.lifts.of(words)

        def per_word(values: Array) -> Array:
            return np.asarray(np.einsum("ij,ij->i", values, present) / count)

        columns = [
            np.ones(len(evidence)),
            np.tanh(per_word(lifts) * np.sqrt(count) * K["namek"]),
            evidence["address"],
            evidence["context"] / sightings,
            evidence["near"] / sightings,
            parents / sightings,
            np.log1p(parents),
            np.log1p(np.maximum(0, sightings - parents)),
            evidence["scent"],
            np.log1p(evidence["stress"]),
            evidence["position"] / sightings,
            per_word(lift / (mentions + K["sh"])),
            per_word((lift - mentions * all_lift / all_mentions) / (mentions + K["sh"])),
            per_word((scores - pages * all_scores / all_pages) / (pages + K["sh2"])) * 3,
            np.minimum(5, -np.log(np.where(present, spread, 1).min(1))) / 3,
            per_word(spread),
            np.log1p(np.where(present, scores, 999).min(1)) / 3,
            per_word(np.log((mentions + 1) / (pages + 1))),
            np.log(count),
            evidence["given"] / sightings,
        ]
        return np.column_stack(columns)

    def worth(self, evidence: Array) -> Array:
        features, keys = self.features(evidence), keys_of(evidence)
        chance = self.page.predict(features, keys)
        seen = self.page.keyed.take(keys[:, TRAITS.index("site")], axis=0)[:, 0]
        beyond = K["gamma"] * self.beyond.predict(features, keys) + K["explore"] / (1 + 10 * seen)
        return np.asarray(chance + (1 - chance) * beyond)

    def score(self, evidence: Array) -> Array:
        return self.worth(evidence) ** K["pow"] * K["scale"]

    def learn_words(self, text: Array, score: float) -> None:
        ids, which, counts = np.unique(text, return_inverse=True, return_counts=True)
        around = np.bincount(which, self.lifts.around(text, np.arange(len(text))), len(ids))
        mentions = counts ** K["damp"]  # a page that repeats a word is one witness, not many
        rows = np.empty((len(ids), 4), np.float32)
        rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3] = (
            1,
            score,
            mentions,
            around * mentions / counts,
        )
        self.lexicon[ids] += rows
        self.totals += [1, score, *rows[:, 2:].sum(0)]
        if self.totals[0] >= _LEXICON_MEMORY:
            self.lexicon /= 2
            self.totals /= 2


def keys_of(evidence: Array) -> Array:
    slots = np.concatenate([evidence["traits"], evidence["words"] % TRAIT_SLOTS], axis=1)
    return np.where(slots > 0, slots + _KEY_TABLES, 0)
