"""Taking the URLs that match a pattern out of the queues, while workers use them.

Lua has no regular expressions, so the records are read and judged here, and lua/purge.lua acts on
the verdicts. A worker refuses any banned URL that this misses because it was on the move, or
because the pattern or the purge ran out of time.
"""

import asyncio
import math
import time
from itertools import chain, compress
from typing import Any, NamedTuple

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.listing import ranked_records
from dd_crawler.patterns import Pattern

_KEYS_AT_ONCE = 1000
_RECORDS_AT_ONCE = 2000
_SEARCHES_AT_ONCE = 250
_BATCHES_AT_ONCE = 3  # so that Redis has one to read or purge while another is judged


class Purged(NamedTuple):
    urls: int
    is_whole: bool = True  # every queued URL was read


async def purge_matching(crawl: Crawl, pattern: Pattern, seconds: float = math.inf) -> Purged:
    """After `seconds`, it ends the batches that it has begun, and reads no more."""
    deadline = time.monotonic() + seconds
    parts = [await _Purge(crawl, each, pattern, deadline).run() for each in crawl.partitions]
    return Purged(sum(part.urls for part in parts), all(part.is_whole for part in parts))


class _Purge:
    def __init__(self, crawl: Crawl, partition: int, pattern: Pattern, deadline: float) -> None:
        self._crawl = crawl
        self._partition = partition
        self._pattern = pattern
        self._deadline = deadline
        self._is_whole = True
        self._discarded = 0
        self._scanning = asyncio.Lock()
        self._cursor = b""
        self._unread: list[bytes] = []

    async def run(self) -> Purged:
        await self._ranked()
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(_BATCHES_AT_ONCE):
                    group.create_task(self._take_turns())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return Purged(self._discarded, self._is_whole)

    def _gives_up(self) -> bool:
        """Asked only where there is more to read."""
        self._is_whole = time.monotonic() < self._deadline
        return not self._is_whole

    async def _take_turns(self) -> None:
        while batch := await self._read_fifos():
            await self._fifos(*batch)

    async def _read_fifos(self) -> tuple[list[bytes], list[list[bytes]]] | None:
        """The scan's next lists and their heads, or None at its end."""
        sizes = {"keys": _KEYS_AT_ONCE, "most": BATCH, "budget": _RECORDS_AT_ONCE}
        async with self._scanning:
            if (self._cursor == b"0" and not self._unread) or self._gives_up():
                return None
            self._cursor, keys, heads = await self._run(
                "fifos", cursor=self._cursor or b"0", unread=self._unread, **sizes
            )
            self._unread = keys[len(heads) :]
        return keys, heads

    async def _run(self, script: str, **args: Any) -> Any:
        return await self._crawl.run(script, self._partition, **args)

    async def _banned(self, records: list[bytes]) -> set[bytes]:
        banned: set[bytes] = set()
        for start in range(0, len(records), _SEARCHES_AT_ONCE):
            await asyncio.sleep(0)  # a server keeps answering meanwhile
            some = records[start : start + _SEARCHES_AT_ONCE]
            banned.update(compress(some, self._pattern.search_each(codec.urls_of(some))))
        return banned

    async def _discard(
        self, records: list[bytes], banned: set[bytes], fifos: list[tuple[bytes, bytes]]
    ) -> None:
        verdicts = {codec.fingerprint_of(record): record in banned for record in records}
        await self._purge(verdicts=verdicts, fifos=fifos)

    async def _purge(self, **args: Any) -> None:
        discarded = await self._run("purge", **args)  # other batches add to the total meanwhile
        self._discarded += discarded

    async def _ranked(self) -> None:
        async for ranked in ranked_records(self._crawl, self._partition):
            if self._gives_up():
                return
            if banned := await self._banned(list(ranked.values())):
                handles = [handle for handle, record in ranked.items() if record in banned]
                await self._purge(handles=handles)

    async def _fifos(self, keys: list[bytes], heads: list[list[bytes]]) -> None:
        """Most FIFO lists are short, and share a script."""
        banned = await self._banned(list(chain.from_iterable(h for h in heads if len(h) < BATCH)))
        fifos: list[tuple[bytes, bytes]] = []
        records: list[bytes] = []
        for key, head in zip(keys, heads, strict=False):
            if len(head) == BATCH:
                await self._long_fifo(key)
            elif not banned.isdisjoint(head):
                fifos.append(_site_and_priority(key))
                records += head
                if len(records) >= BATCH:
                    await self._discard(records, banned, fifos=fifos)
                    fifos, records = [], []
        if fifos:
            await self._discard(records, banned, fifos=fifos)

    async def _long_fifo(self, key: bytes) -> None:
        read = self._crawl.connection.read
        for left in range(await read("LLEN", key), 0, -BATCH):
            if self._gives_up():  # the list stays rotated, which reorders only equal priorities
                return
            if head := await read("LRANGE", key, 0, min(left, BATCH) - 1):
                fifos = [_site_and_priority(key)]
                await self._discard(head, await self._banned(head), fifos=fifos)


def _site_and_priority(fifo: bytes) -> tuple[bytes, bytes]:
    priority, _, site = fifo.partition(b"}:L")[2].partition(b":")
    return site, priority
