"""Taking the URLs that match a pattern out of the queues, while workers use them.

Lua has no regular expressions, so the records are read and judged here, and lua/purge.lua acts on
the verdicts. A worker refuses any banned URL that this misses because it was on the move, or
because the pattern ran out of time.
"""

import asyncio
from collections import defaultdict
from typing import Any

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.patterns import Pattern

_FIFOS_AT_ONCE = 200
_SEARCHES_AT_ONCE = 100


async def purge_matching(crawl: Crawl, pattern: Pattern) -> int:
    """Gives the number of URLs that were discarded."""
    purge = _Purge(crawl, pattern)
    await crawl.connection.ask(purge.run)
    return purge.discarded


class _Purge:
    def __init__(self, crawl: Crawl, pattern: Pattern) -> None:
        self.discarded = 0
        self._crawl = crawl
        self._client = crawl.connection.client
        self._pattern = pattern

    async def run(self) -> None:
        for partition in self._crawl.partitions:
            await self._ranked(partition)
        # One pass over the keys finds the FIFO lists of all partitions.
        start, _, _ = self._crawl.key(0, "").rpartition("0")
        fifos: defaultdict[int, list[bytes]] = defaultdict(list)
        async for key in self._client.scan_iter(match=f"{start}*}}:L*", count=2000, _type="list"):
            number, _, suffix = key[len(start) :].partition(b"}:")
            if suffix.startswith(b"L"):
                fifos[partition := int(number)].append(key)
                if len(fifos[partition]) == _FIFOS_AT_ONCE:
                    await self._fifos(partition, fifos.pop(partition))
        for partition, keys in fifos.items():
            await self._fifos(partition, keys)

    async def _verdicts(self, records: list[bytes]) -> dict[bytes, bool]:
        verdicts = {}
        for number, candidate in enumerate(map(codec.decode_record, records)):
            if number % _SEARCHES_AT_ONCE == 0:
                await asyncio.sleep(0)  # a server keeps answering meanwhile
            verdicts[candidate.fingerprint] = bool(self._pattern.search(candidate.url))
        return verdicts

    async def _discard(self, partition: int, **args: Any) -> None:
        self.discarded += await self._crawl.run("purge", partition, **args)

    async def _ranked(self, partition: int) -> None:
        key, cursor = self._crawl.key(partition, "ranked"), None
        while cursor != 0:
            cursor, entries = await self._client.hscan(key, cursor or 0, count=BATCH * 2)
            verdicts = await self._verdicts(
                [codec.unpack(packed)[2] for packed in entries.values()]
            )
            if banned := {known_as: True for known_as, is_banned in verdicts.items() if is_banned}:
                await self._discard(partition, verdicts=banned)

    async def _fifos(self, partition: int, keys: list[bytes]) -> None:
        """Most FIFO lists are short, and share a round trip and a script."""
        pipeline = self._client.pipeline(transaction=False)
        for key in keys:
            pipeline.lrange(key, 0, BATCH - 1)
        fifos: list[tuple[bytes, bytes]] = []
        verdicts: dict[bytes, bool] = {}
        for key, head in zip(keys, await pipeline.execute(), strict=True):
            if len(head) == BATCH:
                await self._long_fifo(partition, key)
            elif any((judged := await self._verdicts(head)).values()):
                fifos.append(_site_and_priority(key))
                verdicts |= judged
            if len(verdicts) >= BATCH or (fifos and key is keys[-1]):
                await self._discard(partition, fifos=fifos, verdicts=verdicts)
                fifos, verdicts = [], {}

    async def _long_fifo(self, partition: int, key: bytes) -> None:
        for left in range(await self._client.llen(key), 0, -BATCH):
            if head := await self._client.lrange(key, 0, min(left, BATCH) - 1):
                fifos = [_site_and_priority(key)]
                await self._discard(partition, fifos=fifos, verdicts=await self._verdicts(head))


def _site_and_priority(fifo: bytes) -> tuple[bytes, bytes]:
    priority, _, site = fifo.partition(b"}:L")[2].partition(b":")
    return site, priority
