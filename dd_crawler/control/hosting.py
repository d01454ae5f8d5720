"""Crawls that a server runs for its callers, each as one `run` in a child process.

A caller is not the operator. It gives seeds, a topic and a size, and never a file, a name or a
setting. Its seeds' hosts get no credentials, and must have public addresses.
"""

import asyncio
import re
import secrets
import shlex
import shutil
import time
from pathlib import Path
from typing import Any, Literal

from scrapy.settings import Settings

from dd_crawler.control.connecting import connected
from dd_crawler.control.documents import documents_after
from dd_crawler.control.hosted_settings import settings_for_run
from dd_crawler.control.seeding import checked_seeds, private_hosts
from dd_crawler.errors import UserError
from dd_crawler.frontier.choosing import is_crawl
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl, delete_crawl
from dd_crawler.frontier.overview import overview_of
from dd_crawler.library.background import BackgroundRun
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.redis import RedisOptions
from dd_crawler.options.serving import ServingOptions
from dd_crawler.reports.wording import counted, duration

Scope = Literal["hosts", "sites", "web"]
_NAME = re.compile(r"api-[0-9a-f]{8}")
_DEFAULT_PAGES = 100
_MOST_SEEDS = 100
_START_WAIT = 30  # seconds; a first topic may need longer, for its model's download
_POLL = 0.1


class BusyError(UserError):
    """There are too many crawls for one more."""


class HostedCrawls:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._options = ServingOptions.read(settings)
        self._redis = RedisOptions.read(settings)
        self._folder = Path(self._options.api_crawls_folder).expanduser().absolute()
        self._jobs: dict[str, _Job] = {}

    def state_of(self, name: str) -> Literal["running", "ended"] | None:
        """None if no caller started a crawl of this name."""
        if name in self._jobs:
            return "running" if self._jobs[name].is_running else "ended"
        return "ended" if _NAME.fullmatch(name) and (self._folder / name).is_dir() else None

    async def start(
        self, seeds: list[str], topic: str, max_pages: int | None, scope: Scope | None
    ) -> dict[str, Any]:
        """It returns once a worker has joined, so that bad input is an error here."""
        urls, most = checked_seeds(seeds, _MOST_SEEDS), self._options.api_max_pages
        max_pages = min(_DEFAULT_PAGES, most) if max_pages is None else max_pages
        if not 1 <= max_pages <= most:
            raise UserError(f"max_pages cannot be {max_pages}: give 1 to {most:,}")
        allowed = NetworkOptions.read(self._settings).allowed_networks
        if private := await private_hosts(urls, allowed):
            raise UserError(
                f"{min(private)} has a private address: give public seeds, or start the server "
                "with its network in ALLOWED_NETWORKS"
            )
        name = f"api-{secrets.token_hex(4)}"
        options = {
            "name": name,
            "output": self._folder / name,
            "topic": topic.strip() or None,
            "max_pages": max_pages,
            "scope": scope,
            "settings": settings_for_run(self._settings, name),
        }
        async with connected(self._redis) as connection:
            self._check_room()  # nothing is awaited from here until the crawl counts as running
            job = _Job(BackgroundRun(urls, options), self._options.api_max_seconds)
            self._jobs[name], deadline = job, time.monotonic() + _START_WAIT
            while job.is_running and not await _has_workers(connection, name):
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(_POLL)
            if job.has_failed_to_start:
                await self._remove(connection, name)
                raise UserError(job.problem)
        return {"crawl": name, "max_pages": max_pages}

    def _check_room(self) -> None:
        options = self._options
        if not options.api_max_running:
            raise UserError("This server starts no crawls: its API_MAX_RUNNING is 0")
        running = [name for name, job in self._jobs.items() if job.is_running]
        if len(running) >= options.api_max_running:
            raise BusyError(
                f"The limit is {counted(len(running), 'crawl')} at once: wait for, or stop, "
                f"{' or '.join(running)}"
            )
        folders = [path.name for path in self._folder.glob("api-*") if _NAME.fullmatch(path.name)]
        if len(kept := {*folders, *running}) >= options.api_max_crawls:
            raise BusyError(
                f"The limit is {counted(options.api_max_crawls, 'kept crawl')}: delete one of "
                f"{', '.join(sorted(kept)[:20])}"
            )

    async def stop(self, name: str) -> dict[str, Any]:
        """It returns once all that was fetched is stored."""
        self._require(name)
        if self.state_of(name) == "running":
            await self._jobs[name].stop()
        elif await self._is_running(name):
            raise UserError(f"Another process runs crawl {name!r}: stop it there, or pause it")
        return {"stopped": name}

    async def delete(self, name: str) -> dict[str, Any]:
        await self.stop(name)
        async with connected(self._redis) as connection:
            await self._remove(connection, name)
        return {"deleted": name}

    async def documents(
        self, name: str, cursor: str, limit: int, min_score: float, offset: int, max_chars: int
    ) -> dict[str, Any]:
        folder = self._require(name)
        is_running = await self._is_running(name)  # first, or its last pages could be missed
        documents, cursor, has_more = await asyncio.to_thread(
            documents_after, folder, cursor, limit, min_score, slice(offset, offset + max_chars)
        )
        return {
            "documents": documents,
            "cursor": cursor,
            "is_running": is_running,
            "is_done": not (is_running or has_more),
            "problem": self._problem_of(name),
        }

    def verdict_on(self, name: str, verdict: str) -> str:
        """The status's verdict, reworded for a crawl that nobody started with a command."""
        if not self.state_of(name):
            return verdict
        folder = shlex.quote(f"{self._options.api_crawls_folder}/{name}")
        resumable = verdict.replace("The same command", f"`dd-crawler run -o {folder}`")
        return self._problem_of(name) or resumable

    def _problem_of(self, name: str) -> str | None:
        """Why it failed or was cut short, if this process ran it."""
        return self._jobs[name].problem if name in self._jobs else None

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self._jobs.values()))

    def _require(self, name: str) -> Path:
        """An operator's own crawl may hold pages from behind a login, or from a private network."""
        if not self.state_of(name):
            raise UserError(
                f"No crawl named {name[:80]!r} was started through this server: give the name "
                "that starting one returned"
            )
        return self._folder / name

    async def _is_running(self, name: str) -> bool:
        if self.state_of(name) == "running":
            return True
        async with connected(self._redis) as connection:
            return await _has_workers(connection, name)

    async def _remove(self, connection: Connection, name: str) -> None:
        await delete_crawl(connection, name)
        await asyncio.to_thread(shutil.rmtree, self._folder / name, ignore_errors=True)
        self._jobs.pop(name, None)


async def _has_workers(connection: Connection, name: str) -> bool:
    if not await is_crawl(connection, name):
        return False
    return bool((await overview_of(await Crawl.find(connection, name))).workers)


class _Job:
    """Follows one run to its end, and stops it at the time limit."""

    def __init__(self, run: BackgroundRun, seconds: float) -> None:
        self.problem: str | None = None
        self._run = run
        self._task = asyncio.create_task(self._follow(seconds))

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    @property
    def has_failed_to_start(self) -> bool:
        return bool(self.problem and not self.is_running and not self._run.ending)

    async def stop(self) -> None:
        self._run.stop()
        await asyncio.shield(self._task)

    async def _follow(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        try:
            while not self._run.poll():
                if time.monotonic() > deadline and not self.problem:
                    self.problem = f"It was stopped at the time limit of {duration(seconds)}."
                    self._run.stop()
                await asyncio.sleep(_POLL)
        except (UserError, RuntimeError) as error:
            self.problem = str(error).splitlines()[-1]
        finally:
            await asyncio.to_thread(self._run.close)
