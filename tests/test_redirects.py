"""Redirects and other ways from page to page, and their referrers, in one crawl by two workers."""

from types import SimpleNamespace

import pytest

from dd_crawler.records import Candidate, Lease
from dd_crawler.worker.following import follow
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect

TEXT = "Enough plain words to be taken for a whole page. " * 9
LINKS = [f"/filler{n}" for n in range(6)]


def long_page(markup):
    return page(*LINKS, text=TEXT) + markup


def needs_cookie(name, otherwise):
    return lambda hit: page() if name in (hit.headers["Cookie"] or "") else otherwise


def sets_cookie(name, target):
    return redirect(target, **{"Set-Cookie": f"{name}=1"})


# Each path, its reply, and the path under which the page is stored.
MOVES = {
    "/meta": ('<meta http-equiv="refresh" content="0;url=/by-meta">', "/by-meta"),
    "/header": (Reply(headers={"Refresh": "0; url=/by-header"}), "/by-header"),
    "/script": (long_page("<script>location = '/by-script'</script>"), "/by-script"),
    "/onload": (long_page("<body onload=\"location = '/by-onload'\">"), "/by-onload"),
    "/clean?utm_source=x": (redirect("/clean"), "/clean"),
    "/no-script#/route": (None, "/no-script"),
}
FAILURES = {"/pong": "redirect_loop", "/hop5": "too_many_redirects", "/file": "bad_redirect"}
RESOLVED = {
    "base, a line break and a fragment": ('<a href=" one\n#top">1</a>', "/base/one"),
    "area": ('<map><area href="area"></map>', "/base/area"),
    "iframe with a backslash": ('<iframe src="..\\frame"></iframe>', "/frame"),
    "frame": ("", "/inner"),
    "slow refresh": ("<meta http-equiv=refresh content=\"30; URL='later'\">", "/base/later"),
    "query as first written": (
        '<a href="q?b=2&amp;a=%7e">2</a> <a href="q?a=~&b=2&utm_source=x&PHPSESSID=1">same</a>',
        "/base/q?b=2&a=%7e",
    ),
    "query in the page's encoding": ("", "/%C3%A9?q=%E9"),
    "XHTML": ('<a href="/xhtml">x</a>', "/after-xhtml"),
}
ACTIONS = """<a onclick="location = '/posts/3/delete'">x</a>
    <button onclick="if (confirm('Sure?')) location = '/asks'">x</button>
    <link rel=next href="/vote?csrf_token=1">
    <script>setTimeout(() => location = '/logout', 90000)</script>"""


def typed(body, content_type):
    return Reply(body, headers={"Content-Type": content_type})


@pytest.fixture(scope="module")
def crawl(tmp_path_factory, shared_redis):
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        outside = web.site({"/": page()})
        new_home = web.site({"/": page("/more"), "/more": page()})
        old_home = web.site({"/": redirect(new_home("/"), 301)})
        pages = {path: reply for path, (reply, _) in MOVES.items() if reply} | {
            "/self": needs_cookie("self", sets_cookie("self", "/self")),
            "/gate": needs_cookie("gate", redirect("/issuer")),
            "/ping": redirect("/pong"),
            "/again": redirect("/"),
            "/away": redirect(outside("/")),
            "/file": redirect("file:///etc/passwd"),
            "/hop0": redirect("/hop1"),
            "/actions": long_page(ACTIONS),
            "/placeholder": long_page('<a href="#!menu">x</a><script>menu = 1</script>'),
        }
        pages["/"] = page(*pages, "/no-script#/route", "/other")
        pages |= {stored: page() for _, stored in MOVES.values()} | dict.fromkeys(LINKS, page())
        pages |= {f"/hop{n}": redirect(f"/hop{n + 1}") for n in range(99)}
        pages |= {"/issuer": sets_cookie("gate", "/gate"), "/pong": redirect("/ping")}
        site = web.site(pages)
        markup = web.site(
            {
                "/": '<base href="/base/">' + "".join(html for html, _ in RESOLVED.values()),
                "/base/one": typed('<a href="/é?q=é">'.encode("cp1252"), "text/html;charset=l1"),
                "/frame": '<frameset><frame src="inner">',
                "/xhtml": typed('<title/><a href="/after-xhtml"/>', "application/xhtml+xml"),
            }
        )
        linked = web.site({"/": page(), "/linked": page()})
        pages["/other"] = page(linked("/linked"))
        cli.crawl(
            [site("/"), old_home("/"), markup("/"), linked("/")],
            workers=2,
            DOMAIN_LIMIT=1,
            REDIRECT_MAX_TIMES=5,
            RENDER="http",
            ALLOWED_NETWORKS="127.0.0.0/8",
        )
    sites = {"outside": outside, "new_home": new_home, "markup": markup, "linked": linked}
    return SimpleNamespace(site=site, urls=cli.urls(), outcomes=cli.outcomes(), **sites)


@pytest.mark.parametrize("path", MOVES)
def test_only_the_target_of_a_redirect_is_stored(crawl, path):
    assert crawl.urls.count(crawl.site(MOVES[path][1])) == 1
    assert crawl.site(path) not in crawl.urls


@pytest.mark.parametrize("path", ["/self", "/gate"])
def test_a_redirect_back_with_a_cookie_is_followed(crawl, path):
    assert crawl.urls.count(crawl.site(path)) == 1


@pytest.mark.parametrize(("path", "reason"), FAILURES.items())
def test_a_redirect_that_leads_nowhere_fails(crawl, path, reason):
    assert crawl.outcomes[crawl.site(path)] == ("failed", reason)


def test_a_redirect_to_a_known_page_does_not_store_it_again(crawl):
    assert crawl.outcomes[crawl.site("/again")] == ("redirected", None)
    assert crawl.urls.count(crawl.site("/")) == 1


def test_a_seeds_redirect_brings_its_site_into_scope(crawl):
    assert {crawl.new_home("/"), crawl.new_home("/more")} <= set(crawl.urls)


def test_a_links_redirect_stays_in_scope(crawl):
    assert crawl.outside.hits == []


@pytest.mark.parametrize("kind", RESOLVED)
def test_a_link_is_resolved_as_a_browser_does(crawl, kind):
    assert crawl.markup.paths.count(RESOLVED[kind][1]) == 1


def test_markup_gives_no_other_link(crawl):
    assert set(crawl.markup.paths) == {"/", "/xhtml", *(path for _, path in RESOLVED.values())}


@pytest.mark.parametrize("path", ["/posts/3/delete", "/asks", "/vote?csrf_token=1", "/logout"])
def test_a_script_or_link_element_that_acts_is_not_followed(crawl, path):
    assert crawl.site("/actions") in crawl.urls
    assert path not in crawl.site.paths


def test_a_route_is_not_sent_to_the_server(crawl):
    assert crawl.site("/no-script#/route") in crawl.outcomes
    assert not any("#" in path for path in crawl.site.paths)


def test_a_route_that_shows_the_page_that_it_is_on_is_not_stored(crawl):
    assert crawl.site("/placeholder#!menu") in crawl.outcomes
    assert [url for url in crawl.urls if "placeholder" in url] == [crawl.site("/placeholder")]


def referrers(site, path):
    return {hit.headers["Referer"] for hit in site.hits if hit.path == path}


@pytest.mark.parametrize("path", ["/filler0", "/by-meta", "/self", "/gate"])
def test_a_link_within_a_site_sends_its_origin_as_referrer(crawl, path):
    assert referrers(crawl.site, path) == {crawl.site("/")}


def test_a_seed_sends_no_referrer(crawl):
    assert referrers(crawl.markup, "/") == referrers(crawl.new_home, "/") == {None}


def test_a_link_from_another_site_sends_no_referrer(crawl):
    assert referrers(crawl.linked, "/linked") == {None}


@pytest.mark.parametrize(
    ("source", "target", "is_hidden"),
    [
        ("https://a.org/", "http://a.org/x", True),
        ("http://a.onion/", "http://a.org/", True),
        ("http://a.org/", "http://a.org.example.com/", True),
        ("http://a.org/", "https://docs.a.org/", False),
    ],
)
def test_which_links_hide_their_referrer(source, target, is_hidden):
    services = SimpleNamespace(options=lambda group: group(), worker=None)
    link = Candidate(target)
    follow(services, Lease("", "a.org", Candidate(source)), [link], source)
    assert link.no_referrer == is_hidden
