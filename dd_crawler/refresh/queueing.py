"""A refresh in the frontier: queueing its pages, and marking its beginning and its end."""

import math
import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.overview import overview_of
from dd_crawler.urls import site_of

if TYPE_CHECKING:
    from dd_crawler.refresh.store import StoredPages

_STARTED_KEY = "refresh_started"


async def unfinished_since(crawl: Crawl) -> float | None:
    """When the refresh began that has yet to end, if there is one."""
    started = await RedisKeyValueStore(crawl).get(_STARTED_KEY)
    return float(started) if started else None


async def begin(crawl: Crawl, started: float, new_links: int) -> None:
    """Call it once the pages are queued. `new_links` may be followed past MAX_PAGES."""
    share = math.ceil(new_links / len(crawl.partitions))
    await crawl.run_everywhere("revisit", refreshing=1, new_links=share)
    await RedisKeyValueStore(crawl).put(_STARTED_KEY, repr(started).encode())


async def end(crawl: Crawl) -> None:
    await RedisKeyValueStore(crawl).delete(_STARTED_KEY)
    await crawl.run_everywhere("revisit", refreshing=0, new_links=0)


async def has_forgotten_pages(crawl: Crawl) -> bool:
    """Whether it has finished with pages, none of which is scheduled for another visit."""
    now = await overview_of(crawl)
    keys = (crawl.key(partition, "fetched") for partition in crawl.partitions)
    is_scheduled = any([await crawl.connection.read("EXISTS", key) for key in keys])
    return now.items > 0 and not (is_scheduled or now.counts["outcome/not_modified"] or now.leased)


async def queue_pages(crawl: Crawl, pages: "StoredPages", min_age: float) -> int:
    """Queue the pages that are at least this old, and say how many. The others become due later."""
    await _unschedule(crawl, pages)
    batches: defaultdict[int, list[Any]] = defaultdict(list)
    queued, cutoff = 0, time.time() - min_age if min_age else math.inf
    for page in pages:
        link, site = page.candidate, site_of(page.candidate.url)
        extras: dict[str, Any] = {"revisit": True, "validators": page.validators}
        if not link.parent:
            extras["seed"] = True  # so that the scope follows it if it has moved
        waits_from = page.fetched_at > cutoff and page.fetched_at * 1000
        queued += not waits_from
        batch = batches[partition := crawl.partition_of(site)]
        batch.append((site, link.priority, codec.record_of(link, extras), link.depth, waits_from))
        if len(batch) == BATCH:
            await crawl.run("revisit", partition, when_full=False, pages=batches.pop(partition))
    for partition, batch in batches.items():
        await crawl.run("revisit", partition, when_full=False, pages=batch)
    return queued


async def _unschedule(crawl: Crawl, pages: "StoredPages") -> None:
    """Under RECRAWL_AFTER each visit schedules the next, so a page must not have one already."""
    connection = crawl.connection
    for partition in crawl.partitions:
        key, kept = crawl.key(partition, "fetched"), 0
        while entries := await connection.read("ZRANGE", key, kept, kept + BATCH - 1):
            ours = [e for e in entries if codec.decode_record(codec.unpack(e)[2]).url in pages]
            if ours:
                await connection.write("ZREM", key, *ours)
            kept += len(entries) - len(ours)
