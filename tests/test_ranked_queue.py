"""Queued URLs with evidence, which long queues keep in chunks, against a simple model."""

import random
import struct

import pytest

from dd_crawler.focus.model.evidence import WITHOUT_VECTOR, merge
from dd_crawler.focus.rescoring import rescore, rescore_all
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.listing import QUEUED, absent_urls
from dd_crawler.frontier.steering import ban_urls
from dd_crawler.patterns import Pattern
from dd_crawler.records import Candidate
from dd_crawler.urls import site_of
from tests.support.frontier import Frontier

ORIGINS = ["https://a.org", "http://www.a.org", "https://x.a.org.a.org:81", "http://[::1]"]
PENALTY = 7


@pytest.fixture
def frontier(request, redis_server):
    made = Frontier(redis_server, getattr(request, "param", 1), CONCURRENT_REQUESTS_PER_DOMAIN=500)
    yield made
    made.close()


def evidence_of(number, length=WITHOUT_VECTOR):
    """The number is the first of the sums."""
    return struct.pack("<f", number).ljust(length, b"\0")


def number_in(evidence):
    return int(struct.unpack_from("<f", evidence)[0])


def fill(frontier, priorities):
    links = [
        Candidate(f"https://a.org/{n}", 1, priority, evidence=evidence_of(n))
        for n, priority in enumerate(priorities)
    ]
    frontier.run(frontier.worker().intake.add(links))


def review(frontier, **amounts):
    amounts = {"changed": 9, "sites": 1, "best": 0, "others": 0} | amounts
    return frontier.run(frontier.crawl.run("review", 0, **amounts))


def queue_keys(frontier):
    kinds = ("[EP][0-9]*", "queue:*", "room:*", "chunks", "ranked")
    return [key for kind in kinds for key in frontier.redis.keys(f"*}}:{kind}")]


class Model:
    def __init__(self, frontier, seed):
        self.frontier, self.worker, self.draw = frontier, frontier.worker(), random.Random(seed)
        self.queued, self.made = {}, 0

    def add(self):
        draw, links = self.draw, []
        for _ in range(draw.randrange(300)):
            self.made += 1
            link = Candidate(f"{draw.choice(ORIGINS)}/{self.made}", 1, draw.randrange(-50, 500))
            link.parent, link.family = draw.randbytes(16), draw.choice([0, 0, 5])
            link.no_referrer = draw.random() < 0.1
            link.extras = draw.choice([None, None, {"via": "a.org\n"}])
            if draw.random() < 0.9:
                link.evidence = evidence_of(draw.randrange(500), draw.choice([76, 93, 190]))
            links.append(link)
        self.frontier.run(self.worker.intake.add(links))
        self.queued |= {link.url: link for link in links}

    def find_again(self):
        ranked = [link for link in self.queued.values() if link.evidence]
        links = self.draw.sample(ranked, min(30, len(ranked)))
        evidence = evidence_of(3, self.draw.choice([93, 190]))
        self.worker.add(*(link.url for link in links), depth=1, evidence=evidence)
        self.frontier.run(rescore(self.frontier.crawl, self.prioritize, 0, 0, PENALTY))
        for link in links:
            link.evidence = merge(link.evidence, evidence)
        self.rank(links)

    def rank_all(self):
        self.frontier.run(rescore_all(self.frontier.crawl, self.prioritize, PENALTY))
        self.rank(link for link in self.queued.values() if link.evidence)

    def prioritize(self, evidence):
        return [-number_in(one) - 1 for one in evidence]  # below 0, any change is written

    def rank(self, links):
        for link in links:
            link.priority = self.prioritize([link.evidence])[0] - PENALTY * bool(link.family)

    def claim(self):
        leases = self.worker.claim(self.draw.randrange(1, 200))
        for lease in leases:
            got, link = lease.candidate, self.queued.pop(lease.candidate.url)
            for field in ("priority", "parent", "family", "extras", "no_referrer", "evidence"):
                assert getattr(got, field) == getattr(link, field)
            rivals = [c.priority for url, c in self.queued.items() if site_of(url) == lease.site]
            assert got.priority >= max(rivals, default=got.priority)
        self.worker.finish(leases)

    def ban(self):
        ending = str(self.draw.randrange(10))
        banned = [url for url in self.queued if url.endswith(ending)]
        pattern = Pattern(f"{ending}$")
        assert self.frontier.run(ban_urls(self.frontier.crawl, "some", pattern)).urls == len(banned)
        for url in banned:
            del self.queued[url]

    async def listed(self):
        return [absent.url async for absent in absent_urls(self.frontier.crawl, QUEUED.__eq__)]


@pytest.mark.parametrize(("frontier", "seed"), [(1, 1), (1, 2), (3, 3)], indirect=["frontier"])
def test_urls_come_out_whole_and_best_first_and_leave_no_keys(frontier, seed):
    model = Model(frontier, seed)
    steps = [model.add, model.add, model.find_again, model.rank_all, model.claim, model.ban]
    for step in model.draw.choices(steps, k=30):
        step()
        assert sorted(frontier.run(model.listed())) == sorted(model.queued)
    while model.queued:
        model.claim()
    assert queue_keys(frontier) == []
    stored = [frontier.crawl.key(partition, "state") for partition in frontier.crawl.partitions]
    assert not any(int(frontier.redis.hget(key, "hashes") or 0) for key in stored)


def test_the_best_are_reviewed_whatever_chunks_they_are_in(frontier):
    priorities = random.Random(1).sample(range(700), 700)
    fill(frontier, priorities)
    found = review(frontier, best=150)
    assert found["priorities"] == list(range(699, 549, -1))
    assert [priorities[number_in(one)] for one in found["evidence"]] == found["priorities"]


def test_the_others_are_reviewed_in_turn_at_the_rate_that_is_asked_for(frontier):
    fill(frontier, range(1000))
    reviewed = [n for _ in range(50) for n in review(frontier, others=10)["priorities"]]
    assert 500 <= len(reviewed) < 500 + 128
    reviewed += [n for _ in range(50) for n in review(frontier, others=10)["priorities"]]
    assert sorted(reviewed) == list(range(1000))


def test_a_new_priority_for_a_url_that_has_left_does_not_go_to_its_successor(frontier):
    fill(frontier, range(20))
    handles, worker = review(frontier, best=1)["handles"], frontier.worker()
    worker.finish(worker.claim(1))
    worker.add("https://a.org/next", priority=-1, evidence=evidence_of(0))
    frontier.run(frontier.crawl.run("rerank", 0, handles=handles, priorities=[99], penalty=0))
    assert worker.drain() == [f"https://a.org/{n}" for n in (*range(18, -1, -1), "next")]


def test_a_capped_queue_keeps_its_best_and_reuses_its_chunks(frontier):
    frontier.settings["QUEUE_MAX_URLS_PER_SITE"] = 300
    frontier.crawl.obey(frontier.settings)
    priorities = random.Random(1).sample(range(3000), 3000)
    fill(frontier, priorities)
    assert frontier.redis.zcard(frontier.crawl.key(0, "chunks")) == 3
    taken = [lease.candidate.priority for lease in frontier.worker().claim(500)]
    assert taken == list(range(2999, 2699, -1))


def test_a_queued_url_takes_under_250_bytes(frontier):
    draw = random.Random(1)
    links = [
        Candidate(
            f"https://www.site{n % 10}.org/{n}/".ljust(80, "x"),
            priority=draw.randrange(30_000),
            parent=draw.randbytes(16),
            evidence=draw.randbytes(WITHOUT_VECTOR),
        )
        for n in range(10_000)
    ]
    frontier.run(frontier.worker().intake.add(links))
    used = sum(frontier.redis.memory_usage(key, samples=0) for key in frontier.redis.scan_iter())
    assert used / len(links) < 250


def test_format_1_gets_no_chunks_until_a_worker_raises_it(frontier):
    state = frontier.crawl.key(0, "state")
    frontier.redis.hset(state, "format", 1)
    frontier.crawl = frontier.run(Crawl.find(frontier.connection, "test"))
    fill(frontier, range(0, 400, 2))
    assert (frontier.redis.hget(state, "format"), len(queue_keys(frontier))) == (b"1", 2)

    frontier.crawl = frontier.run(Crawl.create(frontier.connection, "test"))
    frontier.crawl.obey(frontier.settings)
    worker = frontier.worker()
    for n in range(1, 400, 2):
        worker.add(f"https://a.org/new{n}", priority=n, evidence=evidence_of(0))
    assert frontier.redis.hget(state, "format") == b"2"
    assert frontier.redis.exists(frontier.crawl.key(0, "chunks"))
    assert [lease.candidate.priority for lease in worker.claim(500)] == list(range(399, -1, -1))
