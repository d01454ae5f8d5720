"""records.KeyValueStore, in a crawl's Redis or in one process's memory."""

import math
import time
from collections import defaultdict
from itertools import islice

from cachetools import TLRUCache

from dd_crawler.frontier.crawl import Crawl


class RedisKeyValueStore:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._redis = crawl.connection

    def _key(self, kind: str, name: str) -> str:
        return self._crawl.key(self._crawl.partition_of(name), f"{kind}:{name}")

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._redis.read("GET", self._key("note", key))
        return value

    async def put(self, key: str, value: bytes, ttl: float | None = None) -> None:
        await self._redis.write("SET", self._key("note", key), value, *_expiry(ttl))

    async def put_if_absent(self, key: str, value: bytes, ttl: float | None = None) -> bool:
        name = self._key("note", key)
        return bool(await self._redis.script("command", name, "SET", value, "NX", *_expiry(ttl)))

    async def expire_if(self, key: str, value: bytes, ttl: float) -> bool:
        name = self._key("note", key)
        return bool(await self._redis.script("expire_if", name, value, math.ceil(ttl * 1000)))

    async def delete(self, key: str) -> None:
        await self._redis.write("DEL", self._key("note", key))

    async def get_field(self, table: str, key: str) -> bytes | None:
        value: bytes | None = await self._redis.read("HGET", self._key("table", table), key)
        return value

    async def put_field(self, table: str, key: str, value: bytes) -> None:
        await self._redis.write("HSET", self._key("table", table), key, value)

    async def add_to_field(self, table: str, key: str, amount: int = 1) -> int:
        name = self._key("table", table)
        return int(await self._redis.script("command", name, "HINCRBY", key, amount))

    async def read_table(self, table: str, limit: int = 10_000) -> dict[str, bytes]:
        async def scan() -> dict[str, bytes]:
            values = {}
            name = self._key("table", table)
            async for key, value in self._redis.client.hscan_iter(name, count=1000):
                values[key.decode()] = value
                if len(values) >= limit:
                    break
            return values

        return await self._redis.ask(scan)


def _expiry(ttl: float | None) -> tuple[str | int, ...]:
    return () if ttl is None else ("PX", max(1, round(ttl * 1000)))


class MemoryKeyValueStore:
    def __init__(self) -> None:
        self._kv: TLRUCache[str, tuple[bytes, float]] = TLRUCache(
            10_000, lambda _key, entry, now: now + entry[1], time.monotonic
        )
        self._tables: defaultdict[str, dict[str, bytes]] = defaultdict(dict)

    async def get(self, key: str) -> bytes | None:
        entry = self._kv.get(key)
        return entry[0] if entry else None

    async def put(self, key: str, value: bytes, ttl: float | None = None) -> None:
        self._kv[key] = value, math.inf if ttl is None else ttl

    async def put_if_absent(self, key: str, value: bytes, ttl: float | None = None) -> bool:
        if key in self._kv:
            return False
        await self.put(key, value, ttl)
        return True

    async def expire_if(self, key: str, value: bytes, ttl: float) -> bool:
        if await self.get(key) != value:
            return False
        await (self.put(key, value, ttl) if ttl else self.delete(key))
        return True

    async def delete(self, key: str) -> None:
        self._kv.pop(key, None)

    async def get_field(self, table: str, key: str) -> bytes | None:
        return self._tables[table].get(key)

    async def put_field(self, table: str, key: str, value: bytes) -> None:
        self._tables[table][key] = value

    async def add_to_field(self, table: str, key: str, amount: int = 1) -> int:
        total = int(self._tables[table].get(key, 0)) + amount
        self._tables[table][key] = b"%d" % total
        return total

    async def read_table(self, table: str, limit: int = 10_000) -> dict[str, bytes]:
        return dict(islice(self._tables[table].items(), limit))
