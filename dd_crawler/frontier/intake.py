"""Adding candidates to the frontier, with a cache of the URLs that it already has."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from cachetools import LRUCache, TTLCache
from redis.exceptions import OutOfMemoryError

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.pressure import memory_used
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Role
from dd_crawler.urls import site_of

logger = logging.getLogger(__name__)

BATCH = 200  # keeps one script to a few milliseconds
_KNOWN_URLS = 50_000  # in each of two generations
_LONGEST_KNOWN = 300
_JOURNAL_CANDIDATES = 40_000
_MEASURE_AFTER = 500  # candidates, or a second, between two looks at Redis's memory
_ACCEPTED = ("queued", "waiting", "done")
Batch = list[tuple[Any, ...]]


class Intake:
    """Adds candidates for one process.

    A worker numbers its calls and keeps the latest. If Redis restarts or fails over without its
    last writes, the numbers show it, and the worker sends those candidates again.
    """

    def __init__(self, crawl: Crawl, options: CrawlOptions, worker: str | None = None) -> None:
        self.options = options
        self.dropped: Counter[str] = Counter()
        self.crawl = crawl
        self._worker = worker
        self._known: dict[str, int] = {}
        self._known_before: dict[str, int] = {}
        self._sites: LRUCache[str, bool] = LRUCache(100_000)
        self._epochs: dict[int, int] = {}
        self._serials: Counter[int] = Counter()
        self._journal: deque[tuple[int, int, bytes, int]] = deque()
        self._journal_size = 0
        self._lock = asyncio.Lock()
        self._warned_full_at = -1e9
        self._memory: TTLCache[int, float] = TTLCache(len(crawl.partitions), ttl=1)
        self._unmeasured = 0
        self._back_since = crawl.connection.back_since

    def unknown(self, urls: Iterable[str], depth: int) -> list[str]:
        """The URLs that the frontier is not known to have at this depth or less."""
        known, before, deeper = self._known, self._known_before, depth + 1
        return [u for u in urls if known.get(u, deeper) > depth and before.get(u, deeper) > depth]

    def remember(self, url: str, depth: int) -> None:
        if len(self._known) >= _KNOWN_URLS:
            self._known, self._known_before = {}, self._known
        if len(url) <= _LONGEST_KNOWN:
            self._known[url] = depth

    def forget(self) -> None:
        self._known, self._known_before = {}, {}

    async def add(
        self,
        candidates: Iterable[Candidate],
        on_unkept: Callable[[Candidate, str], None] = lambda candidate, verdict: None,
    ) -> list[tuple[Candidate, str]]:
        """Each candidate with its verdict, as in lua/add.lua, in no particular order.

        `on_unkept` hears of those that were turned away and that the frontier does not hold.
        """
        sited = [(site_of(candidate.url), candidate) for candidate in candidates]
        results: list[tuple[Candidate, str]] = []
        async with self._lock:
            if self.options.queue_max_domains:
                refused = await self._refused_sites(sited)
                results = [(c, "too_many_sites") for site, c in sited if site in refused]
                sited = [pair for pair in sited if pair[0] not in refused]
                for result in results:
                    on_unkept(*result)
            by_partition = defaultdict(list)
            for pair in sited:
                by_partition[self.crawl.partition_of(pair[0])].append(pair)
            for partition, pairs in by_partition.items():
                for start in range(0, len(pairs), BATCH):
                    batch = pairs[start : start + BATCH]
                    verdicts, unkept = await self._send(
                        partition, [codec.encode_candidate(*p) for p in batch]
                    )
                    results += zip((candidate for _, candidate in batch), verdicts, strict=True)
                    for position in unkept:
                        on_unkept(batch[position - 1][1], verdicts[position - 1])
            self._record(results)
        return results

    def _record(self, results: list[tuple[Candidate, str]]) -> None:
        # A capped queue drops URLs later, and they must be found again.
        capped = self.options.queue_max_urls or self.options.queue_max_urls_per_site
        for candidate, verdict in results:
            # Further links to a queued URL add to its evidence.
            passing = ("queued", "waiting") if capped or candidate.evidence else ()
            if verdict not in _ACCEPTED:
                self.dropped[verdict] += 1
            if verdict == "redis_full":
                self._warn_full()
            elif verdict not in passing and verdict != "queue_full" and not candidate.fingerprint:
                self.remember(candidate.url, candidate.depth)

    async def _refused_sites(self, sited: list[tuple[str, Candidate]]) -> set[str]:
        seeded = {site for site, candidate in sited if candidate.role is not Role.LINK}
        admitted = {site: self._sites.get(site) for site, _ in sited}
        asked = [s for s, is_in in admitted.items() if is_in is None or (s in seeded and not is_in)]
        for start in range(0, len(asked), BATCH):
            sites = asked[start : start + BATCH]
            answers = await self.crawl.run(
                "admit_sites",
                0,
                most=self.options.queue_max_domains,
                sites=[(site, site in seeded) for site in sites],
            )
            for site, answer in zip(sites, answers, strict=True):
                admitted[site] = self._sites[site] = answer
        return {site for site, is_in in admitted.items() if not is_in}

    async def _send(self, partition: int, batch: Batch) -> tuple[list[str], list[int]]:
        serial = self._serials[partition] + 1
        args: dict[str, Any] = {"worker": self._worker, "serial": serial}
        args["candidates"] = codec.columns(batch)
        args["memory_used"] = await self._memory_used(partition, len(batch))
        args["is_audited"] = len(self.crawl.partitions) > 1
        try:
            result = await self.crawl.run("add", partition, when_full=False, **args)
        except OutOfMemoryError:
            result = await self.crawl.run("add", partition, full=True, **args)
        self._serials[partition] = serial
        if self._worker:
            self._keep(partition, serial, batch)
            if result["adds"] < serial - 1:
                await self._replay(partition, result["adds"])
        return [verdict.decode() for verdict in result["verdicts"]], result["unkept"]

    async def _memory_used(self, partition: int, adding: int) -> float:
        self._unmeasured += adding
        if self._unmeasured > _MEASURE_AFTER:
            self._unmeasured = 0
            self._memory.clear()
        if (used := self._memory.get(partition)) is None:
            used = self._memory[partition] = await memory_used(self.crawl, partition)
        return used

    def _keep(self, partition: int, serial: int, batch: Batch) -> None:
        self._journal.append((partition, serial, codec.pack(batch), len(batch)))
        self._journal_size += len(batch)
        while self._journal_size > _JOURNAL_CANDIDATES:
            self._journal_size -= self._journal.popleft()[3]

    def serials(self) -> Counter[int]:
        return self._serials.copy()

    async def check(self, partition: int, progress: dict[str, Any], confirmed: int) -> bool:
        """Catch up with a partition, which had confirmed that serial before it was asked.

        True if candidates were sent again.
        """
        if self._epochs.get(partition) != progress["epoch"]:
            self._epochs[partition] = progress["epoch"]
            self.forget()
        if self._back_since != self.crawl.connection.back_since:
            self._back_since = self.crawl.connection.back_since
            self.forget()  # Redis may have lost the pages that were kept for links left out
        if progress["adds"] >= confirmed:
            return False
        async with self._lock:
            await self._replay(partition, progress["adds"])
        return True

    async def _replay(self, partition: int, kept: int) -> None:
        self.forget()
        self._sites.clear()
        lost = [entry[2] for entry in self._journal if entry[0] == partition and entry[1] > kept]
        for number, packed in enumerate(lost or [codec.pack([])], 1):
            await self.crawl.run(
                "add",
                partition,
                candidates=codec.columns(codec.unpack(packed)),
                worker=self._worker,
                serial=self._serials[partition],
                is_audited=len(self.crawl.partitions) > 1,
                is_replay=True,
                caught_up=number >= len(lost),
            )

    def _warn_full(self) -> None:
        if time.monotonic() - self._warned_full_at > 60:
            self._warned_full_at = time.monotonic()
            logger.warning(
                "Redis is at or near maxmemory, so the poorest links are held back. They are "
                "queued when there is room again"
            )
