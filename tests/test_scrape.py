"""The `scrape` command."""

import json

import pytest

from tests.support.cli import Cli
from tests.support.proxies import Socks5
from tests.support.web import Reply, page, redirect


@pytest.fixture
def cli(tmp_path):
    runner = Cli(tmp_path, DOWNLOAD_DELAY=0, RETRY_BACKOFF=0.01)
    yield runner
    runner.close()
    assert not (tmp_path / ".dd-crawler").exists()


def test_it_follows_redirects_and_retries_and_prints_the_item_text_or_links(cli, web):
    replies = [Reply("", 503)]
    content = page("/b", "/b#part", "mailto:x", "/c.pdf", text="café", title="Title")
    site = web.site({"/": redirect("/a"), "/a": lambda hit: replies.pop() if replies else content})
    (cli.folder / "mine.py").write_text("def process_item(item): return item | {'mine': 1}")

    item = json.loads(cli.run("scrape", site("/"), PIPELINE_FILE="mine.py").stdout)
    assert (item["url"], item["raw_content"], item["mine"]) == (site("/a"), content, 1)
    assert (item["version"], item["metadata"]["strategy_used"]) == (3.1, "http")
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/", "/a", "/a"]

    bare_host = site("/a").removeprefix("http://")
    assert cli.run("scrape", bare_host, "--text").stdout.startswith("café")
    assert f"]({site('/b')})" in cli.run("scrape", site("/a"), "--markdown").stdout
    assert cli.run("scrape", site("/a"), "--links").stdout.split() == [site("/b"), site("/c.pdf")]


def test_it_keeps_a_crawls_rules_and_names_the_cause(cli, web):
    other = web.site({"/": page()})
    site = web.site(
        {
            "/robots.txt": Reply("User-agent: *\nDisallow: /private"),
            "/to-private": redirect("/private"),
            "/away": redirect(other("/")),
            "/large": page(text="x" * 2000),
        }
    )
    assert "robots.txt forbids" in cli.start("scrape", site("/to-private")).error()
    assert "ALLOWED_NETWORKS" in cli.start("scrape", site("/away")).error()
    assert "DOWNLOAD_MAXSIZE" in cli.start("scrape", site("/large"), DOWNLOAD_MAXSIZE=1000).error()
    assert "not an http(s) URL" in cli.start("scrape", "ftp://127.0.0.1/").error()
    assert (site.paths, other.hits) == (["/to-private", "/away", "/large"], [])


def test_an_onion_page_is_rendered_through_the_proxy_alone(cli, web):
    site = web.site({"/": '<body><div id="app"></div><script>app.append("drawn")</script></body>'})
    onion = f"{'a' * 56}.onion"
    with Socks5({onion: (site.host, site.port)}) as tor:
        assert cli.run("scrape", onion, "--text", HTTP_PROXY=tor.url).stdout == "drawn\n"
