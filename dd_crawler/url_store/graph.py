"""A crawl's graph of links, which is kept only for the URL store: one record for each URL."""

import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.records import KeyValueStore


async def put_records(crawl: Crawl, records: Mapping[bytes, bytes]) -> None:
    """By fingerprint."""
    by_partition: defaultdict[int, list[bytes]] = defaultdict(list)
    for fingerprint, record in records.items():
        by_partition[int.from_bytes(fingerprint) % len(crawl.partitions)] += fingerprint, record
    for partition, flat in by_partition.items():
        for start in range(0, len(flat), 2 * BATCH):
            key = crawl.key(partition, "graph")
            await crawl.connection.write("HSET", key, *flat[start : start + 2 * BATCH])


async def all_records(crawl: Crawl) -> AsyncIterator[tuple[bytes, bytes]]:
    """A record may come more than once."""
    for partition in crawl.partitions:
        key, cursor = crawl.key(partition, "graph"), 0
        while True:
            cursor, fields = await crawl.connection.read("HSCAN", key, cursor, "COUNT", 1000)
            for field in fields.items():
                yield field
            if not cursor:
                break


async def was_reset(crawl: Crawl, kv: KeyValueStore) -> bool:
    """Whether an earlier crawl of this name, in this Redis, used the URL store.

    The first one's id is kept outside the crawl's own keys, so `reset` leaves it.
    """
    await kv.put_if_absent("url-store-id", secrets.token_hex(8).encode())
    own, key = await kv.get("url-store-id"), f"dd-url-store:first-crawl:{crawl.name}"
    await crawl.connection.write("SET", key, own, "NX")
    return bool(await crawl.connection.read("GET", key) != own)


async def count_seed_hosts(crawl: Crawl) -> int:
    read = crawl.connection.read
    return sum([await read("HLEN", crawl.key(p, "hosts")) for p in crawl.partitions])


async def seed_hosts(crawl: Crawl) -> list[str]:
    read = crawl.connection.read
    return [
        h.decode() for p in crawl.partitions for h in await read("HKEYS", crawl.key(p, "hosts"))
    ]
