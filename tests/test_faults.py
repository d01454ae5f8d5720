"""Real processes under faults: the items are compared with the known set of pages."""

import os
import resource
import signal
from types import SimpleNamespace

import pytest

from tests.support.servers import RedisServer, wait_until
from tests.support.shared_crawl import shared_crawl
from tests.support.storm import Storm
from tests.support.web import Reply, page, tree


def test_killed_workers_lose_nothing(cli, web):
    storm = Storm(cli, web, 500, REDIS_PARTITIONS=3)
    for seed in ("1", "2"):  # forked workers would share one hash seed
        storm.start(env={"PYTHONHASHSEED": seed})
    for _ in range(2):
        storm.let_run(100)
        storm.kill_worker()
        storm.start()
    storm.let_run(50)
    storm.kill_worker()
    storm.kill_worker()
    storm.start()  # a later run
    lost, twice = storm.finish()
    assert lost == 0
    assert twice < 100


@pytest.fixture(scope="module")
def frozen(tmp_path_factory, shared_redis):
    """A worker is stopped until another, with a download slower than a lease, has its leases."""
    with shared_crawl(tmp_path_factory, shared_redis) as (cli, web):
        storm = Storm(cli, web, 300)
        slow = web.site({"/": Reply(page(), delay=5)})
        storm.start()
        storm.let_run(50)

        def until_its_leases_are_taken():
            storm.workers.append(
                cli.worker([slow("/")], **storm.settings | {"output": "out/items.jl"})
            )
            wait_until(lambda: shared_redis.client.hget("dd:{dd_crawler:0}:counts", "lapsed"))
            wait_until(lambda: slow.paths)

        storm.freeze_worker(until_its_leases_are_taken)
        lost, _ = storm.finish()
        return SimpleNamespace(lost=lost, slow=slow, stats=cli.stats())


def test_a_frozen_worker_loses_no_page(frozen):
    assert frozen.lost == 0


def test_a_frozen_worker_that_wakes_leaves_the_counts_right(frozen):
    assert (frozen.stats["items"], frozen.stats["leased"], frozen.stats["len"]) == (301, 0, 0)


def test_a_slow_download_keeps_its_lease(frozen):
    assert frozen.slow.paths == ["/"]


def test_workers_wait_out_a_restart_of_redis(cli, web, tmp_path):
    with RedisServer(tmp_path / "redis", "--appendonly", "yes") as server:
        storm = Storm(cli, web, 400, REDIS_URL=server.url)
        worker = storm.start()
        storm.let_run(100)
        server.kill()
        wait_until(lambda: "Paused until Redis" in worker.stderr)
        (journal,) = (tmp_path / "redis").glob("appendonlydir/*.incr.aof")
        os.truncate(journal, journal.stat().st_size * 3 // 4)  # as a power cut would
        server.start()
        assert storm.finish()[0] == 0
        assert "Redis is back" in worker.stderr


OFFLINE = """
import os, socket
from dd_crawler.fetch import addresses
def unless_offline(call):
    def guarded(*args, **kwargs):
        if os.path.exists("offline"):
            raise socket.gaierror(socket.EAI_AGAIN, "The cable is out")
        return call(*args, **kwargs)
    return guarded
socket.getaddrinfo = unless_offline(socket.getaddrinfo)
addresses._FRESH = 0  # so that every request needs a look-up
"""


def test_a_worker_waits_out_the_loss_of_its_network(cli, web):
    def pull_the_cable(_):
        (cli.folder / "offline").touch()
        return Reply(tree(5)["/0"], headers={"Connection": "close"})

    (cli.folder / "sitecustomize.py").write_text(OFFLINE)
    site = web.site(tree(5) | {"/0": pull_the_cable})
    worker = cli.worker([site("/0")], REDIS_URL=None, RETRY_BACKOFF=1)
    wait_until(lambda: "Paused until the network" in worker.stderr)
    (cli.folder / "offline").unlink()
    assert "The network is back" in worker.wait().stderr
    assert len(cli.items()) == 5


def test_a_crawl_that_is_resumed_with_no_network_keeps_its_queue(cli, web):
    (cli.folder / "sitecustomize.py").write_text(OFFLINE)
    site = web.site(tree(5))
    cli.crawl([site("/0")], REDIS_URL=None, MAX_PAGES=1)
    (cli.folder / "offline").touch()
    worker = cli.worker(REDIS_URL=None, MAX_PAGES=5)
    wait_until(lambda: "Paused until the network" in worker.stderr)
    (cli.folder / "offline").unlink()
    worker.wait()
    assert len(cli.items()) == 5


def test_the_private_server_is_restarted(cli, web):
    storm = Storm(cli, web, 250, REDIS_URL=None)
    storm.start()
    storm.let_run(60)
    os.kill(int((cli.folder / ".dd-crawler/redis.pid").read_text()), signal.SIGKILL)
    assert storm.finish()[0] == 0


def test_an_emptied_redis_is_an_error(cli, web, redis_server):
    storm = Storm(cli, web, 5000)
    worker = storm.start()
    storm.let_run(20)
    redis_server.client.flushall()
    assert "emptied" in worker.error()


def test_a_page_that_is_the_first_to_meet_an_emptied_redis_logs_no_traceback(
    cli, web, redis_server
):
    (cli.folder / "emptying.py").write_text(
        "import redis\n"
        "from dd_crawler.worker.feature import Component\n"
        "class Middleware(Component):\n"
        "    async def process_request(self, request):\n"
        f"        redis.Redis.from_url({redis_server.url!r}).flushall()\n"
        "        await self._services.worker.leases.look()\n"
    )
    middlewares = '{"emptying.Middleware": 1}'
    worker = cli.worker([web.site({"/": page()})("/")], DOWNLOADER_MIDDLEWARES=middlewares)
    assert "emptied" in worker.error()


@pytest.fixture(scope="module")
def full_redis(tmp_path_factory):
    """Redis fills during a crawl, then has room but may evict, and then is set right."""
    with (
        RedisServer(tmp_path_factory.mktemp("redis")) as server,
        shared_crawl(tmp_path_factory, server) as (cli, web),
    ):
        storm = Storm(cli, web, 300)
        seen = SimpleNamespace(worker=storm.start())
        storm.let_run(30)
        server.client.config_set("maxmemory", 1)
        seen.lost, _ = storm.finish()
        seen.stats = cli.stats()

        server.client.config_set("maxmemory", 10**9, "maxmemory-policy", "allkeys-lru")
        seen.refused = cli.worker().wait(status=None)

        server.client.config_set("maxmemory-policy", "noeviction")
        cli.run("retry", "dd_crawler")
        storm.start()
        seen.lost_and_twice_after_retry = storm.finish()
    return seen


def test_a_full_redis_drains_its_queue(full_redis):
    assert full_redis.stats["len"] == 0


def test_what_a_full_redis_cannot_queue_is_counted_and_explained(full_redis):
    assert full_redis.lost > 0
    assert full_redis.stats["dropped"]["redis_full"] > 0
    assert "maxmemory" in full_redis.worker.stderr


def test_a_redis_that_may_evict_is_refused(full_redis):
    assert "noeviction" in full_redis.refused.error()


def test_what_a_full_redis_could_not_queue_is_recovered(full_redis):
    assert full_redis.lost_and_twice_after_retry == (0, 0)


def test_a_full_disk_stops_the_worker_with_its_leases_unfinished(cli, web):
    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000,) * 2)

    storm = Storm(cli, web, 200, output="out/items.jl")
    storm.start(popen={"preexec_fn": cap_files})
    assert "Cannot write out/items.jl" in storm.workers.pop().error()
    assert len(cli.items()) < 200
    # The last good write may have taken the items of pages in flight, whose leases end at the next.
    ahead = len(cli.items()) - cli.stats()["items"]
    assert 0 <= ahead <= storm.settings["CONCURRENT_REQUESTS"]
    storm.start()
    assert storm.finish() == (0, ahead)
