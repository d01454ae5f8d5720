"""The fast way through a TF-IDF pipeline gives the pipeline's own scores."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from dd_crawler.focus.model.classifier import PageClassifier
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
SHORTCUTS = [FastTfidfPipeline.of(pipeline) for pipeline in PIPELINES]
PIECES = st.sampled_from([*WORDS, " ", " ", "-", "\ud800"]) | st.text(max_size=3)


@settings(max_examples=60)
@given(st.lists(st.lists(PIECES).map("".join) | st.sampled_from(TEXTS), min_size=1, max_size=4))
def test_scores_are_those_of_the_pipeline(texts):
    for pipeline, shortcut in zip(PIPELINES, SHORTCUTS, strict=True):
        assert shortcut.predict_proba(texts) == pytest.approx(pipeline.predict_proba(texts), 1e-9)


def test_huge_pages_and_huge_words_score_as_in_the_pipeline():
    texts = ["bird", " ".join(TEXTS * 10), f"w1 {'w' * 300_000}-w2 bird", "", "w3"]
    assert SHORTCUTS[0].predict_proba(texts) == pytest.approx(
        PIPELINES[0].predict_proba(texts), 1e-9
    )


class Contrary(LogisticRegression):
    def predict_proba(self, X):
        return 1 - super().predict_proba(X)


@pytest.mark.parametrize("compress", [0, 3, "xz"])
def test_a_file_scores_as_its_pipeline_however_it_is_read(tmp_path, compress):
    texts = [*TEXTS, "the a bird", "Bird the w1", ""]
    for pipeline in (
        *PIPELINES,
        fitted(LogisticRegression(), min_df=2, lowercase=False),
        fitted(LogisticRegression(fit_intercept=False), max_features=50),
        fitted(LogisticRegression(), vocabulary=["the", "bird", "w1"], stop_words="english"),
        fitted(LogisticRegression(), max_features=50, ngram_range=(1, 2)),
        fitted(Contrary(), max_features=50),
    ):
        joblib.dump(pipeline, tmp_path / "clf", compress)
        scores = PageClassifier.load(str(tmp_path / "clf")).score(texts, texts)
        assert scores == pytest.approx(pipeline.predict_proba(texts)[:, 1], 1e-9)


def test_a_logistic_regression_is_loaded_without_scikit_learn(tmp_path):
    joblib.dump(fitted(LogisticRegression(), min_df=2), tmp_path / "clf")
    code = f"""
import sys
from dd_crawler.focus.model.classifier import PageClassifier
PageClassifier.load({str(tmp_path / "clf")!r})
print("sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_any_other_classifier_is_left_alone():
    class Own(TfidfVectorizer):
        pass

    assert all(map(FastTfidfPipeline.fits, PIPELINES))
    for options in ({"ngram_range": (1, 2)}, {"strip_accents": "ascii"}, {"vectorizer": Own}):
        assert not FastTfidfPipeline.fits(fitted(MultinomialNB(), **options))
    for options in ({"dtype": np.float32}, {"vocabulary": ["a", "b c"]}):
        assert not FastTfidfPipeline.fits(fitted(MultinomialNB(), **options))
    assert not FastTfidfPipeline.fits(MultinomialNB())
