"""Finding links that one partition has lost although their page's lease has ended in another.

A live worker sends lost links again (see intake.py), but it may die first. So a lease's ending
names the worker's calls to `add` that it relies on, in the same write, and each partition knows up
to which call it has all. Any worker can then compare the two, and have those pages read again.
"""

from itertools import count

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH


async def audit(crawl: Crawl) -> int:
    """Gives the number of pages that were queued again."""
    connection, queued = crawl.connection, 0
    # In this order, so that a call made in between is never taken for a lost one.
    relied_on = [
        await connection.read("HGETALL", crawl.key(p, "relied_on")) for p in crawl.partitions
    ]
    whole = [await connection.read("HGETALL", crawl.key(p, "serials")) for p in crawl.partitions]
    for partition, calls in enumerate(relied_on):
        for name, serial in calls.items():
            other, _, worker = name.partition(b" ")
            kept = int(whole[int(other)].get(worker, 0))
            if int(serial) > kept:
                args = {"worker": worker, "other": int(other), "kept": kept, "most": BATCH}
                for skip in count(0, BATCH):
                    looked_at, more = await crawl.run("reread", partition, skip=skip, **args)
                    queued += more
                    if looked_at < BATCH:
                        break
                await connection.write("HDEL", crawl.key(partition, "relied_on"), name)
    return queued
