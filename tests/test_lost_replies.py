"""Redis carries out a call, its reply is lost, and the call is repeated."""

import asyncio
import contextlib
import logging
import random
import socket
import struct

import pytest
import uvloop

from dd_crawler.errors import UserError
from dd_crawler.focus.update_log import UpdateLog
from dd_crawler.frontier import connection
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.lock import Lock
from dd_crawler.options.redis import RedisOptions
from dd_crawler.records import Outcome
from tests.support.frontier import Frontier
from tests.support.lossy import LossyProxy
from tests.support.storm import Storm


def _first_tries(meanwhile=lambda: None):
    """Loses the reply to each distinct call that leaves a receipt, or is a plain write."""
    seen = set()

    def loses(request):
        is_new = request[-40:] not in seen
        seen.add(request[-40:])
        # As whole arguments, since a script's source has such words too.
        is_lost = is_new and any(word in request for word in (b":receipt:", b"\nHINCRBY", b"\nNX"))
        if is_lost:
            meanwhile()
        return is_lost

    return loses


@pytest.fixture
def proxy(redis_server, monkeypatch):
    monkeypatch.setattr(connection, "_RETRY_INTERVAL", 0)
    with LossyProxy(redis_server, _first_tries()) as lossy:
        yield lossy
        assert lossy.lost


@pytest.fixture
def frontier(proxy):
    opened = Frontier(proxy)
    opened.connection.waits_out_outages = True
    yield opened
    opened.close()


def test_notes_change_once_and_say_what_happened_the_first_time(frontier):
    kv, run = RedisKeyValueStore(frontier.crawl), frontier.run
    assert [run(kv.add_to_field("tries", "me")) for _ in range(3)] == [1, 2, 3]
    assert [run(kv.put_if_absent("note", b"")) for _ in range(2)] == [True, False]


def test_calls_that_are_out_together_each_count_once(frontier):
    async def count(kv):
        return await asyncio.gather(*(kv.add_to_field("table", "cell") for _ in range(20)))

    assert sorted(frontier.run(count(RedisKeyValueStore(frontier.crawl)))) == list(range(1, 21))


def test_a_lock_is_taken_and_released_cleanly(frontier):
    async def use(lock):
        async with lock.held(wait=False) as is_ours:
            pass
        return is_ours, lock.lapsed

    for _ in range(2):
        assert frontier.run(use(Lock(RedisKeyValueStore(frontier.crawl), "lock"))) == (True, False)


def test_a_heartbeat_adds_its_counts_once(frontier):
    frontier.run(frontier.worker().leases.renew([], [], counts={"files/saved": 5}))
    assert frontier.redis.hget(frontier.crawl.key(0, "counts"), "files/saved") == b"5"


def test_a_lesson_is_logged_once_though_another_worker_logs_in_between(
    frontier, proxy, redis_server
):
    other = Frontier(redis_server)
    proxy.loses = _first_tries(lambda: other.run(UpdateLog(other.crawl).exchange([b"theirs"], 0)))
    frontier.run(UpdateLog(frontier.crawl).exchange([b"ours"], 0))
    assert frontier.redis.lrange(frontier.crawl.key(0, "lessons"), 0, -1) == [b"ours", b"theirs"]
    other.close()


def test_adding_and_requeueing_report_what_they_did(frontier):
    worker = frontier.worker()
    assert worker.add("http://a.test/1", "http://b.test/2") == ["queued", "queued"]
    worker.finish(worker.claim(), Outcome.FAILED)
    assert frontier.run(frontier.crawl.requeue("failed")) == 2
    assert worker.totals()["queued"] == 2


def test_a_connection_that_is_reset_as_it_opens_is_an_outage(caplog):
    """As when a node dies. The reset must come before uvloop has noted the peer's address."""

    def reset():
        with contextlib.suppress(BlockingIOError), listener.accept()[0] as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def connect():
        loop = asyncio.get_running_loop()
        options = RedisOptions(redis_host="127.0.0.1", redis_port=listener.getsockname()[1])
        for on_arrival in ([reset], [loop.call_soon, reset]):  # whichever end the loop serves first
            loop.add_reader(listener.fileno(), *on_arrival)
            with pytest.raises(UserError, match="Cannot use Redis"):
                await connection.Connection.open(options)

    with socket.create_server(("127.0.0.1", 0)) as listener, caplog.at_level(logging.DEBUG):
        listener.setblocking(False)
        uvloop.run(connect())


def test_a_crawl_through_lost_replies_loses_and_doubles_nothing(cli, web, redis_server):
    with LossyProxy(redis_server) as lossy:
        storm = Storm(cli, web, 150, REDIS_URL=lossy.url, LEASE_TIMEOUT=60, REDIS_PARTITIONS=2)
        storm.start(2)
        storm.let_run(4)
        chance = random.Random(0).random
        lossy.loses = lambda request: lossy.lost < 25 and chance() < 0.1
        assert storm.finish() == (0, 0)
        assert (cli.stats()["items"], lossy.lost > 5) == (150, True)
