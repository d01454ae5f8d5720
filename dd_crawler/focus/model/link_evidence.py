"""The evidence for the links of a batch of pages. A page has few new links, and an array operation
costs much the same for six as for a hundred, so all that can be is done for the whole batch."""

import numpy as np

from dd_crawler.focus.model.evidence import (
    CATEGORY_SLOTS,
    EVIDENCE,
    NAME_WORDS,
    PARENT,
    categories_of,
    unpack,
    url_forms_of,
)
from dd_crawler.focus.model.languages import languages_of_links
from dd_crawler.focus.model.links import Link, names_of
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.term_weights import NEARBY, PASSAGE, TermWeights
from dd_crawler.focus.model.words import Array

_PATH_DECAY = 0.8  # from one step to the next
_NAMES_AT_ONCE = 500  # which bounds the length of their text
_WINDOW = np.arange(2 * PASSAGE)
_MARGIN = np.zeros(PASSAGE, np.uint32)


def link_evidence(
    pages: list[PageFeatures], scores: list[float], term_weights: TermWeights, with_languages: bool
) -> Array:
    """A record for each link, in order. Each of the pages has some links, and one of `scores`."""
    sizes = [len(page.links) for page in pages]
    evidence = np.zeros(sum(sizes), EVIDENCE)
    if not pages:
        return evidence
    links = [link for page in pages for link in page.links]
    for start in range(0, len(links), _NAMES_AT_ONCE):
        part = slice(start, start + _NAMES_AT_ONCE)
        _add_names(evidence[part], links[part], term_weights)
    _add_parents(evidence, pages, np.array(scores), sizes)
    _add_text(evidence, pages, sizes, term_weights)

    sourced = [(link, page.page.url) for page in pages for link in page.links]
    evidence["categories"][:, :-2] = [categories_of(link, url) for link, url in sourced]
    forms = np.array([url_forms_of(link.url, url) for link, url in sourced])
    evidence["url_forms"], evidence["url_depth"] = forms[:, :-1], forms[:, -1]
    evidence["in_prose"] = [link.in_prose for link in links]
    evidence["in_frame"] = [link.in_frame for link in links]
    if with_languages:
        evidence["language"] = [
            code for p in pages for code in languages_of_links(p.links, p.page.url, p.language)
        ]
    return evidence


def _add_names(evidence: Array, links: list[Link], term_weights: TermWeights) -> None:
    names, bounds = names_of(links)
    places = bounds[:-1:2, None] + np.arange(NAME_WORDS)
    ids = np.concatenate([names.ids, _MARGIN])
    evidence["words"] = ids.take(places) * (places < bounds[1::2, None])
    evidence["folder_weight"] = term_weights.between(names.ids, bounds[1::2], bounds[2::2])


def _add_parents(
    evidence: Array, pages: list[PageFeatures], scores: Array, sizes: list[int]
) -> None:
    own = unpack([page.own for page in pages])
    path_scores = np.maximum(scores, own["path_score"].astype(float) * _PATH_DECAY)
    evidence["sightings"] = 1
    evidence["parents"] = scores.repeat(sizes)
    evidence["path_score"] = path_scores.repeat(sizes)
    evidence["grandparent"] = own["categories"][:, PARENT].repeat(sizes)
    evidence["depth"] = np.minimum(255, own["depth"].astype(int) + 1).repeat(sizes)
    if pages[0].deepdeep_scores is not None:
        evidence["deepdeep_score"] = np.concatenate([page.deepdeep_scores for page in pages])


def _add_text(
    evidence: Array, pages: list[PageFeatures], sizes: list[int], term_weights: TermWeights
) -> None:
    """What each page's text says of its links, whose names and parents are filled in already."""
    names, spans, repeats, row = evidence["words"], [], [], 0
    for page in pages:
        offsets = [(link.offset, link.offset + len(link.anchor)) for link in page.links]
        spans.append(page.words.starts.searchsorted(offsets))
        ordered, own = np.sort(page.words.ids), names[row : row + len(offsets)]
        repeats.append(ordered.searchsorted(own, "right") - ordered.searchsorted(own))
        row += len(offsets)
    counts = np.concatenate(repeats)
    rarest = np.where(names > 0, counts, counts[:, :1]).min(1)
    evidence["name_frequency"] = evidence["parents"] * np.log1p(rarest)

    first, following = np.concatenate(spans).T
    lengths = np.array([len(page.words) for page in pages])
    evidence["position"] = first / np.maximum(1, lengths).repeat(sizes)
    # One text of all the pages, with margins, so that no passage reaches into another page.
    ids = np.concatenate([_MARGIN, *(part for p in pages for part in (p.words.ids, _MARGIN))])
    starts = ((lengths + PASSAGE).cumsum() - lengths).repeat(sizes)
    evidence["categories"][:, -2] = ids.take(starts + first - 1) % CATEGORY_SLOTS
    evidence["categories"][:, -1] = ids.take(starts + following) % CATEGORY_SLOTS
    passages = ids.take((starts + first - PASSAGE)[:, None] + _WINDOW).ravel()
    evidence["passage_weight"], evidence["nearby_weight"] = term_weights.around(
        passages, np.arange(PASSAGE, len(passages), 2 * PASSAGE), np.array([[PASSAGE], [NEARBY]])
    )
