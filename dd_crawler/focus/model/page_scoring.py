"""Scoring a batch of pages, and making the model updates that follow from them."""

import random

import numpy as np

from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.odds import MAX_LOG_ODDS, log_odds
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.updates import PAGE, SEED, ModelUpdate

# At first every page's words are trained on; later a random share, which falls to this minimum.
_ALL_WORDS_UNTIL = 300
_LEAST_SHARE = 0.125
_MOST_SEED_EXAMPLES = 100


def score_pages(
    model: FocusModel, classifier: PageClassifier | None, batch: list[PageFeatures]
) -> list[ModelUpdate]:
    """Sets each page's score, if there is a topic or classifier. `model` is not changed."""
    if model.deepdeep:
        for features in batch:
            features.deepdeep_scores = model.deepdeep.score(features.page, features.urls)
    if classifier:
        pages = [features.page for features in batch]
        scores = classifier.score([page.text for page in pages], [page.url for page in pages])
        for features, score in zip(batch, scores.tolist(), strict=True):
            features.score = score
    share = max(_LEAST_SHARE, _ALL_WORDS_UNTIL / (model.pages_learnt + 1))
    updates, with_words = [], []
    for features in batch:
        if features.score is not None:
            update = ModelUpdate(
                features.score, float(log_odds(features.score).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))
            )
        elif model.spec.has_topic and (scored := _by_topic(model, features)):
            update, features.score = scored, scored.score
        else:
            continue
        if model.spec.learns_topic:
            updates.append(update)
            update.evidence = features.own
            if (update.role or random.random() < share) and len(features.stems):
                update.stems = features.stems.astype("<u4").tobytes()
                with_words.append((features, update))
    if classifier and with_words and not model.spec.has_topic:
        _probe(model, classifier, [features for features, _ in with_words], with_words[0][1])
    return updates


def _by_topic(model: FocusModel, features: PageFeatures) -> ModelUpdate | None:
    is_wanted = model.spec.examples.get(features.fingerprint.hex())
    is_early_seed = features.is_seed and model.pages_learnt < _MOST_SEED_EXAMPLES
    if model.spec.from_seeds and is_early_seed and len(features.stems):
        is_wanted = True
    if is_wanted is not None:
        return ModelUpdate.of_example(is_wanted)
    if not model.relevance.is_known:
        return None
    keywords = model.relevance.keywords
    prior = keywords.prior(features) if keywords else -MAX_LOG_ODDS
    return ModelUpdate(
        model.relevance.score(features.stems, prior), prior, SEED if is_early_seed else PAGE
    )


def _probe(
    model: FocusModel, classifier: PageClassifier, batch: list[PageFeatures], update: ModelUpdate
) -> None:
    """Adds to an update the classifier's scores for the pages' most frequent new words.

    With those as term weights, anchors and passages are scored without calling the classifier.
    """
    most = classifier.affordable_words
    if not most:
        return
    found: dict[int, tuple[int, str]] = {}
    for words in (part for features in batch for part in (features.names[0], features.words)):
        new = np.flatnonzero(model.term_weights.prior.take(words.ids) == 0)
        ids, first, counts = np.unique(words.ids[new], return_index=True, return_counts=True)
        for stem, place, count in np.column_stack([ids, new[first], counts]).tolist():
            before, spelling = found.get(stem) or (0, words.spelling(place))
            found[stem] = before + count, spelling
    if stems := sorted(found, key=lambda stem: -found[stem][0])[:most]:
        update.probed = np.array(stems, "<u4").tobytes()
        update.probed_weights = (
            classifier.probe([found[stem][1] for stem in stems]).astype("<f4").tobytes()
        )
