"""Topics and the link model, with no processes."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dd_crawler.errors import UserError
from dd_crawler.focus.config import read_config
from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.keywords import split_keywords
from dd_crawler.focus.model.reasons import explain_links, strongest_words
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.words import TOP_TERMS, position_weight, top_terms
from tests.support.topical import BirdCounter, features_of, prose, teach


def by_keywords(keywords):
    return read_config({"keywords": keywords}).model


@pytest.mark.parametrize("length", [0, 1, 6000])
def test_top_terms_count_each_mention_by_its_position(length):
    ids = np.random.default_rng(0).integers(2**20 - 900, 2**20, length, np.uint32)
    expected = {}
    for stem, weight in zip(ids.tolist(), position_weight(np.arange(length)), strict=True):
        expected[stem] = expected.get(stem, 0) + weight
    best = dict(sorted(expected.items(), key=lambda pair: -pair[1])[:TOP_TERMS])
    bag = top_terms(ids)
    assert dict(zip(bag.ids.tolist(), bag.counts, strict=True)) == pytest.approx(best)


def test_a_links_evidence_does_not_depend_on_the_other_pages_of_its_batch():
    model = by_keywords("bird, nest")
    htmls = [
        "<a href=/a>first</a> of few words, and <a href=/b>last</a>",
        "<p>bird nest bird",
        "bird nest <a href=/nest/c>bird</a> bird nest",
        "<a href=/d></a>",
        "".join(f"<a href=/bird/{n}>nest {n}</a> " for n in range(600)),
    ]
    batch = [features_of(html, f"http://example.org/{n}") for n, html in enumerate(htmls)]
    together = model.evidence_of(batch)
    apart = np.concatenate([model.evidence_of([page]) for page in batch])
    assert (together["passage_weight"][:4] > 0).tolist() == [False, False, True, False]
    for name in together.dtype.names:
        assert together[name].ravel().tolist() == pytest.approx(apart[name].ravel().tolist())


def test_keywords_are_read_as_people_type_them(tmp_path):
    expected = ["bird", "barn owl", "-toy"]
    assert split_keywords('Bird;  "Barn  Owl" , − toy,, bird') == expected
    (tmp_path / "words.txt").write_text("# mine\r\nbird\r\nbarn owl\r\n-toy\r\n", "utf-16")
    assert by_keywords(str(tmp_path / "words.txt")).spec.keywords == expected


@pytest.mark.parametrize(
    ("keywords", "wanted", "other"),
    [
        ("bird", "Birds fly. A bird sings to birds.", "Thunderbird and Birdwatchington Road"),
        ("barn owl", "The barn owl. Barn-owls hunt.", "An owl in a barn, and an owl on a barn"),
        ("bird, -toy", "A bird. That bird.", "A toy bird. That toy bird."),
        ("птица", "Птицы летают. О птицах и птице.", "Машины ездят по дороге."),
        ("солнечная энергия", "О солнечной энергии. Солнечную энергию ловят.", "Солнечный день"),
        ("перо, гнездо", "Гнёзда из пера. Много гнёзд с пером.", "Первый перец, опера"),
        ("طاقة شمسية", "الطاقة الشمسية وبالطاقة الشمسية", "بطاقم الطائرة الشمسية"),
        ("الطيور", "طيور كثيرة وللطيور ريش", "سيارة في الطريق"),
        ("ציפור", "הציפור שרה ולציפורים יש קן", "מכונית בדרך"),
        ("太阳能", "太阳能电池把太阳能变成电。", "今天的太阳很好，能出门。"),
        ("태양광", "태양광을 쓰는 태양광은 좋다", "자동차를 타고 간다"),
        ("طائر", "طائر يطير و طائر يغني", "سيارة في الطريق"),
        ("c++", "C++ templates in C++", "The C language, see c"),
    ],
)
def test_keywords_score_pages_in_any_script(keywords, wanted, other):
    assert teach(by_keywords(keywords), wanted).score > 0.5
    assert teach(by_keywords(keywords), other).score < 0.2


def test_a_keyword_in_the_menu_above_the_heading_counts_for_little():
    html = f"<nav><a href=/b>Birds</a></nav><h1>Engines</h1><p>{prose('cars', length=400)}</p>"
    assert teach(by_keywords("bird"), html).score < 0.3


def test_keywords_in_a_list_of_links_count_for_little_and_in_a_sentence_in_full():
    links = [f"<a href=/{word}>{word}</a>" for word in ("Birds", "Feathers", "Nests")]

    def score(html):
        return teach(by_keywords("bird, feather, nest"), f"<p>{prose('cars')}</p>{html}").score

    assert score(f"<ul><li>{' (12)<li>'.join(links)}</ul>") < 0.2
    assert score(f"<div>{' | '.join(links)}</div>") < 0.2
    in_a_sentence = score(f"<p>Of {' and '.join(links)}</p>")
    assert in_a_sentence == score("<p>Of Birds and Feathers and Nests</p>") > 0.5


@settings(max_examples=40)
@given(st.text(), st.text())
def test_any_text_gets_a_score_and_so_do_its_links(text, anchor):
    model = FocusModel(TopicSpec(["bird", "鳥"]))
    features = teach(model, f"<h1>{anchor}</h1>{text}<a href='/{anchor}'>{anchor}</a>")
    assert 0 <= features.score <= 1
    assert np.isfinite(model.score_links([features])[0]["score"]).all()


def after_a_mixed_crawl():
    model = by_keywords("bird, feather")
    for number in range(45):
        teach(model, prose(("birds", "cars", "food")[number % 3], number))
    return model


def test_a_topic_learns_its_other_words():
    model = after_a_mixed_crawl()
    unnamed = prose("birds", "unnamed", without="bird feather")
    before = teach(by_keywords("bird, feather"), unnamed).score
    features = teach(model, unnamed)
    assert features.score > 5 * before
    assert "plumage" in strongest_words(model, features, 8)[0]


def test_a_topic_does_not_drift_towards_what_the_crawl_finds():
    model = after_a_mixed_crawl()
    scores = [teach(model, prose("cars", number)).score for number in range(700)]
    assert max(scores) < 0.3
    assert teach(model, prose("birds", "late")).score > 0.6


def test_the_first_relevant_page_is_known_after_many_others():
    model = by_keywords("bird, feather")
    for number in range(60):
        teach(model, prose("cars", number))
    assert teach(model, prose("birds")).score > 0.7


def test_examples_from_files_set_the_topic_for_good(tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.html").write_text(f"<p>{prose('birds', number)}</p>")
    (tmp_path / "car.txt").write_text(prose("cars"))
    (tmp_path / "list.txt").write_text("0.html\n 1.html # mine\n- car.txt\n")
    model = read_config({"examples": str(tmp_path / "list.txt")}).model
    scores = [teach(model, prose(("cars", "food")[n % 2], n)).score for n in range(1, 400)]
    assert np.mean(np.array(scores) > 0.5) < 0.02
    assert teach(model, prose("birds", 9)).score > 0.7


def test_a_black_box_tells_which_links_are_good_from_the_first_page():
    model, classifier = FocusModel(TopicSpec(has_classifier=True)), PageClassifier(BirdCounter())
    html = f"<a href=/1>gearbox</a> {prose('food', length=50)} <a href=/2>plumage</a>"
    best, worst = explain_links(model, teach(model, html, classifier), 1)
    assert (best.anchor, best.reasons[0][0]) == ("plumage", "anchor words")
    assert best.score > worst.score


def test_the_last_of_thousands_of_links_is_judged_by_its_name_too():
    model = by_keywords("plumage")
    links = "".join(f"<a href=/{n}>{'gearbox ' * 14}</a>" for n in range(2000))
    features = teach(model, f"{links}<a href=/last>plumage</a><a href=/end>garage</a>")
    *_, wanted, other = model.score_links([features])[0]["score"]
    assert wanted > 1.1 * other


def follow(model, parent, anchor, html, classifier):
    """Fetch the page behind one of a page's links, and learn from it."""
    evidence = evidences.pack(model.score_links([parent])[0])
    own = evidence[[link.anchor for link in parent.links].index(anchor)]
    features = teach(model, html, classifier, own=own, url=f"http://example.org/{random.random()}")
    model.learn(model.score_links([features])[1])
    return features


def test_links_earn_their_scores_from_what_they_lead_to_even_through_two_hubs():
    model, classifier = FocusModel(TopicSpec(has_classifier=True)), PageClassifier(BirdCounter())

    def listing(*anchors):
        return "".join(f"<a href=/{random.getrandbits(40)}>{text}</a> " for text in anchors)

    def scores(html):
        model.links.tries_lists = False  # or else all but the first would wait
        page = teach(model, html, classifier, url="http://example.org/unseen")
        links = explain_links(model, page, 0)
        return {link.anchor: link.score for link in links}

    random.seed(0)
    home = listing("Imprint", "Archive")
    assert scores(home)["Archive"] <= scores(home)["Imprint"]
    for number in range(20):
        page = teach(model, home, classifier)
        follow(model, page, "Imprint", prose("food", number), classifier)
        page = follow(model, page, "Archive", listing(*["Year"] * 3), classifier)
        page = follow(model, page, "Year", listing(*["Open"] * 3), classifier)
        follow(model, page, "Open", prose("birds", number), classifier)
    learnt = scores(listing("Imprint", "Archive", "Year", "Open"))
    assert learnt["Open"] > learnt["Year"] > learnt["Archive"] > learnt["Imprint"]


def test_a_new_site_is_worth_more_than_one_that_has_brought_nothing():
    model, classifier = FocusModel(TopicSpec(has_classifier=True)), PageClassifier(BirdCounter())
    for number in range(5):
        page = features_of(f"<a href=http://old.org/{number}>on</a>")
        follow(model, page, "on", prose("cars", number), classifier)
    page = features_of("<a href=http://old.org/9>on</a> <a href=http://new.org/9>on</a>")
    assert explain_links(model, page, 0)[0].url == "http://new.org/9"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"keywords": ", ;"}, "no keywords"),
        ({"keywords": "-toy"}, "Every keyword counts against"),
        ({"keywords": "absent.txt"}, "Cannot read the keyword file"),
        ({"keywords": "bird", "page_clf": "x"}, "leave out keywords"),
        ({"keywords": "bird", "learn": "0"}, "needs a link model"),
        ({"examples": "absent"}, "Cannot read the list of examples"),
        ({"examples": "typo"}, "Line 2 of typo, 'absent.txt'"),
        ({"examples": "unwanted"}, "Every example is unwanted"),
        ({"page_clf": "typo"}, "Cannot load the page classifier"),
        ({"page_clf": "typo", "classifier_input": "html"}, "text or text_url"),
    ],
)
def test_bad_arguments_name_their_cause(tmp_path, monkeypatch, given, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo").write_text("example.org\nabsent.txt")
    (tmp_path / "unwanted").write_text("-http://example.org/")
    with pytest.raises(UserError, match=cause):
        read_config(given)
