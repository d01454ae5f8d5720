"""A page model that starts from keywords or examples, and improves from the crawl's own pages."""

import numpy as np

from dd_crawler.scoring.keywords import Keywords
from dd_crawler.scoring.lifts import Lifts
from dd_crawler.scoring.odds import log_odds, probability
from dd_crawler.scoring.words import WORD_SLOTS, Array, Bag, Words

T = {"lam": 1.0, "mix": 0.5, "kw": 1.0}
_PAGES = 250
_BAG = 400
SAMPLE = np.dtype(
    [("ids", "<u4", _BAG), ("counts", "u1", _BAG), ("verdict", "<f4"), ("given", "?")]
)


class Topic:
    def __init__(self, keywords: Keywords | None, lifts: Lifts) -> None:
        self.keywords, self._lifts = keywords, lifts
        self.sample = np.zeros(_PAGES, SAMPLE)
        self.counts = np.zeros(2, int)  # pages offered, and how many of them the last fit knew of
        self.weights = np.zeros(WORD_SLOTS, np.float32)
        self.rarity = np.zeros(WORD_SLOTS, np.float32)
        self.scale = np.array([-3.0, 1.0, 0.0])

    def verdict(self, words: Words) -> float:
        strength = max(0, self.keywords.strength(words)) if self.keywords else 0
        return strength**2 / (1 + strength**2)

    def add(self, bag: Bag, verdict: float, is_example: bool) -> None:
        offered = int(self.counts[0])
        self.counts[0] += 1
        place = offered if offered < _PAGES else offered * 97 % _PAGES
        if self.sample["given"][place]:
            return
        kept = np.argsort(-bag.counts, kind="stable")[:_BAG]
        padding = (0, _BAG - len(kept))
        counts = np.minimum(bag.counts[kept], 255)
        self.sample[place] = (
            np.pad(bag.ids[kept], padding),
            np.pad(counts, padding),
            verdict,
            is_example,
        )

    def refresh(self) -> None:
        if self.counts[0] > min(self.counts[1] * 1.1, self.counts[1] + 200):
            self.fit()

    def fit(self) -> None:
        self.counts[1] = self.counts[0]
        sample = self.sample[: self.counts[0]]
        n = len(sample)
        self._lifts.clear()
        if n:
            self._fit(sample, n)
        if self.keywords:
            unit = max(self._lifts.strongest.mean(), 1e-6)
            for ids, lift in self.keywords.stems():
                self._lifts.table[ids] += lift * unit * T["kw"]

    def _fit(self, sample: Array, n: int) -> None:
        rows, places = np.nonzero(sample["counts"])
        ids, cols, df = np.unique(
            sample["ids"][rows, places], return_inverse=True, return_counts=True
        )
        idf = np.log((n + 1) / (df + 0.5)) + 1
        self.scale[1] = np.log(n + 1) + 1
        self.rarity[:] = 0
        self.rarity[ids] = idf - self.scale[1]
        v = (1 + np.log(sample["counts"][rows, places].astype(float))) * idf[cols]
        v /= np.sqrt(np.bincount(rows, v * v, n))[rows]
        shared = df > 1
        keep = shared[cols]
        x = np.zeros((n, shared.sum()), np.float32)
        x[rows[keep], (shared.cumsum() - 1)[cols[keep]]] = v[keep]
        gram = x @ x.T
        np.fill_diagonal(gram, 0)
        given, y = sample["given"], sample["verdict"].copy()
        wanted = given & (y > 0.5)
        self.scale[2] = T["mix"] * n / (n + 10) if self.keywords else 1
        if not self.keywords and wanted.any():
            sim = gram[:, wanted].sum(1) / np.maximum(1, wanted.sum() - wanted)
            hi = (sim[wanted].mean() + np.quantile(sim, 0.8)) / 2
            lo = min(np.quantile(sim, 0.2), hi * 0.6)
            y = np.where(given, y, probability(6 * ((sim - lo) / (hi - lo + 1e-9) - 0.5)))
        t = log_odds(y, 0.03) + 3
        inverse = np.linalg.inv(gram + 1 + np.diag(1 + T["lam"] / np.where(given, 3, 1)))
        a = inverse @ t
        loo = t - a / inverse.diagonal()
        k = min(3, t.std() / (loo.std() + 1e-6)) if n > 5 else 1
        self.scale[0] = -3 + k * (a.sum() - loo.mean()) + t.mean()
        self.weights[:] = 0
        self.weights[ids[shared]] = w = k * (a @ x)
        self._lifts.set(ids[shared], w * idf[shared])

    def score(self, bag: Bag, verdict: float) -> float:
        bias, rarest, trust = self.scale
        v = (1 + np.log(bag.counts)) * (self.rarity[bag.ids] + rarest)
        z = bias + v @ self.weights[bag.ids] / (np.linalg.norm(v) + 1e-9)
        return float(probability(trust * z + (1 - trust) * log_odds(verdict, 0.03)))
