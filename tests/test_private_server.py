"""The Redis that is started when none is named."""

import asyncio
import os
import resource
import signal
from pathlib import Path

import pytest

from dd_crawler.errors import UserError
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.memory import total_memory
from dd_crawler.options.redis import RedisOptions
from tests.support.servers import wait_until
from tests.support.storm import Storm

FOLDER = Path(".dd-crawler")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def _ask(*command, **options):
    async def ask():
        async with asyncio.timeout(60):
            connection = await Connection.open(RedisOptions(**options))
        try:
            return await connection.read(*command)
        finally:
            await connection.close()

    return asyncio.run(ask())


def _server():
    return int((FOLDER / "redis.pid").read_text())


def _kill_keeper():
    parent = Path(f"/proc/{_server()}/stat").read_text().rpartition(")")[2].split()[1]
    os.kill(int(parent), signal.SIGKILL)


def test_a_path_of_few_letters_and_many_bytes(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("x") / ("あ" * 25)
    folder.mkdir()
    monkeypatch.chdir(folder)
    assert _ask("PING")


@pytest.mark.parametrize("torn", [b"", b"*", b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$9\r\nha"])
def test_zeros_that_a_power_cut_left_in_the_append_only_file(torn):
    _ask("SET", "key", b"kept\0\0")
    wait_until(lambda: not (FOLDER / "redis.sock").exists())
    (journal,) = FOLDER.glob("appendonlydir/*.incr.aof")
    journal.write_bytes(journal.read_bytes() + torn + bytes(100_000))
    assert _ask("GET", "key") == b"kept\0\0"


def test_a_server_that_does_not_start_says_why():
    _ask("SET", "key", "value")
    wait_until(lambda: not (FOLDER / "redis.sock").exists())
    (journal,) = FOLDER.glob("appendonlydir/*.incr.aof")
    journal.write_bytes(b"rubbish\r\n" + journal.read_bytes())
    with pytest.raises(UserError, match=r"does not start .*redis-check-aof"):
        _ask("PING")


def test_the_server_stops_with_a_killed_keeper_and_a_user_starts_another():
    async def check():
        connection = await Connection.open(RedisOptions())
        await connection.write("SET", "key", "kept")
        _kill_keeper()
        wait_until(lambda: not (FOLDER / "redis.sock").exists())
        assert await connection.read("GET", "key") == b"kept"
        await connection.close()

    asyncio.run(check())
    wait_until(lambda: not (FOLDER / "redis.sock").exists())


def test_a_full_disk_is_named_and_the_same_command_resumes(cli, web):
    storm = Storm(cli, web, 200, REDIS_URL=None)
    storm.start()
    storm.let_run(30)
    resource.prlimit(_server(), resource.RLIMIT_FSIZE, (1, 1))
    error = storm.workers.pop().error()
    assert ("File too large" in error, "disk space" in error) == (True, True)
    storm.start()
    assert storm.finish()[0] == 0


def test_memory_is_a_quarter_of_the_machine_unless_it_is_set():
    async def limits():
        first, found = await Connection.open(RedisOptions()), []
        for megabytes in (0, 30, 0):
            other = await Connection.open(RedisOptions(redis_maxmemory_mb=megabytes))
            found.append((await other.client.info())["maxmemory"])
            await other.close()
        await first.close()
        return found

    assert asyncio.run(limits()) == [total_memory() // 4, 30 * 2**20, 30 * 2**20]


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": "5000"}),
        ("0::/a/b", {"a/memory.max": "5000", "a/b/memory.max": "max"}),
        ("4:memory:/docker/f00", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_memory_counts(tmp_path, membership, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert total_memory(tmp_path) == 5000
