"""What workers share through Redis: content hashes, and each site's log of observations."""

import asyncio
import contextlib
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgpack

from dd_crawler.dedup.rules import Observation, SiteRules
from dd_crawler.errors import UserError
from dd_crawler.frontier.codec import encode_candidate
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.records import Candidate

_ENOUGH = 64  # queries for one round trip
_LONGEST_WAIT = 2  # seconds, so that a worker can stop while Redis is away


@dataclass(slots=True)
class Query:
    """lua/dedup.lua describes the entries."""

    site: str
    rules: SiteRules  # brought up to date with the site's log
    entries: Sequence[tuple[Any, ...]] = ()
    observations: Sequence[Observation] = ()
    held: Sequence[Candidate] = ()  # links to hold as junk
    are_held: bool = False
    answers: list[bytes] | None = None  # for each entry, the earlier value or b""


@dataclass(slots=True)
class _Batch:
    queries: list[Query] = field(default_factory=list)
    answered: asyncio.Event = field(default_factory=asyncio.Event)


class DedupStore:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._overturned = crawl.key(0, "junk_overturned")
        self._next: _Batch | None = None
        self._sending = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def ask_soon(self, query: Query) -> list[bytes] | None:
        """Pages that are read at about the same time share a round trip. None if Redis is away."""
        if not (batch := self._next):
            batch = self._next = _Batch()
            task = asyncio.create_task(self._send(batch))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        batch.queries.append(query)
        await batch.answered.wait()
        return query.answers

    async def _send(self, batch: _Batch) -> None:
        timer = asyncio.get_running_loop().call_later(_LONGEST_WAIT, batch.answered.set)
        try:
            async with self._sending:
                gathered = 0
                while gathered < len(batch.queries) < _ENOUGH:  # replies are still being read
                    gathered = len(batch.queries)
                    await asyncio.sleep(0)
                    await asyncio.sleep(0)
                self._next = None
                with contextlib.suppress(UserError):  # the worker's loop meets it too, and stops
                    await self.ask(batch.queries)
        finally:
            timer.cancel()
            batch.answered.set()

    async def ask(self, queries: Sequence[Query]) -> None:
        by_partition = defaultdict(list)
        for query in queries:
            by_partition[self._crawl.partition_of(query.site)].append(query)
        for partition, part in by_partition.items():
            for start in range(0, len(part), BATCH):
                await self._ask_partition(partition, part[start : start + BATCH])

    async def _ask_partition(self, partition: int, queries: list[Query]) -> None:
        readers = {
            id(q.rules): (q.site, q.rules, q.rules.read, q.rules.overturned) for q in queries
        }
        added = [(q.site, msgpack.packb(seen)) for q in queries for seen in q.observations]
        answers, logs, are_held = await self._crawl.run(
            "dedup",
            partition,
            entries=[entry for query in queries for entry in query.entries],
            observations=added,
            held=[encode_candidate(q.site, link) for q in queries for link in q.held],
            logs=[(site, read) for site, _, read, _ in readers.values()],
        )
        for (site, rules, read, overturned), log in zip(readers.values(), logs, strict=True):
            for packed in log[rules.read - read :]:  # another call may have read on meanwhile
                rules.learn(Observation(*msgpack.unpackb(packed)))
            if rules.overturned > overturned and any(site == name for name, _ in added):
                await self.report_overturned(site)
        remaining = iter(answers)
        for query in queries:
            query.are_held = are_held
            query.answers = [next(remaining) for _ in query.entries]

    async def report_overturned(self, site: str) -> None:
        """Have the site's held URLs judged again, by whichever worker comes first."""
        await self._crawl.connection.write(
            "SADD", self._overturned, f"{site} {secrets.token_hex(4)}"
        )

    async def overturned(self) -> dict[bytes, str]:
        """The reports that wait, each with its site."""
        reports = await self._crawl.connection.read("SRANDMEMBER", self._overturned, 1000)
        return {report: report.decode().partition(" ")[0] for report in reports}

    async def clear_overturned(self, reports: Sequence[bytes]) -> None:
        await self._crawl.connection.write("SREM", self._overturned, *reports)
