"""Why a page and its links have their scores."""

from dataclasses import dataclass

import numpy as np

from dd_crawler.scoring.focus import Focus
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.words import Array

Reasons = list[tuple[str, float]]
_FAINTEST = 0.02


@dataclass(frozen=True)
class ExplainedLink:
    url: str
    anchor: str
    score: float
    reasons: Reasons  # what sets it apart from the page's average link, the strongest first


def telling_words(focus: Focus, reading: Reading, most: int) -> tuple[list[str], list[str]]:
    """The page's words that speak most for the topic, and most against it."""
    words = reading.words
    ids, first, counts = np.unique(words.ids, return_index=True, return_counts=True)
    lifts = focus.lifts.of(ids)
    order = np.argsort(-lifts * np.log1p(counts))
    return (
        [words.spelling(first[n]) for n in order[:most] if lifts[n] > _FAINTEST],
        [words.spelling(first[n]) for n in order[::-1][:most] if lifts[n] < -_FAINTEST],
    )


def explain_links(focus: Focus, reading: Reading, most: int) -> list[ExplainedLink]:
    """The best first, each with at most that many reasons."""
    if not reading.links:
        return []
    if focus.given and not focus.keeps_evidence:
        assert reading.given is not None
        scores, terms = reading.given, focus.given.terms(reading.page, reading.urls)
    else:
        evidence, _ = focus.weigh([reading])
        scores, terms = evidence["merit"], focus.links.terms(evidence)
    names, table = list(terms), np.column_stack(list(terms.values()))
    table -= table.mean(0)

    def reasons(row: Array) -> Reasons:
        strongest = np.argsort(-np.abs(row))[:most]
        return [(names[n], float(row[n])) for n in strongest if abs(row[n]) > _FAINTEST]

    links = [
        ExplainedLink(link.url, link.anchor, float(score), reasons(row))
        for link, score, row in zip(reading.links, scores, table, strict=True)
    ]
    return sorted(links, key=lambda link: -link.score)
