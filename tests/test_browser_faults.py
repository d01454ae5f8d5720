"""Browsers that are missing, hang, crash or are orphaned; and the proxy's and onions' routes."""

import asyncio
import contextlib
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading

import pytest

from dd_crawler.browser.devtools.egress_proxy import EgressProxy
from dd_crawler.browser.devtools.programs import Program
from dd_crawler.browser.devtools.upstream import ProxyRoute
from dd_crawler.fetch.http import HttpClient
from dd_crawler.options.network import NetworkOptions
from tests.support.apps import (
    descendants,
    headless_shell,
    is_running,
    script,
    shell,
)
from tests.support.cli import NEW_INTERPRETER
from tests.support.programs import program
from tests.support.proxies import Privoxy, Socks5
from tests.support.servers import free_port, make_certificate, wait_until
from tests.support.web import page

SHOP, GONE = (f"{letter * 56}.onion" for letter in "ab")
IMPORTS = """
import atexit, sys
atexit.register(lambda: print(*(m for m in sys.modules if "playwright" in m or "selenium" in m)))
"""


def held(release):
    """A reply that waits for leave."""
    return lambda hit: release.wait(100) and page()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_browsers_below(parent):
    for pid, command in descendants(parent).items():
        if "chrom" in command:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def test_without_a_browser_auto_keeps_the_page_and_a_pinned_one_is_an_error(cli, web):
    (cli.folder / "sitecustomize.py").write_text(IMPORTS)
    site = web.site({"/": page("/a", "/b"), "/a": shell(), "/b": shell()})
    worker = cli.crawl([site("/")], CHROMIUM_BIN="/absent", program=NEW_INTERPRETER)
    marks = {item["url"]: item["metadata"].get("needs_browser") for item in cli.items()}
    assert marks == {site("/"): None, site("/a"): True, site("/b"): True}
    assert worker.stderr.count("needs a browser") == 1
    assert worker.stdout.strip() == ""
    pinned = cli.worker([site("/")], CHROMIUM_BIN="/absent", RENDER_URLS='{"/a": "browser"}')
    assert "CHROMIUM_BIN names no program" in pinned.error()


def test_a_crash_and_an_endless_loop_lose_no_page_and_no_browser_outlives_the_worker(cli, web):
    release, end = threading.Event(), threading.Event()
    site = web.site(
        {
            "/": page("/crash"),
            "/crash": shell(
                "show('<a href=/loop>on</a><a href=/last>on</a>')", "<script src=/held></script>"
            ),
            "/held": held(release),
            "/loop": shell("for (;;);"),
            "/last": shell(html="<script src=/never></script>"),
            "/never": held(end),
        }
    )
    worker = cli.worker([site("/")], RENDER_TIMEOUT=6, RETRY_TIMES=0)
    wait_until(lambda: "/held" in site.paths)
    kill_browsers_below(worker.popen.pid)
    release.set()
    wait_until(lambda: "/never" in site.paths and site("/loop") in cli.outcomes())
    started = descendants(worker.popen.pid)
    worker.popen.kill()
    end.set()

    items = {item["url"]: item["metadata"] for item in cli.items()}
    assert items[site("/crash")]["strategy_used"] == "browser"
    assert site("/loop") not in items
    assert cli.outcomes()[site("/loop")] == ("failed", "render_timeout")
    assert site.paths.count("/loop") == 2  # once over HTTP, and one time-out
    assert any("chrom" in command for command in started.values())
    wait_until(lambda: not any(map(is_running, started)), what="the browser's end")


def test_a_program_and_its_children_end_with_the_process_that_started_it(cli):
    server = f"sleep 100 & exec {sys.executable} -m http.server -b 127.0.0.1 $0"
    source = (
        f"import asyncio, time; from {Program.__module__} import Program;"
        f"kept = asyncio.run(Program.serve('sh', '-c', {server!r}, '{{port}}'));"
        "print(flush=True); time.sleep(100)"
    )
    parent = cli.start(program=("-c", source), **dict.fromkeys(cli.settings))
    wait_until(lambda: parent.stdout)
    started = descendants(parent.popen.pid)
    parent.popen.kill()
    assert any(command.startswith("sleep 100") for command in started.values())
    wait_until(lambda: not any(map(is_running, started)), what="the program's end")


def test_the_egress_proxy_serves_only_a_tab_that_is_open_and_one_request_a_connection(web):
    site = web.site({"/": page(text="reached")})

    async def ask(proxy_session, authorization):
        reader, writer = await asyncio.open_connection(proxy_session.host, proxy_session.port)
        head = f"GET {site('/')} HTTP/1.1\r\nProxy-Authorization: ".encode() + authorization
        writer.write(head + b"\r\n\r\n")
        with contextlib.closing(writer):
            return await reader.read()

    async def answers():
        proxy = EgressProxy(HttpClient(NetworkOptions(), {}), "127.0.0.1")
        proxy_session, other = (
            await proxy.open_session(ProxyRoute(site.host)),
            await proxy.open_session(ProxyRoute()),
        )
        given = [
            await ask(proxy_session, key)
            for key in (b"", proxy_session.authorization, other.authorization)
        ]
        proxy.close_session(proxy_session)
        given.append(await ask(proxy_session, proxy_session.authorization))
        proxy.close()
        return given

    stranger, own, other, late = asyncio.run(answers())
    assert b" 407 " in stranger and b" 407 " in late
    assert b"Connection: close" in own and b"reached" in own
    assert other == b""
    assert site.paths == ["/"]


def test_all_that_an_onion_page_loads_takes_the_onion_route_and_tells_no_address(cli, web):
    # Each name is known only to the SOCKS server, so a direct connection could not be made.
    far = web.site(lambda hit: script(""))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*make_certificate(cli.folder, "127.0.0.1"))
    secure = web.site(lambda hit: script(""), tls=tls)
    local = web.site(lambda hit: script(""))
    loads = shell(
        f"""Promise.allSettled([
          fetch("http://far.test/fetch", {{method: "POST", referrerPolicy: "unsafe-url"}}),
          fetch("{local.url}"),
          new Promise((done) => new WebSocket("ws://socket.test/").onclose = done),
          new Promise((done) => new Worker("/worker.js").onmessage = done),
        ]).then(() => show("loaded"))""",
        "<meta name=referrer content=unsafe-url><script src=http://far.test/script></script>"
        "<script src=https://secure.test/script></script><iframe src=http://frame.test/></iframe>",
    )
    worker = script("fetch('http://far.test/worker').finally(() => postMessage(1))")
    shop = web.site({"/": loads, "/worker.js": worker})
    named = {SHOP: shop, "far.test": far, "secure.test": secure, "socket.test": web.site({})}
    hosts = {name: (site.host, site.port) for name, site in named.items()}
    with Socks5(hosts) as socks, Privoxy(cli.folder, socks) as privoxy:
        cli.crawl(
            [f"http://{SHOP}/", f"http://{GONE}/"],
            HTTP_PROXY=privoxy.url,
            HTTPS_PROXY=socks.url,
            RENDER="browser",
            DOWNLOAD_VERIFY_CERTIFICATES=0,
            ROBOTSTXT_OBEY=0,
            RETRY_TIMES=0,
        )
    (item,) = cli.items()
    assert ">loaded<" in item["raw_content"]
    assert cli.outcomes()[f"http://{GONE}/"] == ("failed", "proxy")
    assert set(socks.asked) == {*named, GONE}
    assert (sorted(far.paths), secure.paths) == (["/fetch", "/script", "/worker"], ["/script"])
    assert local.hits == []
    assert not [hit for hit in far.hits + secure.hits if "onion" in str(hit.headers)]


@pytest.fixture
def devtools_server(tmp_path):
    """Chromium's own, as a user would run it. It can reach nothing by itself."""
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-port=0"]
    flags += [
        f"--user-data-dir={tmp_path}/profile",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    server = subprocess.Popen(
        [headless_shell(), *flags], stderr=subprocess.DEVNULL, start_new_session=True
    )
    announced = tmp_path / "profile/DevToolsActivePort"
    wait_until(lambda: announced.exists() and "\n" in announced.read_text())
    yield f"ws://127.0.0.1:{announced.read_text().split()[0]}"
    os.killpg(server.pid, signal.SIGKILL)
    server.wait()


def test_a_remote_playwright_needs_no_chromium_here(cli, web, devtools_server):
    site, address = web.site({"/": shell("show('afar')")}), devtools_server.replace("ws:", "http:")
    cli.crawl([site("/")], PLAYWRIGHT_CDP_URL=address, CHROMIUM_BIN="/absent")
    assert ">afar<" in cli.items()[0]["raw_content"]


def test_selenium_on_a_remote_server_restarts_a_crashed_browser_and_ends_its_session(cli, web):
    release, port = threading.Event(), free_port()
    site = web.site({"/": shell("show('at last')", "<script src=/held></script>")})
    site.pages["/held"] = held(release)
    grid = subprocess.Popen(
        [program("chromedriver"), f"--port={port}"],
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_until(lambda: is_listening(port))
        address = f"http://user:s3cret@127.0.0.1:{port}"
        worker = cli.worker([site("/")], RENDER="selenium", SELENIUM_URL=address, LOG_LEVEL="DEBUG")
        wait_until(lambda: "/held" in site.paths)
        kill_browsers_below(grid.pid)
        release.set()
        assert "s3cret" not in worker.wait().stderr
        assert ">at last<" in cli.items()[0]["raw_content"]
        wait_until(
            lambda: not any(map(is_running, descendants(grid.pid))), what="the session's end"
        )
    finally:
        os.killpg(grid.pid, signal.SIGKILL)
        grid.wait()
