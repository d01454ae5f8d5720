"""The frontier against a simple model, under any order of calls, repeats and lapses."""

from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from dd_crawler.frontier import held
from dd_crawler.frontier.steering import ban_site, lift_ban
from dd_crawler.records import Outcome
from dd_crawler.urls import site_of
from tests.support.frontier import Frontier

CONCURRENCY, BUDGET = 2, 12
URLS = st.builds("http://{}.org/{}".format, st.sampled_from("abcd"), st.integers(0, 6))
WORKERS = st.sampled_from([0, 1])


class Machine(RuleBasedStateMachine):
    def __init__(self, server, partitions):
        super().__init__()
        server.client.flushall()
        self.frontier = Frontier(
            server,
            partitions,
            CONCURRENT_REQUESTS_PER_DOMAIN=CONCURRENCY,
            MAX_PAGES=BUDGET,
            LEASE_LAPSE_LIMIT=100,
            LEASE_TIMEOUT=600,
        )
        self.workers = [self.frontier.worker(f"w{n}") for n in range(2)]
        self.priority, self.depth = {}, {}
        self.queued, self.items, self.failed = set(), set(), set()
        self.banned, self.held_back = set(), {}  # sites; and by URL, the reason
        self.released = set()
        self.lapses = Counter()
        self.held = [[], []]
        self.stale = []  # leases that have ended or lapsed, with the worker that had them

    @rule(
        who=WORKERS,
        urls=st.sets(URLS, min_size=1, max_size=6),
        priority=st.integers(-2, 2),
        depth=st.integers(0, 3),
        evidence=st.booleans(),
    )
    def add(self, who, urls, priority, depth, evidence):
        for url in sorted(urls):
            is_new = url not in self.priority
            # Evidence for a URL that is queued may change its priority, which is not modelled.
            given = b"\0" * 64 if evidence and is_new else b""
            verdict = self.workers[who].add(url, priority=priority, depth=depth, evidence=given)
            self.depth[url] = min(depth, self.depth.get(url, depth))
            if not is_new and self.held_back.get(url) != "banned":
                is_done = url in self.items or url in self.failed or url in self.held_back
                assert verdict == ["done" if is_done else "waiting"]
            elif site_of(url) in self.banned:
                assert verdict == ["banned"]
                self.priority.setdefault(url, priority)
                self.held_back[url] = "banned"
            else:
                assert verdict == ["queued"]
                self.priority[url] = priority
                self.held_back.pop(url, None)
                del self.lapses[url]
                self.queued.add(url)

    @rule(who=WORKERS, want=st.integers(1, 5))
    def claim(self, who, want):
        leases = self.workers[who].claim(want)
        assert len(leases) <= want
        for lease in leases:
            url = lease.candidate.url
            self.queued.remove(url)
            assert (lease.candidate.depth, lease.lapses) == (self.depth[url], self.lapses[url])
            rivals = (u for u in self.queued if site_of(u) == lease.site and self.lapses[u] < 2)
            # A URL that was held more than once comes back with the priority of either time.
            best = max((self.priority[u] for u in rivals if u not in self.released), default=-9)
            assert lease.lapses >= 2 or url in self.released or best <= self.priority[url]
        self.held[who] += leases

    @rule(who=WORKERS, outcome=st.sampled_from([Outcome.SUCCESS, Outcome.FAILED, None]))
    def finish(self, who, outcome):
        if self.held[who]:
            lease = self.held[who].pop(0)
            self.workers[who].finish([lease], outcome)
            ends = {Outcome.SUCCESS: self.items, Outcome.FAILED: self.failed, None: self.queued}
            ends[outcome].add(lease.candidate.url)
            self.stale.append((who, lease))

    @rule(outcome=st.sampled_from([Outcome.SUCCESS, None]))
    def finish_again_or_too_late(self, outcome):
        for who, lease in self.stale[-3:]:
            self.workers[who].finish([lease], outcome)

    @rule(who=WORKERS)
    def lapse(self, who):
        self.frontier.lapse(self.workers[who])
        self.workers[1 - who].renew(self.held[1 - who])
        self.lapses.update(lease.candidate.url for lease in self.held[who])
        self._requeued(who)

    @rule(who=WORKERS)
    def lose_the_replies_to_claims(self, who):
        self.workers[who].permits.clear()
        self.workers[who].renew()
        self._requeued(who)

    def _requeued(self, who):
        self.queued |= {lease.candidate.url for lease in self.held[who]}
        self.stale += [(who, lease) for lease in self.held[who]]
        self.held[who] = []

    @rule()
    def retry(self):
        if self.banned:  # a banned site's URLs would be leased with no turn, only to be refused
            return
        assert self.frontier.run(self.frontier.crawl.requeue("failed")) == len(self.failed)
        for url in self.failed:
            del self.lapses[url]
        self.queued |= self.failed
        self.failed = set()

    @rule(who=WORKERS)
    def skip(self, who):
        if self.held[who]:
            lease = self.held[who].pop(0)
            lease.result.reason = "too_large"
            self.workers[who].finish([lease], Outcome.SKIPPED)
            self.held_back[lease.candidate.url] = "too_large"

    @rule(site=st.sampled_from(["a.org", "b.org"]), reason=st.sampled_from(["banned", "too_large"]))
    def ban_and_release(self, site, reason):
        crawl, run = self.frontier.crawl, self.frontier.run
        # Leases and suspects are out of a ban's reach, and would be refused later.
        if any(site_of(url) == site for url in +self.lapses) or self.held[0] or self.held[1]:
            return
        self.banned ^= {site}
        run(ban_site(crawl, site) if site in self.banned else lift_ban(crawl, site))
        for url in [url for url in self.queued if site_of(url) in self.banned]:
            self.queued.remove(url)
            self.held_back[url] = "banned"
        due = {url for url, why in self.held_back.items() if why == reason}
        freed = {url for url in due if site_of(url) not in self.banned}
        assert run(held.retry(crawl, [reason])) == (len(freed), True)
        self.held_back |= dict.fromkeys(due, "banned")
        for url in freed:
            del self.held_back[url], self.lapses[url]
        self.queued |= freed
        self.released |= freed

    @invariant()
    def what_is_missing_is_counted_by_its_latest_reason(self):
        reasons = Counter([*self.held_back.values(), *["failed/unknown"] * len(self.failed)])
        assert self.frontier.missing() == reasons

    @invariant()
    def totals_and_limits_hold(self):
        totals, leases = self.workers[0].totals(), self.held[0] + self.held[1]
        assert [totals[name] for name in ("queued", "leased", "items", "seen")] == [
            *map(len, (self.queued, leases, self.items, self.priority))
        ]
        assert max(Counter(lease.site for lease in leases).values(), default=0) <= CONCURRENCY
        assert len(self.items) + len(leases) <= BUDGET

    def teardown(self):
        for who in (0, 1):
            self.lose_the_replies_to_claims(who)
        self.frontier.settings["MAX_PAGES"] = 0
        self.frontier.crawl.obey(self.frontier.settings)
        assert sorted(self.frontier.worker("last").drain()) == sorted(self.queued)
        self.frontier.close()


@pytest.mark.parametrize("partitions", [1, 3])
def test_no_url_is_lost_or_leased_twice(redis_server, partitions):
    run_state_machine_as_test(
        lambda: Machine(redis_server, partitions),
        settings=settings(max_examples=20, stateful_step_count=40),
    )
