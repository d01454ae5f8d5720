"""`dd-crawler serve`: its API, its guards and its metrics."""

import re
from types import SimpleNamespace

import jsonschema
import pytest

from dd_crawler.server.metrics import MOST_SITES
from tests.support.cli import Cli
from tests.support.servers import RedisServer
from tests.support.serving import Server
from tests.support.web import Web, page, tree

TOKEN = "correct horse"
HOSTILE = '<img src=x onerror="window.hacked=1">'
KEY = "dd:{deepdeep:0}:"


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """A focused crawl that has reached its budget, and two servers on it."""
    folder = tmp_path_factory.mktemp("serve")
    with RedisServer(folder / "redis") as redis, Web() as web:
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0)
        try:
            site, other = web.site(tree(200)), web.site({"/": page("/next", text="Hello")})
            site.pages["/0"] = page("/1", "/2", "/3", text="solar panels " * 20)
            seeds = site("/0"), site("/gone")
            cli.run("run", *seeds, "--keywords", "solar", "--max-pages", 12)
            redis.client.hset(KEY + "counts", f"outcome/failed/{HOSTILE}\n\\", 1)
            redis.client.hset(KEY + "table:logins", HOSTILE, '{"state": "logged_in"}')
            redis.client.hset(
                KEY + "table:escalations", mapping={f"{n}.com": n for n in range(300)}
            )
            free, locked = Server(cli, ALLOWED_NETWORKS=other.host), Server(cli, TOKEN)
            yield SimpleNamespace(**locals())
        finally:
            cli.close()


def test_every_operation_answers_as_its_description_says(crawled):
    ask, site, other = crawled.free.ask, crawled.site, crawled.other
    description, tried = ask("/openapi.json")[1], set()

    def call(address, body=None, status=200):
        path = address.partition("?")[0]
        tried.add(path)
        operation = description["paths"][path]["get" if body is None else "post"]
        got, answer = ask(address, body)
        assert got == status, answer
        [content] = operation["responses"][str(status)]["content"].values()
        jsonschema.validate(answer, content["schema"] | {"components": description["components"]})
        return answer

    status = call("/status?top=3&crawl=deepdeep")
    assert (status["state"], status["items"], status["max_pages"]) == ("incomplete", 12, 12)
    assert status["missing"] == {"failed/http_404": 1}
    assert status["ending"][0].startswith("Reached 12 pages")
    assert status["ending"][1] == "Also missing, 1 URL:"
    assert status["harvest"] == round(1 / 12, 4)
    assert list(status["escalations"]) == ["299.com", "298.com", "297.com"]
    assert status.keys() == description["components"]["schemas"]["Status"]["properties"].keys()
    assert call("/history")["steps"][-1]["harvest_so_far"] == status["harvest"]
    assert call("/crawls") == {"crawls": ["deepdeep"]}
    assert call(f"/fate?url={site('/gone')}")["reason"] == "http_404"
    assert call("/retry", {}) == {"queued": 1}
    assert call("/seeds", {"urls": [other("/a"), other("/b"), site("/0")]})["queued"] == 2
    assert call("/ban", {"target": "/b$", "pattern": True})["purged"] == 1
    assert call("/unban", {"target": "/b$", "pattern": True}) == {"unbanned": "pattern:/b$"}
    assert call("/pause", b"")["paused"] is call("/status")["paused"] is True
    assert call("/resume", {})["paused"] is call("/status")["paused"] is False
    assert call("/capabilities")["backends"][0]["name"] == "http"
    assert call("/scrape", {"url": other("/"), "render": "http"})["links"] == [other("/next")]
    assert call("/scrape", {"url": site("/0")}, 403)["reason"] == "address_refused"
    assert call("/pages?top=1")["pages"][0]["url"] == site("/0")
    assert call("/label", {"target": site("/1"), "label": "none"})["before"] is None
    assert call("/topic", {"keywords": "Solar"})["keywords"] == ["solar"]
    assert call("/widen", {}) == {"queued": 0}
    assert call("/health") == {"ok": True}
    assert "dd_crawler" in call("/metrics")
    for path, body in (("/documents", None), ("/stop", {}), ("/delete", {})):
        assert "was started through" in call(f"{path}?crawl=deepdeep", body, 400)["error"]
    assert tried == description["paths"].keys()

    assert "no crawl named 'x'" in call("/pause?crawl=x", {}, 404)["error"]
    for address, body, cause in (
        ("/status?top=0", None, "top"),
        ("/fate", None, "url"),
        ("/seeds", {"urls": "a.com"}, "array"),
        ("/seeds", {"urls": ["javascript:alert(1)"]}, "No seed was added"),
        ("/seeds", b"\xff[", "malformed"),
        ("/pause", {"crawl": "x"}, "unknown field"),
        ("/ban", {"target": "(", "pattern": True}, "regular expression"),
    ):
        assert cause in call(address, body, 400)["error"]
    assert ask("/seeds", b" " * (16 * 2**20 + 1))[0] == 413
    assert [ask("/pause")[0], ask("/nowhere")[0]] == [405, 404]
    assert crawled.free.process.stderr == ""


def test_metrics_are_well_formed_and_bounded(crawled):
    lines = crawled.free.ask("/metrics")[1].splitlines()
    samples = [line for line in lines if not line.startswith("#")]
    label = r'[a-z]+="(?:[^"\\]|\\["\\n])*"'
    for sample in samples:
        assert re.fullmatch(rf"dd_crawler_[a-z_]+\{{{label}(,{label})*\}} [\d.]+", sample)
    assert 'dd_crawler_items_total{crawl="deepdeep"} 12' in samples
    assert "# TYPE dd_crawler_items_total counter" in lines
    assert 'dd_crawler_logins{crawl="deepdeep",state="logged_in"} 1' in samples
    escalations = [sample for sample in samples if "escalations" in sample]
    assert len(escalations) == MOST_SITES
    assert escalations[0] == 'dd_crawler_escalations_total{crawl="deepdeep",site="299.com"} 299'


def test_who_may_talk_to_the_server(crawled):
    free, locked = crawled.free, crawled.locked
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example:80", "Origin": "http://127.0.0.1.example:80"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        assert free.ask("/pause", {}, **headers)[0] == free.ask("/status", **headers)[0] == 403
    assert (
        free.ask("/status", Host="localhost:9", Origin="http://localhost:9")[1]["paused"] is False
    )
    assert free.ask("/status", Host="[::1]:9")[0] == free.ask("/", Sec_Fetch_Site="cross-site")[0]

    for path in [*free.ask("/openapi.json")[1]["paths"], "/panels", f"/status?token={TOKEN[:7]}"]:
        assert locked.ask(path)[0] == (200 if path == "/health" else 401)
    for wrong in ("Bearer wrong", "Bearer ", "Bearer é", f"Basic {TOKEN}"):
        assert locked.ask("/status", Authorization=wrong)[0] == 401
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "crawler.example"}
    assert locked.ask("/status", **right)[0] == 200
    assert locked.ask("/pause", {}, Origin="http://other.example", **right)[0] == 403
    assert "Cannot listen" in crawled.cli.start("serve", "--port", free.port).error()


def test_the_server_outlasts_redis_and_stops_on_sigterm(cli, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        server = Server(cli, REDIS_URL=redis.url)
        redis.kill()
        assert server.ask("/status")[0] == server.ask("/health")[0] == 503
        redis.start()
        assert server.ask("/crawls") == (200, {"crawls": []})
        server.process.popen.terminate()
        assert server.process.wait().stderr == ""
