"""Scoring sampled pages by the model as it is now, and saying why."""

from collections.abc import Iterable
from html import escape

import numpy as np

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.changes import final_scores, label_page
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_features import PageFeatures, name_in_title
from dd_crawler.focus.model.reasons import strongest_words
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.model.words import BagOfWords
from dd_crawler.focus.review.sample import SampledPage, keywords_digest

_WORDS_FOR, _WORDS_AGAINST = 6, 3
_LATEST_HEADING = 150  # characters into the text


class ReviewedPage:
    """A sampled page with its features. What the sample has of the whole page is used where it
    still holds, as only the start of the text is left."""

    def __init__(self, sampled: SampledPage) -> None:
        self.sampled = sampled
        self.text = sampled.text
        html = f"<title>{escape(sampled.title)}</title><p>{escape(self.text)}"
        self.features = features = PageFeatures(Page(sampled.url, html), ())
        self.key, self.site = features.key, features.site
        self.score: float | None = None
        features.fingerprint = bytes.fromhex(self.key)
        if sampled.term_ids:
            counts = np.frombuffer(sampled.term_counts, "<f4").astype(float)
            features.top_terms = BagOfWords(np.frombuffer(sampled.term_ids, "<u4"), counts)
        if sampled.embedding:
            features.embedding = np.frombuffer(sampled.embedding, "<f2").astype(np.float32)

    @property
    def is_known(self) -> bool:
        """False for a labelled URL whose page is not at hand."""
        return bool(self.sampled.term_ids or self.text)

    @property
    def text_after_heading(self) -> str:
        """Without the menus that come before the title's words are repeated."""
        heading = name_in_title(self.sampled.title)
        start = self.text.rfind(heading, 0, _LATEST_HEADING + len(heading))
        rest = self.text[start + len(heading) :] if heading and start >= 0 else ""
        return rest.lstrip(" ¶") if rest[:1] == " " else self.text

    def _keywords_prior(self, model: FocusModel, digest: str) -> float | None:
        sampled, keywords = self.sampled, model.relevance.keywords
        if sampled.classifier_score is not None or not keywords:
            return None
        if sampled.prior is None or sampled.prior_of != digest:
            sampled.prior, sampled.prior_of = keywords.match(self.features)[0], digest
        return sampled.prior

    def rescore(self, model: FocusModel, digest: str) -> None:
        """`digest` is that of the model's keywords."""
        prior = self._keywords_prior(model, digest)
        if not self.is_known:
            label = model.labels.pages.get(self.key)
            self.score = float(label[0]) if label else None
        elif prior is None or self.key in model.spec.examples:
            self.features.score = self.sampled.classifier_score
            self.score = final_scores(model, [self.features])[0]
        else:
            self.score = model.score_page(self.features, prior, by_classifier=False)

    def label_update(self, model: FocusModel, is_wanted: bool | None) -> ModelUpdate:
        self.features.score = self.sampled.classifier_score
        update = label_page(model, self.features, is_wanted)
        if (prior := self._keywords_prior(model, keywords_digest(model.spec))) is not None:
            update.prior = prior
        return update

    def reasons(self, model: FocusModel) -> list[str]:
        reasons, embedding = [], self.features.embedding
        if label := model.labels.pages.get(self.key):
            reasons.append(f"marked {label_name(label[0])}")
        elif self.site in model.labels.sites:
            reasons.append(f"its site is marked {label_name(model.labels.sites[self.site])}")
        if self.sampled.classifier_score is not None:
            reasons.append(f"the classifier gives {self.sampled.classifier_score:.2f}")
        if (description := model.spec.description) and embedding is not None:
            reasons.append(f"similarity to the topic {embedding @ description.direction:.2f}")
        wanted, unwanted = map(without_numbers, strongest_words(model, self.features, _WORDS_FOR))
        for side, words in (("for", wanted), ("against", unwanted[:_WORDS_AGAINST])):
            reasons += [f"{side}: {', '.join(words)}"] if words else []
        return reasons or ["none of the topic's words"]


def without_numbers(words: Iterable[str]) -> list[str]:
    """The number of a chapter or a year tells a reader nothing."""
    return [word for word in words if not word.isdigit()]


def label_name(is_wanted: bool | None) -> str | None:
    return None if is_wanted is None else "wanted" if is_wanted else "unwanted"
