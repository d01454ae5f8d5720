"""Why a page and its links have their scores."""

from dataclasses import dataclass

import numpy as np

from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.words import Array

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
    words = features.words
    ids, first, counts = np.unique(words.ids, return_index=True, return_counts=True)
    term_weights = model.term_weights.of(ids)
    order = np.argsort(-term_weights * np.log1p(counts))
    return (
        [words.spelling(first[n]) for n in order[:most] if term_weights[n] > _MIN_EFFECT],
        [words.spelling(first[n]) for n in order[::-1][:most] if term_weights[n] < -_MIN_EFFECT],
    )


def explain_links(model: FocusModel, features: PageFeatures, most: int) -> list[ExplainedLink]:
    """The best first, each with at most that many reasons."""
    if not features.links:
        return []
    if model.deepdeep and not model.keeps_evidence:
        assert features.deepdeep_scores is not None
        scores, terms = features.deepdeep_scores, model.deepdeep.terms(features.page, features.urls)
    else:
        evidence, _ = model.score_links([features])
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
