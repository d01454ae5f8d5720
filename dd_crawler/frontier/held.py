"""What the crawl knows of and has not fetched: how it is kept, counted and queued after all.

Each partition has *held lists*. `urls <reason>` has the URLs themselves, and the seen set says
which of them still have that reason. `pages <reason> ...` has pages whose links were left out for
those reasons. Such a page is read again, for its links only, so its cost does not grow with them.
Workers compress the lists into blocks as they grow.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from typing import Any

import msgpack
from redis.exceptions import OutOfMemoryError

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.pressure import memory_used
from dd_crawler.frontier.reasons import RETRIED, SCOPE_RULES

_MOST_BLOCKS = 20  # that one call makes of a list


@dataclass(frozen=True)
class HeldList:
    partition: int
    name: str
    pending: int
    blocks: int

    @property
    def reasons(self) -> list[str]:
        return self.name.split()[1:]


@dataclass(frozen=True)
class Held:
    lists: list[HeldList] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # distinct links, estimated
    queued: int = 0


async def held_by(crawl: Crawl) -> Held:
    lists = []
    left_out: Counter[str] = Counter()
    parts = await crawl.run_everywhere("held")
    for partition, part in enumerate(parts):
        lists += [HeldList(partition, name.decode(), *sizes) for name, *sizes in part["lists"]]
        left_out.update({reason.decode(): count for reason, count in part["left_out"]})
    return Held(lists, left_out, sum(part["queued"] for part in parts))


async def compress(crawl: Crawl, held: Held) -> None:
    for kept in held.lists:
        for _ in range(min(kept.pending // BATCH, _MOST_BLOCKS)):
            head, known_as = await _head(crawl, kept, "held", BATCH)
            if len(head) == BATCH:
                block = zlib.compress(b"".join(head))
                await crawl.run("compress", kept.partition, block=block, **known_as)


async def release(
    crawl: Crawl,
    reasons: Collection[str],
    urls_of: Collection[str] = (),
    sites: Collection[str] = (),
) -> AsyncIterator[int | None]:
    """Queue what is held for these reasons, a batch at a time, and yield how many each queued.

    For the reasons in `urls_of`, the held URLs are queued but no page is read again.
    With `sites`, other sites' URLs stay held.
    None says that Redis is short of memory: the next step tries that batch again.
    """
    held = await held_by(crawl)
    lists = [kept for kept in held.lists if any(reason in reasons for reason in kept.reasons)]
    lists += [kept for kept in held.lists if kept.name in (f"urls {r}" for r in urls_of)]
    recounted = [reason for reason in reasons if reason in held.left_out]
    for reason in recounted:
        await crawl.run_everywhere("recount", reason=reason)
    for kept in lists:
        async for queued in _release_list(crawl, kept, sites):
            yield queued
    for reason in recounted:
        for partition in crawl.partitions:
            await crawl.connection.write("DEL", crawl.key(partition, f"left_out_before:{reason}"))


async def _release_list(
    crawl: Crawl, kept: HeldList, sites: Collection[str]
) -> AsyncIterator[int | None]:
    """What is held again goes to the list's end, so this takes only as much as there is now."""
    for part, most in (("held", BATCH), ("blocks", 1)):
        key = crawl.key(kept.partition, f"{part}:{kept.name}")
        left = await crawl.connection.read("LLEN", key)
        while left > 0:
            head, known_as = await _head(crawl, kept, part, min(left, most))
            if not head:
                break
            unpacker = msgpack.Unpacker(raw=True)
            unpacker.feed(zlib.decompress(head[0]) if part == "blocks" else b"".join(head))
            args = {"part": part, "entries": list(unpacker), **known_as}
            args["sites"] = dict.fromkeys(sites, True) or None
            args["memory_used"] = await memory_used(crawl, kept.partition)
            try:
                queued = await crawl.run("release", kept.partition, when_full=False, **args)
            except OutOfMemoryError:
                queued = False
            if queued is not False:
                left -= len(head)
            yield None if queued is False else queued


async def _head(
    crawl: Crawl, kept: HeldList, part: str, length: int
) -> tuple[list[bytes], dict[str, Any]]:
    """The first elements of a list's part, and the arguments by which a script knows them."""
    key = crawl.key(kept.partition, f"{part}:{kept.name}")
    head = await crawl.connection.read("LRANGE", key, 0, length - 1)
    digest = hashlib.sha1(b"".join(head), usedforsecurity=False).hexdigest()
    return head, {"list": kept.name, "length": len(head), "digest": digest}


async def retry(crawl: Crawl, reasons: Collection[str] = ()) -> tuple[int, bool]:
    """Queue what is missing for these reasons; by default, all that may go otherwise next time.

    Gives how many URLs were queued, and whether Redis had room for all.
    """
    urls_of = () if reasons else SCOPE_RULES
    reasons, queued = reasons or ("failed", *RETRIED), 0
    if "failed" in reasons:
        queued = await crawl.requeue(codec.FAILED_LIST, keep_items=True)
    if "trap" in reasons:  # each suspect family gets TRAP_PAGES anew
        for partition in crawl.partitions:
            await crawl.connection.write("UNLINK", crawl.key(partition, "barren"))
    async for more in release(crawl, reasons, urls_of):
        if more is None:
            return queued, False
        queued += more
    return queued, True


async def adopt(crawl: Crawl) -> None:
    """Count what an earlier version left failed or too deep. It is harmless to repeat."""
    for partition in crawl.partitions:
        depths = await crawl.connection.read("ZRANGE", crawl.key(partition, "parked"), 0, -1)
        for name in (f"shelf:{codec.FAILED_LIST}", *(f"parked:{int(d)}" for d in depths)):
            skip = 0
            while await crawl.run("adopt", partition, list=name, skip=skip, most=BATCH) == BATCH:
                skip += BATCH
