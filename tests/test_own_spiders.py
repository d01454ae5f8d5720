"""Other Scrapy projects, with nothing of ours but the scheduler."""

import json

from scrapy import Request, Spider

from dd_crawler.worker.stored_requests import pack_request, unpack_request
from tests.support.cli import ROOT, read_lines
from tests.support.web import Reply, page, redirect, tree

SCRAPY = {"program": ("-m", "scrapy"), "TELNETCONSOLE_ENABLED": 0, "REMOTE_CONTROL_ENABLED": 0}


def test_requests_that_two_processes_gave_one_id_are_told_apart():
    spider = Spider("mine")
    packed = pack_request(Request("http://a.test/"), spider)
    assert unpack_request(packed, spider).id != unpack_request(packed, spider).id


def test_the_example_is_shared_between_two_processes(cli, web):
    site = web.site({"/": page("/0"), **tree(120)}, delay=0.2)
    command = "runspider", ROOT / "examples/own_spider.py", "-a", f"start_url={site('/')}"
    workers = [cli.start(*command, "-o", f"out/{n}_items.jl", **SCRAPY) for n in range(2)]
    for worker in workers:
        worker.wait()
    assert sorted(site.paths) == sorted(site.pages)
    assert cli.urls() == sorted(map(site, site.pages))
    assert all(read_lines(cli.folder / f"out/{n}_items.jl") for n in range(2))
    assert {item["url"]: item["trail"] for item in cli.items()}[site("/1")] == [
        site("/"),
        site("/0"),
    ]


def test_a_request_keeps_all_that_it_has_through_the_queue(cli, web, redis_server):
    (cli.folder / "spider.py").write_text("""
import datetime, scrapy

class Thing(scrapy.Item):
    name = scrapy.Field()

CARRIED = {"bytes": b"\\xff", "tuple": (1, 2), 3: {"set"}, "when": datetime.date(2020, 1, 2)}

class Spider(scrapy.Spider):
    name = "mine"

    async def start(self):
        for body in ("one", "two", "two"):
            yield scrapy.Request(
                self.base + "/echo", self.echoed, method="PUT", body=body,
                headers={"X-Mine": "yes"},
                meta={"carried": CARRIED, "thing": Thing(name=body)}, cookies={"c": "d"},
            )
        yield scrapy.Request(self.base + "/moved", self.landed)
        yield scrapy.Request(self.base + "/flaky", self.landed)
        yield scrapy.Request(self.base + "/gone", errback=self.lost)
        yield scrapy.Request(self.base + "/local", lambda response: [{"got": "lambda"}])

    def echoed(self, response):
        assert response.meta["carried"] == CARRIED and type(response.meta["thing"]) is Thing
        yield {"got": response.text, "name": response.meta["thing"]["name"]}

    def landed(self, response):
        yield {"got": response.text}

    def lost(self, failure):
        yield {"got": "errback"}
""")
    site = web.site(
        {
            "/echo": lambda h: (
                f"{h.method} {h.body.decode()} {h.headers['X-Mine']} {h.headers['Cookie']}"
            ),
            "/moved": redirect("/target"),
            "/target": "target",
            "/flaky": lambda hit: (
                "second try" if site.paths.count("/flaky") > 1 else Reply("", 500)
            ),
            "/local": "",
        }
    )
    run = "runspider", "spider.py", "-a", f"base={site.url}", "-o", "out/items.jl"
    cli.run(*run, SCHEDULER="dd_crawler.scheduler.Scheduler", **SCRAPY)
    assert sorted(item["got"] for item in cli.items()) == [
        "PUT one yes c=d", "PUT two yes c=d", "errback", "lambda", "second try", "target",
    ]  # fmt: skip
    assert cli.stats("mine")["len"] == 0


def test_a_scrapy_redis_spider_keeps_its_start_urls_list(cli, web, redis_server):
    (cli.folder / "spider.py").write_text("""
from scrapy_redis.spiders import RedisSpider

class Spider(RedisSpider):
    name = "old"

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")
""")
    site = web.site({"/": page("/a"), "/a": page()})
    redis_server.client.lpush("old:start_urls", json.dumps({"url": site("/")}))
    settings = {"SCHEDULER": "dd_crawler.scheduler.Scheduler", "MAX_IDLE_TIME_BEFORE_CLOSE": 1}
    settings["FEED_STORAGES"] = json.dumps({"": "dd_crawler.extensions.feeds.FileStorage"})
    settings["FEED_EXPORTERS"] = json.dumps({"jl": "dd_crawler.extensions.feeds.JsonLinesExporter"})
    (cli.folder / "out").mkdir()
    (cli.folder / "out/items.jl").write_text('{"url": "torn')
    cli.run(
        "runspider", "spider.py", "-o", "out/items.jl", FEED_MODE="append", **settings, **SCRAPY
    )
    assert cli.urls() == [site("/"), site("/a")]
