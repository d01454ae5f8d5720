"""POST /scrape on a running `serve`."""

import json
import re
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from dd_crawler.server.scrape_api import OPERATION
from tests.support.cli import Cli
from tests.support.servers import RedisServer, wait_until
from tests.support.web import Reply, page, redirect

SHELL = """<body><div id="app"></div><script>
app.innerHTML = '<p>drawn</p><a href="/next">next</a><button id="more">more</button>';
more.onclick = () => app.append(' clicked');
</script></body>"""


@pytest.fixture(scope="module")
def scrape(tmp_path_factory):
    """Gives the status and the answer, once that is seen to fit the OpenAPI description."""
    folder = tmp_path_factory.mktemp("serve")
    (folder / "headers.txt").write_text("Authorization: Bearer hunter2")
    limits = {"SCRAPE_CACHE_SIZE": 100_000, "SCRAPE_MAX_PENDING": 3}
    rules = {"ALLOWED_NETWORKS": "127.0.10.0/24", "HEADERS_FILE": "headers.txt"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(url=None, body=None, **order):
        body = body or json.dumps({"url": url, **order}).encode()
        request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        try:
            reply = opener.open(request)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            answer = json.load(reply)
        described = OPERATION["responses"][str(reply.status)]["content"]["application/json"]
        jsonschema.validate(answer, described["schema"])
        return reply.status, answer | {"retry_after": reply.headers["Retry-After"]}

    with RedisServer(folder) as redis:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.01)
        server = cli.start("serve", "--port", 0, **limits, **rules)
        try:
            address = wait_until(lambda: re.search(r"http://[\d.:]+", server.stdout))[0] + "/scrape"
            yield post
            server.popen.terminate()
            assert "Traceback" not in server.wait().stderr
        finally:
            cli.close()


def test_a_page_is_cached_and_revalidated_across_a_redirect(scrape, web):
    version = ["one"]

    def tagged(hit):
        headers = {"ETag": f'"{version[0]}"'}
        if hit.headers["If-None-Match"] == headers["ETag"]:
            return Reply("", 304, headers)
        return Reply(page("/next", text=version[0], title="T"), headers=headers)

    site = web.site({"/": redirect("/a"), "/a": tagged})
    status, first = scrape(site("/"))
    assert (status, first["url"], first["text"]) == (200, site("/a"), "one")
    assert first["markdown"] == "one"
    assert (first["links"], first["strategy_used"]) == ([site("/next")], "http")
    assert first["cache"] == "miss"
    assert scrape(site("/"))[1] == first | {"cache": "hit"}
    assert site.paths == ["/", "/a"]
    assert scrape(site("/"), max_age=0)[1] == first | {"cache": "revalidated"}
    version[0] = "two"
    assert scrape(site("/"), max_age=0)[1]["text"] == "two"
    assert [hit.headers["If-None-Match"] for hit in site.page_hits[2:]] == [None, '"one"'] * 2

    del site.pages["/a"]
    for age in (0, 300):
        status, answer = scrape(site("/"), max_age=age)
        assert (status, answer["reason"]) == (502, "http_404")


def test_the_cache_is_bounded_and_obeys_no_store(scrape, web):
    pages = {f"/{n}": page(text="word " * 8000) for n in range(3)}
    pages["/huge"] = page(text="word " * 30_000)
    pages["/secret"] = Reply(page(), headers={"Cache-Control": "private, no-store"})
    site = web.site(pages)
    asked = ["/0", "/1", "/2", "/huge", "/huge", "/secret", "/secret", "/2", "/0"]
    assert [scrape(site(path))[1]["cache"] for path in asked] == ["miss"] * 7 + ["hit", "miss"]


def test_a_cooling_site_is_answered_from_the_cache_or_with_429(scrape, web):
    site = web.site(
        {"/kept": page(text="kept"), "/new": Reply("", 429, {"Retry-After": 600})},
        host="127.0.10.100",  # of its own, as it stays cooling
    )
    scrape(site("/kept"))
    for _ in range(2):
        status, answer = scrape(site("/new"))
        assert (status, answer["reason"]) == (429, "site_cooling")
        assert 500 < int(answer["retry_after"]) <= 600
    status, answer = scrape(site("/kept"), max_age=0)
    assert (status, answer["text"], answer["cache"]) == (200, "kept", "stale")
    assert site.paths == ["/kept", "/new"]


def test_a_callers_url_is_not_a_seed(scrape, web):
    private = web.site({"/": page()}, host="127.0.11.1")
    robots = Reply("User-agent: *\nDisallow: /no")
    site = web.site({"/robots.txt": robots, "/": page(), "/away": redirect(private("/"))})
    for url, order, reason in [
        (private("/"), {}, "address_refused"),
        (private("/"), {"render": "browser"}, "address_refused"),
        (site("/away"), {}, "address_refused"),
        (site("/no"), {}, "robots_denied"),
    ]:
        status, answer = scrape(url, **order)
        assert (status, answer["reason"]) == (403, reason)
    assert private.hits == []
    assert not any("Authorization" in hit.headers for hit in site.hits)


def test_render_and_actions_reach_the_ladder(scrape, web):
    private = web.site({"/": page()}, host="127.0.11.1")
    site = web.site({"/": Reply(SHELL, headers={"ETag": '"shell"'})}, host="127.0.10.101")
    assert scrape(site("/"), render="http")[1]["text"] == ""
    for age in (300, 0):  # a rendered page is not revalidated by its shell
        _, auto = scrape(site("/"), max_age=age)
        assert (auto["text"].split(), auto["links"]) == (["drawn", "next", "more"], [site("/next")])
        assert (auto["strategy_used"] == "http", auto["cache"]) == (False, "miss")
    _, acted = scrape(site("/"), actions=[{"click": "#more"}, {"eval_js": "6 * 7"}])
    assert ("clicked" in acted["text"], acted["eval_results"]) == (True, [42])
    assert scrape(site("/"))[1]["text"] == auto["text"]
    assert scrape(site("/"), actions=[{"goto": private("/")}])[1]["reason"] == "recipe_failed"
    assert private.hits == []


def test_one_callers_login_reaches_no_other_caller(scrape, web):
    def echo(hit):
        shows_storage = "<script>document.write(localStorage.token || '')</script>"
        return page(text=f"Welcome {hit.headers.get('Cookie', '')} {shows_storage}")

    site = web.site(echo, host="127.0.10.102")
    log_in = {"eval_js": "document.cookie = 'sid=mine'; localStorage.token = 'stored'"}
    _, own = scrape(site("/"), actions=[log_in, {"goto": site("/account")}])
    assert own["text"] == "Welcome sid=mine stored"
    for other in ({"render": "http"}, {"render": "browser"}, {"actions": [{"eval_js": "1"}]}):
        assert scrape(site("/account"), **other)[1]["text"] == "Welcome"


def test_equal_orders_share_a_fetch_and_too_many_are_refused(scrape, web):
    release = threading.Event()
    site = web.site(lambda hit: None if "robots" in hit.path else release.wait(60) and page())
    with ThreadPoolExecutor(5) as pool:
        waiting = [pool.submit(scrape, site(path)) for path in ("/0", "/0", "/0", "/1", "/2")]
        wait_until(lambda: len(site.paths) >= 3)
        status, answer = scrape(site("/3"))
        release.set()
    assert (status, answer["reason"]) == (429, "busy")
    assert [call.result()[0] for call in waiting] == [200] * 5
    assert sorted(site.paths) == ["/0", "/1", "/2"]


def test_a_wrong_order_is_explained_before_any_request(scrape, web):
    site = web.site({})
    for order, cause in [
        ({"body": b"{"}, "not JSON"),
        ({"body": b"[]"}, "JSON object"),
        ({"url": "ftp://127.0.0.1/"}, "not an http(s) URL"),
        ({"url": site("/" + "x" * 9000)}, "too long"),
        ({"rendr": "http"}, "no field 'rendr'"),
        ({"render": ["http"]}, "no such way"),
        ({"render": "obscura"}, "cannot run"),
        ({"render": "http", "actions": [{"click": "a"}]}, "cannot take steps"),
        ({"actions": [{"explode": 1}]}, "step 1"),
        ({"actions": ["screenshot"]}, "file on the server"),
        ({"max_age": "1"}, "max_age"),
    ]:
        status, answer = scrape(**{"url": site("/"), **order})
        assert (status, cause in answer["error"]) == (400, True), answer
    assert site.hits == []
