"""`#/` and `#!` routes are pages, and other fragments are not."""

import pytest

from dd_crawler.actions.urls import is_action_url
from dd_crawler.extract.page import Page
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import fingerprint, route_of

APP = "http://a.org/app/"
SCRIPT = '<script src="app.js"></script>'


def links(html, url=APP):
    return [link.removeprefix(APP) for link in Page(url, html).links]


@pytest.mark.parametrize("route", ["#/fees", "#!/fees", "#!fees", "#/item?id=5", "#/%D1%8F"])
def test_a_route_is_kept_in_a_link_and_in_a_seed(route):
    assert links(f'{SCRIPT}<a href="{route}">x</a>') == [route]
    assert route_of(seed_url(APP + route)) == route


@pytest.mark.parametrize(
    "link",
    [
        '<a href="#top">',
        '<a href="#!">',
        '<a href="#/">',
        '<a href="#!/">',
        '<a href="#!menu" data-toggle="dropdown">',
        '<h2 id="/pets/get"></h2><a href="#/pets/get">',
        '<h2 id="usage"></h2><a href="#/?id=usage">',
    ],
)
def test_a_link_that_stays_on_the_page_adds_no_page(link):
    assert links(SCRIPT + link) == []


def test_a_page_without_scripts_has_no_routes_but_may_link_to_some():
    assert links('<a href="#!more"></a><a href="other#!more"></a>') == ["other#!more"]


def test_links_to_docsify_headings_lead_to_their_pages():
    html = '<script>$docsify = {}</script><a href="#/a?id=one"></a><a href="#/b?id=two"></a>'
    assert links(html, f"{APP}#/a") == ["#/b"]


def test_a_route_does_not_change_what_relative_links_mean():
    assert links('<a href="b.html">', f"{APP}#/deep/er?x=/y/") == ["b.html"]


def test_a_route_is_utf8_in_any_page():
    page = Page(APP, f'{SCRIPT}<a href="x?q=é#/a?q=é">', "cp1252")
    assert list(page.links) == [f"{APP}x?q=%E9#/a?q=%C3%A9"]


def test_a_space_before_a_fragment_belongs_to_the_url():
    assert links('<a href="a #top"></a><a href=" #top"></a><a href="b "></a>') == ["a%20", "b"]


@pytest.mark.parametrize("route", ["#/logout", "#!/users/5/delete", "#/x?action=delete"])
def test_a_route_that_acts_is_recognised(route):
    assert is_action_url(APP + route)


def test_a_route_that_reads_is_no_action():
    assert not is_action_url(f"{APP}#/docs/delete")


@pytest.mark.parametrize(
    ("url", "stored"),
    [("http://a.org/x?b=2&a=1", "773af69363535328"), ("http://a.org./x", "6f77b4486b9873bc")],
)
def test_fingerprints_in_stored_crawls_stay_valid(url, stored):
    assert fingerprint(url).hex() == stored
