"""What steers a crawl besides a link's own words: lists, sites, languages and main content."""

import pytest

from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.classifier import PageClassifier
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.page_scoring import score_pages
from dd_crawler.focus.model.reasons import explain_links
from dd_crawler.focus.model.spec import TopicSpec
from tests.support.topical import BirdCounter, features_of, prose, teach


def listing(name, size=8):
    items = "".join(f"<li><a href=/{name}{n}>Open</a>" for n in range(size))
    return f"<ul class={name}>{items}</ul>"


def link_scores(model, html, url="http://example.org/"):
    return {link.url: link.score for link in explain_links(model, features_of(html, url), 0)}


def test_one_link_of_each_list_goes_before_the_rest_of_any():
    model = FocusModel(TopicSpec(["bird"]))
    first, second, *_ = link_scores(model, listing("a") + listing("b"))
    assert {first[-2], second[-2]} == {"a", "b"}


def test_a_lists_first_pages_decide_for_the_rest():
    model, classifier = FocusModel(TopicSpec(has_classifier=True)), PageClassifier(BirdCounter())
    evidence, _ = model.score_links([features_of(listing("a") + listing("b"))])
    packed = evidences.pack(evidence)
    for place, subject in zip((0, 8, 1, 9, 2, 10), ("cars", "birds") * 3, strict=True):
        teach(model, prose(subject, place), classifier, own=packed[place])
    after = model.rescore(evidence)
    assert after[11:].min() > evidence["score"].max()
    assert after[11:].min() > 1.4 * after[3:8].max()


def test_a_site_that_several_relevant_sites_link_to_beats_one_in_a_single_footer():
    model = FocusModel(TopicSpec(["bird"]))
    for number in range(3):
        for target, source in (("cited", f"s{number}"), ("footer", "one")):
            html = f"{prose('birds', number)} <a href=http://{target}.org/>on</a>"
            teach(model, html, url=f"http://{source}.org/{number}")
    cited, footer = (
        link_scores(model, f"<a href=http://{name}.org/>on</a>") for name in ("cited", "footer")
    )
    assert max(cited.values()) > max(footer.values())


@pytest.mark.parametrize("frame", ["<footer>{}</footer>", "<div role=navigation><p>{}</div>"])
def test_a_link_in_the_content_goes_before_one_in_a_menu_or_footer(frame):
    html = frame.format(listing("a")) + listing("b")
    assert next(iter(link_scores(FocusModel(TopicSpec(["bird"])), html)))[-2] == "b"


@pytest.mark.parametrize("frame", ["<body class=sidebar>", "<div class=sidebar><h1>Birds</h1>"])
def test_a_wrapper_that_is_named_after_its_sidebar_is_no_sidebar(frame):
    assert not features_of(f"{frame}<a href=/a>on</a>").links[0].in_frame


def test_links_in_relevant_pages_footers_are_no_votes_for_a_site():
    model = FocusModel(TopicSpec(["bird"]))
    links = "<a href=http://cited.org/>on</a><footer><a href=http://host.org/>on</a></footer>"
    teach(model, f"{prose('birds')} {links}")
    cited, host = model.links.sites.votes[[evidences.slot_of(s) for s in ("cited.org", "host.org")]]
    assert cited > host == 0


def test_a_seeds_site_gets_a_fair_try_though_its_first_page_is_poor():
    model = FocusModel(TopicSpec(["bird"]))
    for site in ("seed", "other"):
        page = features_of(prose("cars"), f"http://{site}.org/")
        page.is_seed = site == "seed"
        model.learn(score_pages(model, None, [page]))
    seed, other = (
        max(link_scores(model, "<a href=/a>on</a>", f"http://{site}.org/").values())
        for site in ("seed", "other")
    )
    assert seed > 1.1 * other


SWITCHERS = {
    "regions": "<a href=/de-DE/x>X</a> <a href=/en-US/x>X</a>",
    "codes": "<a href=/de/x>X</a> <a href=/fr/x>X</a> <a href=/en/x>X</a>",
    "hosts": "".join(f"<a href=http://{c}.example.org/x>X</a> " for c in ("de", "fr", "en")),
    "hreflang": "<a href=/de hreflang=de>X</a> <a href=/en hreflang=en-GB>X</a>",
}


def after_an_english_page():
    model = FocusModel(TopicSpec(["bird", "feather"]))
    teach(model, f"<html lang=en>{prose('birds')}")
    return model


@pytest.mark.parametrize("switcher", SWITCHERS)
def test_links_in_the_keywords_language_go_first(switcher):
    (best, top), (_, second), *_ = link_scores(after_an_english_page(), SWITCHERS[switcher]).items()
    assert ("/en" in best, top > 1.5 * second) == (True, True)


@pytest.mark.parametrize("chosen", ["de", "any"])
def test_the_user_can_choose_other_languages(chosen):
    model = after_an_english_page()
    model.languages.chosen = [chosen]
    assert "/de-DE/" in next(iter(link_scores(model, SWITCHERS["regions"])))


def test_the_setting_chooses_the_language(cli, web):
    site = web.site({"/": f"<html lang=en>{prose('birds')} {SWITCHERS['regions']}"})
    shown = cli.run("explain", site("/"), "-a", "keywords=bird", FOCUS_LANGUAGES="de").stdout
    assert shown.index("/de-DE/") < shown.index("/en-US/")


def test_a_folder_that_only_looks_like_a_language_is_not_set_back():
    model = after_an_english_page()
    looks, plain = (max(link_scores(model, f"<a href=/{f}/x>X</a>").values()) for f in ("it", "zz"))
    assert looks == pytest.approx(plain)


@pytest.mark.parametrize("frame", ["<aside>{}</aside><p>{}", "<div>{}</div><main>{}</main>"])
def test_a_page_is_scored_by_its_main_content(frame):
    def score(around, main):
        return teach(
            FocusModel(TopicSpec(["bird"])), frame.format(prose(around), prose(main))
        ).score

    assert score("birds", "cars") < 0.1
    assert score("cars", "birds") > 0.5


def two_sites():
    """All of one site's pages have the keywords, and none of the other's."""
    model = FocusModel(TopicSpec(["bird", "feather"]))
    for number in range(30):
        teach(model, f"{prose('birds', number, 40)} {prose('food', number)}", url="http://a.org/")
        teach(model, prose("cars", number), url="http://b.org/")
    return model


def test_a_sites_own_vocabulary_does_not_make_its_pages_relevant():
    html = f"{prose('birds', 99, 40, without='bird feather')} {prose('food', 99)}"
    assert teach(two_sites(), html, url="http://a.org/").score < 0.5


def test_a_page_that_plainly_matches_stays_relevant_on_a_poor_site():
    html = f"Bird feathers: the bird and its feather. {prose('cars', 99, 300)}"
    assert teach(two_sites(), html, url="http://b.org/").score > 0.5
