"""Taking the URLs that match a pattern out of the queues, while workers use them.

Lua has no regular expressions, so the records are read and judged here, and lua/purge.lua acts on
the verdicts. A worker refuses any banned URL that this misses because it was on the move, or
because the pattern ran out of time.
"""

import asyncio
from itertools import chain, compress
from typing import Any

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.listing import ranked_records
from dd_crawler.patterns import Pattern

_KEYS_AT_ONCE = 1000
_RECORDS_AT_ONCE = 2000
_SEARCHES_AT_ONCE = 250


async def purge_matching(crawl: Crawl, pattern: Pattern) -> int:
    """Gives the number of URLs that were discarded."""
    return sum([await _Purge(crawl, partition, pattern).run() for partition in crawl.partitions])


class _Purge:
    def __init__(self, crawl: Crawl, partition: int, pattern: Pattern) -> None:
        self._crawl = crawl
        self._partition = partition
        self._pattern = pattern
        self._discarded = 0

    async def run(self) -> int:
        await self._ranked()
        # The next lists are read while these are judged.
        reading = asyncio.create_task(self._read_fifos(b"0", []))
        try:
            while True:
                cursor, keys, heads = await reading
                unread = keys[len(heads) :]
                if not (is_last := cursor == b"0" and not unread):
                    reading = asyncio.create_task(self._read_fifos(cursor, unread))
                await self._fifos(keys, heads)
                if is_last:
                    return self._discarded
        finally:
            if not reading.cancel() and not reading.cancelled():
                reading.exception()  # or asyncio would log it

    async def _read_fifos(self, cursor: bytes, unread: list[bytes]) -> Any:
        sizes = {"keys": _KEYS_AT_ONCE, "most": BATCH, "budget": _RECORDS_AT_ONCE}
        return await self._run("fifos", cursor=cursor, unread=unread, **sizes)

    async def _run(self, script: str, **args: Any) -> Any:
        return await self._crawl.run(script, self._partition, **args)

    async def _banned(self, records: list[bytes]) -> set[bytes]:
        banned: set[bytes] = set()
        for start in range(0, len(records), _SEARCHES_AT_ONCE):
            await asyncio.sleep(0)  # a server keeps answering meanwhile
            some = records[start : start + _SEARCHES_AT_ONCE]
            banned.update(compress(some, self._pattern.search_each(codec.urls_of(some))))
        return banned

    async def _discard(self, records: list[bytes], banned: set[bytes], **args: Any) -> None:
        verdicts = {codec.fingerprint_of(record): record in banned for record in records}
        self._discarded += await self._run("purge", verdicts=verdicts, **args)

    async def _ranked(self) -> None:
        async for ranked in ranked_records(self._crawl, self._partition):
            if banned := await self._banned(list(ranked.values())):
                handles = [handle for handle, record in ranked.items() if record in banned]
                self._discarded += await self._run("purge", handles=handles)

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
            if head := await read("LRANGE", key, 0, min(left, BATCH) - 1):
                fifos = [_site_and_priority(key)]
                await self._discard(head, await self._banned(head), fifos=fifos)


def _site_and_priority(fifo: bytes) -> tuple[bytes, bytes]:
    priority, _, site = fifo.partition(b"}:L")[2].partition(b":")
    return site, priority
