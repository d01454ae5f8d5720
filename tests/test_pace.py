"""Scrapes (politeness/throttle.py) and crawls (lua/lib/permits.lua) pace a site alike."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dd_crawler.frontier import codec
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.throttle import Throttle
from dd_crawler.records import Health, Permit
from dd_crawler.worker.permits import Permits
from tests.support.frontier import Frontier

SITE = "a.test"
HOUR = 3600  # rests are so long that the test's own time does not count
SETTINGS = st.fixed_dictionaries(
    {
        "DOWNLOAD_DELAY": st.sampled_from([0, HOUR]),
        "DOWNLOAD_DELAY_MAX": st.just(50 * HOUR),
        "SITE_PAUSE_MAX": st.just(20 * HOUR),
        "SITE_COOLDOWN": st.just(70 * HOUR),
        "SITE_FAILURE_LIMIT": st.integers(1, 3),
    }
)
LENGTHS = st.sampled_from([0, 0, 3 * HOUR, 99 * HOUR])
REQUESTS = st.tuples(st.sampled_from(Health), LENGTHS, st.none() | LENGTHS)
CRAWL_DELAYS = st.tuples(st.sampled_from(["http://a.test", "http://www.a.test"]), LENGTHS)


@settings(max_examples=60)
@given(SETTINGS, st.lists(REQUESTS | REQUESTS | CRAWL_DELAYS, min_size=5, max_size=30))
def test_the_same_answers_lead_to_the_same_pace(shared_redis, given_settings, events):
    shared_redis.client.flushall()
    frontier = Frontier(shared_redis, **given_settings)
    leases, key = frontier.worker().leases, frontier.crawl.key(0, "sites")
    permits = Permits(frontier.crawl, leases, lambda: None)
    pace = Throttle(PolitenessOptions.read(frontier.settings))

    async def request(health, pause, crawl_delay):
        ((_, permit),) = await leases.sync_permits([], [SITE])
        assert isinstance(permit, Permit) and permit.holds_gate == bool(pace.delay)
        permit.started_at, permit.crawl_delay = time.monotonic(), crawl_delay
        permit.ended, permit.health, permit.pause = True, health, pause
        await leases.sync_permits([permit], [])
        pace.flight += 1
        if permit.holds_gate:
            pace.start(0, crawl_delay)
        pace.end(0, health, pause)

    try:
        for event in events:
            if isinstance(event[0], Health):
                frontier.run(request(*event))
            else:
                frontier.run(permits.set_crawl_delay(SITE, *event))
                pace.set_crawl_delay(0, *event)
            site = codec.unpack(frontier.redis.hget(key, SITE) or b"\x80")
            assert ("dead_until" in site) == pace.is_dead
            if pace.is_dead:
                break
            rest = max(0, site.pop("next", 0) / 1000 - time.time())
            assert rest == pytest.approx(pace.next_at, abs=60)
            assert site.get("delay", 0) / 1000 == pytest.approx(pace.grown_delay)
            assert site.get("crawl_delay", 0) / 1000 == pace.crawl_delay
            assert (site.get("failures", 0), site.get("refusals", 0)) == (
                pace.failures,
                pace.refusals,
            )
            pace.next_at = 0  # for both, the rest is over
            frontier.redis.hset(key, SITE, codec.pack(site))
    finally:
        frontier.close()
