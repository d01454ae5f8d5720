"""No error of any kind stops more than the page that raised it."""

import asyncio
import json
import re
import sys
import urllib.error
import urllib.request

import joblib
import pytest
from mcp import Client, StdioServerParameters

from tests.support.cli import ROOT
from tests.support.servers import wait_until
from tests.support.web import page

PLACES = "request", "handler", "response", "last", "input", "output", "pipeline", "exporter"
KINDS = "panic", "exit", "cancel", "plain"
PARTS = """
import asyncio
from scrapy.exporters import JsonLinesItemExporter
from dd_crawler.handlers.http import HttpHandler

class Panic(BaseException):
    pass

KINDS = dict(panic=Panic, exit=SystemExit, cancel=asyncio.CancelledError, plain=KeyError)

def trip(place, url):
    if f"/{place}/" in url:
        raise KINDS[url.rpartition("/")[2]]("boom")

class Handler(HttpHandler):
    async def download_request(self, request):
        trip("handler", request.url)
        return await super().download_request(request)

class Download:
    def process_request(self, request):
        trip("request", request.url)

    def process_response(self, request, response):
        trip("response", request.url)
        return response

class Last:
    def process_response(self, request, response):
        trip("last", request.url)
        return response

class Spider:
    def process_spider_input(self, response):
        trip("input", response.url)

    async def process_spider_output(self, response, result):
        async for item in result:
            trip("output", response.url)
            yield item

class Pipeline:
    def process_item(self, item):
        trip("pipeline", item["url"])
        return item

class Exporter(JsonLinesItemExporter):
    def export_item(self, item):
        trip("exporter", item["url"])
        super().export_item(item)

class Classifier:
    def predict_proba(self, texts):
        if any("poison" in text for text in texts):
            raise Panic("boom")
        return [[0.5, 0.5] for _ in texts]
"""
DOWNLOADS = {
    "DOWNLOADER_MIDDLEWARES": '{"parts.Download": 500, "parts.Last": 1}',
    "DOWNLOAD_HANDLERS": '{"http": "parts.Handler"}',
    "ALLOWED_NETWORKS": "127.0.10.0/24",
}


@pytest.fixture(autouse=True)
def parts(tmp_path):
    (tmp_path / "parts.py").write_text(PARTS)


def test_an_error_anywhere_fails_only_its_page(cli, web):
    paths = [f"/{place}/{kind}" for place in PLACES for kind in KINDS]
    site = web.site({"/": page(*paths, "/fine")} | dict.fromkeys([*paths, "/fine"], page()))
    cli.crawl(
        [site("/")],
        SPIDER_MIDDLEWARES='{"parts.Spider": 500}',
        ITEM_PIPELINES='{"parts.Pipeline": 500}',
        FEED_EXPORTERS='{"jl": "parts.Exporter"}',
        **DOWNLOADS,
    )
    assert cli.urls() == [site("/"), site("/fine")]
    outcomes = cli.outcomes()
    assert [path for path in paths if outcomes[site(path)] != ("failed", "exception")] == []
    assert cli.stats()["items"] == 2
    assert f"Queued {len(paths)} " in cli.run("retry", "dd_crawler").stdout


def test_a_panic_in_a_scoring_batch_takes_no_other_page(cli, web, monkeypatch):
    monkeypatch.syspath_prepend(cli.folder)
    joblib.dump(__import__("parts").Classifier(), cli.folder / "clf.joblib")
    del sys.modules["parts"]
    good = [f"/{n}" for n in range(6)]
    pages = {"/": page("/bad", *good), "/bad": page(text="poison")}
    site = web.site(pages | dict.fromkeys(good, page(text="fine")))
    cli.crawl([site("/")], "-a", "page_clf=clf.joblib", spider="deepdeep")
    assert cli.urls() == [site(path) for path in ("/", *good)]
    assert cli.outcomes()[site("/bad")] == ("failed", "exception")


def test_serve_outlives_a_panic(cli, web):
    site = web.site(lambda hit: page(title="T"))
    server = cli.start("serve", "--port", 0, **DOWNLOADS)
    wait_until(lambda: "http://" in server.stdout + server.stderr)
    address = re.search(r"http://[\d.:]+/", server.stdout + server.stderr)[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape(path):
        body, headers = json.dumps({"url": site(path)}), {"Content-Type": "application/json"}
        with opener.open(urllib.request.Request(f"{address}scrape", body.encode(), headers)) as got:
            return json.load(got)

    for kind in KINDS:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            scrape(f"/response/{kind}")
        with refusal.value as reply:
            assert (reply.status, json.load(reply)["reason"]) == (502, "exception")
    assert scrape("/")["title"] == "T"


def test_the_mcp_server_outlives_a_panic(tmp_path, web):
    site = web.site(lambda hit: page(title="T"))
    arguments = ["-m", "dd_crawler", "mcp", "--set=DOWNLOAD_DELAY=0"]
    arguments += [f"--set={name}={value}" for name, value in DOWNLOADS.items()]
    env = {"PYTHONPATH": f"{ROOT}:{tmp_path}"}
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=tmp_path, env=env)

    async def session():
        async with Client(server) as client:
            for kind in KINDS:
                result = await client.call_tool("scrape", {"url": site(f"/handler/{kind}")})
                assert result.is_error
                assert "(exception)" in result.content[0].text
            result = await client.call_tool("scrape", {"url": site("/")})
            assert result.structured_content["title"] == "T"

    asyncio.run(session())
