"""Many sites on one server address, as that server sees them."""

import asyncio
import threading
from bisect import bisect_left
from collections import Counter

import pytest

from dd_crawler.fetch.http import HttpClient
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import Permit
from tests.support.frontier import Frontier
from tests.support.web import Reply, page


def shared_server(web, pages, sites):
    """Names under .localhost are sites of their own, and all lead to 127.0.0.1."""
    server = web.site(pages, host="127.0.0.1")
    return server, [f"http://s{n}.localhost:{server.port}/" for n in range(sites)]


def most_in_flight(hits):
    starts, ends = sorted(hit.started for hit in hits), sorted(hit.ended for hit in hits)
    return max(n + 1 - bisect_left(ends, start) for n, start in enumerate(starts))


def most_within(seconds, hits):
    starts = sorted(hit.started for hit in hits)
    return max(bisect_left(starts, start + seconds) - n for n, start in enumerate(starts))


@pytest.mark.parametrize("partitions", [1, 3])
def test_an_address_gets_32_requests_at_once_from_all_workers(cli, web, partitions):
    def pages(hit):
        return Reply(page("/a") if hit.path != "/robots.txt" else "", delay=0.2)

    server, seeds = shared_server(web, pages, 120)
    cli.crawl(seeds, workers=2, REDIS_PARTITIONS=partitions, RETRY_TIMES=0)
    assert len(cli.urls()) == 240 and len(server.hits) == 360
    assert 4 < most_in_flight(server.hits) <= 32


@pytest.mark.parametrize("partitions", [1, 3])
def test_an_address_gets_50_requests_a_second_by_default(cli, web, partitions):
    server, seeds = shared_server(web, {"/": page()}, 100)
    cli.crawl(seeds, workers=2, REDIS_PARTITIONS=partitions, DOWNLOAD_DELAY=None)
    assert len(cli.urls()) == 100
    assert most_within(2, server.hits) <= 110  # a loaded server notices some requests late


def test_a_full_address_holds_up_no_other_and_costs_no_retries(cli, web):
    opened = threading.Event()

    def blocked(hit):
        opened.wait(60)
        return page() if hit.path == "/" else None

    def last(hit):
        seen_meanwhile.append(len(server.hits))
        opened.set()
        return page()

    seen_meanwhile = []
    server, seeds = shared_server(web, blocked, 150)
    chain = {f"/{n}": page(f"/{n + 1}") for n in range(20)}
    other = web.site(chain | {"/20": last})
    cli.crawl(
        [*seeds, other("/0")],
        CONCURRENT_REQUESTS_PER_ADDRESS=5,
        CONCURRENT_REQUESTS=20,
        STALLED_REQUESTS=10,
        RETRY_TIMES=0,
    )
    assert seen_meanwhile[0] <= 5
    assert Counter(line["outcome"] for line in cli.log()) == {"success": 171}


def test_media_count_too(cli, web):
    def pages(hit):
        images = "".join(f'<img src="http://i{n}.localhost:{server.port}/i.png">' for n in range(9))
        is_image = hit.path == "/i.png"
        kind = {"Content-Type": "image/png"} if is_image else {}
        return Reply(images, headers=kind, delay=0.05)

    server, seeds = shared_server(web, pages, 1)
    settings = {"FILES_STORE": "media", "ALLOWED_NETWORKS": "127.0.0.0/8"}
    cli.crawl(seeds, CONCURRENT_REQUESTS_PER_ADDRESS=2, **settings)
    assert server.paths.count("/i.png") == 9
    assert most_in_flight(server.hits) <= 2


@pytest.fixture
def frontier(redis_server):
    made = Frontier(redis_server, CONCURRENT_REQUESTS_PER_ADDRESS=2, DD_BALANCING_TEMPERATURE=1e-6)
    yield made
    made.close()


def queue_on_one_address(frontier, worker, sites):
    """Site n has the priority n, and has been seen on the address."""
    for n in range(sites):
        worker.add(f"http://s{n}.test/", priority=n)
    leases = worker.claim()
    for permit in worker.permits.values():
        permit.moved_to = "@192.0.2.1"
    worker.end_permits(leases)
    frontier.run(worker.leases.finish(leases))


def test_a_freed_place_goes_to_the_best_waiting_site(frontier):
    worker = frontier.worker()
    queue_on_one_address(frontier, worker, 6)
    worker.add("http://elsewhere.test/", priority=-5)
    leases = worker.claim()
    assert [lease.site for lease in leases] == ["s5.test", "s4.test", "elsewhere.test"]
    worker.finish(leases[:1])
    assert [lease.site for lease in worker.claim()] == ["s3.test"]


def test_a_dead_workers_places_come_back(frontier):
    dead, living = frontier.worker("dead"), frontier.worker("living")
    queue_on_one_address(frontier, dead, 3)

    def ask(worker):
        answers = frontier.run(worker.leases.sync_permits([], ["@192.0.2.1"] * 3))
        return sum(isinstance(answer, Permit) for _, answer in answers)

    assert (len(dead.claim(1)), ask(dead), ask(living)) == (1, 1, 0)
    frontier.lapse(dead)
    frontier.connection.back_since = -60
    living.renew()
    assert ask(living) == 2


def test_behind_a_proxy_no_onion_or_seed_is_looked_up(monkeypatch):
    async def look_up(host):
        looked_up.append(host)
        if host == "unknown.test":
            raise OSError
        return ["192.0.2.1"]

    async def address_of(host, seed_host=None):
        return await http.server_address(f"http://{host}/", "http://127.0.0.1:1", seed_host)

    async def main():
        assert await address_of(f"www.{onion}") == onion
        assert await address_of("seed.test", seed_host="seed.test") == "seed.test"
        assert await address_of("linked.test") == "192.0.2.1"
        assert await address_of("unknown.test") == "unknown.test"

    looked_up, onion = [], "a" * 56 + ".onion"
    monkeypatch.setattr("dd_crawler.fetch.addresses.look_up", look_up)
    http = HttpClient(NetworkOptions(http_proxy="http://127.0.0.1:1"), {})
    asyncio.run(main())
    assert looked_up == ["linked.test", "unknown.test"]
