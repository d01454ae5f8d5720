"""What a crawl follows, and what it does not."""

import datetime
import itertools
import random
import string
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

import pytest

from dd_crawler.scope.traps import TrapDetector
from tests.support.shared_crawl import shared_crawl
from tests.support.web import page, redirect, tree

LOOPBACK = {"ALLOWED_NETWORKS": "127.0.0.0/8"}


DROPPED = {
    "denied": ["/private/x", "/docs#/private/y"],
    "not_allowed": ["/elsewhere"],
    "ending": ["/docs/a.ZIP", "/docs/index.html"],
    "too_long": ["/docs/" + "x" * 3000],
    "repeated_path": ["/docs" + "/a/b" * 4],
    "repeated_query": ["/docs?" + "&".join(["a=1"] * 5)],
    "not_http": ["mailto:someone@example.org", "http://[broken/docs", "file:///etc/passwd"],
    "onion_without_proxy": ["http://example.onion/docs"],
    "offsite": ["{outside}/docs"],
}


@pytest.fixture(scope="module")
def filtered(tmp_path_factory, shared_redis):
    """One crawl of a page that has every link in DROPPED."""
    settings = {
        "ALLOW_URLS": "/docs|private",
        "DENY_URLS": '["/private/"]',
        "OMIT_ENDINGS_EXTRA": "index.html",
    }
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        outside = web.site({})
        links = [link.format(outside=outside.url) for group in DROPPED.values() for link in group]
        site = web.site({"/": page(*links, "/docs/genindex.html"), "/docs/genindex.html": page()})
        worker = cli.crawl([site("/")], DOMAIN_LIMIT=1, **settings, **LOOPBACK)
        return SimpleNamespace(site=site, outside=outside, log=worker.stderr, stats=cli.stats())


def test_no_dropped_link_is_fetched(filtered):
    assert (filtered.site.paths, filtered.outside.hits) == (["/", "/docs/genindex.html"], [])


@pytest.mark.parametrize("reason", DROPPED)
def test_a_dropped_link_is_counted_under_its_reason(filtered, reason):
    assert filtered.stats["dropped"][reason] == len(DROPPED[reason])


def test_no_other_link_is_counted_as_dropped(filtered):
    assert filtered.stats["dropped"].keys() == DROPPED.keys()


def test_the_summary_shows_dropped_links(filtered):
    assert "3 not_http" in filtered.log


def test_redirects_can_be_turned_off(cli, web):
    site = web.site({"/": redirect("/a"), "/a": page()})
    cli.crawl([site("/")], REDIRECT_ENABLED=0)
    assert (site.paths, cli.outcomes()) == (["/"], {site("/"): ("redirected", "redirects_off")})


def test_caps_on_sites_and_on_pages_per_site(cli, web):
    others = [web.site(tree(30)) for _ in range(6)]
    hub = web.site({"/": page(*(site("/0") for site in others))})
    cli.crawl(
        [hub("/")],
        workers=2,
        QUEUE_MAX_DOMAINS=4,
        MAX_PAGES_PER_SITE=7,
        REDIS_PARTITIONS=3,
        **LOOPBACK,
    )
    assert sorted(len(site.paths) for site in others) == [0, 0, 0, 7, 7, 7]


def calendar(hit):
    day = datetime.date.fromisoformat(hit.path.removeprefix("/events/"))
    near = (day + datetime.timedelta(days) for days in (-1, 1, 31))
    return page(*(f"/events/{other}" for other in near), text=f"No events on {day:%A %d %B %Y}")


def facets(hit):
    chosen = dict(parse_qsl(hit.path.partition("?")[2]))
    options = itertools.product(
        ("colour", "size", "brand", "fit", "cloth"), ("aa", "bb", "cc", "dd", "ee")
    )
    return page(
        *(f"/search?{urlencode(chosen | {name: value})}" for name, value in options),
        text=str(chosen),
    )


def copies(hit):
    tokens = [
        "".join(random.Random(hit.path + salt).choices(string.ascii_lowercase, k=9))
        for salt in "ab"
    ]
    links = "".join(f'<a href="/{token}/welcome">Home</a>' for token in tokens)
    return f"<p>Welcome to our site, which says the same at any address you ask for.</p>{links}"


@pytest.fixture(scope="module")
def shop_paths(tmp_path_factory, shared_redis):
    """What was fetched, in order, from a shop of 440 pages that also has three traps."""

    def shop(hit):
        path, _, query = hit.path.partition("?")
        if path == "/products":
            number = int(dict(parse_qsl(query))["page"])
            more = [f"/products?cat=1&sort=name&page={number + 1}"] * (number < 39)
            return page(
                *(f"/item?id={number * 10 + n}&cat=1" for n in range(10)), *more, title="Shop"
            )
        if path == "/item":
            number = int(dict(parse_qsl(query))["id"])
            return page(
                f"/item?id={(number + 1) % 400}&cat=1", text=f"Product {number}", title="Shop"
            )
        if path == "/":
            return page(
                "/products?cat=1&sort=name&page=0", "/events/2027-01-01", "/search", "/a/welcome"
            )
        trap = {"events": calendar, "search": facets}.get(path.split("/")[1])
        return trap(hit) if trap else copies(hit) if path.endswith("welcome") else None

    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        site = web.site(shop)
        cli.crawl([site("/")], TRAP_PAGES=20, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    return site.paths


def positions_of_real_pages(paths):
    return [n for n, path in enumerate(paths) if path.startswith(("/item", "/products"))]


def test_a_large_site_beside_traps_is_crawled_whole(shop_paths):
    assert len(positions_of_real_pages(shop_paths)) == 440


def test_traps_wait_behind_real_pages(shop_paths):
    assert positions_of_real_pages(shop_paths)[-1] < 440 + 100


def test_traps_end(shop_paths):
    assert len(shop_paths) < 440 + 500  # a family is stopped as its leases end, a little late


def test_a_dated_archive_that_keeps_bringing_new_words_is_crawled_whole(cli, web):
    def words(n):
        return " ".join(
            "".join(random.Random(f"{n}.{k}").choices(string.ascii_lowercase, k=7))
            for k in range(5)
        )

    paths = [f"/{2000 + n // 12}/{n % 12 + 1:02}/post" for n in range(80)]
    site = web.site(
        {path: page(*paths[n + 1 : n + 2], text=words(n)) for n, path in enumerate(paths)}
    )
    cli.crawl([site(paths[0])], TRAP_PAGES=5)
    assert site.paths == paths


def test_a_calendar_and_a_dated_blog_are_different_families():
    paths = "/events/2027-01", "/events/2027-02?view=list", "/2019/05/post", "/2020/06/"
    links = [f"http://a.org{path}" for path in paths]
    january, february, post, archive = TrapDetector().families(
        "http://a.org/2019/05/", 0, links, "", str
    )
    assert 0 != january == february != post == archive != 0


def test_many_subdomains_are_one_suspect_family():
    links = [f"http://h{n}.example.org/" for n in range(100)]
    links += ["http://example.org/a", "http://www.example.org/", "http://other.org/"]
    families = TrapDetector().families("http://example.org/", 0, links, "", lambda: "")
    assert not any(families[:15] + families[100:])
    assert len(set(families[20:100])) == 1
    assert families[20] != 0
