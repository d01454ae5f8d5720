"""The frontier's rules, one at a time."""

import math
import random
from collections import Counter

import pytest

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.records import Candidate, Health, Outcome, Role
from tests.support.frontier import Frontier
from tests.support.servers import wait_until


@pytest.fixture
def frontier(redis_server):
    made = []

    def make(*arguments, **settings):
        made.append(Frontier(redis_server, *arguments, **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()


def pages(site, count):
    return [f"http://{site}/{n}" for n in range(count)]


@pytest.mark.parametrize("partitions", [1, 4])
def test_sites_are_drawn_by_softmax_over_their_best_scores(frontier, partitions):
    random.seed(1)
    worker = frontier(partitions).worker()
    scores = {"a.org": 0.5, "b.org": 0.4, "c.org": 0.3, "d.org": -1}
    for site, score in scores.items():
        worker.add(*pages(site, 400), priority=int(score * 10000))
    drawn = Counter()
    for _ in range(400):
        worker.claim(0)  # as a worker's loop does, which shows what each partition has ready
        leases = worker.claim(1)
        worker.finish(leases)
        drawn.update(lease.site for lease in leases)
    total = sum(math.exp(score / 0.1) for score in scores.values())
    for site, score in scores.items():
        assert drawn[site] / 400 == pytest.approx(math.exp(score / 0.1) / total, abs=0.07)


def test_the_seen_set_forgets_nothing_as_it_grows_and_stays_packed(frontier, redis_server):
    worker, urls = frontier().worker(), pages("a.org", 20_000)
    assert set(worker.add(*urls)) == {"queued"}
    assert set(worker.add(*urls)) == {"waiting"}
    buckets = redis_server.client.keys("dd:*}:s[0-9]*")
    assert {redis_server.client.object("encoding", key) for key in buckets} == {b"listpack"}


def test_the_delay_grows_with_repeated_trouble_and_shrinks_with_success(frontier):
    worker = frontier(DOWNLOAD_DELAY_MAX=0.4, DOWNLOAD_DELAY_DECAY=0.5).worker()
    worker.add(*pages("a.org", 20))

    def wait_after(health):
        leases = wait_until(lambda: worker.claim(1))
        worker.finish(leases, health=health)
        worker.claim(0)
        return worker.wait if worker.wait < 1 else 0

    assert wait_after(Health.STRAINED) == 0  # one stray error
    grown = [wait_after(Health.STRAINED) for _ in range(4)]
    assert all(wait <= most + 0.002 for wait, most in zip(grown, (0.1, 0.2, 0.4, 0.4), strict=True))
    assert max(grown) > 0.2
    assert [wait_after(Health.WELL) for _ in range(5)][-1] == 0


def test_a_broken_section_is_not_taken_for_a_dead_site(frontier):
    worker = frontier(SITE_COOLDOWN=0, DOWNLOAD_DELAY_MAX=0).worker()
    worker.add("http://a.org/fine", *pages("a.org/broken", 40), *pages("a.org/fine", 10))
    while worker.totals()["queued"]:
        for lease in worker.claim(1):
            assert not lease.refusal
            is_fine = "fine" in lease.candidate.url
            worker.finish([lease], health=Health.WELL if is_fine else Health.DOWN)


@pytest.mark.parametrize(("subdomains", "expected"), [(1, "queued"), (0, "offsite")])
def test_subdomains_under_a_domain_limit(frontier, subdomains, expected):
    worker = frontier(DOMAIN_LIMIT=1, DOMAIN_LIMIT_SUBDOMAINS=subdomains).worker()
    worker.add("http://a.org/", "http://me.github.io/", role=Role.SEED)
    links = "http://www.a.org/", "http://blog.a.org/", "http://b.org/", "http://you.github.io/"
    assert worker.add(*links) == ["queued", expected, "offsite", "offsite"]


@pytest.mark.parametrize("cap", ["QUEUE_MAX_URLS", "QUEUE_MAX_URLS_PER_SITE"])
def test_a_cap_drops_the_lowest_scores_which_can_be_found_again(frontier, cap):
    worker = frontier(**{cap: 5}).worker()
    sites = ["a.org", "b.org"] if cap == "QUEUE_MAX_URLS" else ["a.org"]
    urls = {
        n: f"http://{sites[n % len(sites)]}/{n}" for n in random.Random(1).sample(range(20), 20)
    }
    for priority, url in urls.items():
        worker.add(url, priority=priority)
    assert sorted(worker.drain()) == sorted(urls[n] for n in range(15, 20))
    assert worker.intake.unknown([urls[0]], 0) == [urls[0]]
    assert worker.add(urls[0], urls[19]) == ["queued", "done"]


def test_a_page_that_kills_workers_fails_alone(frontier):
    crawl = frontier(LEASE_LAPSE_LIMIT=4)
    survivor = crawl.worker("survivor")
    survivor.add(*pages("a.org", 3))
    poison, outcomes = "http://a.org/1", {}
    while survivor.totals()["queued"]:
        worker = crawl.worker(f"w{random.random()}")
        leases = worker.claim()
        if any(lease.candidate.url == poison and not lease.refusal for lease in leases):
            crawl.lapse(worker)
            survivor.renew()
        else:
            worker.finish(leases, Outcome.SKIPPED)
            outcomes |= {lease.candidate.url: lease.refusal for lease in leases}
            crawl.lapse(worker)
            survivor.renew()
    assert outcomes == {"http://a.org/0": None, poison: "kills_workers", "http://a.org/2": None}


def test_links_that_redis_lost_are_sent_again(frontier, redis_server):
    worker, redis = frontier().worker(), redis_server.client
    worker.add(*pages("a.org", 3))
    snapshot = {key: redis.dump(key) for key in redis.keys()}  # noqa: SIM118
    worker.add(*pages("b.org", 3))
    redis.flushall()
    for key, value in snapshot.items():
        redis.restore(key, 0, value)
    worker.claim(0)
    assert sorted(worker.drain()) == pages("a.org", 3) + pages("b.org", 3)


def test_a_crawl_in_a_later_format_is_left_alone(frontier, redis_server):
    made = frontier()
    redis_server.client.hset(made.crawl.key(0, "state"), "format", 99)
    with pytest.raises(UserError, match="format 99"):
        made.run(Crawl.create(made.connection, "test"))


def test_one_call_keeps_the_order_of_urls_for_several_lists(frontier):
    made = frontier(CONCURRENT_REQUESTS_PER_DOMAIN=100)
    worker = made.worker()
    links = [Candidate(f"http://{'aab'[n % 3]}.org/{n}", 1, n // 4 % 3) for n in range(60)]
    made.run(worker.intake.add(links))
    claimed = [lease.candidate.url for lease in worker.claim()]
    ranked = [link.url for link in sorted(links, key=lambda link: -link.priority)]
    for site in ("a.org", "b.org"):
        assert [url for url in claimed if site in url] == [url for url in ranked if site in url]
    assert not made.redis.keys("*:queue:*")


def test_a_large_claim_leaves_only_its_own_tokens_in_redis(frontier):
    made = frontier(CONCURRENT_REQUESTS_PER_DOMAIN=100)
    worker = made.worker()
    worker.add(*pages("a.org", 50))
    leases = worker.claim()
    keys = [made.crawl.key(0, f"{kind}:worker") for kind in ("leases", "turns")]
    for key in keys:
        assert set(made.redis.hkeys(key)) == {lease.token.encode() for lease in leases}
    worker.finish(leases)
    assert (len(leases), made.redis.exists(*keys)) == (50, 0)
