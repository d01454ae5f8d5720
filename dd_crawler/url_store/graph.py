"""A crawl's graph of links, which is kept only for the URL store: one record for each URL."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH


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
            cursor, cells = await crawl.connection.read("HSCAN", key, cursor, "COUNT", 1000)
            for cell in cells.items():
                yield cell
            if not cursor:
                break


async def count_seed_hosts(crawl: Crawl) -> int:
    read = crawl.connection.read
    return sum([await read("HLEN", crawl.key(p, "hosts")) for p in crawl.partitions])


async def seed_hosts(crawl: Crawl) -> list[str]:
    read = crawl.connection.read
    return [
        h.decode() for p in crawl.partitions for h in await read("HKEYS", crawl.key(p, "hosts"))
    ]
