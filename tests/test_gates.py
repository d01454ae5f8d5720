"""Consent and age gates. Three workers crawl all the sites at once, and each test reads one."""

import json
import re
from collections import Counter
from urllib.parse import parse_qs

import pytest

from dd_crawler.extract.page import Page
from dd_crawler.gates.evidence import CookieHistory, is_gate_of
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect, tree

SIZE = 14
COOKIE = {"Set-Cookie": "adult=1; Path=/"}
GATE_TEXT = "Are you of age?"


def real(path):
    links = re.findall(r'href="(.*?)"', tree(SIZE)[path])
    return page(*links, text=f"real{path}")


def refresh(target, seconds=0, **options):
    return Reply(f'<meta http-equiv=refresh content="{seconds}; url={target}">', **options)


def gated(refuse, ways_in=None, open_paths=()):
    """A tree of pages that gives `refuse(path)` to a visitor who lacks the cookie."""

    def serve(hit):
        path, _, query = hit.path.partition("?")
        if path in (ways_in or {}):
            return ways_in[path](parse_qs(query).get("back", ["/0"])[0])
        if path not in tree(SIZE):
            return None
        if query:
            return enter(path)
        if "adult=1" in (hit.headers["Cookie"] or "") or path in open_paths:
            return Reply(real(path), delay=0.05)
        return refuse(path)

    return serve


def enter(back):
    return redirect(back, **COOKIE)


def gate_page(*links):
    return page(*links, text=GATE_TEXT)


GATES = {
    "redirect to itself": gated(enter),
    "refresh to itself": gated(lambda path: refresh(path, headers=COOKIE)),
    "Refresh header without a URL": gated(lambda _: Reply(headers={"Refresh": "2", **COOKIE})),
    "redirect by way of another URL": gated(
        lambda path: redirect(f"/enter?back={path}"), {"/enter": enter}, ["/0"]
    ),
    "all redirected to one URL": gated(lambda _: redirect("/enter"), {"/enter": enter}, ["/0"]),
    "gate page at each URL": gated(lambda _: gate_page("/enter"), {"/enter": enter}),
    "gate page behind an open front page": gated(
        lambda _: gate_page("/enter"), {"/enter": enter}, ["/0"]
    ),
    "gate page with a link for each URL": gated(
        lambda path: gate_page(f"{path}?yes=1"), open_paths=["/0"]
    ),
    "redirect to a gate page": gated(
        lambda _: redirect("/gate"), {"/gate": lambda _: gate_page("/enter"), "/enter": enter}
    ),
    "two steps": gated(
        lambda _: gate_page("/terms"), {"/terms": lambda _: page("/enter"), "/enter": enter}
    ),
    "button, and a slow refresh back": gated(
        lambda _: gate_page() + "<button onclick=\"location='/enter'\">Yes</button>",
        {"/enter": lambda back: refresh(back, 3, headers=COOKIE)},
    ),
}


def with_banner(hit):
    if hit.path == "/agree":
        return enter("/0")
    banner = "" if hit.headers["Cookie"] else '<a href="/agree">We use cookies</a>'
    return real(hit.path) + banner if hit.path in tree(SIZE) else None


@pytest.fixture(scope="module")
def crawl(tmp_path_factory, shared_redis):
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        sites = {name: web.site(pages) for name, pages in (GATES | {"banner": with_banner}).items()}
        seeds = [site("/0") for site in sites.values()]
        cli.crawl(seeds, workers=3, ALLOWED_NETWORKS="127.0.0.0/8")
        rows = map(json.loads, cli.run("export", "out", "-o", "-").stdout.splitlines())
    return sites, cli.items(), list(rows)


def real_pages(crawl, name):
    sites, items, _ = crawl
    contents = (item["raw_content"] for item in items if item["url"].startswith(sites[name]("/")))
    return Counter(path for content in contents for path in re.findall(r"real(/\d+)", content))


@pytest.mark.parametrize("name", GATES)
def test_each_page_behind_a_gate_is_stored_once(crawl, name):
    assert real_pages(crawl, name) == Counter(tree(SIZE).keys())


@pytest.mark.parametrize("name", [*GATES, "banner"])
def test_the_export_has_the_real_pages_and_no_gate(crawl, name):
    sites, _, rows = crawl
    texts = {url: row["text"] for row in rows for url in (row["url"], *row["copies"])}
    text = " ".join(texts[url] for url in texts if url.startswith(sites[name]("/")))
    assert Counter(re.findall(r"real(/\d+)", text)) == Counter(tree(SIZE).keys())
    assert GATE_TEXT not in text


def test_a_banner_that_goes_away_stores_no_page_twice(crawl):
    assert real_pages(crawl, "banner") == Counter(tree(SIZE).keys())


def test_a_large_page_in_another_language_was_no_gate():
    links = [f"/{n}" for n in range(40)]
    english = Page("http://a.org/", page(*links, "/de", text="good morning"))
    german = Page("http://a.org/", page(*links, "/en", text="guten Morgen"))
    assert not is_gate_of(english, german)


def test_a_cookie_that_keeps_changing_is_not_new():
    history = CookieHistory()
    assert [history.add("a.org", [("id", value)]) for value in "aabc"] == [["id"], [], ["id"], []]
