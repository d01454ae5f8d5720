"""A worker's loop: commit finished leases, then claim what can start soon."""

import asyncio
import contextlib
import logging
import os
import secrets
import socket
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Self

import orjson

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.leases import Claim, Leases
from dd_crawler.frontier.start_urls import StartUrls
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.output import OutputOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.records import Lease, Outcome
from dd_crawler.scope.links import LinkFilter
from dd_crawler.worker.capacity import Capacity
from dd_crawler.worker.committer import Committer
from dd_crawler.worker.permits import Permits
from dd_crawler.worker.runtime import Runtime
from dd_crawler.worker.seeding import add_seeds, take_start_urls
from dd_crawler.worker.settings_keeper import SettingsKeeper

logger = logging.getLogger("dd_crawler")

_POLL = 0.05  # other workers may queue URLs at any time
_GATHER = 0.01  # results that arrive this close together share a round trip
_FIRST_SEEDS_WAIT = 5  # workers that are started together come up in any order
_LEAVE_TIMEOUT = 8
_SUSPECT_LAPSES = 2  # as in claim.lua


class Worker:
    def __init__(self, runtime: Runtime, crawl: Crawl) -> None:
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.crawl = crawl
        self.kv = RedisKeyValueStore(crawl)
        self.ready: deque[Lease] = deque()  # claimed, and waiting for the engine to take them
        self.counts: Counter[str] = Counter()  # not yet added to the crawl's
        self.end_reason: str | None = None  # set while the crawl has nothing more for this worker
        self.ended_at_join = 0
        self.accepts_work = True
        self.idle_for = 0.0  # seconds until a site or a retry is due, if nothing is in progress
        self.started = time.time()
        self.intake = Intake(crawl, runtime.settings.options(CrawlOptions), self.id)
        self.leases = Leases(crawl, self.intake, self.id)
        self.permits = Permits(crawl, self.leases, self.wake)
        self.committer = Committer(runtime, self.intake, self.leases, self.wake)
        self._runtime = runtime
        self._capacity = Capacity(runtime, self.permits)
        self._settings_keeper = SettingsKeeper(runtime, crawl)
        self._is_at_work = False
        self._woken = asyncio.Event()
        self._seeding: asyncio.Task[object] | None = None
        self._start_urls: StartUrls | None = None
        self._shared: dict[str, object] | None = None
        self._has_seeds = False
        self._claimed_nothing = True
        self._claimed_at = self._renewed_at = 0.0
        self._idle_since: float | None = None
        path = runtime.settings.options(OutputOptions).queue_scores_log
        self._scores_log = Appender(path, gzipped=True) if path else None
        if self._scores_log:
            self.leases.lists_offers = True
            runtime.outputs.append(self._scores_log)

    @classmethod
    async def join(cls, runtime: Runtime, spider_name: str) -> Self:
        redis = runtime.settings.options(RedisOptions)
        connection = await Connection.open(redis)
        try:
            name = runtime.settings.options(CrawlOptions).crawl_name or spider_name
            worker = cls(runtime, await Crawl.create(connection, name, redis.redis_partitions))
        except BaseException:
            await connection.close()
            raise
        connection.waits_out_outages = True
        return worker

    async def begin(self, seeds: Iterable[str] | None, start_urls_key: str | None) -> None:
        self._has_seeds = seeds is not None
        totals = await self.leases.look()
        is_resuming = totals["seen"] > 0
        if not is_resuming:  # others must find the settings before any URL
            await self._settings_keeper.store()
        await self._follow_shared_settings()
        self.ended_at_join = totals["ended"]
        if totals["items"] and not self._runtime.settings.options(CrawlOptions).recrawl_after:
            self.committer.refuse_to_replace_items(since=self.crawl.started)
        if is_resuming:  # only now, as a worker that is refused must change nothing
            for line in await self._settings_keeper.store():
                logger.info("%s", line)
        if start_urls_key:
            self._start_urls = StartUrls(self.crawl.connection, start_urls_key)
        if seeds is not None:
            self._start_seeding(asyncio.create_task(add_seeds(self.intake, seeds)))

    def wake(self) -> None:
        self._woken.set()

    def complete(self, lease: Lease) -> None:
        """The engine is done with a lease, whatever its result is."""
        self._capacity.leave(lease)
        if lease.result.status is None:
            self.permits.drop_one_spare(lease.site)
        self.committer.complete(lease)

    async def run(self, is_starting: Callable[[], bool], tell_engine: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._woken.clear()
            began = time.monotonic()
            wait = await self._step(is_starting())
            if self.ready or self.end_reason:
                tell_engine()
            timer = loop.call_later(wait, self.wake)
            await self._woken.wait()
            while self._capacity.in_progress and time.monotonic() - began < _GATHER:
                self._woken.clear()
                timer.cancel()
                timer = loop.call_later(_GATHER - (time.monotonic() - began), self.wake)
                await self._woken.wait()
            timer.cancel()

    async def _step(self, is_starting: bool) -> float:
        """One round with Redis. Gives the seconds after which the next is due at the latest."""
        is_starved = not self._capacity.in_progress and self._claimed_nothing
        wait = await self.committer.advance(hurry=is_starved)
        wait = min(wait, await self.permits.sync())
        options = self._runtime.settings.options(CrawlOptions)
        if time.monotonic() - self._renewed_at > min(1, options.lease_timeout / 4):
            await self._heartbeat()
        if self._seeding and self._seeding.done():
            self._seeding.result()
            self._seeding = None
        # A worker without seeds must see the crawl's settings before it takes its first URL.
        knows_crawl = self._has_seeds or self.leases.totals["seen"] > 0
        takes_work = self.accepts_work and knows_crawl and not self.committer.is_behind
        want = min(self._capacity.room(), options.queue_batch_size) if takes_work else 0
        is_full = not want and self._capacity.in_progress
        if is_full and (due := self._claimed_at + _POLL - time.monotonic()) > 0:
            return min(wait, due)  # a claim of nothing would only bring the crawl's totals
        self._claimed_at = time.monotonic()
        was_paused = self.leases.totals["paused"]
        claim = await self.leases.claim(
            want,
            seeding=bool(self._seeding or self.committer.pending or is_starting),
            takes_suspect=all(
                lease.lapses < _SUSPECT_LAPSES for lease in self._capacity.in_progress
            ),
        )
        if claim.leases:
            if was_paused:  # a ban that was made in the pause holds from the first request
                await self._follow_shared_settings()
            for hooks in self._runtime.hooks:
                await hooks.on_claimed(claim.leases)
        self._receive(claim)
        self.idle_for = 0 if self._capacity.in_progress else claim.wait
        if not knows_crawl and self.leases.totals["seen"]:
            await self._follow_shared_settings()
            return 0
        self.end_reason = None if self.committer.held else await self._end_reason(options)
        if claim.leases and len(claim.leases) == want:
            return 0
        return min(wait, _POLL, max(claim.wait, 0.002) if want else _POLL)

    def _receive(self, claim: Claim) -> None:
        self._claimed_nothing = not claim.leases
        for permit in claim.permits:
            self.permits.receive(permit)
        for lease in claim.leases:
            self._idle_since, self._is_at_work = None, True
            self.committer.held.add(lease)
            if _is_refused(self._runtime.settings.link_filter, lease):
                if not lease.refusal:  # it came with a permit
                    self.permits.drop_one_spare(lease.site)
                self.committer.complete(lease)
            else:
                self._capacity.enter(lease)
                self.ready.append(lease)
        if self._scores_log and claim.leases:
            multiplier = self.intake.options.dd_priority_multiplier
            line = {
                "timestamp": time.time(),
                "available_queues": [site for site, _ in claim.drawn_from],
                "scores": [priority / multiplier for _, priority in claim.drawn_from],
                "queues": [lease.site for lease in claim.leases],
            }
            self._scores_log.write_json(line)

    async def _end_reason(self, options: CrawlOptions) -> str | None:
        totals = self.leases.totals
        if 0 < options.max_pages <= totals["items"] and not (self._seeding or totals["refreshing"]):
            await self._run_heartbeat_hooks()
            return "max_pages"
        if (
            not await self.leases.is_finished()
            or await self._look_for_start_urls()
            or await self._run_heartbeat_hooks()
        ):
            self._idle_since = None
            return None
        self._idle_since = self._idle_since or time.monotonic()
        max_idle = options.scheduler_idle_before_close or (
            0 if totals["seen"] else _FIRST_SEEDS_WAIT
        )
        if time.monotonic() - self._idle_since < max_idle:
            return None
        return "finished" if totals["seen"] else "no_seeds"

    async def _look_for_start_urls(self) -> bool:
        if self._start_urls and not self._seeding and await self._start_urls.peek():
            self._start_seeding(asyncio.create_task(take_start_urls(self.intake, self._start_urls)))
        return self._seeding is not None

    def _start_seeding(self, task: asyncio.Task[object]) -> None:
        self._seeding = task
        task.add_done_callback(lambda _: self.wake())

    async def _heartbeat(self, *, leaving: bool = False) -> None:
        self._renewed_at = time.monotonic()
        tally = self.committer.tally
        status = {"started": self.started, "done": tally.ended, "items": tally.items}
        status |= {"relevant": tally.relevant, "in_progress": len(self._capacity.in_progress)}
        counts, self.counts = self.counts, Counter()
        counts.update({f"dropped/{reason}": n for reason, n in self.intake.dropped.items()})
        self.intake.dropped.clear()
        for name, amount in counts.items():
            self._runtime.crawler.stats.inc_value(f"dd/{name}", amount)
        await self.leases.renew(
            () if leaving else self.committer.held,
            () if leaving else self.permits.held,
            status=orjson.dumps(status),
            counts=counts,
            leaving=leaving,
        )
        if not leaving:
            await self._follow_shared_settings()
            await self._look_for_start_urls()

    async def _follow_shared_settings(self) -> None:
        shared = self._settings_keeper.without_unset(await self.crawl.shared_settings())
        if shared != self._shared:
            self._settings_keeper.check(shared, is_at_work=self._is_at_work)
            self._shared = shared
            self._runtime.settings.inherit(shared)
            self._runtime.http.obey(self._runtime.settings.options(NetworkOptions))
            self.crawl.obey(self._runtime.settings)
            self.intake.options = self._runtime.settings.options(CrawlOptions)
            self.intake.forget()
        await self._run_heartbeat_hooks()

    async def _run_heartbeat_hooks(self) -> bool:
        return any([await hooks.on_heartbeat() for hooks in self._runtime.hooks])

    async def leave(self) -> None:
        """Flush, end the leases that are done, and give the others back."""
        if self._seeding:
            self._seeding.cancel()
        try:
            async with asyncio.timeout(_LEAVE_TIMEOUT):
                try:
                    await self.committer.drain()
                except UserError as error:
                    self._runtime.shutdown.record_error(error)
                await self.permits.sync()
                # The last chance to notice lost writes: leaving clears this worker's count of them.
                self.leases.totals = await self.leases.look()
                self.leases.totals["queued"] += len(self.committer.held)
                await self._heartbeat(leaving=True)
        except TimeoutError:
            raise UserError(
                "Redis did not answer as this worker stopped: once it is back, run the same "
                "command to resume"
            ) from None
        finally:
            with contextlib.suppress(UserError):  # a failed write has been reported already
                await self.committer.close()
                if self._scores_log:
                    await self._scores_log.finish()


def _is_refused(links: LinkFilter, lease: Lease) -> bool:
    """End a lease that is not to be fetched: the rules may have changed since it was queued."""
    candidate, reason = lease.candidate, lease.refusal
    reason = reason or links.ban(candidate.url)
    if not reason and candidate.parent and "request" not in (candidate.extras or ()):
        reason = links.refusal(candidate.url)
    if not reason:
        return lease.result.outcome is not None
    has_failed = reason in ("site_dead", "kills_workers")
    lease.result.end(Outcome.FAILED if has_failed else Outcome.SKIPPED, reason)
    return True
