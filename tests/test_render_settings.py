"""The effect of the browser's and the scrape service's settings."""

import json
import re
import socket
import threading
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest

from dd_crawler.browser.capabilities import availability
from dd_crawler.browser.options import RenderOptions
from tests.support.cli import Cli
from tests.support.servers import RedisServer, wait_until
from tests.support.web import Reply, Web, page

GATEWAY = "127.0.77.1"
BANNER = """<div class=cookie-bar><button onclick="app.append('answered')">Accept all</button>
<button onclick="app.append('answered')">Reject all</button></div>"""


def scripted(script, markup=""):
    return f"<body>{markup}<div id=app></div><script>app.append('drawn ');{script}</script>"


def listens(address):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    spelling = socket.inet_aton(address)[::-1].hex().upper()
    return any(row[1].startswith(spelling) and row[3] == "0A" for row in rows)


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("render")
    pages = {
        "/wordy": scripted("", "A word. " * 40),
        "/linked": scripted("", "".join(f"<a href=/gone{n}>{n}</a>" for n in range(8))),
        "/late": scripted("setTimeout(() => app.append('late'), 700)"),
        "/consent": scripted("", BANNER),
        "/picture": scripted("", "<img src=/a.png>"),
        "/first": scripted("localStorage.mark = 'kept'; app.innerHTML += '<a href=/second>2</a>'"),
        "/second": scripted("app.append(localStorage.mark || 'new')"),
    }
    gateway_seen = []

    def serve(hit):
        gateway_seen.append(listens(GATEWAY))
        return pages.get(hit.path)

    with Web() as web, RedisServer(folder / "redis") as redis:
        site = web.site(serve)
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, ITEM_TEXT=1)
        try:
            cli.crawl(
                [site(path) for path in pages if path != "/second"],
                RENDER_SHELL_TEXT=400,
                RENDER_SHELL_LINKS=10,
                RENDER_QUIET=1,
                RENDER_DISMISS_CONSENT=0,
                RENDER_MEDIA=1,
                RENDER_CONTEXT_PAGES=1,
                RENDER_GATEWAY_HOST=GATEWAY,
            )
        finally:
            cli.close()
    drawn = {
        item["url"].removeprefix(site.url): re.search(r'id="?app"?>([^<]*)', item["raw_content"])[1]
        for item in cli.items()
    }
    return SimpleNamespace(site=site, drawn=drawn, gateway_seen=gateway_seen)


def test_shell_text(crawl):
    assert crawl.drawn["/wordy"] == "drawn "


def test_shell_links(crawl):
    assert crawl.drawn["/linked"] == "drawn "


def test_quiet(crawl):
    assert crawl.drawn["/late"] == "drawn late"


def test_consent_banners_left_alone(crawl):
    assert crawl.drawn["/consent"] == "drawn "


def test_media(crawl):
    assert "/a.png" in crawl.site.paths


def test_context_pages(crawl):
    assert crawl.drawn["/second"] == "drawn new"


def test_gateway_host(crawl):
    assert any(crawl.gateway_seen)


def test_screenshots_go_to_the_render_folder(cli, web):
    site = web.site({"/": scripted("")})
    cli.crawl([site("/")], RENDER_SCREENSHOTS=1, RENDER_FOLDER="shots")
    (shot,) = (cli.folder / "shots").iterdir()
    assert shot.read_bytes().startswith(b"\x89PNG")


def test_playwright_connect_url(cli, web):
    site, server = web.site({"/": scripted("")}), web.site({})
    address = server("/playwright").replace("http", "ws")
    cli.worker([site("/")], PLAYWRIGHT_CONNECT_URL=address)
    hit = wait_until(lambda: server.hits)[0]
    assert (hit.path, hit.headers["Upgrade"]) == ("/playwright", "websocket")


def test_chromedriver_bin(tmp_path):
    (program := tmp_path / "driver").touch(0o755)
    found = availability("selenium", RenderOptions.read({"CHROMEDRIVER_BIN": program}))
    assert (found.available, str(found.detail)) == (True, str(program))


def serve(cli, **settings):
    """Start a server, and give a function that scrapes a URL with it."""
    server = cli.start("serve", "--port", 0, ALLOWED_NETWORKS="127.0.0.0/8", **settings)
    address = wait_until(lambda: re.search(r"http://[\d.:]+", server.stdout))[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape(url):
        body, headers = json.dumps({"url": url}).encode(), {"Content-Type": "application/json"}
        try:
            reply = opener.open(urllib.request.Request(f"{address}/scrape", body, headers))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return json.load(reply)

    return scrape


def test_scrape_cache_seconds(cli, web):
    site, scrape = web.site({"/": page(text="a")}), serve(cli, SCRAPE_CACHE_SECONDS=0)
    assert [scrape(site("/"))["cache"] for _ in range(2)] == ["miss", "miss"]


def test_scrape_timeout(cli, web):
    release = threading.Event()
    site = web.site({"/": lambda hit: release.wait(60) and Reply()})
    answer = serve(cli, SCRAPE_TIMEOUT=1)(site("/"))
    release.set()
    assert "within SCRAPE_TIMEOUT" in answer["error"]
