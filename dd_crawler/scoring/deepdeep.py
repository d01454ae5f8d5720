"""A link model that deep-deep saved: a linear function of hashed n-grams."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, Self
from urllib.parse import unquote_plus, urlsplit

import numpy as np
from w3lib.url import canonicalize_url

from dd_crawler.scoring.links import ParsedPage
from dd_crawler.scoring.words import Array
from dd_crawler.urls import site_of

_HASHING = ("analyzer", "binary", "n_features", "ngram_range", "norm", "token_pattern")
_SAME_SITE = "_same_domain_feature"
_PAGE = "_html_text_lower"
_MOST_WEIGHTS = 2**25


def _anchor(url: str, node: Any) -> str:
    images = (child for child in node.iter() if child.tag == "img")
    alt = next((image.attributes["alt"] or "" for image in images if "alt" in image.attrs), "")
    text = " ".join(f"{node.text()} {alt}".split())
    return f"{text} {node.attributes.get('title') or ''}".lower()


def _path(url: str, node: Any) -> str:
    parts = urlsplit(canonicalize_url(url))
    return unquote_plus(f"{parts.path}?{parts.query}").lower()


# By the names of deep-deep's own preprocessors.
_LINK_TEXTS = {
    "_link_inside_text": _anchor,
    "_clean_url": _path,
    "_clean_url_keep_domain": lambda url, node: canonicalize_url(url),
}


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

    def score(self, page: ParsedPage, urls: Collection[str]) -> Array:
        scores = np.full(len(urls), self.about["base"])
        if not urls:
            return scores
        nodes = dict(page.anchors())  # of two links to one URL, deep-deep goes by the last
        blocks = np.split(self.weights, self._ends[:-1])
        for block, hasher, weights in zip(
            self.about["blocks"], self._vectorizers, blocks, strict=True
        ):
            source = block["source"]
            if source == _SAME_SITE:
                scores += weights[0] * np.array([site_of(u) == site_of(page.url) for u in urls])
                continue
            if source == _PAGE:
                import html_text

                texts = [html_text.extract_text(page.html, guess_layout=False).lower()]
            else:
                text_of = _LINK_TEXTS[source]
                is_bare = text_of is _anchor  # the target of a meta refresh has no element
                texts = [
                    "" if is_bare and u not in nodes else text_of(u, nodes.get(u)) for u in urls
                ]
            scores += hasher.transform(texts) @ weights
        return scores


def _block(part: Any) -> dict[str, Any]:
    state = part.state
    source = getattr(state.get("preprocessor") or state.get("func"), "name", part.name)
    if source == _SAME_SITE:
        return {"source": source}
    if source not in (*_LINK_TEXTS, _PAGE) or part.name != "HashingVectorizer":
        raise ValueError(f"it uses {source}, which is not supported")
    return {"source": source, **{name: state[name] for name in _HASHING}}
