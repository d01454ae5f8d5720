"""A FocusModel as plain data. The names here are in model files and Redis, and never change."""

from typing import Any

import numpy as np

from dd_crawler.focus.model.deepdeep import DeepDeepModel
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.model_files import StoredModel, dense, sparse
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.words import Array

KIND = "link model"
_FORMAT = 2


def _arrays(model: FocusModel) -> dict[str, Array]:
    links, relevance = model.links, model.relevance
    arrays = {
        "lifts.told": model.term_weights.prior,
        "lifts.strongest": model.term_weights.strongest,
        "lifts.learnt": model.term_weights.learnt,
        "topic.table": relevance.table,
        "topic.constants": relevance.constants,
        "topic.fitted": relevance.fitted,
        "sample.pages": relevance.sample.pages,
        "sample.offered": relevance.sample.offered,
        "lexicon.table": links.statistics.table,
        "lexicon.totals": links.statistics.totals,
        # Format 1 has none of the following.
        "sample.sites": relevance.sample.sites,
        "siblings.table": links.siblings.table,
        "siblings.pages": links.siblings.pages,
        "sites.pair_votes": links.sites.pair_votes,
        "sites.votes": links.sites.votes,
        "sites.pages": links.sites.pages,
        "sites.has_seed": links.sites.has_seed,
    }
    if model.spec.description:
        arrays |= {
            "topic.embedding_weights": relevance.embedding_weights,
            "topic.threshold": relevance.threshold,
            "sample.vectors": relevance.sample.vectors,
            "names.weights": links.names.weights,
            "names.covariance": links.names.covariance,
            "names.totals": links.names.totals,
        }
    for name, regression in (("page", links.page), ("beyond", links.hub)):
        arrays[f"{name}.weights"] = regression.weights
        arrays[f"{name}.doubt"] = regression.covariance
        arrays[f"{name}.keyed"] = regression.keyed
    return arrays | ({"given": model.deepdeep.weights} if model.deepdeep else {})


def store(model: FocusModel) -> StoredModel:
    about: dict[str, Any] = {
        "aim": model.spec.to_stored(),
        "learnt": model.pages_learnt,
        "changes": model.changes,
        "labels": model.labels.to_stored(),
        "languages": model.languages.found,
        "unmatched": [sorted(model.unmatched), model.unmatched_since],
        "discount": model.links.discount,
        "topic_number": model.links.topic_number,
        "tries_lists": model.links.tries_lists,
    }
    about |= {"given": model.deepdeep.about} if model.deepdeep else {}
    return StoredModel(KIND, about, sparse(_arrays(model)), _FORMAT)


def restore(stored: StoredModel) -> FocusModel:
    about = stored.about
    deepdeep = DeepDeepModel(about["given"]) if "given" in about else None
    model = FocusModel(TopicSpec.from_stored(about["aim"]), deepdeep)
    model.pages_learnt = about["learnt"]
    if stored.format == 1:
        _restore_format_1(stored, model)
        return model
    dense(stored.arrays, _arrays(model))
    model.changes, model.links.tries_lists = about["changes"], about["tries_lists"]
    model.links.discount, model.links.topic_number = about["discount"], about["topic_number"]
    model.languages.found = about["languages"]
    model.unmatched, model.unmatched_since = set(about["unmatched"][0]), about["unmatched"][1]
    model.labels.restore(about["labels"])
    if model.labels.texts:
        model.fit_labels()
    return model


def _restore_format_1(stored: StoredModel, model: FocusModel) -> None:
    """It gives the scores that it gave then: the features added since start at a weight of 0."""
    arrays = {name: array for name, array in _arrays(model).items() if name in stored.arrays}
    for name in ("page", "beyond"):
        size = len(stored.arrays[f"{name}.weights"])
        arrays[f"{name}.weights"][size:] = 0
        arrays[f"{name}.weights"] = arrays[f"{name}.weights"][:size]
        arrays[f"{name}.doubt"] = arrays[f"{name}.doubt"][np.s_[:size, :size]]
    dense(stored.arrays, arrays)
    model.links.discount, model.links.tries_lists, model.unmatched = 0.45, False, set()
