"""The contract of every back end: one crawl each, of the same sites."""

import gzip
import socket
from types import SimpleNamespace

import pytest

from dd_crawler.browser.capabilities import BACKENDS
from tests.support import obscura
from tests.support.apps import WORDS, script, shell, vue_app
from tests.support.cli import Cli
from tests.support.web import Reply, Web, page, redirect

RECIPE = """
- match: /form$
  steps:
    - fill: {selector: "#q", value: 007}
    - press: Enter
    - click: {selector: .absent, optional: true, timeout: 0.1}
    - click: "#open"
    - wait_for_selector: .opened
    - eval_js: document.title = "done"
"""
FORM = shell(
    "f.onsubmit = (e) => { e.preventDefault(); show(`typed ${q.value}`) };"
    "document.getElementById('open').onclick = (e) => show(`<b class=opened>${e.isTrusted}</b>`)",
    "<form id=f><input id=q value=old></form><button id=open>Open</button>",
)


def reaching_for(private, udp_port):
    """Every way in which a page can ask for another address."""
    return shell(
        f"""
        const target = "{private.url}";
        const socket = new WebSocket(target.replace("http", "ws") + "/socket");
        const worker = new Worker("/worker.js");
        navigator.sendBeacon(target + "/beacon");
        try {{
          const urls = "stun:{private.host}:{udp_port}";
          const peer = new RTCPeerConnection({{iceServers: [{{urls}}]}});
          peer.createDataChannel("");
          peer.setLocalDescription();
        }} catch {{}}
        Promise.allSettled([
          fetch(target + "/fetch"), fetch("/bounce"), fetch("/denied/data"),
          new Promise((done) => socket.onclose = done),
          new Promise((done) => worker.onmessage = done),
        ]).then(() => show("all tried"));
        """,
        f"<script src={private('/script')}></script><iframe src={private('/frame')}></iframe>"
        f"<link rel=prefetch href={private('/prefetch')}><iframe src=/denied/frame></iframe>"
        "<img src=/picture.png><script src=/denied/script.js></script>",
    )


@pytest.fixture(scope="module", params=BACKENDS)
def crawl(request, tmp_path_factory, shared_redis):
    name, folder = request.param, tmp_path_factory.mktemp(request.param)
    with Web() as web, socket.socket(type=socket.SOCK_DGRAM) as udp:
        private = web.site(lambda hit: page())
        udp.bind((private.host, 0))
        udp.setblocking(False)
        pages = {
            "/app": None,
            "/latin": Reply(
                page(text=f"café {WORDS}").encode("latin-1"),
                headers={"Content-Type": "text/html; charset=latin-1", "X-Own": "1"},
            ),
            "/moved": redirect("/latin", 301),
            "/to-private": redirect(private("/")),
            "/to-denied": redirect("/denied/page"),
            "/gone": None,
            "/data": Reply("{}", headers={"Content-Type": "application/json"}),
            "/bomb": Reply(
                gzip.compress(b"<p>" + b"a " * 200_000), headers={"Content-Encoding": "gzip"}
            ),
            "/reach": reaching_for(private, udp.getsockname()[1]),
            "/form": FORM,
            "/cut": Reply(iter([f"<html><p>{WORDS}".encode()]), headers={"Content-Length": 9999}),
            "/sandboxed": Reply(page(text=WORDS), headers={"Content-Security-Policy": "sandbox"}),
        }
        site = web.site(pages)
        pages["/"] = Reply(page(*pages), headers={"Set-Cookie": "visitor=1; HttpOnly"})
        pages |= vue_app({"/app": ["/found"]}) | {
            "/found": page(text=WORDS),
            "/robots.txt": "User-agent: *\nDisallow: /denied",
            "/bounce": redirect(private("/bounced")),
            "/worker.js": script(f"fetch('{private('/worker')}').finally(() => postMessage(1))"),
        }
        (folder / "recipes.yaml").write_text(RECIPE)
        (folder / "headers.txt").write_text("X-Key: sesame")
        cli = Cli(folder, REDIS_URL=shared_redis.url, CRAWL_NAME=f"contract-{name}")
        worker = cli.crawl(
            [site("/")],
            RENDER=name,
            RENDER_RECIPES="recipes.yaml" if BACKENDS[name].interaction else None,
            RENDER_CONTEXTS=1,
            OBSCURA_BIN=obscura.install(folder) if name == "obscura" else None,
            DOWNLOAD_DELAY=0,
            RETRY_TIMES=0,
            DOWNLOAD_MAXSIZE=300_000,
            HEADERS_FILE="headers.txt",
            USER_AGENT="contract/1",
        )
        yield SimpleNamespace(
            can=BACKENDS[name],
            site=site,
            private=private,
            udp=udp,
            stderr=worker.stderr,
            items={item["url"].removeprefix(site.url): item for item in cli.items()},
            outcomes={url.removeprefix(site.url): end for url, end in cli.outcomes().items()},
            log={line["url"].removeprefix(site.url): line for line in cli.log()},
        )


def test_a_page_comes_with_its_text_its_headers_and_its_strategy(crawl):
    item = crawl.items["/latin"]
    assert "café" in item["raw_content"]
    assert item["response_headers"]["X-Own"] == "1"
    strategy = "browser" if crawl.can.javascript else "http"
    assert item["metadata"]["strategy_used"] == crawl.log["/latin"]["strategy_used"] == strategy
    assert item["metadata"].get("backend", "http") == crawl.can.name
    assert WORDS in crawl.items["/sandboxed"]["raw_content"]
    assert "ERROR" not in crawl.stderr


def test_what_is_no_page_ends_as_it_does_over_http(crawl):
    assert crawl.outcomes["/moved"] == ("redirected", None)
    assert crawl.log["/moved"]["status"] == 301
    assert crawl.outcomes["/gone"] == ("failed", "http_404")
    assert crawl.outcomes["/data"] == ("skipped", "not_a_page")
    assert crawl.outcomes["/bomb"] == ("skipped", "too_large")
    assert crawl.outcomes["/cut"] == ("failed", "broken_reply")
    assert crawl.site.paths.count("/latin") == 1


def test_scripts_run_where_the_table_says_so(crawl):
    assert ("<h1>Story /app</h1>" in crawl.items["/app"]["raw_content"]) == crawl.can.javascript
    assert ("/found" in crawl.items) == crawl.can.javascript


def test_recipes_are_followed_where_the_table_says_so(crawl):
    html = crawl.items["/form"]["raw_content"]
    assert ("typed 007" in html and '"opened">true' in html) == crawl.can.interaction
    results = crawl.items["/form"]["metadata"].get("eval_results")
    assert results == (["done"] if crawl.can.interaction else None)


def test_cookies_last_where_the_table_says_so(crawl):
    (hit,) = (hit for hit in crawl.site.hits if hit.path == "/latin")
    assert hit.headers["Cookie"] == ("visitor=1" if crawl.can.cookies else None)


def test_each_request_has_the_crawls_identity_and_not_the_proxys_password(crawl):
    for hit in crawl.site.hits:
        assert (hit.headers["User-Agent"], hit.headers["X-Key"]) == ("contract/1", "sesame"), hit
        assert "Proxy-Authorization" not in hit.headers


def test_nothing_reaches_a_private_address(crawl):
    assert ("/bounce" in crawl.site.paths) == crawl.can.javascript
    assert (">all tried<" in crawl.items["/reach"]["raw_content"]) == crawl.can.javascript
    assert crawl.private.hits == []
    assert crawl.outcomes[crawl.private("/")] == ("skipped", "address_refused")
    with pytest.raises(BlockingIOError):
        crawl.udp.recv(100)


def test_robots_txt_holds_for_redirects_frames_and_scripts_and_no_image_is_loaded(crawl):
    assert crawl.outcomes["/denied/page"] == ("skipped", "robots_denied")
    assert not [path for path in crawl.site.paths if "/denied" in path or path.endswith(".png")]
