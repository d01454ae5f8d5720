import json
import shlex
import sys

import pytest

from dd_crawler import extras
from dd_crawler.errors import UserError
from tests.support.cli import Cli
from tests.support.servers import free_port

WATCHED = """
import sys
from dd_crawler.__main__ import main

def tell(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("network:", event, arguments, file=sys.stderr)

sys.addaudithook(tell)
main()
"""


def findings(process):
    return {found["name"]: found for found in json.loads(process.stdout)["findings"]}


def test_by_default_it_connects_to_nothing_and_starts_no_redis(tmp_path):
    proxy = {"http_proxy": f"http://me:hunter2@127.0.0.1:{free_port()}"}
    doctor = Cli(tmp_path).start("doctor", program=("-c", WATCHED), env=proxy).wait()
    assert doctor.stderr == ""
    assert not (tmp_path / ".dd-crawler").exists()
    rows = {tuple(line.split()[:2]) for line in doctor.stdout.splitlines()}
    working = ("private", "http", "playwright", "selenium", "$http_proxy", *extras.EXTRAS)
    assert rows >= {("no", "obscura"), ("no", "Tor"), *(("ok", name) for name in working)}
    assert "hunter2" not in doctor.stdout


def test_named_servers_are_tried_and_only_redis_decides_the_status(cli, web):
    alive, dead = web.site({}), f"127.0.0.1:{free_port()}"
    broken = cli.folder / "chromium"
    broken.write_text("#!/bin/sh\nexit 127\n")
    broken.chmod(0o755)
    named = {"HTTP_PROXY": alive.url, "PROXY_POOL": f"socks5://me:hunter2@{dead}"}
    doctor = cli.run("doctor", "--json", GRPC_ADDR=dead, CHROMIUM_BIN=broken, **named)
    works = {name: found["works"] for name, found in findings(doctor).items()}
    assert [works[name] for name in ("named", "HTTP_PROXY")] == [True, True]
    assert [works[name] for name in ("PROXY_POOL", "GRPC_ADDR", "playwright")] == [False] * 3

    failed = cli.start("doctor", REDIS_URL=f"redis://:hunter2@{dead}").wait(1)
    assert f"Cannot use Redis at {dead}" in failed.stdout
    assert "hunter2" not in doctor.stdout + failed.stdout
    assert "DOWNLOAD_DELAY" in cli.start("doctor", DOWNLOAD_DELAY="slow").error()


def test_an_old_redis_cannot_run_a_crawl(tmp_path):
    old = tmp_path / "redis-server"
    old.write_text("#!/bin/sh\necho Redis server v=6.2.7 sha=0\n")
    old.chmod(0o755)
    found = findings(Cli(tmp_path).start("doctor", "--json", env={"PATH": str(tmp_path)}).wait(1))
    assert "is 6.2.7, and 7.0 or later is needed" in found["private"]["detail"]
    assert not found["http"]["fix"] and found["obscura"]["fix"]


def test_a_missing_extra_names_its_own_packages(monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "grpc", ["grpcio>=1", "grpcio-tools>=999", "absent>=1"])
    with pytest.raises(UserError) as caught:
        extras.require("grpc")
    command = shlex.split(str(caught.value).partition(": run ")[2])
    assert command == [sys.executable, "-m", "pip", "install", "grpcio-tools>=999", "absent>=1"]
