"""The orders that dd-crawler's is compared with, as spiders on the same frontier."""

import json
from pathlib import Path
from typing import Any

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.records import Candidate, Lease
from dd_crawler.spiders.base import BaseSpider

_POINT = 30_000  # as steep between sites as dd-crawler's own scores


class BestFirst(BaseSpider):
    """A link is as good as the page that first had it."""

    name = "best-first"
    arguments = ("seeds", "page_clf")
    page_clf: str

    def prepare(self) -> None:
        super().prepare()
        self._classifier = PageClassifier.load(self.page_clf)

    def score_links(self, lease: Lease, page: Page, urls: list[str], score: float) -> list[float]:
        return [score] * len(urls)

    async def rank(self, lease: Lease, page: Page, urls: list[str]) -> list[Candidate]:
        score = float(self._classifier.score([page.text], [page.url])[0])
        return [
            Candidate(url, lease.candidate.depth + 1, int(value * _POINT))
            for url, value in zip(urls, self.score_links(lease, page, urls, score), strict=True)
        ]


class AnchorGrams(BestFirst):
    """Learns a page's score from the character n-grams of the link to it, as deep-deep does."""

    name = "anchor-n-grams"

    def prepare(self) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer
        from sklearn.linear_model import SGDRegressor

        super().prepare()
        self._hash = HashingVectorizer(analyzer="char", ngram_range=(3, 5), binary=True).transform
        # An intercept that moves would rank links by when they were found.
        self._model: Any = SGDRegressor(learning_rate="constant", eta0=0.1, fit_intercept=False)
        self._anchors: dict[str, str] = {}

    def score_links(self, lease: Lease, page: Page, urls: list[str], score: float) -> list[float]:
        self._model.partial_fit(
            self._hash([self._anchors.get(lease.candidate.url, "")]), [score - 0.5]
        )
        anchors = [page.links[url].text if url in page.links else "" for url in urls]
        self._anchors.update(zip(urls, anchors, strict=True))
        return self._model.predict(self._hash(anchors)).tolist() if urls else []


class Oracle(BaseSpider):
    """Is told how many links each URL is from a relevant page, and takes the nearest."""

    name = "oracle"
    arguments = ("seeds", "distances")
    distances: str

    def prepare(self) -> None:
        super().prepare()
        self._distances = json.loads(Path(self.distances).read_text())

    async def rank(self, lease: Lease, page: Page, urls: list[str]) -> list[Candidate]:
        depth = lease.candidate.depth + 1
        return [Candidate(url, depth, -_POINT * self._distances.get(url, 9)) for url in urls]
