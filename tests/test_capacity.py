"""How many requests a worker keeps in flight, on a simulated clock and link."""

from itertools import chain, repeat
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings

from dd_crawler.worker import capacity
from dd_crawler.worker.runtime import Runtime


@pytest.fixture
def in_flight(monkeypatch):
    """After 15 s in which no request ends. `rate` gives bytes a second for so many bodies."""

    def simulate(rate=None, **settings):
        clock = SimpleNamespace(monotonic=lambda: now, process_time=lambda: 0)
        monkeypatch.setattr(capacity, "time", clock)
        now, given = 0, Settings({"CONCURRENT_REQUESTS": 100} | settings, "cmdline")
        runtime = Runtime(SimpleNamespace(settings=given))
        runtime.has_our_downloader = True
        http = runtime.http = SimpleNamespace(transfers=0, received=0)
        worker = capacity.Capacity(runtime, SimpleNamespace(awaiting_addresses=0))
        for _ in range(150):
            for _ in range(worker.room()):
                worker.enter(object())
            now += 0.1
            if rate:
                http.transfers = len(worker.in_progress)
                http.received += rate(http.transfers) / 10
        return len(worker.in_progress)

    return simulate


def test_raising_concurrent_requests_never_lowers_what_is_in_flight(in_flight):
    assert in_flight() == 600
    assert in_flight(CONCURRENT_REQUESTS=150) == 650


def test_lowering_it_is_a_hard_cap_unless_stalled_requests_is_given(in_flight):
    assert in_flight(CONCURRENT_REQUESTS=8) == 8
    assert in_flight(CONCURRENT_REQUESTS=8, STALLED_REQUESTS=4) == 12


@pytest.mark.parametrize("drip", [0, 1, 150, 5000])
def test_bodies_that_sites_drip_make_way(in_flight, drip):
    assert in_flight(lambda transfers: drip * transfers) == 600


@pytest.mark.parametrize("burst", [1.4, 1.8, 2.5, 5])
def test_they_do_so_after_a_burst_of_fast_pages(in_flight, burst):
    factors = chain([burst] * 6, repeat(1))
    assert in_flight(lambda transfers: 600 * transfers * next(factors)) == 600


def test_bodies_on_a_full_link_do_not(in_flight):
    assert in_flight(lambda _: 250_000) <= 225  # two trials, and no more


def test_a_gain_counts_though_it_comes_in_small_steps():
    link = capacity.Bandwidth(100)
    for transfers in range(100, 400, 5):
        link.observe(600 * transfers, transfers)
        assert link.most_transfers > transfers
