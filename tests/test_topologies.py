"""The same crawl on Redis Cluster, through Sentinel, and with TLS and passwords."""

import json

from tests.support.servers import RedisServer, free_port, make_certificate
from tests.support.storm import Storm
from tests.support.topologies import cluster, sentinel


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
