"""Crawls with GRPC_ADDR: what they save is true, and what they skip is covered."""

import signal
import threading

import pytest

from dd_crawler.url_store.coverage import ALL
from tests.support.cli import Cli
from tests.support.servers import RedisServer, free_port, wait_until
from tests.support.topologies import cluster
from tests.support.url_store import Store
from tests.support.web import Reply, page, redirect


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with RedisServer(folder) as redis, Store(Cli(folder, REDIS_URL=redis.url)) as running:
        yield running


@pytest.fixture
def fetched(cli, store):
    """Run a crawl from some of a site's paths, and give the paths that it asked for."""

    def crawl(site, name, *paths, **settings):
        site.hits.clear()
        seeds = [site(path) for path in paths]
        cli.crawl(seeds, CRAWL_NAME=name, GRPC_ADDR=store.address, RETRY_TIMES=0, **settings)
        return sorted(site.paths)

    return crawl


def chain(length):
    return {f"/{n}": page(f"/{n + 1}") for n in range(length)}


def test_a_crawl_skips_only_what_is_covered_as_deep_as_it_needs(cli, web, store, fetched):
    site = web.site(chain(6) | {"/other": page("/1")})
    assert fetched(site, "first", "/0", DEPTH_LIMIT=2, workers=2) == ["/0", "/1", "/2"]
    assert store.depths(site) == {"/0": 2, "/1": 1, "/2": 0}

    assert fetched(site, "second", "/other", DEPTH_LIMIT=2) == ["/other"]
    assert cli.outcomes()[site("/1")] == ("skipped", "covered")
    assert store.depths(site)["/other"] == 2

    # With a higher limit, the same crawl needs more below the page that it skipped.
    assert fetched(site, "second", "/other", DEPTH_LIMIT=3) == ["/1", "/2", "/3"]
    assert store.depths(site) == {"/other": 3, "/0": 2, "/1": 2, "/2": 1, "/3": 0}


def test_a_crawl_that_is_reset_starts_over(cli, web, fetched):
    site = web.site(chain(2))
    assert fetched(site, "first", "/0", DEPTH_LIMIT=1) == ["/0", "/1"]
    cli.run("reset", "first")
    assert fetched(site, "first", "/0", DEPTH_LIMIT=1) == ["/0", "/1"]


def test_the_store_and_a_crawl_on_redis_cluster(cli, web, tmp_path):
    site = web.site(chain(40))
    with cluster(tmp_path) as nodes:
        cli.settings["REDIS_URL"] = nodes[0].url
        with Store(cli) as store:
            cli.crawl([site("/0")], GRPC_ADDR=store.address, DEPTH_LIMIT=39)
            assert store.depths(site) == {f"/{n}": 39 - n for n in range(40)}
        assert all(node.client.keys("dd-url-store:*") for node in nodes[:3])


def test_a_skipped_page_is_fetched_once_a_shorter_path_needs_more_of_it(web, store, fetched):
    site = web.site(chain(3) | {"/far": page("/0")})
    fetched(site, "first", "/0", MAX_PAGES=1)
    assert store.depths(site) == {"/0": 0}
    assert fetched(site, "second", "/far", DEPTH_LIMIT=1) == ["/far"]
    assert fetched(site, "second", "/0", DEPTH_LIMIT=1) == ["/0", "/1"]


def test_a_failure_leaves_a_gap_that_the_next_crawl_fills(web, store, fetched):
    site = web.site(
        {
            "/": page("/whole", "/moved"),
            "/whole": page("/gone", "/loop", "/photo.jpg"),
            "/loop": page("/whole"),
            "/moved": redirect("/above"),
            "/above": page("/broken"),
            "/broken": Reply("", 500),
        }
    )
    fetched(site, "first", "/")
    assert store.depths(site) == {"/": 1, "/above": 0, "/whole": ALL, "/loop": ALL}

    site.pages["/broken"] = page()
    assert fetched(site, "second", "/") == ["/", "/above", "/broken", "/moved"]
    assert store.depths(site)["/"] == ALL
    assert "/loop" in fetched(site, "fresh", "/", RECRAWL_AFTER=3600)


def test_a_narrow_crawl_hides_nothing_from_a_wider_one(web, store, fetched):
    outside = web.site({"/": page()})
    site = web.site({"/": page("/a", "/b"), "/a": page(outside("/")), "/b": page()})
    assert fetched(site, "first", "/", DOMAIN_LIMIT=1) == ["/", "/a", "/b"]
    assert store.depths(site) == {"/": 1, "/a": 0, "/b": ALL}
    assert fetched(site, "same", "/", DOMAIN_LIMIT=1) == []
    assert fetched(site, "wider", "/", ALLOWED_NETWORKS="127.0.0.0/8") == ["/", "/a"]
    assert outside.paths == ["/"]


def test_a_login_brings_back_what_was_skipped(cli, web, fetched, monkeypatch):
    monkeypatch.setenv("DD_CRAWLER_KEY", "for this test")
    site, members = web.site(chain(1)), web.site({})
    fetched(site, "first", "/0")
    assert fetched(site, "second", "/0") == []
    cli.run("login", "dd_crawler", members("/login"), "me", "hunter22", CRAWL_NAME="second")
    assert fetched(site, "second", "/0") == ["/0", "/1"]


def test_a_killed_crawl_has_claimed_nothing_below_its_pages(cli, web, store):
    release = threading.Event()
    site = web.site({"/": page("/slow"), "/slow": lambda hit: release.wait(60) and page()})
    worker = cli.worker([site("/")], GRPC_ADDR=store.address)
    wait_until(lambda: "/slow" in site.paths and store.depths(site))
    worker.popen.kill()
    worker.wait(-signal.SIGKILL)
    release.set()
    assert store.depths(site) == {"/": 0}
    assert cli.urls() == [site("/")]


def test_without_the_store_a_crawl_waits_and_then_stops_with_nothing_lost(cli, web):
    site, port = web.site(chain(3)), free_port()
    address = f"127.0.0.1:{port}"
    stopped = cli.worker([site("/0")], GRPC_ADDR=address, GRPC_TIMEOUT=0.5).wait(1)
    assert stopped.stderr.splitlines()[-1].startswith(
        f"Error: Cannot use the URL store at {address}"
    )
    assert "Traceback" not in stopped.stderr
    assert (site.hits, cli.log()) == ([], [])

    waiting = cli.worker(GRPC_ADDR=address)
    wait_until(lambda: "Waiting up to 60 s" in waiting.stderr)
    assert site.hits == []
    with Store(cli, port=port) as store:
        waiting.wait()
        assert store.depths(site) == dict.fromkeys(site.pages, ALL)
    assert cli.urls() == [site(path) for path in site.pages]
