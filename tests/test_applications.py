"""Single-page applications: routes after `#`, and routes with status 404. One crawl for most."""

from types import SimpleNamespace

import pytest

from tests.support.apps import WORDS, script, shell
from tests.support.cli import Cli
from tests.support.raw import RawServer, head
from tests.support.servers import RedisServer
from tests.support.web import Reply, Web, page, redirect

HASH_APP = shell("""
const name = location.hash.replace(/^#[!/]*|\\.md$/g, '') || 'home';
const links = ['#/fees', '#!rules', '#/fees.md', '#/gone', '#/home', '#top'];
if (name === 'gone') app.innerHTML = '<h1>404 - Not found</h1>';
else show(`<h1>[${name}]</h1>` + links.map((href) => `<a href="${href}">on</a>`).join(''));""")
PATH_APP = shell("""
if (location.pathname === '/gone') show('<h1>Page not found</h1>');
else show(`<h1>[${location.pathname}]</h1><a href=/fees>on</a><a href=/gone>on</a>`);""")
DOCSIFY = shell(f"""app.innerHTML = `<article class=markdown-section><h1>Guide</h1>{WORDS}
    <a href="${{location.hash || '#/'}}README">on</a></article>`""")
DEAD = [f"/dead{n}" for n in "abcdefgh"]


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("applications")
    with Web() as web, RedisServer(folder) as redis:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0)
        hashes = web.site({"/": HASH_APP})
        seeded = web.site({"/old": redirect("/"), "/": shell("show(`[${location.hash}]`)")})
        paths = web.site(lambda hit: Reply(PATH_APP, 200 if hit.path == "/" else 404))
        error = Reply(shell("app.innerHTML = '<h1>Seite nicht gefunden</h1>'"), 404)
        plain = web.site({"/": page(*DEAD)} | dict.fromkeys(DEAD, error))
        docsify = web.site({"/": DOCSIFY})
        cli.crawl([docsify("/"), hashes("/"), seeded("/old#/deep"), paths("/"), plain("/")])
        items = {item["url"]: item for item in cli.items()}
        yield SimpleNamespace(**locals(), outcomes=cli.outcomes())
        cli.close()


def headings(crawl, site):
    pages = (item["raw_content"] for item in crawl.cli.items() if item["url"].startswith(site.url))
    return sorted(html.partition("<h1>")[2].partition("</h1>")[0] for html in pages)


def test_each_route_after_a_hash_is_stored_once(crawl):
    assert headings(crawl, crawl.hashes) == ["[fees]", "[home]", "[rules]"]
    assert "[rules]" in crawl.items[crawl.hashes("/#!rules")]["raw_content"]


def test_another_name_of_a_route_ends_as_a_redirect(crawl):
    outcomes = {crawl.outcomes[crawl.hashes(name)][0] for name in ("/#/fees", "/#/fees.md")}
    assert outcomes == {"success", "redirected"}
    assert crawl.outcomes[crawl.docsify("/#/READMEREADME")] == ("redirected", None)


def test_a_docsify_page_is_known_by_its_article_whatever_its_links(crawl):
    assert headings(crawl, crawl.docsify) == ["Guide"]


def test_a_route_that_the_application_lacks_fails(crawl):
    assert crawl.outcomes[crawl.hashes("/#/gone")] == ("failed", "http_404")


def test_a_seeds_route_survives_a_redirect(crawl):
    assert "[#/deep]" in crawl.items[crawl.seeded("/#/deep")]["raw_content"]


def test_fate_knows_which_routes_were_fetched(crawl):
    known, unknown = (
        crawl.cli.run("fate", "dd_crawler", crawl.hashes(route)).stdout
        for route in ("/#!rules", "/#/never")
    )
    assert "was fetched" in known and "was fetched" not in unknown


def test_a_route_with_status_404_is_a_page_unless_the_application_lacks_it(crawl):
    assert headings(crawl, crawl.paths) == ["[/]", "[/fees]"]
    assert crawl.items[crawl.paths("/fees")]["metadata"]["http_status"] == 404
    assert crawl.outcomes[crawl.paths("/gone")] == ("failed", "http_404")


def test_true_404s_fail_and_cost_two_renders_in_all(crawl):
    assert {crawl.outcomes[crawl.plain(path)] for path in DEAD} == {("failed", "http_404")}
    assert len(crawl.plain.paths) == 1 + len(DEAD) + 2


def test_scrape_gives_the_route_that_it_is_asked_for(cli, web):
    site = web.site({"/": HASH_APP})
    scraped = cli.run("scrape", site("/#/fees"), REDIS_URL=None).stdout
    assert "<h1>[fees]<" in scraped


def test_a_route_that_cannot_be_rendered_is_no_success(cli, web):
    site = web.site({"/": HASH_APP})
    cli.crawl([site("/#/fees")], RENDER="http")
    assert cli.outcomes() == {site("/#/fees"): ("failed", "no_browser")}


def test_a_browser_that_gets_a_404_first_still_finds_the_route(cli, web):
    site = web.site({"/fees": Reply(PATH_APP, 404), "/gone": Reply(page(text=WORDS), 404)})
    cli.crawl([site("/fees")], RENDER="browser")
    assert cli.urls() == [site("/fees")]


def test_what_pages_load_keeps_to_the_limits_of_the_server_address(cli, web):
    loads = "Promise.all([...'abcdefgh'].map((n) => fetch(`/data/${n}`).then((r) => r.text())))"
    pages = {"/": shell(f"{loads}.then(() => show('whole'))")}
    pages |= {f"/data/{n}": Reply("", delay=0.15) for n in "abcdefgh"}
    # More sites wait for the browser than the address has slots.
    server = web.site(pages, host="127.0.0.1")
    seeds = [f"http://{name}.localhost:{server.port}/" for name in "abc"]
    cli.crawl(seeds, CONCURRENT_REQUESTS_PER_ADDRESS=2, RENDER="browser", ROBOTSTXT_OBEY=0)
    assert ["whole<p>" in item["raw_content"] for item in cli.items()] == [True] * 3
    hits = [hit for hit in server.hits if hit.ended]
    assert max(sum(o.started <= hit.started < o.ended for o in hits) for hit in hits) <= 2


def test_what_a_page_loads_keeps_to_the_rate_of_the_server_address(cli, web):
    files = {f"/{n}.js": script("") for n in range(12)}
    tags = "".join(f"<script src={path}></script>" for path in files)
    site = web.site(files | {"/": shell("show('whole')", tags)})
    scraped = cli.run(
        *("scrape", site("/")),
        REDIS_URL=None,
        DOWNLOAD_DELAY=0.01,
        REQUESTS_PER_SECOND_PER_ADDRESS=5,
    )
    starts = [hit.started for hit in site.hits if hit.path in files]
    assert "whole" in scraped.stdout and starts[-1] - starts[0] > 1


def test_a_reply_that_the_client_refuses_gets_one_try_in_the_browser(cli, web):
    # The client's own repair of a reply's head is not possible through an HTTP proxy.
    parts = head(b"Content-Type: text/html", b"no colon"), page(text=WORDS).encode()
    with RawServer(*parts) as proxy:
        cli.crawl([web.site({})("/")], PROXY_POOL=proxy.url, ROBOTSTXT_OBEY=0)
    (item,) = cli.items()
    assert item["metadata"]["strategy_used"] == "browser" and len(proxy.requests) == 2
