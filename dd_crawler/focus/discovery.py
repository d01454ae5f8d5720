"""Domain discovery: once enough sites have proved relevant, the crawl keeps to the best of them."""

import logging
import time

import orjson

from dd_crawler.focus.options import FocusOptions
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.overview import relevant_sites

logger = logging.getLogger("dd_crawler")
_NOTE = "kept_sites"
_SLICE = 0.1  # seconds between two steps, and the longest that one goes on dropping queues


class Discovery:
    """Every worker takes every step, which is harmless, so any of them may die half way."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._cursors: dict[int, bytes] | None = None  # of the partitions with queues left to drop
        self._stepped_at = 0.0

    async def step(self, options: FocusOptions) -> None:
        if self._cursors == {} or time.monotonic() - self._stepped_at < _SLICE:
            return
        if self._cursors is None and (kept := await self._choice(options)):
            await self._keep(kept)
            self._cursors = dict.fromkeys(self._crawl.partitions, b"0")
        until = time.monotonic() + _SLICE
        while self._cursors and time.monotonic() < until:
            partition, cursor = self._cursors.popitem()
            if cursor := await self._crawl.run("restrict", partition, cursor=cursor, most=BATCH):
                self._cursors[partition] = cursor
        self._stepped_at = time.monotonic()

    async def _choice(self, options: FocusOptions) -> list[str]:
        """The sites to keep, as the first worker chose them; none if it is too early."""
        crawl, most = self._crawl, options.queue_max_relevant_domains
        now = (await crawl.run("progress", 0, top=0))["now"] / 1000
        if now - crawl.started < options.restrict_delay:
            return []
        read = crawl.connection.read
        if sum([await read("ZCARD", crawl.key(p, "relevant")) for p in crawl.partitions]) < most:
            return []
        kv, best = (
            RedisKeyValueStore(crawl),
            [site for site, _ in await relevant_sites(crawl, most)],
        )
        if await kv.put_if_absent(_NOTE, orjson.dumps(best)):
            logger.info("Keeping to the %d most relevant sites from now on", most)
        kept: list[str] = orjson.loads(await kv.get(_NOTE) or b"[]")
        return kept

    async def _keep(self, sites: list[str]) -> None:
        for partition in self._crawl.partitions:
            here = [site for site in sites if self._crawl.partition_of(site) == partition]
            for start in range(0, len(here), BATCH):
                await self._crawl.run("restrict", partition, kept=here[start : start + BATCH])
