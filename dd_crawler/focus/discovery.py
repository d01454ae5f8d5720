"""Domain discovery: once enough sites have proved relevant, the crawl keeps to the best of them.

It widens again when its limit is raised or lifted.
"""

import logging
import math
import time
from collections.abc import AsyncIterator, Mapping

import orjson

from dd_crawler.errors import UserError
from dd_crawler.focus.options import FocusOptions
from dd_crawler.frontier import held
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.overview import relevant_sites
from dd_crawler.frontier.stored_settings import change_settings
from dd_crawler.worker.releasing import Steps

logger = logging.getLogger("dd_crawler")
_KEPT_KEY = "kept_sites"
_LIMIT = "QUEUE_MAX_RELEVANT_DOMAINS"
_REASON = "irrelevant_site"
_SLICE = 0.1  # seconds between two steps, and the longest that one goes on


class Discovery:
    """Every worker takes every step, which is harmless, so any of them may die half way."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._kv = RedisKeyValueStore(crawl)
        self._limit: int | None = None
        self._widening: Steps | None = None
        self._narrowing: Steps | None = None
        self._site_labels: Mapping[str, bool] = {}
        self._stepped_at = -math.inf
        self._is_stepping = False

    async def step(self, options: FocusOptions, site_labels: Mapping[str, bool]) -> bool:
        """True if it has queued URLs, or is about to."""
        limit, self._site_labels = options.queue_max_relevant_domains, site_labels
        is_off = limit == self._limit == 0
        is_due = time.monotonic() - self._stepped_at >= (_SLICE if self._narrowing else 1)
        if self._is_stepping or not (self._widening or (is_due and not is_off)):
            return bool(self._widening)
        self._is_stepping = True
        try:
            if limit:  # the crawl's limit outranks a worker's own, so that `widen` reaches all
                stored = await self._crawl.shared_settings()
                limit = FocusOptions.read({_LIMIT: limit} | stored).queue_max_relevant_domains
            if limit != self._limit:
                self._limit, self._widening = limit, _widen(self._crawl, limit)
                delay = options.restrict_delay
                self._narrowing = self._narrow(limit, delay) if limit else None
            queued, self._widening = await _advance(self._widening)
            if not self._widening:
                _, self._narrowing = await _advance(self._narrowing)
            return queued
        except BaseException:
            self._limit = None  # a generator that has raised is over, so begin again
            raise
        finally:
            self._is_stepping, self._stepped_at = False, time.monotonic()

    async def _narrow(self, limit: int, delay: float) -> Steps:
        crawl = self._crawl
        while not (kept := await self._choice(limit, delay)):
            yield None
        wanted = [site for site, is_wanted in self._site_labels.items() if is_wanted]
        await _mark(crawl, kept + wanted, True)
        for partition in crawl.partitions:
            cursor = b"0"
            while cursor := await crawl.run("restrict", partition, cursor=cursor, most=BATCH):
                yield 0

    async def _choice(self, limit: int, delay: float) -> list[str]:
        """The sites to keep, as the first worker chose them; none if it is too early."""
        crawl = self._crawl
        if kept := await _kept_sites(crawl):
            return kept
        now = (await crawl.run("progress", 0, top=0))["now"] / 1000
        if now - crawl.started < delay:
            return []
        read = crawl.connection.read
        if sum([await read("ZCARD", crawl.key(p, "relevant")) for p in crawl.partitions]) < limit:
            return []
        ranked = await relevant_sites(crawl, limit + len(self._site_labels))
        best = [site for site, _ in ranked if self._site_labels.get(site, True)][:limit]
        if len(best) == limit and await self._kv.put_if_absent(_KEPT_KEY, orjson.dumps(best)):
            logger.info("Keeping to the %d most relevant sites from now on", limit)
        return await _kept_sites(crawl)


async def _advance(steps: Steps | None) -> tuple[bool, Steps | None]:
    """Goes on for a slice of time, or until a step gives None, as it must wait. Gives whether any
    URL was queued, and the steps that are left."""
    until, has_queued = time.monotonic() + _SLICE, False
    if steps:
        async for queued in steps:
            has_queued = has_queued or bool(queued)
            if queued is None or time.monotonic() > until:
                return has_queued or queued is not None, steps
    return has_queued, None


async def _kept_sites(crawl: Crawl) -> list[str]:
    kept: list[str] = orjson.loads(await RedisKeyValueStore(crawl).get(_KEPT_KEY) or b"[]")
    return kept


async def is_narrowed(crawl: Crawl) -> bool:
    read = crawl.connection.read
    flags = [await read("HGET", crawl.key(p, "state"), "restricted") for p in crawl.partitions]
    return b"1" in flags


async def _mark(crawl: Crawl, sites: list[str], are_kept: bool) -> None:
    for partition in crawl.partitions:
        here = [site for site in sites if crawl.partition_of(site) == partition]
        for start in range(0, len(here), BATCH):
            batch = here[start : start + BATCH]
            await crawl.run("restrict", partition, sites=batch, are_kept=are_kept)


async def _widen(crawl: Crawl, limit: int) -> AsyncIterator[int | None]:
    """Undoes a narrowing to fewer sites than `limit`, and queues what it held back."""
    kept = await _kept_sites(crawl)
    if (0 < limit <= len(kept)) or not (kept or await is_narrowed(crawl)):
        return
    await crawl.run_everywhere("restrict", widen=True)
    await _mark(crawl, kept, False)
    async for queued in held.release(crawl, [_REASON]):
        yield queued
    # Last, so that another worker finishes the work if this one dies.
    if await RedisKeyValueStore(crawl).expire_if(_KEPT_KEY, orjson.dumps(kept), 0):
        logger.info("No longer keeping to the %d most relevant sites", len(kept))


async def widen(crawl: Crawl) -> int:
    """Lifts the crawl's limit, whether or not it is running. Gives the number of URLs queued."""
    await change_settings(crawl, lambda kept: kept | {_LIMIT: "0"} if _LIMIT in kept else kept)
    return await _finish(_widen(crawl, 0))


async def admit_site(crawl: Crawl, site: str, is_wanted: bool) -> None:
    """A site that the user wants stays in a narrowed crawl, or comes back into it."""
    await _mark(crawl, [site], is_wanted or site in await _kept_sites(crawl))
    if is_wanted and await is_narrowed(crawl):
        await _finish(held.release(crawl, (), urls_of=[_REASON], sites=[site]))


async def _finish(steps: Steps) -> int:
    total = 0
    async for queued in steps:
        if queued is None:
            raise UserError("Redis has no room for the held URLs: raise its maxmemory, and repeat")
        total += queued
    return total
