"""Commits finished leases in three steps: add their links, flush their items, and only then end
them in the frontier. That order is why no page is lost."""

import asyncio
import logging
import time
from collections.abc import Callable

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender
from dd_crawler.export.worker_totals import WorkerTotals
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.leases import Leases
from dd_crawler.frontier.overview import Overview, overview_of
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.output import OutputOptions
from dd_crawler.records import Candidate, Lease, Outcome
from dd_crawler.worker.releasing import Releaser
from dd_crawler.worker.runtime import Runtime

logger = logging.getLogger("dd_crawler")
_FLUSH_INTERVAL = 0.2
_MOST_UNFLUSHED = 2000


class Committer:
    def __init__(
        self, runtime: Runtime, intake: Intake, leases: Leases, wake: Callable[[], None]
    ) -> None:
        self.tally = WorkerTotals()
        self.held: set[Lease] = set()  # from its claim until the frontier has its end
        self.pending: list[Candidate] = []  # a spider's requests, added before their leases end
        self.found_lately: dict[str, Candidate] = {}  # by URL, since links were last added
        self.last_overview: Overview | None = None  # as the worker left
        self._has_added_pending = False
        self._runtime = runtime
        self._intake = intake
        self._leases = leases
        self._wake = wake
        self._done: list[Lease] = []
        self._unflushed: list[Lease] = []
        self._flushing: tuple[asyncio.Task[None], list[Lease]] | None = None
        self._flushed_at = 0.0
        runtime.hooks.append(Releaser(runtime.settings, intake.crawl, leases))
        path = runtime.settings.options(OutputOptions).response_log_file
        self._log = Appender(path, gzipped=path.endswith(".gz")) if path else None

    @property
    def is_behind(self) -> bool:
        return len(self._unflushed) > _MOST_UNFLUSHED

    def refuse_to_replace_items(self, since: float) -> None:
        """The pages of an earlier run are not fetched again, so `-O` would lose them."""
        for output in self._runtime.outputs:
            if isinstance(output, Appender) and output.replaces_from >= since:
                raise UserError(
                    f"-O would replace this crawl's items in {output.path}: name another file, "
                    "append to a .jl file with -o, or `reset` the crawl"
                )

    def complete(self, lease: Lease) -> None:
        lease.result.found += lease.result.also_found or ()
        self._done.append(lease)
        self._wake()

    async def advance(self, *, hurry: bool) -> float:
        """Take each lease as far as it can go now. Gives seconds until there is more to do."""
        if not self.tally.since or (self._leases.totals["paused"] and not self.held):
            self.tally.since = round(time.time(), 3)
        if self._done or self.pending:
            await self._add_links()
        if self._flushing and self._flushing[0].done():
            await self._finish()
        if self._flushing or not self._unflushed:
            return float("inf")
        wait = self._flushed_at + _FLUSH_INTERVAL - time.monotonic()
        if wait > 0 and not hurry:
            return wait
        self._flushing = asyncio.create_task(self._flush(self._unflushed)), self._unflushed
        self._flushing[0].add_done_callback(lambda _: self._wake())
        self._unflushed, self._flushed_at = [], time.monotonic()
        return float("inf")

    async def drain(self) -> None:
        while self._done or self.pending or self._unflushed or self._flushing:
            await self.advance(hurry=True)
            if self._flushing:
                await asyncio.wait([self._flushing[0]])
        self.last_overview = await overview_of(self._intake.crawl)

    async def _add_links(self) -> None:
        done, pending = self._done[:], self.pending[:]
        # Pages fetched together link to much the same. Where links carry evidence, each counts.
        unique: dict[object, Candidate] = {}
        for candidate in (*pending, *(found for lease in done for found in lease.result.found)):
            is_plain = not (candidate.evidence or candidate.extras or candidate.fingerprint)
            unique.setdefault(
                (candidate.url, candidate.depth) if is_plain else id(candidate), candidate
            )
        unkept: dict[str, str] = {}
        if unique:
            await self._intake.add(unique.values(), lambda c, why: unkept.update({c.url: why}))
        self.found_lately.clear()
        del self._done[: len(done)], self.pending[: len(pending)]
        self._has_added_pending |= bool(pending)  # they may have come from any of these pages
        serials = self._intake.serials() if len(self._intake.crawl.partitions) > 1 else None
        for lease in done:
            result = lease.result
            for candidate in result.found if unkept else ():
                if reason := unkept.pop(candidate.url, None):
                    result.left_out.setdefault(reason, []).append(candidate.url)
            if serials and (result.found or self._has_added_pending):
                result.relies_on = serials
            result.found, result.also_found = [], None
        self._unflushed += done
        for hooks in self._runtime.hooks:
            await hooks.on_links_added()

    async def _flush(self, leases: list[Lease]) -> None:
        for output in self._runtime.outputs[:]:
            await output.commit()
        threshold = self._runtime.settings.options(CrawlOptions).page_relevancy_threshold
        for lease in filter(_is_final, leases):
            self.tally.count(lease, threshold)
            if self._log:
                self._log.write_json(self.tally.log_line(lease, threshold))
            if not lease.candidate.parent and lease.result.outcome in (
                Outcome.FAILED,
                Outcome.SKIPPED,
            ):
                self._warn_of_seed(lease)
        if self._log:
            await self._log.commit()

    def _warn_of_seed(self, lease: Lease) -> None:
        if self.tally.ended <= 10:  # among a million seeds, some always fail
            result = lease.result
            logger.warning("Seed %s: %s (%s)", lease.candidate.url, result.outcome, result.reason)

    async def _finish(self) -> None:
        assert self._flushing
        flush, leases = self._flushing
        flush.result()
        await self._leases.finish(leases)
        self._flushing = None
        self.held.difference_update(leases)
        ended = list(filter(_is_final, leases))
        for hooks in self._runtime.hooks:
            hooks.on_leases_ended(ended)

    async def close(self) -> None:
        if self._log:
            await self._log.finish()


def _is_final(lease: Lease) -> bool:
    return lease.result.outcome is not None and lease.result.retry_in is None
