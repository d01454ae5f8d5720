"""Whole crawls through the command."""

import base64
import gzip
import hashlib
import json
import signal
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.support.cli import read_lines
from tests.support.servers import free_port, wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.web import Reply, page, redirect, tree


def md5_id(url):
    return base64.b64encode(hashlib.md5(url.encode()).digest()).decode()


@pytest.fixture(scope="module")
def small(tmp_path_factory, shared_redis):
    """A crawl of a seed, its child and a missing page."""
    headers = {"X-Many": ["a", "b"], "Set-Cookie": "session=hunter2; Path=/"}
    settings = {"CDR_TEAM": "us", "QUEUE_SCORES_LOG": "scores.gz"}
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        pages = {"/": page("/a", "/gone"), "/a": Reply(page(text="café"), headers=headers)}
        site = web.site(pages)
        cli.crawl([site("/")], output="gzip:out/items.jl", **settings)
    seed, child = read_lines(cli.folder / "out/items.jl.gz")
    return SimpleNamespace(cli=cli, site=site, seed=seed, child=child)


def test_an_items_id_is_the_hash_of_its_url_and_time(small):
    name = f"{small.site('/a')}-{small.child['timestamp_crawl']}"
    assert small.child["_id"] == hashlib.sha256(name.encode()).hexdigest().upper()


def test_an_item_has_the_fields_of_cdr(small):
    child, stamp = small.child, small.child["timestamp_crawl"]
    assert (len(stamp), stamp[-1], child["version"], child["team"]) == (27, "Z", 3.1, "us")
    assert (child["content_type"], child["objects"]) == ("text/html; charset=utf-8", [])


def test_an_item_has_its_page_as_text(small):
    assert "café" in small.child["raw_content"]


def test_repeated_headers_are_joined(small):
    assert small.child["response_headers"]["X-Many"] == "a,b"


def test_an_item_has_no_cookies_value(small):
    assert "hunter2" not in json.dumps(small.child)


def test_an_item_names_its_parent_and_depth(small):
    metadata = small.child["metadata"]
    assert metadata["id"] == md5_id(small.site("/a"))
    assert (metadata["parent"], metadata["depth"]) == (md5_id(small.site("/")), 1)


def test_a_seeds_item_has_no_parent_and_a_high_priority(small):
    assert (small.seed["metadata"]["parent"], small.seed["metadata"]["priority"]) == (None, 100000)


def test_the_response_log_has_failures(small):
    [line] = [line for line in small.cli.log() if line["url"] == small.site("/gone")]
    assert (line["outcome"], line["status"]) == ("failed", 404)


def test_the_response_log_counts_its_lines(small):
    assert sorted(line["n_crawled"] for line in small.cli.log()) == [1, 2, 3]


def test_the_scores_log_lists_queues_with_their_scores(small):
    first_batch = read_lines(small.cli.folder / "scores.gz")[0]
    assert (first_batch["queues"], first_batch["scores"]) == ([small.site.host], [10])


@pytest.fixture(scope="module")
def three_workers(tmp_path_factory, shared_redis):
    """Only the first is given the seeds and DOMAIN_LIMIT."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        sites = [web.site(tree(150), delay=0.1) for _ in range(3)]
        outside = web.site({"/": page()})
        sites[0].pages["/1"] += page(outside("/"))
        seeded = cli.worker(
            [site("/0") for site in sites], DOMAIN_LIMIT=1, ALLOWED_NETWORKS="127.0.0.0/8"
        )
        joiners = [cli.worker(ALLOWED_NETWORKS="127.0.0.0/8") for _ in range(2)]
        for worker in (seeded, *joiners):
            worker.wait()
    return SimpleNamespace(cli=cli, sites=sites, outside=outside)


def test_three_workers_store_each_page_once(three_workers):
    expected = (site(path) for site in three_workers.sites for path in site.pages)
    assert three_workers.cli.urls() == sorted(expected)


def test_three_workers_fetch_each_url_once(three_workers):
    for site in three_workers.sites:
        assert Counter(hit.path for hit in site.hits) == Counter([*site.pages, "/robots.txt"])


def test_workers_that_join_keep_to_the_crawls_scope(three_workers):
    assert three_workers.outside.hits == []


def test_each_worker_gets_a_share(three_workers):
    files = three_workers.cli.folder.glob("out/*_items.jl")
    assert [len(read_lines(path)) > 20 for path in files] == [True] * 3


def test_breadth_first_takes_own_links_before_outside_ones(cli, web):
    other = web.site({"/x": page()})
    site = web.site(
        {"/": page(other("/x"), "/a", "/b"), "/a": page("/c"), "/b": page(), "/c": page()}
    )
    cli.crawl([site("/")], CONCURRENT_REQUESTS=1, ALLOWED_NETWORKS="127.0.0.0/8")
    assert [item["url"] for item in cli.items()] == [
        site("/"), site("/a"), site("/b"), other("/x"), site("/c"),
    ]  # fmt: skip


@pytest.mark.parametrize("partitions", [1, 4])
def test_max_pages_is_exact_across_workers_and_can_be_raised(cli, web, partitions):
    pages = tree(200) | {"/3": None, "/4": redirect("/nowhere")}
    seeds = [web.site(pages, delay=0.05)("/0") for _ in range(3)]
    cli.crawl(seeds, workers=2, MAX_PAGES=97, REDIS_PARTITIONS=partitions)
    assert len(cli.items()) == 97
    cli.crawl(seeds, MAX_PAGES=120)
    assert len(set(cli.urls())) == len(cli.urls()) == 120


@pytest.fixture(scope="module")
def finished(tmp_path_factory, shared_redis):
    """A finished crawl is started again, and then reset beside one with a similar name."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        site = web.site(tree(5))
        cli.crawl([site("/0")])
        seen = SimpleNamespace(rerun=cli.crawl([site("/0")]).stderr, paths=site.paths)
        cli.crawl([site("/4")], CRAWL_NAME="dd_crawler:0")
        shared_redis.client.set("dd_crawler:mine", "kept")
        cli.run("reset", "dd_crawler")
        seen.stats_error = cli.start("queue_stats", "dd_crawler").error()
        seen.other_stats = cli.stats(CRAWL_NAME="dd_crawler:0")
        seen.users_key = shared_redis.client.get("dd_crawler:mine")
    return seen


def test_a_finished_crawl_fetches_nothing_more(finished):
    assert len(finished.paths) == 5


def test_a_finished_crawl_says_how_to_start_again(finished):
    assert "reset dd_crawler" in finished.rerun


def test_reset_removes_the_crawl(finished):
    assert "no crawl named" in finished.stats_error


def test_reset_spares_a_crawl_with_a_similar_name(finished):
    assert finished.other_stats["items"] == 5


def test_reset_spares_the_users_own_keys(finished):
    assert finished.users_key == b"kept"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_worker_gives_its_leases_back(cli, web, stop):
    site = web.site(tree(60) | {"/1": Reply(page(), delay=60)}, delay=0.05)
    worker = cli.worker([site("/0")])
    wait_until(lambda: len(site.paths) > 10)
    worker.popen.send_signal(stop)
    assert "Traceback" not in worker.wait().stderr
    stats = cli.stats()
    assert (stats["leased"], stats["workers"], stats["items"]) == (0, {}, len(cli.items()))
    assert stats["len"] == stats["queues"][0][2] > 0

    site.pages = tree(60)
    cli.crawl()
    assert cli.urls() == sorted(site(path) for path in site.pages)


def test_start_urls_list_feeds_a_waiting_worker(cli, web, redis_server):
    site = web.site({"/a": page(), "/b": page()})
    worker = cli.worker(SCHEDULER_IDLE_BEFORE_CLOSE=600)
    wait_until(lambda: redis_server.client.keys("*workers"))
    entries = site("/a"), json.dumps({"url": site("/b")}), "not a url"
    redis_server.client.lpush("dd_crawler:start_urls", *entries)
    wait_until(lambda: len(cli.items()) == 2)
    assert worker.popen.poll() is None
    assert redis_server.client.llen("dd_crawler:start_urls") == 0


def test_the_private_server_is_shared_stops_with_its_last_user_and_resumes(cli, web):
    cli.settings["REDIS_URL"] = None
    site = web.site(tree(40), delay=0.05)
    cli.crawl([site("/0")], workers=2, MAX_PAGES=25)
    wait_until(lambda: not (cli.folder / ".dd-crawler/redis.sock").exists())
    assert cli.stats()["items"] == 25
    cli.crawl([site("/0")], MAX_PAGES=0)
    assert sorted(site.paths) == sorted(site.pages)


def test_reset_depth_starts_each_site_at_zero(cli, web):
    far = web.site({"/": page("/1"), "/1": page("/2"), "/2": page()})
    near = web.site({"/": page("/1"), "/1": page("/2", far("/")), "/2": page()})
    cli.crawl([near("/")], DEPTH_LIMIT=1, RESET_DEPTH=1, ALLOWED_NETWORKS="127.0.0.0/8")
    assert near.paths == far.paths == ["/", "/1"]


USERS_COMPONENTS = """
from scrapy.exceptions import DropItem

class Stamp:
    def process_request(self, request):
        request.headers["X-Stamp"] = "yes"

    def process_response(self, request, response):
        if response.status == 418:
            return request.replace(headers={"X-Again": "1"}, dont_filter=True)
        return response

class Pipeline:
    def process_item(self, item):
        if item["url"].endswith("/drop"):
            raise DropItem("unwanted")
        if item["url"].endswith("/crash"):
            raise KeyError("oops")
        return {**item, "seen": True}
"""


@pytest.fixture(scope="module")
def customised(tmp_path_factory, shared_redis):
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        (cli.folder / "mine.py").write_text(USERS_COMPONENTS)
        pages = {"/": page("/drop", "/crash", "/tea"), "/drop": page(), "/crash": page()}
        pages["/tea"] = lambda hit: page() if hit.headers["X-Again"] else Reply("", 418)
        site = web.site(pages)
        cli.crawl(
            [site("/")],
            DOWNLOADER_MIDDLEWARES='{"mine.Stamp": 500}',
            ITEM_PIPELINES='{"mine.Pipeline": 500}',
        )
    return SimpleNamespace(cli=cli, site=site)


def test_a_users_middleware_sees_every_request(customised):
    assert {hit.headers["X-Stamp"] for hit in customised.site.hits} == {"yes"}


def test_a_users_middleware_may_send_a_request_again(customised):
    assert customised.cli.urls() == [customised.site("/"), customised.site("/tea")]


def test_a_users_pipeline_changes_items(customised):
    assert [item["seen"] for item in customised.cli.items()] == [True, True]


def test_an_item_that_a_pipeline_drops_is_logged_as_skipped(customised):
    assert customised.cli.outcomes()[customised.site("/drop")] == ("skipped", "item_dropped")


def test_an_item_on_which_a_pipeline_crashes_is_logged_as_failed(customised):
    assert customised.cli.outcomes()[customised.site("/crash")] == ("failed", "exception")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("-a seeds=missing.txt", "missing.txt"),
        ("-a seeds=empty.txt", "empty.txt"),
        ("-a seeds=seeds.txt -a sedes=x", "sedes"),
        ("-a seeds=seeds.txt -s DEPTH_LIMIT=two", "DEPTH_LIMIT"),
        ("-a seeds=seeds.txt -s DENY_URLS=(", "DENY_URLS"),
        ("-a seeds=seeds.txt -o seeds.txt/items.jl", "seeds.txt/items.jl"),
        ("-a seeds=seeds.txt -o gzip:plain.jl", "not gzipped"),
        ("-a seeds=seeds.txt -o items.txt", "format"),
        ("-a seeds=seeds.txt -s RESPONSE_LOG_FILE=seeds.txt/log.jl", "seeds.txt/log.jl"),
        ("-a seeds=seeds.txt -s REDIS_URL=redis://:hunter2@127.0.0.1:{port}", "127.0.0.1:{port}"),
        ("-a seeds=seeds.txt -s SCHEDULER=scrapy_redis.scheduler.Scheduler", "SCHEDULER"),
        ("", "no seeds"),
    ],
)
def test_bad_input_stops_before_any_fetch(cli, web, arguments, named):
    site, port = web.site({"/": page()}), free_port()
    (cli.folder / "seeds.txt").write_text(site("/"))
    (cli.folder / "empty.txt").write_text("# nothing\n\n")
    (cli.folder / "plain.jl.gz").write_text("{}\n")
    own_redis = {"REDIS_URL": None} if "REDIS_URL" in arguments else {}
    error = cli.start(
        "crawl", "dd_crawler", *arguments.format(port=port).split(), **own_redis
    ).error()
    assert named.format(port=port) in error
    assert "hunter2" not in error
    assert site.hits == []


def test_gzip_output_is_appended_to_and_whole_when_empty(cli, web):
    site = web.site({"/a": page(), "/b": page()})
    cli.crawl([site("/gone")], output="out/items.jl.gz")
    assert (cli.folder / "out/items.jl.gz").stat().st_size > 0
    assert gzip.decompress((cli.folder / "out/items.jl.gz").read_bytes()) == b""
    cli.crawl([site("/a"), site("/b")], output="gzip:out/items.jl")
    assert cli.urls() == [site("/a"), site("/b")]
