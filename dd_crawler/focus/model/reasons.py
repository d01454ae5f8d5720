"""Why a page and its links have their scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.page_scoring import evidence_with_names
from dd_crawler.focus.model.words import Array, Words, nfc

Reasons = list[tuple[str, float]]
_MIN_EFFECT = 0.02


@dataclass(frozen=True)
class ExplainedLink:
    url: str
    anchor: str
    score: float
    reasons: Reasons  # what sets it apart from the page's average link, the strongest first


def strongest_words(
    model: FocusModel, features: PageFeatures, most: int
) -> tuple[list[str], list[str]]:
    """The page's words that speak most for the topic, and most against it."""
    words = features.content[1]
    ids, first, counts = np.unique(words.ids, return_index=True, return_counts=True)
    term_weights = model.term_weights.of(ids)
    order = np.argsort(-term_weights * np.log1p(counts))
    return (
        [words.spelling(first[n]) for n in order[:most] if term_weights[n] > _MIN_EFFECT],
        [words.spelling(first[n]) for n in order[::-1][:most] if term_weights[n] < -_MIN_EFFECT],
    )


def learnt_words(
    model: FocusModel, texts: Iterable[str], most: int
) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
    """The words that the crawl has learnt to count most for the topic, and most against it, with
    their weights. The model has only their hashes, so `texts` from the crawl supply the spellings.
    """
    found: dict[int, str] = {}
    for text in texts:
        words = Words(nfc(text))
        ids, first = np.unique(words.ids, return_index=True)
        is_strong = np.abs(model.term_weights.learnt.take(ids)) > _MIN_EFFECT
        for stem, place in zip(ids[is_strong].tolist(), first[is_strong].tolist(), strict=True):
            spelling = words.spelling(place)
            found[stem] = min(found.get(stem, spelling), spelling, key=len)
    ranked = sorted((float(model.term_weights.learnt[stem]), word) for stem, word in found.items())
    return (
        [(word, weight) for weight, word in ranked[::-1][:most] if weight > 0],
        [(word, weight) for weight, word in ranked[:most] if weight < 0],
    )


def explain_links(
    model: FocusModel, features: PageFeatures, most: int, embedder: Embedder | None = None
) -> list[ExplainedLink]:
    """The best first, each with at most that many reasons."""
    if not features.links:
        return []
    if model.deepdeep and not model.keeps_evidence:
        assert features.deepdeep_scores is not None
        scores, terms = features.deepdeep_scores, model.deepdeep.terms(features.page, features.urls)
    else:
        evidence, _ = model.score_links(
            [features], evidence_with_names(model, [features], embedder)
        )
        scores, terms = evidence["score"], model.links.terms(evidence)
    names, table = list(terms), np.column_stack(list(terms.values()))
    table -= table.mean(0)

    def reasons(row: Array) -> Reasons:
        strongest = np.argsort(-np.abs(row))[:most]
        return [(names[n], float(row[n])) for n in strongest if abs(row[n]) > _MIN_EFFECT]

    links = [
        ExplainedLink(link.url, link.anchor, float(score), reasons(row))
        for link, score, row in zip(features.links, scores, table, strict=True)
    ]
    return sorted(links, key=lambda link: -link.score)
