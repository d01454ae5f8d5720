"""The fast way through a TF-IDF pipeline gives the pipeline's own scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from dd_crawler.focus.model.fast_tfidf import FastTfidfPipeline

WORDS = [
    "bird",
    "Bird",
    "the",
    "a",
    "x_1",
    "42",
    "İzmir",
    "ΟΔΟΣ",
    "太阳能",
    "𝐀𝐁",
    "e\u0301te",
    "😀",
]
MANY = [f"w{number}" for number in range(6000)]  # enough that some share a slot
TEXTS = [" ".join(WORDS[::2] + MANY[::2]), " ".join(WORDS[1::2] + MANY[1::2]), "bird bird 42"]


def fitted(model, vectorizer=TfidfVectorizer, **options):
    return make_pipeline(vectorizer(**options), model).fit(TEXTS, [1, 0, 1])


PIPELINES = [
    fitted(LogisticRegression(C=30), sublinear_tf=True, stop_words="english"),
    fitted(MultinomialNB(), lowercase=False),
    fitted(MultinomialNB(), vocabulary=["the", "a", "bird", "42 42"], stop_words=["the"]),
]
SHORTCUTS = [FastTfidfPipeline(pipeline) for pipeline in PIPELINES]
PIECES = st.sampled_from([*WORDS, " ", " ", "-", "\ud800"]) | st.text(max_size=3)


@settings(max_examples=60)
@given(st.lists(st.lists(PIECES).map("".join) | st.sampled_from(TEXTS), min_size=1, max_size=4))
def test_scores_are_those_of_the_pipeline(texts):
    for pipeline, shortcut in zip(PIPELINES, SHORTCUTS, strict=True):
        assert shortcut.predict_proba(texts) == pytest.approx(pipeline.predict_proba(texts), 1e-9)


def test_any_other_classifier_is_left_alone():
    class Own(TfidfVectorizer):
        pass

    assert all(map(FastTfidfPipeline.fits, PIPELINES))
    for options in ({"ngram_range": (1, 2)}, {"strip_accents": "ascii"}, {"vectorizer": Own}):
        assert not FastTfidfPipeline.fits(fitted(MultinomialNB(), **options))
    for options in ({"dtype": np.float32}, {"vocabulary": ["a", "b c"]}):
        assert not FastTfidfPipeline.fits(fitted(MultinomialNB(), **options))
    assert not FastTfidfPipeline.fits(MultinomialNB())
