"""Escalation and the browser under RENDER=auto. One crawl serves most of these tests."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.support.apps import WORDS, challenge, cleared, shell, vue_app
from tests.support.cli import Cli
from tests.support.web import Reply, Web, page, redirect

SET_COOKIE = "document.cookie = 'cleared=1; path=/'"
RECIPES = [
    {"match": "/more$", "steps": [{"load_more": {"selector": "#more", "times": 2}}, "screenshot"]},
    {"match": "/endless$", "steps": [{"scroll_to_bottom": 2}]},
    {"match": "/via$", "steps": [{"goto": "/denied", "optional": True}, {"goto": "/inner"}]},
    {
        "match": "/lacking$",
        "steps": [{"fill": {"selector": "#no", "value": "hunter2", "timeout": 0.2}}],
    },
]
ODD_PAGES = {
    "/late": shell("setTimeout(() => fetch('/slow?key=s3cret').then(() => show('late')), 600)"),
    "/framed": shell(
        "setTimeout(() => document.querySelector('main').append('filled', 'in'), 1500)",
        f"<header>{WORDS}</header><main>Loading</main>",
    ),
    "/chain": shell(
        "show(''); (async () => { for (n of 'abcd') await fetch(`/step/${n}`); show('last') })()"
    ),
    "/starved": shell("fetch('/denied/data').then(() => show('fed'))"),
    "/noisy": shell(
        "alert(1); confirm(2); open('/popup'); onbeforeunload = () => 'Stay';"
        "pop.click(); file.click(); setInterval(() => fetch('/poll'), 150); show('noisy')",
        "<a id=pop href=/popup target=_blank></a><a id=file href=/file.zip download></a>",
    ),
    "/consent": shell(
        "",
        "<div class=cookie-bar><button onclick=\"show('accepted')\">Accept all</button>"
        "<button onclick=\"show('refused')\">Reject all</button></div>",
    ),
    "/shadow": shell("app.attachShadow({mode: 'open'}).innerHTML = '<a href=/inside>in</a>'"),
    "/leaves": shell("location.replace('/arrived')"),
    "/routed": shell("history.replaceState(0, '', '/deep/er'); show('<a href=near>near</a>')"),
    "/more": shell("n = 0", "<button id=more onclick='show(`part ${++n}`)'>More</button>"),
    "/endless": shell(
        "n = 0; onscroll = () => scrollY + innerHeight >= document.body.scrollHeight &&"
        "show(`<p style='height: 200vh'>screen ${++n}</p>`)",
        "<p style='height: 200vh; overflow-anchor: none'></p>",
    ),
    "/via": page(),
    "/lacking": page(),
}


@pytest.fixture(scope="module")
def crawl(tmp_path_factory, shared_redis):
    with Web() as web:
        chain = {f"/{n}": [f"/{n + 1}"] for n in range(5)} | {"/5": []}
        idle = {f"/{n}": shell(html=page("/3", "/4", "/5") if n == 0 else "") for n in range(6)}
        sites = SimpleNamespace(
            plain=web.site(
                {
                    "/0": page("/short", "/gone", "/busy", "/private", "/members", "/data"),
                    "/short": page(text="Hi"),
                    "/busy": Reply(challenge("").body, 429),
                    "/private": Reply("Forbidden", 403),
                    "/members": shell(html="<form><input type=password></form>"),
                    "/data": page() + '<script type="application/ld+json">{}</script>',
                }
            ),
            app=web.site(vue_app(chain)),
            idle=web.site(idle),
            odd=web.site(
                ODD_PAGES
                | {
                    "/0": page(*ODD_PAGES),
                    "/robots.txt": "User-agent: *\nDisallow: /denied",
                    "/slow?key=s3cret": Reply("", delay=0.5),
                    **{f"/step/{n}": Reply("", delay=0.7) for n in "abcd"},
                    "/file.zip": Reply("PK", headers={"Content-Type": "application/zip"}),
                    "/inner": shell(
                        "show(`inner ${Intl.DateTimeFormat().resolvedOptions().timeZone}`)"
                    ),
                    **dict.fromkeys(("/inside", "/arrived", "/deep/near"), page(text=WORDS)),
                }
            ),
            guarded=web.site(
                {
                    "/0": lambda hit: (
                        page("/1", text=WORDS)
                        if hit.headers["Cookie"]
                        else challenge("location = '/verify?nonce=17'")
                    ),
                    "/verify?nonce=17": redirect("/0", **{"Set-Cookie": "cleared=1"}),
                    "/1": cleared(challenge("")),
                }
            ),
            patient=web.site(
                {
                    "/0": cleared(
                        challenge(
                            f"setTimeout(() => {{ {SET_COOKIE}; location.reload() }}, 1500)", WORDS
                        )
                    )
                }
            ),
        )
        folder = tmp_path_factory.mktemp("auto")
        (folder / "recipes.json").write_text(json.dumps(RECIPES, indent="\t"))
        cli = Cli(folder, REDIS_URL=shared_redis.url, CRAWL_NAME="auto", DOWNLOAD_DELAY=0)
        worker = cli.crawl(
            [site("/0") for site in web.sites],
            RENDER_RECIPES="recipes.json",
            RENDER_NETWORK_LOG=1,
            RENDER_LOCALE="de_DE",
            RENDER_TIMEZONE="Europe/Berlin",
            RETRY_TIMES=0,
            LOG_LEVEL="DEBUG",
        )
        (table,) = shared_redis.client.keys("*auto*table:escalations")
        yield SimpleNamespace(
            **vars(sites),
            folder=folder,
            stderr=worker.stderr,
            items={item["url"]: item for item in cli.items()},
            outcomes=cli.outcomes(),
            escalations={k.decode(): int(n) for k, n in shared_redis.client.hgetall(table).items()},
        )


def html(crawl, url):
    return crawl.items[url]["raw_content"].partition("<script")[0]


def strategy(crawl, url):
    return crawl.items[url]["metadata"]["strategy_used"]


def test_real_pages_plain_errors_and_login_walls_are_not_escalated(crawl):
    site = crawl.plain
    assert site.host not in crawl.escalations
    assert set(Counter(site.paths).values()) == {1}
    assert strategy(crawl, site("/short")) == strategy(crawl, site("/data")) == "http"
    assert crawl.outcomes[site("/busy")] == ("failed", "http_429")
    assert crawl.outcomes[site("/private")] == ("failed", "http_403")
    assert crawl.outcomes[site("/members")][0] == "auth_wall"


def test_a_site_that_always_needs_the_browser_comes_to_skip_http(crawl):
    site = crawl.app
    for n in range(6):
        assert f"Story /{n}" in html(crawl, site(f"/{n}"))
        assert strategy(crawl, site(f"/{n}")) == "browser"
    asked = Counter(site.paths)
    assert [asked[f"/{n}"] for n in range(6)] == [2, 2, 2, 1, 1, 1]
    assert crawl.escalations[site.host] == 6
    assert site.hits[-1].headers["Accept-Language"].startswith("de-DE")


def test_a_site_that_gains_nothing_stops_being_rendered(crawl):
    assert crawl.escalations[crawl.idle.host] == 3
    assert len([url for url in crawl.items if url.startswith(crawl.idle.url)]) == 4
    assert list(crawl.outcomes.values()).count(("failed", "render_skipped")) == 1


def test_a_page_is_read_once_it_has_settled_whatever_it_opens(crawl):
    assert "late<p>" in html(crawl, crawl.odd("/late"))
    assert "filledin" in html(crawl, crawl.odd("/framed"))
    assert "last<p>" in html(crawl, crawl.odd("/chain"))
    assert "noisy<p>" in html(crawl, crawl.odd("/noisy"))
    assert "refused<p>" in html(crawl, crawl.odd("/consent"))
    assert "accepted<p>" not in html(crawl, crawl.odd("/consent"))
    assert crawl.odd.paths.count("/popup") == 1  # as a link


def test_a_page_that_robots_txt_keeps_from_its_data_says_so(crawl):
    assert crawl.items[crawl.odd("/starved")]["metadata"]["robots_refused"] == 1
    assert crawl.outcomes[crawl.odd("/starved")] == ("failed", "robots_refused")
    assert "robots_refused" not in crawl.items[crawl.odd("/late")]["metadata"]


def test_links_are_found_in_shadow_roots_and_after_a_change_of_url(crawl):
    assert {crawl.odd(path) for path in ("/inside", "/arrived", "/deep/near")} <= crawl.items.keys()
    assert crawl.outcomes[crawl.odd("/leaves")] == ("redirected", None)


def test_recipes_are_bounded_and_keep_the_rules(crawl):
    more, endless = html(crawl, crawl.odd("/more")), html(crawl, crawl.odd("/endless"))
    assert "part 2" in more and "part 3" not in more
    assert "screen 2" in endless and "screen 4" not in endless
    assert "inner Europe/Berlin<p>" in html(crawl, crawl.odd("/inner"))
    assert "/denied" not in crawl.odd.paths
    assert crawl.outcomes[crawl.odd("/lacking")] == ("failed", "recipe_failed")
    assert f"Step 1 (fill) ran out of time on {crawl.odd('/lacking')}" in crawl.stderr


def test_screenshots_and_network_logs_are_saved_without_secrets(crawl):
    (shot,) = crawl.items[crawl.odd("/more")]["metadata"]["screenshots"]
    assert (crawl.folder / shot).read_bytes().startswith(b"\x89PNG")
    log = (crawl.folder / crawl.items[crawl.odd("/late")]["metadata"]["network_log"]).read_text()
    seen = [(line["url"], line["status"]) for line in json.loads(log) if "icon" not in line["url"]]
    assert seen == [(crawl.odd("/late"), 200), (crawl.odd("/slow?key="), 200)]
    assert "s3cret" not in log and "hunter2" not in crawl.stderr


def test_a_challenges_cookie_lets_plain_http_in(crawl):
    assert strategy(crawl, crawl.guarded("/0")) == "browser"
    assert strategy(crawl, crawl.guarded("/1")) == "http"


def test_a_slow_challenge_is_waited_out_in_a_fresh_context(crawl):
    assert "Checking" not in html(crawl, crawl.patient("/0"))
    assert crawl.escalations[crawl.patient.host] in (1, 2)  # on a slow machine the first will do
