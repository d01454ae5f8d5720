"""Link models on disk: deep-deep's and ours."""

import joblib
import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.focus.config import read_config
from dd_crawler.focus.model.arguments import load_link_model
from dd_crawler.focus.model.model_files import StoredModel
from dd_crawler.focus.model.storage import KIND, restore, store
from tests.support.deepdeep_file import Pickled, named, write_deepdeep_file
from tests.support.topical import features_of, magazine, teach

SIZE = 256
PAGE = Page(
    "http://www.example.org/",
    """<p>Red  Kites</p> <a href="/x?b=2&amp;a=One+Two">first</a>
    <a href="/x?b=2&amp;a=One+Two" title="A Title">Barn\n<b>Owl</b><img alt="Photo"></a>
    <a href="http://other.org/caf%c3%a9">Away</a>""",
)
URLS = list(PAGE.links)


def hashed(texts, analyzer, sizes):
    binary = analyzer == "char"
    options = {"ngram_range": sizes, "n_features": SIZE, "binary": binary, "lowercase": False}
    return HashingVectorizer(analyzer=analyzer, **options).transform(texts).toarray()


@pytest.mark.parametrize(
    ("url", "spelt", "pages"),
    [
        ("_clean_url", ["/x?a=one two&b=2", "/café?"], False),
        (
            "_clean_url_keep_domain",
            ["http://www.example.org/x?a=One+Two&b=2", "http://other.org/caf%C3%A9"],
            True,
        ),
    ],
)
def test_a_deepdeep_file_scores_as_deepdeep_does(tmp_path, url, spelt, pages):
    blocks = [
        hashed(["barn owl photo a title", "away "], "char", (3, 5)),
        [[1], [0]],
        hashed(spelt, "char", (4, 5)),
        *[hashed(["red kites first barn owl away"] * 2, "word", (1, 1))] * pages,
    ]
    features = np.hstack(blocks)
    weights = np.random.default_rng(0).normal(size=features.shape[1])
    model = load_link_model(write_deepdeep_file(tmp_path / "Q", weights, SIZE, url, pages))

    shared = restore(StoredModel.unpack(store(model).pack(), KIND))
    for copy in (model, shared):
        assert copy.deepdeep.score(PAGE, URLS) == pytest.approx(features @ weights + 0.25)


def test_an_untrained_deepdeep_file_gives_its_initial_prediction(tmp_path):
    model = load_link_model(write_deepdeep_file(tmp_path / "Q", None, SIZE))
    assert model.deepdeep.score(PAGE, URLS).tolist() == [0.05, 0.05]


def test_loading_a_link_model_runs_none_of_its_code(tmp_path):
    marker = tmp_path / "made"
    call = Pickled(named("os.mkdir") + f"(V{marker}\ntR".encode())
    assert load_link_model(write_deepdeep_file(tmp_path / "Q", None, SIZE, _params=call)).deepdeep
    assert not marker.exists()


@pytest.fixture
def saved(tmp_path):
    """A model that has been saved as Q.joblib, and pages, of which it has not seen the first."""
    model, pages = read_config({"keywords": "bird, nest"}).model, list(magazine(30).values())
    for html in pages[1:]:
        teach(model, html)
    store(model).save(tmp_path / "Q.joblib")
    return model, pages


def test_our_file_is_plain_data(saved, tmp_path):
    plain = joblib.load(tmp_path / "Q.joblib")
    assert (plain["dd_crawler_format"], plain["kind"]) == (2, "link model")
    assert {array.dtype.kind for array in plain["arrays"].values()} <= set("fiu")


def test_a_loaded_model_does_not_learn(saved, tmp_path):
    _, pages = saved
    loaded = read_config({"clf": str(tmp_path / "Q.joblib")}).model
    before = store(loaded).pack()
    teach(loaded, pages[0])
    assert store(loaded).pack() == before


def test_a_loaded_model_scores_as_the_saved_one_did(saved, tmp_path):
    model, pages = saved
    loaded = read_config({"clf": str(tmp_path / "Q.joblib")}).model
    score = teach(loaded, pages[0]).score
    scores = [one.score_links([features_of(pages[0])])[0]["score"] for one in (model, loaded)]
    assert scores[0].tolist() == scores[1].tolist()
    assert score == teach(model, pages[0]).score


def test_a_loaded_model_goes_on_learning_if_asked(saved, tmp_path):
    _, pages = saved
    learning = read_config({"clf": str(tmp_path / "Q.joblib"), "learn": "1"}).model
    teach(learning, pages[0])
    assert learning.pages_learnt == 30


def test_a_file_that_is_no_link_model_is_refused_in_one_line(tmp_path):
    whole = write_deepdeep_file(tmp_path / "Q", None, SIZE)
    (tmp_path / "cut").write_bytes((tmp_path / "Q").read_bytes()[:-30])
    (tmp_path / "text").write_text("hello")
    joblib.dump(HashingVectorizer(), tmp_path / "classifier")
    joblib.dump({"dd_crawler_format": 3}, tmp_path / "newer")
    write_deepdeep_file(tmp_path / "odd", None, SIZE, url="_own_function")
    for name, cause in {
        "absent": "No such file",
        "cut": "cut short",
        "text": "Cannot load the link model",
        "classifier": "give it as page_clf",
        "newer": "upgrade",
        "odd": "_own_function",
    }.items():
        with pytest.raises(UserError, match=cause):
            load_link_model(str(tmp_path / name))
    with pytest.raises(UserError, match="Cannot load the page classifier"):
        read_config({"page_clf": whole})
