"""One run, from its plan to its summary."""

import asyncio
import contextlib
import errno
import importlib
import os
import signal
import sys
import time
from collections.abc import Iterator

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl, delete_crawl
from dd_crawler.frontier.history import current_speed
from dd_crawler.frontier.overview import overview_of, site_table
from dd_crawler.frontier.steering import declare_dead
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.declare import Source
from dd_crawler.options.output import OutputOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.reports.wording import counted
from dd_crawler.runner.display import ProgressDisplay
from dd_crawler.runner.folder import NO_SEEDS, connect, gather_seeds, locked, open_crawl
from dd_crawler.runner.history import forget_last_run, last_run
from dd_crawler.runner.listener import RunListener
from dd_crawler.runner.listing import UrlPrinter
from dd_crawler.runner.plan import Plan
from dd_crawler.runner.pool import WorkerPool, full_disk
from dd_crawler.runner.process import STOP_SIGNALS, STOP_TIMEOUT
from dd_crawler.runner.resuming import ResumedRun

_TICK = 0.05
# Seconds between checks, each of which is several calls to Redis.
_STATUS_INTERVAL = 1
_DISPLAY_INTERVAL = 0.25  # if the display waits for one
_WATCHED_LOGINS = 20
# Imported before the first fork, so that all workers share the time and the memory.
_SHARED_MODULES = ("dd_crawler.scheduler", "dd_crawler.fetch.http", "dd_crawler.spiders.base")


class NoPagesError(UserError):
    pass


async def run(plan: Plan, settings: Source, listener: RunListener) -> int:
    """Gives the exit status."""
    redis, name = RedisOptions.read(settings), CrawlOptions.read(settings).crawl_name
    try:
        if not (plan.seeds or plan.topic or name or plan.refreshes or plan.folder.exists()):
            raise UserError(NO_SEEDS)
        with locked(plan.folder):
            seed_file, parent = gather_seeds(plan), last_run(plan.folder)
            plan, connection = await connect(plan, redis, parent)
            try:
                crawl, resumed = await open_crawl(plan, connection, name, redis, parent)
                return await _Supervisor(resumed, crawl, seed_file, listener).run()
            finally:
                await connection.close()
    except OSError as error:
        place = error.filename or plan.folder
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UserError(full_disk(plan.folder, error)) from None
        raise UserError(f"Cannot use {place} ({error.strerror}): choose another -o") from None


class _Supervisor:
    def __init__(
        self, resumed: ResumedRun, crawl: Crawl, seed_file: str | None, listener: RunListener
    ) -> None:
        self._listener = listener
        self._plan = resumed.plan
        self._resumed = resumed
        self._notices = resumed.notices
        self._crawl = crawl
        self._options = CrawlOptions.read(resumed.settings)
        interval = OutputOptions.read(resumed.settings).progress_interval
        self._display = ProgressDisplay(self._options.max_pages, interval)
        self._pool = WorkerPool(self._plan, crawl.name, seed_file, self._warn)
        self._signals: list[int] = []
        self._has_joined = self._was_paused = False

    async def run(self) -> int:
        plan, pool = self._plan, self._pool
        self._listener.on_opened(self._crawl, plan.folder)
        if plan.accounts:
            from dd_crawler.login.credentials import add_accounts

            await add_accounts(self._crawl, list(plan.accounts), self._options)
        is_refresh = await self._prepare_refresh()
        before = await overview_of(self._crawl)
        printer = UrlPrinter(plan, before.items) if plan.prints_urls else None
        if printer and sys.stdout.isatty():
            self._display.drop_bar()
        if plan.workers > 1:
            for module in _SHARED_MODULES:
                importlib.import_module(module)
        with self._catching_signals():
            try:
                pool.start()
                await self._watch(printer, before.done)
            finally:
                pool.kill()
                self._display.drop_bar()
        if pool.error and not self._has_joined:
            forget_last_run(plan.folder)
            await self._delete_if_empty()
            raise pool.error
        self._print_notices()
        try:
            after = await overview_of(self._crawl)
            if plan.topic:
                from dd_crawler.runner.topic import save_final_model

                await save_final_model(plan, self._crawl)
            options = CrawlOptions.read(await self._crawl.shared_settings())
            refresh = None
            if is_refresh:
                from dd_crawler.runner.refreshing import end_refresh

                refresh = "stopped" if pool.is_stopping else "done"
                if not pool.is_stopping:
                    await end_refresh(plan, self._crawl, options)
            if self._listener.wants_report:
                # Importing NumPy starts a thread for each core, and they spin before they sleep.
                os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
                from dd_crawler.runner.ending import print_summary

                crawl, has_failed = self._crawl, bool(pool.error)
                await print_summary(
                    plan, crawl, options, before, after, has_failed=has_failed, refresh=refresh
                )
            await self._listener.on_ended(self._crawl, after)
        finally:
            if pool.error:  # it is the cause of any other
                raise pool.error
        if self._signals:
            return 128 + self._signals[0]
        if not after.items and not pool.is_stopping:
            raise NoPagesError(
                "No page could be crawled: check the seeds against the reasons above"
            )
        return 0

    async def _prepare_refresh(self) -> bool:
        """Says whether this run is a refresh."""
        resumed = self._resumed
        if resumed.starts_refresh:
            from dd_crawler.runner.refreshing import start_refresh

            self._display.say(f"Reading the pages that {self._plan.folder} holds")
            pages = await start_refresh(
                self._plan, self._crawl, self._options, resumed.changes_since
            )
            self._notices.append(f"Refreshing {counted(pages, 'page')}")
        elif resumed.resumes_refresh:
            self._notices.append("Resuming the refresh that was stopped")
        return resumed.starts_refresh or resumed.resumes_refresh

    def _warn(self, text: str) -> None:
        self._display.say(text)
        self._listener.on_warning(text)

    def _print_notices(self) -> None:
        """Not before a worker has accepted the settings."""
        while self._notices:
            self._display.say(self._notices.pop(0))

    async def _delete_if_empty(self) -> None:
        """A crawl left by bad input would use up a name, and make commands ask which is meant."""
        with contextlib.suppress(UserError):
            now = await overview_of(self._crawl)
            if not (self._options.crawl_name or now.done or now.queued or now.leased):
                await delete_crawl(self._crawl.connection, self._crawl.name)

    async def _watch(self, printer: UrlPrinter | None, done_before: int) -> None:
        pool, checked_at, deadline = self._pool, 0.0, None
        while len(pool):
            await asyncio.sleep(_TICK)
            pool.poll()
            if printer and not printer.print_new_pages():
                pool.stop()
            if pool.is_stopping and not deadline:
                deadline = time.monotonic() + STOP_TIMEOUT
                if self._signals and len(pool):
                    self._display.say("Stopping; Ctrl-C again does not wait for the workers")
            if len(self._signals) > 1 or (deadline and time.monotonic() > deadline):
                pool.kill()
            interval = _DISPLAY_INTERVAL if self._display.is_due else _STATUS_INTERVAL
            is_due = time.monotonic() - checked_at > interval
            with contextlib.suppress(UserError):  # the workers wait for Redis, and say so
                if is_due or not pool.is_steady or await self._is_joining():
                    checked_at = time.monotonic()
                    await self._check_status(done_before)

    async def _is_joining(self) -> bool:
        """One call to Redis, as it is asked at every tick while the first worker starts."""
        read, workers = self._crawl.connection.read, self._crawl.key(0, "workers")
        return not self._has_joined and bool(await read("EXISTS", workers))

    async def _check_status(self, done_before: int) -> None:
        now = await overview_of(self._crawl)
        for worker in self._pool.sync_with(list(now.workers)):
            await declare_dead(self._crawl, worker)
        # A worker with little to do may start and end between two checks.
        if (now.workers or now.done > done_before) and not self._has_joined:
            self._has_joined = True
            self._display.say(
                f"{'Resuming' if done_before else 'Running'} crawl {self._crawl.name!r} with "
                f"{counted(self._plan.workers, 'worker')}; `dd-crawler serve` shows it live"
            )
            self._print_notices()
        if now.paused and not self._was_paused:
            self._warn("The crawl is paused; `dd-crawler resume` lets it go on")
        self._was_paused = now.paused
        self._display.announce_logins(await site_table(self._crawl, "logins", _WATCHED_LOGINS))
        if self._display.is_due:
            self._display.show(now, await current_speed(self._crawl))

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Not through the event loop, which blocks while `--print-urls` waits for a reader."""

        def on_signal(number: int, _frame: object) -> None:
            self._signals.append(number)
            self._pool.stop()

        before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        for number, handler in before.items():
            if number != signal.SIGHUP or handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, on_signal)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
