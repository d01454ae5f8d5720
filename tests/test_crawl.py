"""Whole crawls through the command."""

import base64
import gzip
import hashlib
import json
import signal
from collections import Counter

import pytest

from tests.support.cli import read_lines
from tests.support.servers import free_port, wait_until
from tests.support.web import Reply, page, redirect, tree


def md5_id(url):
    return base64.b64encode(hashlib.md5(url.encode()).digest()).decode()


def test_items_and_logs_have_the_documented_formats(cli, web):
    headers = {"X-Many": ["a", "b"], "Set-Cookie": "session=hunter2; Path=/"}
    site = web.site({"/": page("/a", "/gone"), "/a": Reply(page(text="café"), headers=headers)})
    cli.crawl([site("/")], output="gzip:out/items.jl", CDR_TEAM="us", QUEUE_SCORES_LOG="scores.gz")

    seed, child = read_lines(cli.folder / "out/items.jl.gz")
    stamp = child["timestamp_crawl"]
    assert child["_id"] == hashlib.sha256(f"{site('/a')}-{stamp}".encode()).hexdigest().upper()
    assert (len(stamp), stamp[-1], child["version"], child["team"]) == (27, "Z", 3.1, "us")
    assert (child["content_type"], child["objects"]) == ("text/html; charset=utf-8", [])
    assert "café" in child["raw_content"]
    assert child["response_headers"]["X-Many"] == "a,b"
    assert "hunter2" not in json.dumps(child)
    assert child["metadata"]["id"] == md5_id(site("/a"))
    assert (child["metadata"]["parent"], child["metadata"]["depth"]) == (md5_id(site("/")), 1)
    assert (seed["metadata"]["parent"], seed["metadata"]["priority"]) == (None, 100000)

    log = {line["url"]: line for line in cli.log()}
    assert (log[site("/gone")]["outcome"], log[site("/gone")]["status"]) == ("failed", 404)
    assert sorted(line["n_crawled"] for line in log.values()) == [1, 2, 3]
    first_batch = read_lines(cli.folder / "scores.gz")[0]
    assert (first_batch["queues"], first_batch["scores"]) == ([site.host], [10])


def test_three_workers_fetch_each_url_once_and_all_get_a_share(cli, web):
    sites = [web.site(tree(150), delay=0.1) for _ in range(3)]
    outside = web.site({"/": page()})
    sites[0].pages["/1"] += page(outside("/"))
    seeded = cli.worker(
        [site("/0") for site in sites], DOMAIN_LIMIT=1, ALLOWED_NETWORKS="127.0.0.0/8"
    )
    joiners = [cli.worker(ALLOWED_NETWORKS="127.0.0.0/8") for _ in range(2)]
    for worker in (seeded, *joiners):
        worker.wait()

    assert cli.urls() == sorted(site(path) for site in sites for path in site.pages)
    for site in sites:
        assert Counter(hit.path for hit in site.hits) == Counter([*site.pages, "/robots.txt"])
    assert outside.hits == []
    assert all(len(read_lines(path)) > 20 for path in cli.folder.glob("out/*_items.jl"))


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


def test_a_finished_crawl_says_so_and_reset_clears_only_it(cli, web, redis_server):
    site = web.site(tree(5))
    cli.crawl([site("/0")])
    assert "reset dd_crawler" in cli.crawl([site("/0")]).stderr
    assert len(site.paths) == 5

    cli.crawl([site("/4")], CRAWL_NAME="dd_crawler:0")
    redis_server.client.set("dd_crawler:mine", "kept")
    cli.run("reset", "dd_crawler")
    assert "no crawl named" in cli.start("queue_stats", "dd_crawler").error()
    assert cli.stats(CRAWL_NAME="dd_crawler:0")["items"] == 5
    assert redis_server.client.get("dd_crawler:mine") == b"kept"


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


def test_users_middlewares_and_pipelines_take_part(cli, web):
    (cli.folder / "mine.py").write_text("""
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
""")
    pages = {"/": page("/drop", "/crash", "/tea"), "/drop": page(), "/crash": page()}
    site = web.site(
        pages | {"/tea": lambda hit: page() if hit.headers["X-Again"] else Reply("", 418)}
    )
    cli.crawl(
        [site("/")],
        DOWNLOADER_MIDDLEWARES='{"mine.Stamp": 500}',
        ITEM_PIPELINES='{"mine.Pipeline": 500}',
    )
    assert [(item["url"], item["seen"]) for item in cli.items()] == [
        (site("/"), True),
        (site("/tea"), True),
    ]
    assert all(hit.headers["X-Stamp"] for hit in site.hits)
    assert cli.outcomes()[site("/drop")] == ("skipped", "item_dropped")
    assert cli.outcomes()[site("/crash")] == ("failed", "exception")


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
