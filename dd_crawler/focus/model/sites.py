"""What is known of each site, by its hash as in evidence.CATEGORIES."""

import numpy as np

from dd_crawler.focus.model.evidence import CATEGORY_SLOTS
from dd_crawler.focus.model.words import Array

_PAIRS = 2**18
_FAIR_TRY = 10  # pages


class SiteStatistics:
    def __init__(self) -> None:
        # A site's vote for another is the best squared score among its pages that link there. So a
        # link in a footer counts once, however many pages have it.
        self.pair_votes = np.zeros(_PAIRS, np.float32)
        self.votes = np.zeros(CATEGORY_SLOTS, np.float32)
        self.pages = np.zeros(CATEGORY_SLOTS, np.float32)
        self.has_seed = np.zeros(CATEGORY_SLOTS, np.uint8)

    def learn(self, site: int, linked: Array, score: float, is_seed: bool) -> None:
        self.pages[site] += 1
        self.has_seed[site] |= is_seed
        if len(linked):
            pairs = (linked.astype(int) * 40503 + site) % _PAIRS
            gains = np.maximum(0, score**2 - self.pair_votes[pairs])
            self.pair_votes[pairs] += gains
            self.votes[linked] += gains

    def owed(self, sites: Array) -> Array:
        """1 for a seed's site that has not been tried, falling to 0 as its pages are fetched."""
        return np.asarray(self.has_seed.take(sites) * np.exp(self.pages.take(sites) / -_FAIR_TRY))
