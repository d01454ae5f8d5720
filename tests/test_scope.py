"""What a crawl follows, and what it does not."""

import datetime
import itertools
import random
import string
from urllib.parse import parse_qsl, urlencode

from dd_crawler.scope.traps import TrapDetector
from tests.support.web import Reply, page, redirect, tree

LOOPBACK = {"ALLOWED_NETWORKS": "127.0.0.0/8"}


def test_each_dropped_link_is_counted_under_its_reason(cli, web):
    outside = web.site({})
    dropped = {
        "/private/x": "denied",
        "/elsewhere": "not_allowed",
        "/docs/a.ZIP": "ending",
        "/docs/index.html": "ending",
        "/docs/" + "x" * 3000: "too_long",
        "/docs" + "/a/b" * 4: "repeated_path",
        "/docs?" + "&".join(["a=1"] * 5): "repeated_query",
        "mailto:someone@example.org": "not_http",
        "http://[broken/docs": "not_http",
        "file:///etc/passwd": "not_http",
        "http://example.onion/docs": "onion_without_proxy",
        outside("/docs"): "offsite",
    }
    site = web.site({"/": page(*dropped, "/docs/genindex.html"), "/docs/genindex.html": page()})
    settings = {
        "ALLOW_URLS": "/docs|private",
        "DENY_URLS": '["/private/"]',
        "OMIT_ENDINGS_EXTRA": "index.html",
    }
    worker = cli.crawl([site("/")], DOMAIN_LIMIT=1, **settings, **LOOPBACK)
    assert (site.paths, outside.hits) == (["/", "/docs/genindex.html"], [])
    reasons = list(dropped.values())
    assert cli.stats()["dropped"] == {reason: reasons.count(reason) for reason in reasons}
    assert "3 not_http" in worker.stderr


def test_links_are_found_and_resolved_as_a_browser_does(cli, web):
    html = """<base href="/base/"><meta http-equiv="refresh" content="30; URL='later'">
        <a href=" one\n#top">1</a> <map><area href="area"></map> <iframe src="..\\frame"></iframe>
        <a href="q?b=2&amp;a=%7e">2</a> <a href="q?a=~&b=2&utm_source=x&PHPSESSID=1">same</a>"""
    latin = Reply(
        '<a href="/é?q=é">'.encode("cp1252"), headers={"Content-Type": "text/html; charset=latin1"}
    )
    site = web.site({"/": html, "/base/one": latin, "/frame": '<frameset><frame src="inner">'})
    cli.crawl([site("/")])
    assert sorted(site.paths) == [
        "/", "/%C3%A9?q=%E9", "/base/area", "/base/later", "/base/one",
        "/base/q?b=2&a=%7e", "/frame", "/inner",
    ]  # fmt: skip


def test_redirects(cli, web):
    def needs_cookie(target):
        return lambda hit: page() if target in (hit.headers["Cookie"] or "") else None

    def sets_cookie(name, target):
        return redirect(target, **{"Set-Cookie": f"{name}=1"})

    outside, new_home = web.site({"/": page()}), web.site({"/": page("/more"), "/more": page()})
    old_home = web.site({"/": redirect(new_home("/"), 301)})
    pages = {
        "/self": lambda hit: needs_cookie("self")(hit) or sets_cookie("self", "/self"),
        "/gate": lambda hit: needs_cookie("gate")(hit) or redirect("/issuer"),
        "/issuer": sets_cookie("gate", "/gate"),
        "/ping": redirect("/pong"),
        "/pong": redirect("/ping"),
        "/again": redirect("/"),
        "/shared": redirect("/clean?utm_source=x"),
        "/away": redirect(outside("/")),
        "/file": redirect("file:///etc/passwd"),
        "/meta": '<meta http-equiv="refresh" content="0;url=/landing">',
    }
    links = [path for path in pages if path not in ("/issuer", "/pong")]
    pages |= {"/": page(*links, "/hop0"), "/landing": page()}
    pages |= {"/clean?utm_source=x": redirect("/clean"), "/clean": page()}
    site = web.site(pages | {f"/hop{n}": redirect(f"/hop{n + 1}") for n in range(99)})
    cli.crawl(
        [site("/"), old_home("/")], workers=2, DOMAIN_LIMIT=1, REDIRECT_MAX_TIMES=5, **LOOPBACK
    )

    ours = [site(path) for path in ("/", "/clean", "/gate", "/landing", "/self")]
    assert cli.urls() == sorted([*ours, new_home("/"), new_home("/more")])
    assert outside.hits == []
    outcomes = cli.outcomes()
    assert outcomes[site("/pong")] == ("failed", "redirect_loop")
    assert outcomes[site("/hop5")] == ("failed", "too_many_redirects")
    assert outcomes[site("/file")] == ("failed", "bad_redirect")
    assert outcomes[site("/again")] == ("redirected", None)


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


def test_traps_end_and_wait_behind_a_large_honest_site(cli, web):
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

    site = web.site(shop)
    cli.crawl([site("/")], TRAP_PAGES=20, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    honest = [n for n, path in enumerate(site.paths) if path.startswith(("/item", "/products"))]
    assert len(honest) == 440
    assert honest[-1] < 440 + 100
    assert len(site.paths) < 440 + 500  # a family closes as its leases end, a little late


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


def test_a_flood_of_subdomains_is_one_suspect_family():
    links = [f"http://h{n}.example.org/" for n in range(100)]
    links += ["http://example.org/a", "http://www.example.org/", "http://other.org/"]
    families = TrapDetector().families("http://example.org/", 0, links, "", lambda: "")
    assert not any(families[:15] + families[100:])
    assert len(set(families[20:100])) == 1
    assert families[20] != 0
