"""A topic in plain words, with the real embedding model; and a user's corrections."""

import shutil

import numpy as np
import pytest

from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.focus.config import read_config
from dd_crawler.focus.model import changes
from dd_crawler.focus.model.description import Description
from dd_crawler.focus.model.embedder import Embedder
from dd_crawler.focus.model.evidence import compress, decompress
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.model_files import StoredModel
from dd_crawler.focus.model.page_scoring import score_pages
from dd_crawler.focus.model.reasons import explain_links, learnt_words
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.model.storage import KIND, restore, store
from tests.support.topical import features_of, magazine, prose, teach

SECURITY = "protecting Linux servers from intruders"
FIREWALL = "<h1>Firewalls</h1>Filter packets with nftables, and lock down SSH against attackers."
BREAD = "<h1>Sourdough</h1>Fold the dough, let it rise overnight and bake it in a hot oven."


@pytest.fixture(scope="module")
def embedder():
    return Embedder.load()


def by_topic(embedder, wanted, unwanted="", keywords=()):
    description = Description.embed(wanted, unwanted, embedder)
    return FocusModel(TopicSpec(list(keywords), description=description))


def learn(model, html, embedder, url="http://example.org/"):
    page = features_of(html, url)
    model.learn(score_pages(model, None, [page], embedder))
    return page


def score(model, html, embedder=None, url="http://example.org/"):
    pages = changes.features_of_pages(model, [Page(url, html)], embedder)
    return changes.final_scores(model, pages)[0]


def mixed_crawl(model, embedder=None, pages=18):
    for number in range(pages):
        html = prose(("birds", "cars", "food")[number % 3], number, 40)
        learn(model, html, embedder, f"http://example.org/{number}")
    return model


def label(model, html, is_wanted, url, embedder=None):
    [page] = changes.features_of_pages(model, [Page(url, html)], embedder)
    model.learn([changes.label_page(model, page, is_wanted)])


def test_a_page_with_none_of_the_topics_words_is_scored_by_its_meaning(embedder):
    model = by_topic(embedder, SECURITY)
    assert score(model, FIREWALL, embedder) > 0.8
    assert score(model, BREAD, embedder) < 0.2


def test_links_are_ranked_by_the_meaning_of_their_anchors(embedder):
    model = by_topic(embedder, SECURITY)
    anchors = "Lemon cake", "Football results", "Hardening sshd", "Garden furniture"
    html = "".join(f"<li><a href=/{n}>{anchor}</a>" for n, anchor in enumerate(anchors))
    best = explain_links(model, learn(model, html, embedder), 1, embedder)[0]
    assert (best.anchor, best.reasons[0][0]) == ("Hardening sshd", "anchor's meaning")


def test_what_is_not_wanted_is_not_relevant(embedder):
    cat = "The jaguar is a big cat that hunts in the rainforest."
    car = "The Jaguar E-Type is a British sports car with a fast engine."
    assert score(by_topic(embedder, "jaguars"), car, embedder) > 0.5
    model = by_topic(embedder, "jaguars", "cars and motoring")
    assert score(model, cat, embedder) > 0.5
    assert score(model, car, embedder) < 0.5


def test_keywords_add_to_a_topic(embedder):
    alone, both = (by_topic(embedder, SECURITY, keywords=words) for words in ((), ["sourdough"]))
    assert score(both, BREAD, embedder) > 2 * score(alone, BREAD, embedder)


@pytest.mark.parametrize("banner", ["", "<h1>The Linux Guide</h1>Home About"])
def test_a_sites_name_is_no_part_of_what_its_pages_are_about(banner):
    html = f"<title>Credits | The Linux Guide</title>{banner}<h1>Credits</h1>Thanks to all."
    assert features_of(html).lead == "Credits Thanks to all."


def test_a_page_must_stand_out_from_its_sites_pages_on_neighbouring_subjects(embedder):
    def threshold(*others):
        model = by_topic(embedder, "birds: their species, behaviour and habitats")
        for subject in ("owl", "sparrow", "heron", *others * 3):
            learn(model, f"<h1>{subject}</h1>All about the {subject}.", embedder)
        return model.relevance.threshold[0]

    assert threshold("frog", "fox", "lizard") > threshold("gearbox", "mortgage", "sonnet") + 0.05


def test_a_settled_crawl_reads_on_only_in_pages_that_leave_doubt(embedder, monkeypatch):
    monkeypatch.setattr("random.random", lambda: 0.99)  # no page is trained on
    model = by_topic(embedder, SECURITY)
    model.pages_learnt = 1000
    vague = f"<h1>Notes on computers</h1>Some thoughts from last week at the office. {FIREWALL}"
    for html, is_read in ((BREAD, False), (vague, True)):
        page = learn(model, html, embedder)
        assert (page.score == pytest.approx(score(model, html, embedder))) == is_read


def test_only_the_most_promising_of_very_many_names_are_embedded():
    embedder, names = Embedder.load(), [f"name {n}" for n in range(100)]
    embedder._credit = 0
    vectors = embedder.embed_names(names, 1, lambda: np.arange(100))
    assert [n for n, vector in enumerate(vectors) if vector] == [96, 97, 98, 99]
    assert embedder.embed_names(names[99:], 0, list) == vectors[99:]


def test_a_compressed_embedding_keeps_its_direction(embedder):
    vectors = embedder.embed(["barn owl", "", "\ud800 \0", "鳥" * 5000], 12)
    assert ((decompress(compress(vectors)) * vectors).sum(1) > 0.75).all()


def test_a_model_in_a_folder_is_the_same_model_and_another_is_refused(embedder, tmp_path):
    for file in embedder.files:
        shutil.copy(file, tmp_path)
    description = Description.embed(SECURITY, "", embedder)
    description.require(Embedder.load(str(tmp_path)))
    with (tmp_path / "tokenizer.json").open("a") as tokenizer:
        tokenizer.write("\n")
    with pytest.raises(UserError, match="set EMBEDDING_MODEL to that model"):
        description.require(Embedder.load(str(tmp_path)))


def test_a_folder_with_no_model_or_a_broken_one_is_refused(tmp_path):
    with pytest.raises(UserError, match="There is no embedding model"):
        Embedder.load(str(tmp_path))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("broken")
    with pytest.raises(UserError, match="Cannot run the embedding model"):
        Embedder.load(str(tmp_path))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"topic": " ?! "}, "has no words"),
        ({"topic": "bird " * 500}, "over 1000 characters"),
        ({"not_topic": "cars", "keywords": "bird"}, "give --topic"),
    ],
)
def test_a_bad_topic_names_its_cause(given, cause):
    with pytest.raises(UserError, match=cause):
        read_config(given)


def test_a_stored_model_keeps_its_topic_and_labels(embedder):
    model = mixed_crawl(by_topic(embedder, "ornithology"), embedder)
    label(model, prose("food", 90), True, "http://example.org/90", embedder)
    model.learn([changes.label_site("no.org", False)])
    copy = restore(StoredModel.unpack(store(model).pack(), KIND))
    html = prose("food", 91)
    assert score(copy, html, embedder) == pytest.approx(score(model, html, embedder))
    assert score(copy, html, embedder, "http://no.org/") == 0


def test_labels_move_pages_that_are_like_theirs_and_can_be_undone():
    model, unseen = mixed_crawl(FocusModel(TopicSpec(["bird"]))), prose("food", 99)
    before = score(model, unseen)
    for number in range(3):
        label(model, prose("food", number), True, f"http://example.org/f{number}")
    assert score(model, unseen) > 0.5 > before
    assert score(model, prose("cars", 99)) < 0.5
    assert score(model, "", url="http://example.org/f0") == 1
    for number in range(3):
        label(model, "", None, f"http://example.org/f{number}")
    assert score(model, unseen) == before


def test_an_unwanted_sites_links_go_last():
    model = FocusModel(TopicSpec(["bird"]))
    page = teach(model, "<a href=http://no.org/>birds</a> <a href=http://yes.org/>cars</a>")
    model.learn([changes.label_site("no.org", False)])
    assert explain_links(model, page, 0)[0].url == "http://yes.org/"


def test_new_keywords_take_effect_with_no_new_page():
    model = mixed_crawl(FocusModel(TopicSpec(["bird"])))
    model.learn([changes.change_topic(model, ["engine"], None)])
    assert score(model, prose("cars", 99)) > 0.5 > score(model, prose("birds", 99))
    wanted, _ = learnt_words(model, [prose("cars"), prose("birds")], 8)
    assert "gearbox" in dict(wanted)


def test_pages_that_only_list_links_to_the_new_keywords_do_not_teach_the_old_words():
    model, pages = FocusModel(TopicSpec(["bird"])), list(magazine().values())[::6]
    for html in pages:
        page = features_of(html)
        page.is_seed = html == pages[0]
        model.learn(score_pages(model, None, [page]))
    model.learn([changes.change_topic(model, ["engine", "wheel", "brake"], None)])
    assert max(score(model, html) for html in pages) < 0.5


def test_queued_links_are_ranked_by_the_new_topic_and_not_by_their_old_parents():
    model = mixed_crawl(FocusModel(TopicSpec(["bird"])))
    parents = [
        teach(model, f"{prose('birds')} <a href=/a>chick flock</a> {prose('birds')}"),
        teach(model, f"{prose('food')} <a href=/b>diesel gearbox</a>"),
    ]
    queued, _ = model.score_links(parents)
    assert queued["score"].argmax() == 0
    model.learn([changes.change_topic(model, ["engine"], None)])
    assert model.rescore(queued).argmax() == 1


def test_a_keyword_crawl_can_be_given_a_topic(embedder):
    model = mixed_crawl(FocusModel(TopicSpec(["bird"])))
    model.learn([changes.change_topic(model, [], Description.embed("cooking", "", embedder))])
    assert score(model, BREAD, embedder) > 0.5 > score(model, prose("birds"), embedder)


def test_a_worker_with_an_earlier_topic_still_joins():
    config = read_config({"keywords": "bird"})
    model = FocusModel(TopicSpec(["bird"]))
    model.learn([changes.change_topic(model, ["engine"], None)])
    assert config.conflict_with(model.spec) is None
    assert read_config({"keywords": "oven"}).conflict_with(model.spec) == "keywords"


def test_a_site_that_is_all_about_the_topic_keeps_its_plainer_pages(embedder):
    model = by_topic(embedder, "birds: their nests, feathers and songs")
    for number in range(18):
        html = f"<h1>Birds: their nests, feathers and songs, part {number}</h1>"
        learn(model, html, embedder, f"http://example.org/{number}")
    assert score(model, "<h1>Swallows</h1>They lay their eggs under the eaves.", embedder) >= 0.5
