"""The same crawl on Redis Cluster, through Sentinel, and with TLS and passwords."""

import asyncio
import json
import time

import pytest

from dd_crawler.errors import UserError
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from tests.support.frontier import Frontier
from tests.support.servers import RedisServer, free_port, make_certificate
from tests.support.storm import Storm
from tests.support.topologies import cluster, move_slot, sentinel


def test_a_cluster_fails_over_in_the_middle_of_a_crawl(cli, web, tmp_path):
    with cluster(tmp_path) as (first, second, third, replica):
        cli.settings["REDIS_URL"] = first.url
        storm = Storm(cli, web, 400)
        storm.start(2)
        storm.let_run(120)
        assert all(node.client.dbsize() for node in (first, second, third))
        first.kill()
        assert storm.finish()[0] == 0
        assert replica.client.role()[0] == b"master"

        cli.settings["REDIS_URL"] = second.url
        assert cli.stats()["items"] == 400
        cli.run("reset", "dd_crawler")
        assert not any(node.client.dbsize() for node in (replica, second, third))


def _allow(server, rules):
    """A user with these ACL rules, and its URL."""
    server.client.execute_command("ACL", "SETUSER", "crawler", "reset", "on", ">pw", *rules.split())
    return server.url.replace("//", "//crawler:pw@")


def test_slots_move_in_the_middle_of_a_crawl_by_a_user_with_no_dangerous_rights(cli, web, tmp_path):
    with cluster(tmp_path, node_timeout=60_000) as nodes:
        urls = [_allow(node, "~dd:* ~*:start_urls +@all -@dangerous") for node in nodes]
        cli.settings["REDIS_URL"] = urls[0]
        storm = Storm(cli, web, 300, REDIS_PARTITIONS=2, LEASE_TIMEOUT=60)
        storm.start(2)
        for partition in (0, 1, 0, 1):
            storm.let_run(40)
            move_slot(f"{{dd_crawler:{partition}}}", nodes[:3], lambda: time.sleep(0.05))
        assert storm.finish() == (0, 0)
        stats = cli.stats()
        assert (stats["items"], stats["len"], stats["leased"]) == (300, 0, 0)
        refusals = [node.client.info("errorstats") for node in nodes]
        assert any("errorstat_TRYAGAIN" in counts for counts in refusals)


def test_a_burst_of_requests_to_a_cluster_takes_few_connections(tmp_path):
    async def burst(kv):
        return await asyncio.gather(*(kv.add_to_field("t", "n") for _ in range(600)))

    with cluster(tmp_path, node_timeout=60_000) as nodes:
        frontier = Frontier(nodes[0])
        assert sorted(frontier.run(burst(RedisKeyValueStore(frontier.crawl)))) == list(
            range(1, 601)
        )
        assert max(node.client.info()["connected_clients"] for node in nodes) < 70
        frontier.close()


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ("~* +@all -@scripting", "evalsha"),
        ("~* +@all -zadd -hincrby", "HINCRBY, ZADD"),
        ("~other:* +@all", "key"),
    ],
)
def test_a_missing_permission_is_named_in_one_line(cli, web, tmp_path, rules, named):
    with RedisServer(tmp_path / "redis") as server:
        error = cli.worker([web.site({})("/")], REDIS_URL=_allow(server, rules)).error()
        assert named in error.partition("A permission is missing")[2].partition("give its")[0]
        assert not server.client.dbsize()


def test_a_permission_that_is_taken_away_later_is_named_too(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        frontier = Frontier(server)
        server.client.execute_command("ACL", "SETUSER", "default", "-time")
        with pytest.raises(UserError, match="A permission is missing"):
            frontier.worker().claim()
        frontier.close()


def test_a_primary_that_is_short_of_replicas_is_waited_for(tmp_path, caplog):
    async def count(kv):
        counting = asyncio.create_task(kv.add_to_field("table", "cell"))
        while not (counting.done() or "NOREPLICAS" in caplog.text):
            await asyncio.sleep(0.01)
        server.client.config_set("min-replicas-to-write", 0)
        return await counting

    with RedisServer(tmp_path / "redis") as server:
        frontier = Frontier(server)
        frontier.connection.waits_out_outages = True
        server.client.config_set("min-replicas-to-write", 1)
        assert frontier.run(count(RedisKeyValueStore(frontier.crawl))) == 1
        frontier.close()


def test_a_sentinel_fails_over_in_the_middle_of_a_crawl(cli, web, tmp_path):
    with sentinel(tmp_path, "hunter2") as (primary, _, watcher):
        cli.settings = cli.settings | {
            "REDIS_URL": None,
            "REDIS_SENTINELS": f"127.0.0.1:{watcher.port}",
            "REDIS_PARAMS": json.dumps({"password": "hunter2"}),
        }
        storm = Storm(cli, web, 250)
        worker = storm.start()
        storm.let_run(80)
        primary.kill()
        assert storm.finish()[0] == 0
        assert "hunter2" not in worker.stderr


def test_tls_and_a_password(cli, web, tmp_path):
    (certificate, key), port = make_certificate(tmp_path, "127.0.0.1"), free_port()
    options = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    options += ["--tls-auth-clients", "no", "--requirepass", "hunter2"]
    with RedisServer(tmp_path / "redis", *options, password="hunter2"):
        url, trust = f"rediss://:hunter2@127.0.0.1:{port}/3", f"?ssl_ca_certs={certificate}"
        for wrong, cause in ((url, "certificate"), (url.replace("2@", "22@") + trust, "password")):
            error = cli.start("queue_stats", "dd_crawler", REDIS_URL=wrong).error()
            assert (cause in error, "hunter" in error) == (True, False)
        storm = Storm(cli, web, 20, REDIS_URL=url + trust)
        storm.start()
        assert storm.finish() == (0, 0)
