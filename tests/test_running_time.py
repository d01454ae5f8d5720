"""The crawl's clock in Redis runs only while a worker does. Time is moved, and never waited for."""

import pytest

from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.leases import Leases
from dd_crawler.frontier.overview import overview_of
from dd_crawler.frontier.steering import set_paused
from dd_crawler.options.crawl import CrawlOptions
from tests.test_steering import crawl_runner


async def nothing(crawl, leases):
    pass


async def pause(crawl, leases):
    await set_paused(crawl, True)


async def leave(crawl, leases):
    await leases.renew((), (), leaving=True)


@pytest.mark.parametrize(
    ("event", "next_worker", "counts"),
    [(nothing, "a", True), (pause, "a", False), (leave, "a", False), (nothing, "b", False)],
    ids=["a slow heartbeat", "a pause", "a stop", "a kill"],
)
def test_whether_a_silence_counts(redis_server, event, next_worker, counts):
    async def scenario(crawl):
        crawl.obey({"LEASE_TIMEOUT": 10_000})
        workers = {name: Leases(crawl, Intake(crawl, CrawlOptions(), name), name) for name in "ab"}
        await workers["a"].renew((), ())
        await event(crawl, workers["a"])
        redis_server.client.hincrby(crawl.key(0, "state"), "sampled", -1_000_000)
        await workers[next_worker].renew((), ())
        assert ((await overview_of(crawl)).seconds >= 1000) == counts

    crawl_runner(redis_server.url, 1)(scenario)
