"""The whole model of a focused crawl, which its workers share: pages, terms and links."""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.deepdeep import DeepDeepModel
from dd_crawler.focus.model.description import Description
from dd_crawler.focus.model.labels import Labels
from dd_crawler.focus.model.languages import Languages
from dd_crawler.focus.model.link_evidence import link_evidence
from dd_crawler.focus.model.link_model import LinkModel, score_of
from dd_crawler.focus.model.odds import MAX_LOG_ODDS, probability
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.relevance import RelevanceModel
from dd_crawler.focus.model.siblings import describe_lists, mark_waiting
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.term_weights import TermWeights
from dd_crawler.focus.model.updates import EXAMPLE, PAGE_LABEL, SITE_LABEL, ModelUpdate
from dd_crawler.focus.model.words import Array, BagOfWords

_BEST_LINKS = 3  # a page's reward as a hub is the mean of this many of its new links'
_FOREIGN = 0.1  # the share of its reward that a link into another language keeps
_SAME_TOPIC = 0.7  # correlation of the sample's labels before and after a change of topic


class FocusModel:
    def __init__(self, spec: TopicSpec, deepdeep: DeepDeepModel | None = None) -> None:
        self.deepdeep = deepdeep
        self.pages_learnt = 0
        self.changes = 0  # how many labels and new topics the user has given
        self.term_weights = TermWeights()
        self.links = LinkModel(self.term_weights)
        self.relevance = RelevanceModel(spec, self.term_weights)
        self.labels = Labels()
        self._set_spec(spec)

    def _set_spec(self, spec: TopicSpec) -> None:
        self.spec = spec
        wanted = [keyword for keyword in spec.keywords if keyword[0] != "-"]
        self.languages = Languages(
            " ".join([spec.description.wanted] if spec.description else wanted)
        )
        self.unmatched = {n for n, keyword in enumerate(spec.keywords) if keyword[0] != "-"}
        self.unmatched_since = self.pages_learnt
        self.aim_links()

    def aim_links(self) -> None:
        """Points the link model at the description, and away from what is unwanted."""
        if description := self.spec.description:
            self.links.names.topic[:] = description.direction - description.away / 2
        else:
            self.links.names.topic[:] = 0

    @property
    def keeps_evidence(self) -> bool:
        """A deep-deep model that is used as it stands scores each link once, on sight."""
        return self.spec.learns_links or not self.deepdeep

    @property
    def missing_examples(self) -> int:
        roles = self.relevance.sample.filled["role"]
        return len(self.spec.examples) - int((roles == EXAMPLE).sum())

    def learn(self, updates: list[ModelUpdate]) -> None:
        start = 0
        for end, update in enumerate(updates):
            if update.change:
                self._learn_pages(updates[start:end])
                self._apply(update)
                start = end + 1
        self._learn_pages(updates[start:])

    def _learn_pages(self, updates: list[ModelUpdate]) -> None:
        pages = [update for update in updates if not update.is_hub_reward]
        self.pages_learnt += len(pages)
        links = self.links if self.spec.learns_links else None
        if links:
            hubs = [update for update in updates if update.is_hub_reward]
            learn_pages = partial(links.learn_pages, by_classifier=self.spec.has_classifier)
            for learn, group in ((learn_pages, pages), (links.learn_hubs, hubs)):
                if led := [update for update in group if update.evidence]:
                    learn(evidences.unpack([one.evidence for one in led]), [o.score for o in led])
        for page in pages:
            if page.matched:
                self.unmatched -= set(np.frombuffer(page.matched, "<u2").tolist())
            if page.site:
                linked = np.frombuffer(page.linked_sites, "<u2")
                self.links.sites.learn(page.site, linked, page.score, page.is_seed)
        texts = [(np.frombuffer(page.stems, "<u4"), page) for page in pages if page.stems]
        for stems, page in texts:
            self.relevance.sample.add(page)
            self.languages.learn(page.language, stems)
            if page.probed:
                probed = np.frombuffer(page.probed, "<u4")
                self.term_weights.set_prior(probed, np.frombuffer(page.probed_weights, "<f4"))
        if self.relevance.refresh(now=any(page.role == EXAMPLE for _, page in texts)):
            self.fit_labels()
        if links:
            for stems, page in texts:
                links.statistics.learn(stems, page.score, self.term_weights)

    def _apply(self, update: ModelUpdate) -> None:
        assert update.change
        kind, *arguments = update.change
        if kind == PAGE_LABEL:
            key, slot, is_wanted = arguments
            self.labels.label_page(key, slot, is_wanted, update)
        elif kind == SITE_LABEL:
            self.labels.label_site(*arguments)
        else:
            self._change_topic(arguments[0], Description(*arguments[1]) if arguments[1] else None)
        self.changes += 1
        self.fit_labels()

    def _change_topic(self, keywords: list[str], description: Description | None) -> None:
        """The sample is labelled again from what it keeps of each page: stems and an embedding."""
        old, sample = self.spec, self.relevance.sample
        earlier = sorted({*old.earlier, *old.digests().values()})
        spec = replace(old, keywords=keywords, description=description, earlier=earlier)
        spec.from_seeds &= not spec.has_words
        self.relevance.set_topic(spec)
        if old.from_seeds and not spec.from_seeds:
            sample.demote_examples()
        if description and not (keywords or spec.has_classifier):
            sample.drop_unembedded()
        if keywords != old.keywords or old.from_seeds:
            matcher = self.relevance.keywords
            estimate = matcher.estimate if matcher else lambda _: -MAX_LOG_ODDS
            sample.set_priors(estimate)
            for text in self.labels.texts.values():
                text.prior = estimate(text.bag())
        before = sample.filled["label"].copy()
        self.term_weights.learnt[:] = 0
        self.relevance.refresh(now=True)
        if _correlation(before, sample.filled["label"]) < _SAME_TOPIC:
            self.links.forget()
        self._set_spec(spec)

    def fit_labels(self) -> None:
        """Follows each fit of the relevance model, and passes the words of both on to links."""
        self.labels.fit(
            self.relevance,
            lambda text: self._uncorrected(text.bag(), text.prior, text.embedding().astype("f4")),
        )
        table = self.relevance.table
        if len(ids := np.flatnonzero(table[:, 0] != 0)):
            weights = (table[ids, 1] + self.labels.weights_of(ids)) * table[ids, 0] ** 0.7
            self.term_weights.learn(ids, np.sign(weights) * np.abs(weights) ** 1.35)

    def _uncorrected(self, bag: BagOfWords, prior: float, embedding: Array | None) -> float:
        if self.spec.has_classifier:
            return self.relevance.beside_classifier(prior, embedding)
        return self.relevance.log_odds(bag, prior, embedding)

    def score_page(self, page: PageFeatures, prior: float, *, by_classifier: bool) -> float:
        """`prior` is the page's log-odds by the classifier, or else by the keywords."""
        if by_classifier:
            odds = self.relevance.beside_classifier(prior, page.embedding)
        else:
            odds = self.relevance.log_odds(page.top_terms, prior, page.embedding)
        if self.labels.texts:
            terms = self.relevance.vector_of(page.top_terms)
            odds += self.labels.correction(page.top_terms, terms, page.embedding)
        return self.labels.score(odds, page.key, page.site)

    def evidence_of(self, batch: list[PageFeatures]) -> Array:
        """The evidence of all these pages' links, in order."""
        pages = [page for page in batch if page.links]
        scores = [self._score_of(page) for page in pages]
        evidence = link_evidence(pages, scores, self.term_weights, self.languages.matter)
        evidence["topic_number"] = self.links.topic_number
        is_new = np.array([link.url in p.first_seen for p in batch for link in p.links], bool)
        name_weights = np.tanh(2 * self.term_weights.of(evidence["words"]).sum(1))
        describe_lists(evidence, name_weights, is_new & (evidence["in_prose"] == 0))
        return evidence

    def score_links(
        self, batch: list[PageFeatures], evidence: Array | None = None
    ) -> tuple[Array, list[ModelUpdate]]:
        """The pages' `evidence_of` with `score` set; and updates that give each page its reward as
        a hub."""
        evidence = self.evidence_of(batch) if evidence is None else evidence
        chance, reward = self.links.predict(evidence)
        if len(evidence):
            mark_waiting(evidence, self._steered(evidence, reward))
        evidence["score"] = self._link_scores(evidence, chance, reward)
        updates, values = [], iter(reward.tolist())
        for page in batch:
            links = zip(page.links, islice(values, len(page.links)), strict=True)
            new = sorted(value for link, value in links if link.url in page.first_seen)
            if page.own and page.score is not None and self.spec.learns_links:
                hub = sum(new[-_BEST_LINKS:]) / _BEST_LINKS
                updates.append(ModelUpdate(hub, evidence=page.own, is_hub_reward=True))
        return evidence, updates

    def rescore(self, evidence: Array) -> Array:
        """The scores of queued links."""
        return self._link_scores(evidence, *self.links.predict(evidence))

    def _link_scores(self, evidence: Array, chance: Array, reward: Array) -> Array:
        return score_of(self._steered(evidence, self.links.with_tries(evidence, chance, reward)))

    def _steered(self, evidence: Array, reward: Array) -> Array:
        """By the user's languages and labels, which the regressions do not learn."""
        if self.languages.matter:
            reward = (
                np.where(self.languages.are_foreign(evidence["language"]), _FOREIGN, 1) * reward
            )
        return self.labels.steer(evidence, reward) if self.labels else reward

    def _score_of(self, page: PageFeatures) -> float:
        """A worker that lacks the crawl's classifier guesses by the learnt words."""
        if page.score is not None:
            return page.score
        return float(probability(self.relevance.log_odds(page.top_terms, None, page.embedding)))


def _correlation(first: Array, second: Array) -> float:
    if len(first) < 3 or not (first.std() and second.std()):
        return 0
    return float(np.corrcoef(first, second)[0, 1])
