"""Users' Scrapy components see each page as Scrapy's own engine would show it to them."""

import json

import pytest

from tests.support.cli import Cli
from tests.support.servers import RedisServer, wait_until
from tests.support.web import Reply, Web, page

COMPONENTS = """
import json
from pydispatch import dispatcher
from scrapy import Request, signals
from twisted.internet.defer import succeed

class Listener:
    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.stats, self.heard = crawler.stats, []
        crawler.signals.connect(self.received, signals.response_received)
        crawler.signals.connect(self.scraped, signals.item_scraped)
        dispatcher.connect(self.downloaded, signals.response_downloaded)
        crawler.signals.connect(self.closed, signals.spider_closed)
        return self

    def downloaded(self, response):
        self.heard.append(["downloaded", response.url])

    def received(self, response):
        self.heard.append(["received", response.url])

    async def scraped(self, item, response):
        item["marked"] = True
        self.heard.append(["scraped", response.url])

    def closed(self):
        counts = [self.stats.get_value(f"{n}_count") for n in ("item_scraped", "response_received")]
        json.dump({"heard": self.heard, "counts": counts}, open("heard.json", "w"))

class OldStyle:
    def process_request(self, request, spider):
        request.headers["X-Spider"] = spider.name
        return succeed(None)

class Adding:
    async def process_spider_output(self, response, result):
        async for output in result:
            yield output
        if response.url.endswith("/"):
            yield Request(response.urljoin("/added"))
"""


@pytest.fixture(scope="module", params=[{}, {"SPIDER_MIDDLEWARES": '{"mine.Adding": 500}'}])
def crawl(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    (folder / "mine.py").write_text(COMPONENTS)
    with Web() as web, RedisServer(folder / "redis") as redis:
        site = web.site({"/": page("/a"), "/a": page(text="A"), "/added": page(text="Added")})
        cli = Cli(folder, REDIS_URL=redis.url, DOWNLOAD_DELAY=0, **request.param)
        own = {
            "EXTENSIONS": '{"mine.Listener": 0}',
            "DOWNLOADER_MIDDLEWARES": '{"mine.OldStyle": 9}',
        }
        cli.crawl([site("/")], **own)
        yield cli, site, json.loads((folder / "heard.json").read_text())


def test_signal_handlers_hear_of_a_page_in_order(crawl):
    _, site, log = crawl
    heard = [signal for signal, url in log["heard"] if url == site("/a")]
    assert heard == ["downloaded", "received", "scraped"]


def test_an_item_is_written_as_its_signal_handlers_leave_it(crawl):
    assert {item.get("marked") for item in crawl[0].items()} == {True}


def test_scrapys_statistics_count_items_and_responses(crawl):
    cli, site, log = crawl
    assert log["counts"] == [len(cli.items()), len(site.hits)]


def test_a_middleware_may_take_the_spider_and_give_a_deferred(crawl):
    assert {hit.headers["X-Spider"] for hit in crawl[1].hits} == {"dd_crawler"}


def test_a_spider_middlewares_requests_are_fetched(crawl):
    cli, site, _ = crawl
    assert (site("/added") in cli.urls()) == ("SPIDER_MIDDLEWARES" in cli.settings)


SLOW_FIRST = """
import asyncio

class SlowFirst:
    async def process_item(self, item):
        if item["url"].endswith("/first"):
            await asyncio.sleep(600)
        return item
"""


def test_a_link_does_not_wait_for_the_page_that_found_it_first(cli, web):
    (cli.folder / "mine.py").write_text(SLOW_FIRST)
    pages = {"/": page("/first", "/second"), "/shared": page(text="Shared")}
    pages |= {"/first": page("/shared"), "/second": Reply(page("/shared", text="2"), delay=0.5)}
    site = web.site(pages)
    cli.worker([site("/")], ITEM_PIPELINES='{"mine.SlowFirst": 0}')
    wait_until(lambda: "/shared" in site.paths)
    assert site.paths.count("/first") == 1
