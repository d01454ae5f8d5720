"""The whole model of a focused crawl, which its workers share: pages, terms and links."""

from itertools import islice
from typing import Any, Self

import numpy as np

from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.deepdeep import DeepDeepModel
from dd_crawler.focus.model.keywords import Keywords
from dd_crawler.focus.model.link_model import LinkModel, score_of
from dd_crawler.focus.model.model_files import StoredModel, dense, sparse
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.relevance import RelevanceModel
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.updates import EXAMPLE, ModelUpdate
from dd_crawler.focus.model.words import Array

KIND = "link model"
_BEST_LINKS = 3  # a page's reward as a hub is the mean of this many of its new links'


class FocusModel:
    def __init__(self, spec: TopicSpec, deepdeep: DeepDeepModel | None = None) -> None:
        self.spec = spec
        self.deepdeep = deepdeep
        self.pages_learnt = 0  # pages
        self.term_weights = TermWeights()
        self.links = LinkModel(self.term_weights)
        self.relevance = RelevanceModel(
            Keywords(spec.keywords) if spec.keywords else None, self.term_weights
        )

    @property
    def keeps_evidence(self) -> bool:
        """A deep-deep model that is used as it stands scores each link once, on sight."""
        return self.spec.learns_links or not self.deepdeep

    @property
    def missing_examples(self) -> int:
        return len(self.spec.examples) - int(
            (self.relevance.sample.filled["role"] == EXAMPLE).sum()
        )

    def learn(self, updates: list[ModelUpdate]) -> None:
        self.pages_learnt += sum(not update.is_hub_reward for update in updates)
        links = self.links if self.spec.learns_links else None
        for regression, is_hub_reward in ((self.links.page, False), (self.links.hub, True)):
            led = [one for one in updates if one.evidence and one.is_hub_reward == is_hub_reward]
            if links and led:
                evidence = evidences.unpack([update.evidence for update in led])
                links.learn(regression, evidence, [update.score for update in led])
        texts = [(np.frombuffer(one.stems, "<u4"), one) for one in updates if one.stems]
        for stems, update in texts:
            self.relevance.sample.add(stems, update.prior, update.role)
            if update.probed:
                probed = np.frombuffer(update.probed, "<u4")
                self.term_weights.set_prior(probed, np.frombuffer(update.probed_weights, "<f4"))
        self.relevance.refresh(now=any(update.role == EXAMPLE for update in updates))
        if links:
            for stems, update in texts:
                links.statistics.learn(stems, update.score, self.term_weights)

    def score_links(self, batch: list[PageFeatures]) -> tuple[Array, list[ModelUpdate]]:
        """The evidence of all these pages' links, in order and with `score` set; and updates that
        give each page its reward as a hub."""
        parts = [page.evidence(self._score_of(page), self.term_weights) for page in batch]
        evidence = evidences.unpack([part.tobytes() for part in parts]).copy()
        reward = self.links.reward(evidence)
        evidence["score"] = score_of(reward)
        updates, values = [], iter(reward.tolist())
        for page in batch:
            links = zip(page.links, islice(values, len(page.links)), strict=True)
            new = sorted(value for link, value in links if link.url in page.first_seen)
            if page.own and page.score is not None and self.spec.learns_links:
                hub = sum(new[-_BEST_LINKS:]) / _BEST_LINKS
                updates.append(ModelUpdate(hub, evidence=page.own, is_hub_reward=True))
        return evidence, updates

    def _score_of(self, page: PageFeatures) -> float:
        return self.relevance.score(page.stems, None) if page.score is None else page.score

    def _arrays(self) -> dict[str, Array]:
        """Every array that is learnt, by its stored name. These names must never change."""
        links, relevance = self.links, self.relevance
        arrays = {
            "lifts.told": self.term_weights.prior,
            "lifts.strongest": self.term_weights.strongest,
            "lifts.learnt": self.term_weights.learnt,
            "topic.table": relevance.table,
            "topic.constants": relevance.constants,
            "topic.fitted": relevance.fitted,
            "sample.pages": relevance.sample.pages,
            "sample.offered": relevance.sample.offered,
            "lexicon.table": links.statistics.table,
            "lexicon.totals": links.statistics.totals,
        }
        for name, regression in (("page", links.page), ("beyond", links.hub)):
            arrays[f"{name}.weights"] = regression.weights
            arrays[f"{name}.doubt"] = regression.covariance
            arrays[f"{name}.keyed"] = regression.keyed
        return arrays | ({"given": self.deepdeep.weights} if self.deepdeep else {})

    def store(self) -> StoredModel:
        about: dict[str, Any] = {"aim": self.spec.to_stored(), "learnt": self.pages_learnt}
        about |= {"given": self.deepdeep.about} if self.deepdeep else {}
        return StoredModel(KIND, about, sparse(self._arrays()))

    @classmethod
    def restore(cls, stored: StoredModel) -> Self:
        about = stored.about
        model = cls(
            TopicSpec.from_stored(about["aim"]),
            DeepDeepModel(about["given"]) if "given" in about else None,
        )
        model.pages_learnt = about["learnt"]
        dense(stored.arrays, model._arrays())
        return model
