"""Politeness with no Redis."""

import asyncio
import time
from itertools import pairwise

import pytest

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.local_permits import LocalPermits
from dd_crawler.records import FetchError, Health


def permits_with(**options):
    return LocalPermits(PolitenessOptions(**{"download_delay": 0, **options}), max_wait=5)


def test_the_delay_counts_from_when_a_request_left():
    async def main():
        permits, left = permits_with(download_delay=0.01), []
        await permits.set_crawl_delay("a", "http://a", 0.05)

        async def request(lag):
            permit = await permits.take("a")
            await asyncio.sleep(lag)
            left.append(time.monotonic())
            permits.start(permit)
            permits.end(permit)

        await asyncio.gather(*map(request, (0.08, 0, 0.03, 0)))
        assert min(later - earlier for earlier, later in pairwise(left)) >= 0.05

    asyncio.run(main())


def test_a_site_has_its_own_room_and_a_caller_that_leaves_gives_it_back():
    async def main():
        permits = permits_with(concurrent_requests_per_domain=2)
        first, _ = await permits.take("a"), await permits.take("a")
        leaving, staying = (asyncio.create_task(permits.take("a")) for _ in range(2))
        await permits.take("b")
        assert not (await asyncio.wait([leaving, staying], timeout=0.05))[0]
        permits.end(first)
        leaving.cancel()
        assert (await staying).site == "a"

    asyncio.run(main())


def test_failures_in_a_row_cool_a_site_down():
    async def main():
        permits = permits_with(site_failure_limit=2, concurrent_requests_per_domain=1)
        for health in (Health.DOWN, Health.WELL, Health.DOWN, Health.DOWN):
            permits.end(await permits.take("a"), health)
        assert 5 < permits.rest_of("a") <= 30
        for _ in range(2):
            with pytest.raises(FetchError, match="site_cooling"):
                await permits.take("a")

    asyncio.run(main())


def test_sites_on_one_address_share_its_room_and_its_rate():
    async def main():
        options = PolitenessOptions(concurrent_requests_per_address=2)
        permits, flight, seen = LocalPermits(options, max_wait=5), set(), []

        async def request(site):
            permit = await permits.take(site)
            await permits.admit(permit, "192.0.2.1", options)
            flight.add(site)
            seen.append(len(flight))
            await asyncio.sleep(0.1 if site < "d" else 0)
            flight.remove(site)
            permits.end(permit)

        await asyncio.gather(*map(request, "abc"))
        assert max(seen) <= 2
        began = time.monotonic()
        await asyncio.gather(*map(request, "defghijklmnop"))
        assert time.monotonic() - began >= 0.2

    asyncio.run(main())
