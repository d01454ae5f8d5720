"""Scoring a batch of pages, and making the model updates that follow from them."""

import random
from itertools import compress

import numpy as np

from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.evidence import site_slot, slot_of
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.links import names_of
from dd_crawler.focus.model.odds import MAX_LOG_ODDS, log_odds
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.updates import PAGE, SEED, ModelUpdate
from dd_crawler.focus.model.words import Array

# At first every page's words are trained on; later a random share, which falls to this minimum.
_ALL_WORDS_UNTIL = 300
_LEAST_SHARE = 0.125
_MOST_SEED_EXAMPLES = 100
_MOST_LINKED_SITES = 64
_LEAD, _GLANCE = 64, 12  # tokens
_SURE = 0.15  # a score this near to 0 or 1


def score_pages(
    model: FocusModel,
    classifier: PageClassifier | None,
    batch: list[PageFeatures],
    embedder: Embedder | None = None,
) -> list[ModelUpdate]:
    """Sets each page's score, if there is a topic or classifier. `model` is not changed."""
    share = max(_LEAST_SHARE, _ALL_WORDS_UNTIL / (model.pages_learnt + 1))
    is_trained_on = [random.random() < share for _ in batch]
    if model.deepdeep:
        for page in batch:
            page.deepdeep_scores = model.deepdeep.score(page.page, page.urls)
    if embedder and model.spec.description:
        scored = _by_meaning(model, classifier, batch, embedder, is_trained_on)
    else:
        scored = updates_of(model, classifier, batch)
    updates, with_words = [], []
    for page, update, is_used in zip(batch, scored, is_trained_on, strict=True):
        if update and model.spec.learns_topic:
            updates.append(update)
            _add_links(update, page)
            if (update.role or is_used) and len(page.stems):
                update.add_words(page.stems, page.embedding)
                update.language = page.language if model.languages.matter else ""
                with_words.append((page, update))
    if classifier and with_words and model.spec.needs_classifier:
        _probe(model, classifier, [page for page, _ in with_words], with_words[0][1])
    return updates


def _by_meaning(
    model: FocusModel,
    classifier: PageClassifier | None,
    batch: list[PageFeatures],
    embedder: Embedder,
    is_trained_on: list[bool],
) -> list[ModelUpdate | None]:
    """Embedding is most of a page's work, and after a glance most pages leave no doubt."""
    glanced = [n for n, is_used in enumerate(is_trained_on) if not is_used]
    embed_pages(embedder, list(compress(batch, is_trained_on)))
    embed_pages(embedder, [batch[n] for n in glanced], _GLANCE)
    updates = updates_of(model, classifier, batch)
    doubtful = [n for n in glanced if _SURE < (batch[n].score or 0) < 1 - _SURE]
    pages = [batch[n] for n in doubtful]
    embed_pages(embedder, pages)
    for page in pages:
        page.score = page.classifier_score
    for n, update in zip(doubtful, updates_of(model, None, pages), strict=True):
        updates[n] = update
    return updates


def embed_pages(embedder: Embedder, pages: list[PageFeatures], tokens: int = _LEAD) -> None:
    vectors = embedder.embed([page.lead for page in pages], tokens)
    for page, vector in zip(pages, vectors, strict=True):
        page.embedding = vector


def evidence_with_names(
    model: FocusModel, batch: list[PageFeatures], embedder: Embedder | None
) -> Array:
    """The links' evidence, with the embeddings of as many of their names as is affordable."""
    evidence = model.evidence_of(batch)
    if not (embedder and model.spec.description and len(evidence)):
        return evidence
    names = [link.name for page in batch for link in page.links]
    vectors = embedder.embed_names(names, len(batch), lambda: model.rescore(evidence))
    if known := [n for n, vector in enumerate(vectors) if vector]:
        joined = np.frombuffer(b"".join(vectors), np.uint8)
        evidence["has_vector"][known], evidence["vector"][known] = 1, joined.reshape(len(known), -1)
    return evidence


def updates_of(
    model: FocusModel, classifier: PageClassifier | None, batch: list[PageFeatures]
) -> list[ModelUpdate | None]:
    """Sets each page's score, and gives its bare update. None if there is no way to score it."""
    if classifier:
        texts, urls = [one.page.text for one in batch], [one.page.url for one in batch]
        for page, score in zip(batch, classifier.score(texts, urls).tolist(), strict=True):
            page.score = score
    updates = [_by_topic(model, p) if p.score is None else _by_classifier(model, p) for p in batch]
    for page, update in zip(batch, updates, strict=True):
        page.score = update.score if update else None
    return updates


def _by_classifier(model: FocusModel, page: PageFeatures) -> ModelUpdate:
    assert page.score is not None
    page.classifier_score = page.score
    page.prior = prior = float(log_odds(page.score))
    is_alone = page.embedding is None and not model.labels
    score = page.score if is_alone else model.score_page(page, prior, by_classifier=True)
    return ModelUpdate(score, min(max(prior, -MAX_LOG_ODDS), MAX_LOG_ODDS))


def _by_topic(model: FocusModel, page: PageFeatures) -> ModelUpdate | None:
    spec = model.spec
    if spec.needs_classifier or not spec.has_topic:
        return None
    is_wanted = spec.examples.get(page.fingerprint.hex())
    is_early_seed = page.is_seed and model.pages_learnt < _MOST_SEED_EXAMPLES
    if spec.from_seeds and is_early_seed and len(page.stems):
        is_wanted = True
    prior, matched = -MAX_LOG_ODDS, set[int]()
    if keywords := model.relevance.keywords:
        prior, matched = keywords.match(page)
    page.prior = prior
    if is_wanted is not None and page.key not in model.labels.pages:
        update = ModelUpdate.of_example(is_wanted)
    elif model.relevance.is_known:
        score = model.score_page(page, prior, by_classifier=False)
        update = ModelUpdate(score, prior, SEED if is_early_seed else PAGE)
    else:
        return None
    update.matched = np.array(sorted(matched & model.unmatched), "<u2").tobytes()
    return update


def _add_links(update: ModelUpdate, page: PageFeatures) -> None:
    update.evidence, update.site, update.is_seed = page.own, slot_of(page.site), page.is_seed
    # A menu or a footer is the same whatever the page is about, so its links are no votes.
    cited = {site_slot(link.url) for link in page.links if not link.in_frame}
    linked = sorted(cited - {update.site})
    update.linked_sites = np.array(linked[:_MOST_LINKED_SITES], "<u2").tobytes()


def _probe(
    model: FocusModel, classifier: PageClassifier, batch: list[PageFeatures], update: ModelUpdate
) -> None:
    """Adds to an update the classifier's scores for the pages' most frequent new words.

    With those as term weights, anchors and passages are scored without calling the classifier.
    """
    most = classifier.affordable_words
    if not most:
        return
    texts = [words for page in batch for words in (names_of(page.links)[0], page.words)]
    ids = np.concatenate([words.ids for words in texts])
    new = np.flatnonzero(model.term_weights.prior.take(ids) == 0)
    if not len(new):
        return
    _, first, counts = np.unique(ids[new], return_index=True, return_counts=True)
    places = new[first[np.lexsort((first, -counts))[:most]]]
    starts = np.cumsum([0, *map(len, texts)])
    owners = starts.searchsorted(places, "right") - 1
    found = zip(owners.tolist(), (places - starts[owners]).tolist(), strict=True)
    weights = classifier.probe([texts[owner].spelling(place) for owner, place in found])
    update.probed = ids[places].astype("<u4").tobytes()
    update.probed_weights = weights.astype("<f4").tobytes()
