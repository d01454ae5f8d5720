"""The lock and `once`, on Redis and in memory."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from dd_crawler.frontier.kv_store import MemoryKeyValueStore, RedisKeyValueStore
from dd_crawler.lock import Lock
from dd_crawler.login.accounts import Account
from dd_crawler.login.attempt import LoginAttempt
from dd_crawler.login.authenticator import Authenticator
from dd_crawler.login.store import LoginStore
from dd_crawler.login.vault import Vault
from dd_crawler.once import once
from tests.support.frontier import Frontier


@pytest.fixture
def frontier(redis_server):
    opened = Frontier(redis_server, partitions=2, MAX_PAGES=4)
    yield opened
    opened.close()


@pytest.fixture(params=["redis", "memory"])
def kv(request, frontier):
    return RedisKeyValueStore(frontier.crawl) if request.param == "redis" else MemoryKeyValueStore()


async def _is_free(kv):
    async with Lock(kv, "lock").held(wait=False) as is_ours:
        return is_ours


def test_a_holder_that_lapsed_neither_renews_nor_releases_the_next_holders_lock(frontier, kv):
    async def check():
        lock = Lock(kv, "lock", seconds=0.03)
        async with lock.held():
            await kv.put("lock", b"the next holder")
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.05)
        return lock.lapsed, await kv.get("lock")

    assert frontier.run(check()) == (True, b"the next holder")


def test_a_lock_that_is_held_is_renewed(frontier):
    async def check():
        key = frontier.crawl.key(frontier.crawl.partition_of("lock"), "note:lock")
        async with (
            Lock(RedisKeyValueStore(frontier.crawl), "lock", 0.6).held(),
            asyncio.timeout(60),
        ):
            frontier.redis.persist(key)
            while frontier.redis.pttl(key) < 0:
                await asyncio.sleep(0.01)

    frontier.run(check())


@pytest.mark.parametrize("error", [ValueError, asyncio.CancelledError])
def test_a_lock_is_released_when_its_holder_fails(frontier, kv, error):
    async def check():
        with pytest.raises(error):
            async with Lock(kv, "lock", seconds=600).held():
                assert not await _is_free(kv)
                raise error
        return await _is_free(kv)

    assert frontier.run(check())


def test_many_tasks_of_many_workers_make_a_note_once(frontier):
    made = []

    async def make():
        made.append(None)
        await asyncio.sleep(0.02)
        if len(made) == 1:
            raise ValueError
        return b"value", None

    async def check():
        workers = [RedisKeyValueStore(frontier.crawl) for _ in range(3)]
        asking = (once(kv, "key", make) for kv in workers * 5)
        return await asyncio.gather(*asking, return_exceptions=True)

    assert (frontier.run(check()).count(b"value"), len(made)) == (14, 2)


def test_a_maker_that_was_overtaken_takes_the_value_that_others_have(frontier, kv):
    async def make():
        await kv.put("key", b"quicker")
        return b"slower", None

    assert frontier.run(once(kv, "key", make)) == b"quicker"
    assert frontier.run(kv.get("key")) == b"quicker"


def test_a_budget_is_not_spent_twice_when_its_lock_lapses(frontier):
    slow, quick = frontier.worker("slow"), frontier.worker("quick")
    slow.add(*(f"http://site{n}.test/" for n in range(20)))
    look, claimed = slow.leases.look, []

    async def look_and_stall():
        totals = await look()
        await RedisKeyValueStore(frontier.crawl).delete("budget-lock")
        claimed.extend((await quick.leases.claim(10)).leases)
        return totals

    slow.leases.look = look_and_stall
    assert (slow.claim(10), len(claimed)) == ([], 4)
    slow.renew()
    assert quick.totals()["leased"] == 4


def test_a_login_whose_lock_lapsed_sends_no_third_try(frontier, monkeypatch):
    monkeypatch.setenv("DD_CRAWLER_KEY", "the key of this test and no other")
    account = Account("http://a.test/login", "me", "wrong")
    store, submit = LoginStore(RedisKeyValueStore(frontier.crawl), Vault()), AsyncMock()

    async def stall_while_another_worker_tries_twice(_attempt):
        await store.tries(account, 2)
        return Mock()

    monkeypatch.setattr(LoginAttempt, "find_form", stall_while_another_worker_tries_twice)
    monkeypatch.setattr(LoginAttempt, "submit", submit)
    assert (
        frontier.run(Authenticator(account, store, Mock(), "").log_in(Mock(), "http://a.test/"))
        is None
    )
    submit.assert_not_called()
