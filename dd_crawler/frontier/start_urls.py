"""scrapy-redis's list of start URLs, by which other programs feed a running crawl."""

from typing import Any

import orjson

from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.intake import BATCH


class StartUrls:
    """Entries are read first and removed once queued, so a worker that dies between loses none."""

    def __init__(self, connection: Connection, key: str) -> None:
        self.key = key
        self._redis = connection
        self._removal: tuple[Any, ...] = ()

    async def peek(self) -> list[bytes]:
        """scrapy-redis can be told to use a set or a sorted set in place of the list."""
        match await self._redis.read("TYPE", self.key):
            case b"list":
                reading, self._removal = ("LRANGE", self.key, 0, BATCH - 1), ("LREM", self.key, 1)
            case b"zset":
                reading, self._removal = ("ZRANGE", self.key, -BATCH, -1), ("ZREM", self.key)
            case b"set":
                return await self._members()
            case _:
                return []
        return list(await self._redis.read(*reading))

    async def _members(self) -> list[bytes]:
        self._removal = "SREM", self.key
        return list(await self._redis.read("SRANDMEMBER", self.key, BATCH))

    async def remove(self, entries: list[bytes]) -> None:
        async def request() -> None:
            pipeline = self._redis.client.pipeline(transaction=False)
            for entry in entries:
                pipeline.execute_command(*self._removal, entry)
            await pipeline.execute()

        await self._redis.ask(request)


def url_in(entry: bytes) -> str:
    """An entry is a URL, or a JSON object with one."""
    try:
        return str(orjson.loads(entry)["url"])
    except (ValueError, TypeError, KeyError):
        return entry.decode(errors="replace")
