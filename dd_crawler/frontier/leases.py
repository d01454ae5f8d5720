"""Claiming, renewing and finishing a worker's leases."""

import asyncio
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dd_crawler.frontier import codec
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH, Intake
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.lock import Lock
from dd_crawler.records import Lease, Permit

_GRACE_AFTER_OUTAGE = 3  # seconds for other workers to come back before their leases are taken
_LONG_SILENCE = 10
_BUDGET_LOCK = "budget-lock"


@dataclass(slots=True)
class Claim:
    leases: list[Lease] = field(default_factory=list)
    permits: list[Permit] = field(default_factory=list)
    wait: float = math.inf  # seconds until a resting site or a retry is due
    drawn_from: list[tuple[str, float]] = field(default_factory=list)  # site and best priority


class Leases:
    """One worker's calls to the frontier. Only one of them may be under way at a time."""

    def __init__(self, crawl: Crawl, intake: Intake, worker: str) -> None:
        self.totals: Counter[str] = Counter()  # as of the last claim; see progress() in queue.lua
        self.lists_offers = False  # whether a Claim says what it was drawn from
        self._crawl = crawl
        self._intake = intake
        self._worker = worker
        self._offers: dict[int, list[tuple[str, float]]] = {}
        self._renewed_at = math.inf  # by the wall clock, which runs on during sleep

    async def claim(self, want: int, *, seeding: bool = False, takes_suspect: bool = True) -> Claim:
        budget = self._intake.options.max_pages
        if self.totals["refreshing"] and 0 < budget <= self.totals["items"]:
            return await self._claim(want, seeding, takes_suspect, is_at_limit=True)
        if not (want and budget and len(self._crawl.partitions) > 1):
            return await self._claim(want, seeding, takes_suspect)
        # Only claims raise items + leased, so under a lock their sum over partitions is exact.
        lock = Lock(RedisKeyValueStore(self._crawl), _BUDGET_LOCK)
        async with lock.held(wait=False) as is_ours:
            room = 0
            if is_ours:
                totals = await self.look()
                room = max(0, budget - totals["items"] - totals["leased"])
            claim = await self._claim(min(want, room), seeding, takes_suspect)
        # Another worker may have had the same room. The next heartbeat gives these leases back.
        return Claim(wait=0) if lock.lapsed else claim

    async def _claim(
        self, want: int, seeding: bool, takes_suspect: bool, is_at_limit: bool = False
    ) -> Claim:
        partitions = self._crawl.partitions
        quotas = self._quotas(want)
        suspects_from = random.choice(list(quotas) or [0]) if takes_suspect else None
        lists_offers = len(partitions) > 1 or self.lists_offers
        serials, asked_at = self._intake.serials(), time.monotonic()
        calls = [
            self._crawl.run(
                "claim",
                partition,
                worker=self._worker,
                want=quotas[partition],
                seed=random.getrandbits(30),
                seeding=seeding,
                is_at_limit=is_at_limit,
                takes_suspect=partition == suspects_from,
                lists_offers=lists_offers,
            )
            for partition in partitions
        ]
        results = await asyncio.gather(*calls) if len(calls) > 1 else [await calls[0]]
        claim = Claim()
        for partition, result in enumerate(results):
            for claimed in result["leases"]:
                lease, grant = codec.decode_lease(claimed)
                claim.leases.append(lease)
                if not lease.refusal:
                    claim.permits.append(
                        codec.decode_permit(lease.token, lease.site, grant, asked_at)
                    )
            claim.wait = min(claim.wait, result["wait"] / 1000)
            if lists_offers:
                claim.drawn_from += _pairs(result["drawn_from"])
                self._offers[partition] = _pairs(result["offers"])
                if result["offers"] and claim.leases and len(claim.leases) < want:
                    claim.wait = 0
        self.totals = await self._sum(results, serials)
        return claim

    def _quotas(self, want: int) -> Counter[int]:
        """Share a claim among partitions by softmax over the sites that each last had ready."""
        if len(self._crawl.partitions) == 1:
            return Counter({0: want})
        options = self._intake.options
        temperature = options.dd_balancing_temperature * options.dd_priority_multiplier
        race = sorted(
            (math.log(random.expovariate(1) + 1e-12) - priority / temperature, partition)
            for partition, offers in self._offers.items()
            for _, priority in offers
        )
        order = [partition for _, partition in race[:want]]
        if len(order) < want:  # any partition may have a site that is ready by now
            order += random.sample(self._crawl.partitions, len(self._crawl.partitions))
        return Counter(order[i % len(order)] for i in range(want))

    async def _sum(self, results: Sequence[dict[str, Any]], serials: Counter[int]) -> Counter[str]:
        totals: Counter[str] = Counter()
        for partition, result in enumerate(results):
            for name in ("queued", "leased", "awaited", "items", "ended", "seen", "paused"):
                totals[name] += result[name]
            totals["refreshing"] += result["refreshing"]
            totals["awaited"] += await self._intake.check(partition, result, serials[partition])
        return totals

    async def look(self) -> Counter[str]:
        serials = self._intake.serials()
        results = await self._crawl.run_everywhere("progress", worker=self._worker, top=0)
        return await self._sum(results, serials)

    async def is_finished(self) -> bool:
        """Whether the last claim found nothing queued or leased anywhere, and that still holds.

        Partitions are read one by one, so it takes two equal readings to rule out moving work.
        """
        totals = self.totals
        if totals["queued"] or totals["leased"] or totals["awaited"] or totals["paused"]:
            return False
        return await self.look() == totals

    async def sync_permits(
        self, changed: Sequence[Permit], wanted: Sequence[str]
    ) -> list[tuple[str, Permit | float]]:
        """Record permits that started or ended. Each wanted site gets one, or seconds to wait."""
        now = time.monotonic()
        asked: defaultdict[int, tuple[list[Any], list[str]]] = defaultdict(lambda: ([], []))
        for permit in changed:
            age = permit.started_at is not None and (now - permit.started_at) * 1000
            delay = permit.crawl_delay is not None and permit.crawl_delay * 1000
            moved_to = permit.moved_to or False
            told = (
                permit.token,
                age,
                permit.ended,
                permit.health,
                permit.pause * 1000,
                delay,
                moved_to,
            )
            asked[self._crawl.partition_of(permit.site)][0].append(told)
        for site in wanted:
            asked[self._crawl.partition_of(site)][1].append(site)
        answers: list[tuple[str, Permit | float]] = []
        for partition, (updates, sites) in asked.items():
            grants = await self._crawl.run(
                "sync_permits",
                partition,
                worker=self._worker,
                seed=random.getrandbits(30),
                updates=codec.columns(updates),
                wanted=sites,
            )
            for site, (token, detail) in zip(sites, grants, strict=True):
                granted = token and codec.decode_permit(token.decode(), site, detail, now)
                answers.append((site, granted or detail / 1000))
        return answers

    async def finish(self, leases: Iterable[Lease]) -> None:
        """End leases whose items are flushed and whose links are added."""
        by_partition = defaultdict(list)
        for lease in leases:
            by_partition[self._crawl.partition_of(lease.site)].append(codec.encode_result(lease))
        for partition, results in by_partition.items():
            for start in range(0, len(results), BATCH):
                batch = results[start : start + BATCH]
                await self._crawl.run("finish", partition, worker=self._worker, results=batch)

    async def renew(
        self,
        leases: Iterable[Lease],
        permits: Iterable[Permit],
        *,
        status: bytes | None = None,
        counts: Mapping[str, int] | None = None,
        leaving: bool = False,
    ) -> None:
        """Keep these, give back any others in this worker's name, and free lapsed workers' too."""
        held = [f"L{lease.token}" for lease in leases] + [f"T{permit.token}" for permit in permits]
        if time.time() - self._renewed_at > _LONG_SILENCE:  # if the machine slept, so did others
            self._crawl.connection.back_since = time.monotonic()
        self._renewed_at = time.time()
        reaps = time.monotonic() - self._crawl.connection.back_since > _GRACE_AFTER_OUTAGE
        for partition in self._crawl.partitions:
            told = {"status": status, "counts": counts or {}} if partition == 0 else {"counts": {}}
            args = {"worker": self._worker, "held": held, "reaps": reaps, "leaving": leaving}
            while await self._crawl.run("renew", partition, when_full=True, **args, **told):
                told = {"counts": {}}


def _pairs(flat: list[bytes]) -> list[tuple[str, float]]:
    return [(flat[i].decode(), float(flat[i + 1])) for i in range(0, len(flat), 2)]
