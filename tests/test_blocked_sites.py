"""The last strategies for a blocked site: the solver, the pool of proxies, sitemaps and feeds."""

import gzip
import json

from dd_crawler.browser.history import RECHECK_EVERY
from tests.support.apps import WORDS, challenge, cleared, shell
from tests.support.proxies import Socks5
from tests.support.web import Reply, page, redirect

BLOCK = Reply("<title>Attention Required!</title>Sorry, you have been blocked", 403)
NEWS = "<n:news xmlns:n='urn:news'><n:title>Otters &amp; eels</n:title></n:news>"
STORY = (
    "<title>Storks</title><description>&lt;b&gt;Long&lt;/b&gt; legs &amp;lt;i&amp;gt;</description>"
)


def xml(body):
    return Reply(body, headers={"Content-Type": "application/xml"})


def sitemap(*urls, kind="url", more=""):
    return f"<set>{''.join(f'<{kind}><loc>{url}</loc>{more}</{kind}>' for url in urls)}</set>"


def test_a_blocked_site_gives_what_its_sitemaps_and_feeds_say(cli, web):
    other = web.site({})
    listings = {
        "/robots.txt": "Sitemap: /index.xml\nUser-agent: *\nDisallow: /denied",
        "/index.xml": xml(sitemap("/a.xml.gz", "/news.xml", "/index.xml", kind="sitemap")),
        "/a.xml.gz": xml(gzip.compress(sitemap("/plain", "/denied", other("/")).encode())),
        "/news.xml": xml(sitemap("/news", more=NEWS)),
        "/feed": redirect("/feed/"),
        "/feed/": xml(f"<rss><channel><item><link>/story</link>{STORY}</item></channel></rss>"),
    }
    site = web.site(lambda hit: listings.get(hit.path, BLOCK))
    half = web.site({"/": Reply("Forbidden", 403), "/sitemap.xml": xml(sitemap("/open"))})
    half.pages["/open"] = page()
    cli.crawl([site("/"), half("/")], CHROMIUM_BIN="/absent", SITE_COOLDOWN=0.3)

    items = {item["url"]: item for item in cli.items()}
    assert {url: item["metadata"]["strategy_used"] for url, item in items.items()} == {
        site("/plain"): "sitemap",
        site("/news"): "sitemap_news",
        site("/story"): "rss",
        half("/open"): "http",
    }
    assert "<title>Otters &amp; eels</title>" in items[site("/news")]["raw_content"]
    assert "<p>Long legs &lt;i&gt;</p>" in items[site("/story")]["raw_content"]
    assert cli.outcomes()[site("/")] == ("failed", "blocked")
    assert cli.outcomes()[half("/")] == ("failed", "http_403")
    assert site.paths.count("/index.xml") == 1
    assert "/denied" not in site.paths and other.hits == []
    listed = max(hit.started for hit in site.hits if hit.path.endswith((".xml", ".gz")))
    assert min(hit.started for hit in site.hits if hit.path == "/story") > listed + 0.29


def test_a_site_that_blocks_everything_is_soon_left_nearly_alone(cli, web):
    listed = {"/robots.txt": "", "/sitemap.xml": xml(sitemap(*(f"/{n}" for n in range(100))))}
    site = web.site(lambda hit: listed.get(hit.path, BLOCK))
    cli.crawl([site("/")], CHROMIUM_BIN="/absent", SITE_COOLDOWN=0, CONCURRENT_REQUESTS=1)
    assert len(cli.items()) == 100
    assert len([path for path in site.paths if path[1:].isdigit()]) == 2 + 98 // RECHECK_EVERY


def test_a_short_page_is_kept_when_only_the_browser_is_blocked(cli, web):
    def for_plain_http(html):
        return lambda hit: BLOCK if hit.headers["Upgrade-Insecure-Requests"] else html

    site = web.site(
        {
            "/": for_plain_http(shell(html="Closed today. <a href=/story>More</a>")),
            "/story": for_plain_http(shell()),
            "/feed": xml(f"<rss><channel><item><link>/story</link>{STORY}</item></channel></rss>"),
        }
    )
    cli.crawl([site("/")], SITE_COOLDOWN=0, RENDER_CHALLENGE_WAIT=0.2)
    items = {item["url"]: item for item in cli.items()}
    kept = items[site("/")]["metadata"]
    assert "Closed today" in items[site("/")]["raw_content"]
    assert (kept["strategy_used"], kept["render_error"]) == ("http", "blocked")
    assert "backend" not in kept
    assert cli.outcomes()[site("/")] == ("failed", "blocked")
    assert items[site("/story")]["metadata"]["strategy_used"] == "rss"


def test_sitemaps_and_feeds_can_be_an_ordinary_source(cli, web):
    feed = '<link rel=alternate type="application/atom+xml" href=/atom>'
    site = web.site(dict.fromkeys(("/mapped", "/posted", "/skipped"), feed + page()))
    answers = [Reply("", 500), xml(sitemap("/mapped", "/skipped"))]
    site.pages |= {
        "/": '<meta http-equiv=refresh content="0; url=/home">',
        "/home": feed + page(),
        "/sitemap.xml": lambda hit: answers.pop(0),
        "/atom": xml("<feed xmlns='urn:atom'><entry><link href='/posted'/></entry></feed>"),
    }
    cli.crawl([site("/")], SITEMAPS_ENABLED=1, RSS_ENABLED=1, DENY_URLS="skipped")
    assert cli.urls() == [site("/home"), site("/mapped"), site("/posted")]
    assert sorted(site.paths) == [
        "/",
        "/atom",
        "/home",
        "/mapped",
        "/posted",
        *["/sitemap.xml"] * 2,
    ]


def test_a_blocked_site_cools_down_and_moves_to_the_next_proxy(cli, web):
    site = web.site({"/": page("/a"), "/a": page()})
    wall = web.site(lambda hit: None if hit.path == "/robots.txt" else BLOCK)
    with Socks5({}) as first, Socks5({}) as second:

        class FirstUsedIsBlocked(dict):
            def __getitem__(self, host):
                shunned = next(proxy for proxy in used if proxy.asked)
                used[:] = [shunned]
                target = wall if self is shunned.hosts else site
                return target.host, target.port

        used = [first, second]
        first.hosts, second.hosts = (FirstUsedIsBlocked({"shop.localhost": ()}) for _ in used)
        worker = cli.crawl(
            ["http://shop.localhost/"],
            PROXY_POOL=f"{first.url},{second.url}",
            RENDER="http",
            SITE_COOLDOWN=0.3,
        )
    assert cli.urls() == ["http://shop.localhost/", "http://shop.localhost/a"], worker.stderr
    assert (wall.paths, site.paths) == (["/"], ["/", "/a"])
    assert site.hits[0].started - wall.hits[-1].started > 0.29


def test_the_solver_acts_only_on_listed_hosts_and_within_its_cap(cli, web):
    def capsolver(hit):
        answers = {
            "/createTask": {"errorId": 0, "taskId": "7"},
            "/getTaskResult": {"errorId": 0, "status": "ready", "solution": {"token": "t0ken"}},
        }
        return json.dumps(answers[hit.path])

    def verify(hit):
        is_right = hit.body == b"cf-turnstile-response=t0ken"
        return redirect("/", **{"Set-Cookie": f"cleared={is_right:d}"})

    widget = (
        "<form method=post action=/verify><div class=cf-turnstile data-sitekey=k3y"
        " data-action=enter data-cdata=d4ta></div></form>"
    )
    api = web.site(capsolver)
    sites = [
        web.site({"/": cleared(challenge("", widget + WORDS)), "/verify": verify}) for _ in "abc"
    ]
    worker = cli.crawl(
        [site("/") for site in sites],
        CAPSOLVER_KEY="cap-s3cret",
        CAPSOLVER_URL=api.url,
        SOLVER_HOSTS=f"{sites[0].host},{sites[1].host}",
        SOLVER_MAX_SOLVES=1,
        RENDER_CHALLENGE_WAIT=0.5,
        SITEMAP_FALLBACK=0,
        LOG_LEVEL="DEBUG",
    )
    (solved,) = cli.urls()
    assert solved in (sites[0]("/"), sites[1]("/"))
    assert sorted(cli.outcomes().values()) == [("failed", "blocked")] * 2 + [("success", None)]
    task = {"type": "AntiTurnstileTaskProxyLess", "websiteURL": solved, "websiteKey": "k3y"}
    task["metadata"] = {"action": "enter", "cdata": "d4ta"}
    assert [json.loads(hit.body) for hit in api.hits] == [
        {"clientKey": "cap-s3cret", "task": task},
        {"clientKey": "cap-s3cret", "taskId": "7"},
    ]
    assert "SOLVER_MAX_SOLVES" in worker.stderr and "cap-s3cret" not in worker.stderr
