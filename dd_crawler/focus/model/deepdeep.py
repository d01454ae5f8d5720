"""A link model that deep-deep saved: a linear function of hashed n-grams."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, Self
from urllib.parse import unquote_plus, urlsplit

import numpy as np
from w3lib.url import canonicalize_url

from dd_crawler.extract.page import Page
from dd_crawler.focus.model.words import Array
from dd_crawler.urls import site_of

_HASHING = ("analyzer", "binary", "n_features", "ngram_range", "norm", "token_pattern")
# deep-deep's own names for what its blocks of features are made of.
_SAME_SITE, _PAGE = "_same_domain_feature", "_html_text_lower"
_PATH, _WHOLE_URL = "_clean_url", "_clean_url_keep_domain"
_SOURCES = {
    "_link_inside_text": "anchor",
    _SAME_SITE: "same site",
    _PATH: "path",
    _WHOLE_URL: "URL",
    _PAGE: "page",
}
_MOST_WEIGHTS = 2**25


def _text(source: str, url: str, node: Any) -> str:
    if source == _WHOLE_URL:
        return canonicalize_url(url)
    if source == _PATH:
        parts = urlsplit(canonicalize_url(url))
        return unquote_plus(f"{parts.path}?{parts.query}").lower()
    if node is None:  # the target of a meta refresh
        return ""
    images = node.select(":scope > img[alt]")
    alt = images[0].attr("alt") if images else ""
    text = " ".join(f"{node.text} {alt}".split())
    return f"{text} {node.attr('title') or ''}".lower()


class DeepDeepModel:
    def __init__(self, about: dict[str, Any]) -> None:
        self.about = about
        self._ends = np.cumsum([block.get("n_features", 1) for block in about["blocks"]])
        if self._ends[-1] > _MOST_WEIGHTS:
            raise ValueError(f"it has over {_MOST_WEIGHTS} features")
        self.weights = np.zeros(self._ends[-1])

    @classmethod
    def from_file(cls, loaded: dict[str, Any]) -> Self:
        """`loaded` is what unpickling.read_plainly makes of the file."""
        parts = [part for _, part in loaded["link_vectorizer"].state["transformer_list"]]
        parts += [loaded["page_vectorizer"]] if loaded.get("page_vectorizer") else []
        learner = loaded["Q"].state
        regression = learner["clf_target"].state
        weights = regression.get("coef_")
        base = learner["initial_predictions"] if weights is None else regression["intercept_"][0]
        model = cls({"blocks": [_block(part) for part in parts], "base": float(base)})
        if weights is not None:
            model.weights[:] = weights
        return model

    @cached_property
    def _vectorizers(self) -> list[Any]:
        from sklearn.feature_extraction.text import HashingVectorizer

        return [
            block["source"] != _SAME_SITE
            and HashingVectorizer(
                lowercase=False,
                **{name: block[name] for name in _HASHING}
                | {"ngram_range": tuple(block["ngram_range"])},
            )
            for block in self.about["blocks"]
        ]

    def score(self, page: Page, urls: Collection[str]) -> Array:
        terms = self.terms(page, urls).values() if urls else ()
        return sum(terms, np.full(len(urls), self.about["base"]))

    def terms(self, page: Page, urls: Collection[str]) -> dict[str, Array]:
        """What each block of features adds to each link's score."""
        nodes = dict(page.anchors())  # of two links to one URL, deep-deep goes by the last
        terms = {}
        blocks = self.about["blocks"], self._vectorizers, np.split(self.weights, self._ends[:-1])
        for block, hasher, weights in zip(*blocks, strict=True):
            source = block["source"]
            if source == _SAME_SITE:
                features = np.array([[site_of(url) == site_of(page.url)] for url in urls])
            elif source == _PAGE:
                import html_text

                text = html_text.extract_text(page.html, guess_layout=False)
                features = hasher.transform([text.lower()])
            else:
                features = hasher.transform([_text(source, url, nodes.get(url)) for url in urls])
            terms[_SOURCES[source]] = np.broadcast_to(features @ weights, len(urls))
        return terms


def _block(part: Any) -> dict[str, Any]:
    state = part.state
    source = getattr(state.get("preprocessor") or state.get("func"), "name", part.name)
    if source == _SAME_SITE:
        return {"source": source}
    if source not in _SOURCES or part.name != "HashingVectorizer":
        raise ValueError(f"it uses {source}, which is not supported")
    return {"source": source, **{name: state[name] for name in _HASHING}}
