"""obscura's rules over TLS, and its refusals. test_backends.py holds it to the common contract."""

import ssl

import pytest

from tests.support import obscura
from tests.support.apps import WORDS, script, shell
from tests.support.servers import make_certificate
from tests.support.web import page, redirect


@pytest.fixture
def tls(tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*make_certificate(tmp_path, "127.0.0.1"))
    return context


def test_over_tls_it_keeps_the_rules_and_auto_goes_on_to_chromium(cli, web, tls):
    links = "<a href=/hard>a</a><a href=/leaves>b</a>"
    loads = "<script src=/denied.js></script><script src=/bounce.js></script>"
    site = web.site(
        {
            "/robots.txt": "User-agent: *\nDisallow: /denied",
            "/": shell(html=f"{loads}<script src=/app.js></script>"),
            "/bounce.js": redirect("/denied/bounced.js"),
            "/app.js": script(
                "Promise.allSettled([fetch('/denied/data'), fetch('/a', {method: 'DELETE'})])"
                f".then(() => app.innerHTML = '{links}{WORDS}')"
            ),
            "/hard": lambda hit: shell("show('hard')" if site.paths.count("/hard") > 2 else ""),
            "/leaves": shell("location = '/denied/page'"),
        },
        tls=tls,
    )
    cli.crawl(
        [site("/")],
        OBSCURA_BIN=obscura.install(cli.folder),
        DOWNLOAD_VERIFY_CERTIFICATES=0,
        RENDER_CONTEXTS=1,
    )
    backends = {item["url"]: item["metadata"]["backend"] for item in cli.items()}
    assert backends == {site("/"): "obscura", site("/hard"): "playwright"}
    assert cli.outcomes()[site("/leaves")] == ("redirected", None)
    assert set(site.paths) == {"/", "/bounce.js", "/app.js", "/hard", "/leaves"}


@pytest.mark.parametrize(
    ("quirk", "words"),
    [("direct", "do not come through this worker's proxy"), ("old", "ignores SSL_CERT_FILE")],
)
def test_one_that_cannot_be_checked_is_refused(cli, web, tls, quirk, words):
    site = web.site({"/": shell()}, tls=tls)
    program = obscura.install(cli.folder, quirk)
    worker = cli.worker(
        [site("/")],
        RENDER="obscura",
        OBSCURA_BIN=program,
        DOWNLOAD_VERIFY_CERTIFICATES=0,
        PROGRESS_INTERVAL=0,  # or a slow machine adds a line of progress to the error
    )
    assert words in worker.error()
    assert site.paths == [] and cli.stats()["len"] == 1


def test_a_running_server_is_never_used(cli, web):
    site, server = web.site({"/": shell()}), web.site(lambda hit: page())
    pinned = cli.worker([site("/")], RENDER="obscura", OBSCURA_URL=server.url)
    assert "OBSCURA_URL cannot be held to the address rules" in pinned.error()
    cli.crawl([site("/")], OBSCURA_URL=server.url, CHROMIUM_BIN="/absent")
    assert cli.outcomes() == {site("/"): ("failed", "no_browser")}
    assert server.hits == []
