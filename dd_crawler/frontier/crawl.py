"""One crawl's keys in Redis: its partitions, its format and the settings that its workers share."""

import asyncio
import secrets
import zlib
from typing import Any, Self
from urllib.parse import quote

import orjson

from dd_crawler.errors import UserError
from dd_crawler.frontier import codec
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.rules import rules_from
from dd_crawler.options.declare import Source
from dd_crawler.records import REQUEUE_KEY

FORMAT = 2  # format 1 is the same without the chunks of lua/lib/chunks.lua
CRAWLS = "dd:crawls"  # every crawl's name, by the time at which it was last joined
_PARTITIONS_PER_PRIMARY = 4


def _prefix(name: str) -> str:
    return f"dd:{{{quote(name, safe='')}:"


def _key(name: str, partition: int, suffix: str) -> str:
    return f"{_prefix(name)}{partition}}}:{suffix}"


class Crawl:
    """A crawl that exists in Redis. Holding one does not make a process a worker."""

    def __init__(self, connection: Connection, name: str, stored: list[bytes], now: float) -> None:
        self._format = int(stored[0])
        if self._format > FORMAT:
            raise UserError(
                f"Crawl {name!r} is stored in format {self._format}, and this version reads "
                f"{FORMAT}: upgrade dd-crawler, or choose another CRAWL_NAME"
            )
        self.connection = connection
        self.name = name
        self.id = stored[1].decode()
        self.partitions = range(int(stored[2]))
        self.started = int(stored[3])  # Unix time
        self._joined = now
        self.obey({})

    @classmethod
    async def create(cls, connection: Connection, name: str, partitions: int = 0) -> Self:
        """The crawl of this name, made first if there is none, and in the present format."""
        await connection.check_permissions(_key(name, 0, "state"))
        partitions = partitions or connection.primaries * _PARTITIONS_PER_PRIMARY or 1
        stored = await connection.script(
            "create", _key(name, 0, "state"), FORMAT, secrets.token_hex(8), partitions
        )
        crawl = cls(connection, name, stored, await _clock(connection, name))
        if not await connection.read("HGET", crawl.key(0, "state"), "whole"):
            for partition in crawl.partitions[1:]:
                await connection.script("create", crawl.key(partition, "state"), *stored[:3])
            await connection.write("HSET", crawl.key(0, "state"), "whole", 1)
        await connection.write("ZADD", CRAWLS, crawl._joined, name)
        return crawl

    @classmethod
    async def find(cls, connection: Connection, name: str) -> Self:
        """The crawl of this name, under the settings that it stores."""
        fields = ("format", "id", "partitions", "started")
        stored = await connection.read("HMGET", _key(name, 0, "state"), *fields)
        if stored[0] is None:
            latest = b", ".join(await connection.read("ZREVRANGE", CRAWLS, 0, 9)).decode()
            raise UserError(
                f"There is no crawl named {name!r} in Redis at {connection.where}, which has "
                f"{latest or 'none'}: check the name, and the folder or REDIS_URL"
            )
        crawl = cls(connection, name, stored, await _clock(connection, name))
        crawl.obey(await crawl.shared_settings())
        return crawl

    def obey(self, settings: Source) -> None:
        rules = rules_from(settings, len(self.partitions), self._joined)
        self._rules = codec.pack({**rules, "crawl_id": self.id, "has_chunks": self._format > 1})

    async def shared_settings(self) -> dict[str, Any]:
        stored = await self.connection.read("HGET", self.key(0, "state"), "settings")
        settings: dict[str, Any] = orjson.loads(stored or b"{}")
        # Bans travel with the settings, but are kept apart so that a new run does not lift them.
        if banned := await self.connection.read("HVALS", self.key(0, "banned_urls")):
            settings["BANNED_URLS"] = sorted(pattern.decode() for pattern in banned)
        return settings

    def key(self, partition: int, suffix: str) -> str:
        return _key(self.name, partition, suffix)

    def partition_of(self, site: str) -> int:
        count = len(self.partitions)
        return zlib.crc32(site.encode()) % count if count > 1 else 0

    async def run(self, script: str, partition: int, *, when_full: bool = True, **args: Any) -> Any:
        """Run lua/`script`.lua on one partition. Its header says what it takes and gives."""
        key = self.key(partition, "state")
        packed = codec.pack(args)
        return codec.unpack(
            await self.connection.script(script, key, packed, self._rules, when_full=when_full)
        )

    async def run_everywhere(self, script: str, **args: Any) -> list[Any]:
        return await asyncio.gather(*(self.run(script, p, **args) for p in self.partitions))

    async def requeue(self, requeue_list: str, *, keep_items: bool = False) -> int:
        """Queue the URLs on a requeue list again, and say how many."""
        if requeue_list == codec.FAILED_LIST:
            name = self.key(self.partition_of(REQUEUE_KEY), f"note:{REQUEUE_KEY}")
            await self.connection.write("SET", name, secrets.token_hex(4))
        total = 0
        while True:
            results = await self.run_everywhere(
                "requeue", requeue_list=requeue_list, most=200, keep_items=keep_items
            )
            total += sum(queued for _, queued in results)
            if not any(taken for taken, _ in results):
                return total


async def _clock(connection: Connection, name: str) -> float:
    script = "return redis.call('TIME')"
    seconds, microseconds = await connection.read("EVAL", script, 1, _key(name, 0, "state"))
    return int(seconds) + int(microseconds) / 1e6


async def delete_crawl(connection: Connection, name: str) -> int:
    """Delete one crawl's keys and no others, and say how many."""

    async def sweep() -> int:
        client = connection.client
        deleted: int = await client.unlink(_key(name, 0, "state"))  # first, so that workers stop
        await client.zrem(CRAWLS, name)
        keys = []
        async for key in client.scan_iter(match=f"{_prefix(name)}*", count=2000):
            keys.append(key)
            if len(keys) == 1000:
                deleted += await client.unlink(*keys)
                keys.clear()
        return deleted + (await client.unlink(*keys) if keys else 0)

    return await connection.ask(sweep)
