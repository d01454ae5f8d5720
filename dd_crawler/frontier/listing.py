"""Listing the URLs that a crawl has not stored, a batch at a time and without changing anything."""

import zlib
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

import msgpack

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.held import HeldList, held_by
from dd_crawler.frontier.intake import BATCH

QUEUED = "queued"
Records = AsyncIterator[list[bytes]]


class Absent(NamedTuple):
    reason: str
    url: str
    is_linking_page: bool = False  # the URLs are not kept, and this page has the links to them


async def absent_urls(crawl: Crawl, is_wanted: Callable[[str], bool]) -> AsyncIterator[Absent]:
    """`is_wanted` is asked of each reason, such as `too_deep`, `failed` or `queued`."""
    lists = (await held_by(crawl)).lists
    for partition in crawl.partitions:
        own = [kept for kept in lists if kept.partition == partition]
        async for absent in _kept_urls(crawl, partition, own, is_wanted):
            yield absent
        listed: set[Absent] = set()
        for kept in (kept for kept in own if kept.name.startswith("pages")):
            if reasons := list(filter(is_wanted, kept.reasons)):
                async for records in _held(crawl, kept):
                    urls = [codec.decode_record(record).url for record in records]
                    for absent in (Absent(reason, url, True) for reason in reasons for url in urls):
                        if absent not in listed:
                            listed.add(absent)
                            yield absent
        if is_wanted(QUEUED):
            async for records in _queued(crawl, partition):
                for record in records:
                    yield Absent(QUEUED, codec.decode_record(record).url)


async def _kept_urls(
    crawl: Crawl, partition: int, lists: list[HeldList], is_wanted: Callable[[str], bool]
) -> AsyncIterator[Absent]:
    """A list may have a URL twice, or one that was fetched since, so the seen set decides."""
    sources = [
        (kept.reasons[0], _held(crawl, kept)) for kept in lists if kept.name.startswith("urls ")
    ]
    depths = await crawl.connection.read("ZRANGE", crawl.key(partition, "parked"), 0, -1)
    names = [(f"shelf:{codec.FAILED_LIST}", "failed")]
    names += [(f"parked:{int(depth)}", "too_deep") for depth in depths]
    sources[:0] = [(why, _entries(crawl, "LRANGE", crawl.key(partition, n))) for n, why in names]
    listed: set[bytes] = set()
    for kind, source in (pair for pair in sources if is_wanted(pair[0])):
        async for records in source:
            candidates = list(map(codec.decode_record, records))
            fingerprints = [candidate.fingerprint for candidate in candidates]
            found = await crawl.run("reasons_of", partition, fingerprints=fingerprints)
            for candidate, stored in zip(candidates, found, strict=True):
                reason = stored.decode(errors="replace") if stored else ""
                is_current = reason and kind.startswith(reason.partition("/")[0])
                if is_current and candidate.fingerprint not in listed:
                    listed.add(candidate.fingerprint)
                    yield Absent(reason, candidate.url)


async def _pages(crawl: Crawl, command: str, key: str | bytes, size: int = BATCH) -> Records:
    """The elements of a list or a sorted set."""
    start = 0
    while elements := await crawl.connection.read(command, key, start, start + size - 1):
        yield elements
        if len(elements) < size:
            return
        start += size


async def _entries(crawl: Crawl, command: str, key: str) -> Records:
    async for elements in _pages(crawl, command, key):
        yield [codec.unpack(packed)[2] for packed in elements]


async def _held(crawl: Crawl, kept: HeldList) -> Records:
    blocks = crawl.key(kept.partition, f"blocks:{kept.name}")
    async for [block] in _pages(crawl, "LRANGE", blocks, 1):
        unpacker = msgpack.Unpacker(raw=True)
        unpacker.feed(zlib.decompress(block))
        yield [entry[2] for entry in unpacker]
    async for records in _entries(crawl, "LRANGE", crawl.key(kept.partition, f"held:{kept.name}")):
        yield records


async def ranked_records(crawl: Crawl, partition: int) -> AsyncIterator[dict[bytes, bytes]]:
    """The queued records that have evidence, by their handles (lua/lib/ranked.lua)."""
    key, cursor = crawl.key(partition, "ranked"), None
    while cursor != 0:
        cursor, alone = await crawl.connection.read("HSCAN", key, cursor or 0, "COUNT", BATCH)
        yield {handle: codec.unpack(packed)[2] for handle, packed in alone.items()}
    cursor = b"-"
    while cursor:
        cursor, handles, records = await crawl.run(
            "chunk_records", partition, cursor=cursor, most=BATCH
        )
        yield dict(zip(handles, records, strict=True))


async def _queued(crawl: Crawl, partition: int) -> Records:
    """lua/lib/queue.lua describes the layout."""
    read, prefix = crawl.connection.read, crawl.key(partition, "").encode()
    async for sites in _pages(crawl, "ZRANGE", prefix + b"active"):
        for site in sites:
            async for members in _pages(crawl, "ZRANGE", prefix + b"queue:" + site):
                for fifo in (member for member in members if member.startswith(b"L")):
                    async for records in _pages(crawl, "LRANGE", prefix + fifo + b":" + site):
                        yield records
    listed: set[bytes] = set()  # a scan may give an entry twice
    async for ranked in ranked_records(crawl, partition):
        yield [record for handle, record in ranked.items() if handle not in listed]
        listed.update(ranked)
    async for records in _entries(crawl, "ZRANGE", crawl.key(partition, "delayed")):
        yield records
    for worker in await read("ZRANGE", prefix + b"workers", 0, -1):
        leases = await read("HVALS", prefix + b"leases:" + worker)
        yield [codec.unpack(packed)[2] for packed in leases]
