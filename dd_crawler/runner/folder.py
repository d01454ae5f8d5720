"""An output folder holds one crawl. Its `runs.jl` says which, with a line for each run."""

import contextlib
import fcntl
import filecmp
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dd_crawler.errors import UserError
from dd_crawler.export.runs import MODEL_FILE, RUNS
from dd_crawler.focus.options import TOPIC_ARGUMENTS, TOPIC_WORDS
from dd_crawler.frontier.choosing import is_crawl
from dd_crawler.frontier.connection import Connection, is_named
from dd_crawler.frontier.crawl import Crawl, delete_crawl
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.overview import OUTPUT_KEY, overview_of
from dd_crawler.options.redis import PRIVATE_REDIS, RedisOptions
from dd_crawler.runner.history import Run, record_run, redis_of
from dd_crawler.runner.plan import STORED_PAGES, Plan
from dd_crawler.runner.resuming import ResumedRun, resume
from dd_crawler.scope.seed_arguments import is_seed_file, seeds_in

NO_SEEDS = "There are no seeds: give URLs, or files that list them"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One run at a time. The lock ends with its process, and forked workers do not share it."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("ab") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise UserError(
                f"Another run is at work in {folder}: let it end, or choose another -o"
            ) from None
        yield


def gather_seeds(plan: Plan) -> str | None:
    """One file with all the seeds, which a worker that is restarted can read again."""
    if not plan.seeds:
        return None
    first = plan.seeds[0]
    is_rereadable = is_seed_file(first) and Path(first).is_file() and not first.startswith("/dev/")
    if len(plan.seeds) == 1 and is_rereadable:
        return str(Path(first).absolute())
    urls = seeds_in(plan.seeds)
    path = plan.folder / ".seeds.txt"
    with path.open("w", encoding="utf-8") as file:
        file.write("url\n")  # under a header, a comma is part of its URL
        file.writelines(f"{url}\n" for url in urls)
    return str(path.absolute())


async def connect(plan: Plan, redis: RedisOptions, parent: Run | None) -> tuple[Plan, Connection]:
    """A crawl in the private Redis of another working folder is resumed from that folder."""
    home = None if is_named(redis) else parent and parent.home
    if parent and home and home != Path.cwd() and (home / PRIVATE_REDIS).is_dir():
        if Path(PRIVATE_REDIS).is_dir():  # the working folder may be a copy of that one
            connection = await Connection.open(redis)
            if await _crawl_of(parent, connection):
                return plan, connection
            await connection.close()
        plan = replace(plan, folder=plan.folder.resolve())
        os.chdir(home)
    return plan, await Connection.open(redis)


async def open_crawl(
    plan: Plan, connection: Connection, name: str, redis: RedisOptions, parent: Run | None
) -> tuple[Crawl, ResumedRun]:
    """The folder's crawl, or else the one that is named, or else a new one. Records the run."""
    crawl = await _resumed(plan, connection, name, parent) if parent else None
    if plan.refreshes and not (parent and _has_results(plan.folder)):
        if not (plan.seeds or plan.topic):
            raise UserError(f"{plan.folder} has no crawl to refresh: give its folder with -o")
        plan = replace(plan, refreshes=False)  # so that one command serves for every run
    if parent and plan.refreshes and crawl is None:  # the folder is enough for a refresh
        _check_topic(plan, parent)
        spider = replace(plan, arguments=parent.arguments).spider
        crawl = await _new_crawl(connection, name or spider, redis.redis_partitions)
        if spider == "deepdeep":
            from dd_crawler.runner.topic import restore_model  # the models are slow to import

            await restore_model(plan, crawl)
        parent = replace(parent, shared_all=False)
        print(
            f"Redis has no crawl for {plan.folder}: rebuilding it from the items", file=sys.stderr
        )
    if parent and (crawl or not (plan.seeds or plan.topic)):
        plan = replace(plan, arguments=parent.arguments | plan.arguments)
    notices: list[str] = []
    if parent and crawl and plan.topic:
        from dd_crawler.runner.topic import follow_topic

        plan, notices = await follow_topic(plan, crawl, parent)
    if crawl is None:
        can_start = plan.seeds or "examples" in plan.topic  # examples may be URLs
        if name and await is_crawl(connection, name):
            await _check_joining(plan, await Crawl.find(connection, name))
        elif not can_start:
            raise UserError(NO_SEEDS)
        if parent:
            _archive_earlier_crawl(plan.folder, parent)
        parent = None
        if name:
            crawl = await Crawl.create(connection, name, redis.redis_partitions)
        else:
            crawl = await _new_crawl(connection, plan.spider, redis.redis_partitions)
    resumed = await resume(plan, crawl, parent)
    resumed.notices.extend(notices)
    home = None if is_named(redis) else Path.cwd()
    await record_run(resumed.plan, crawl, parent, resumed.settings, home, resumed.changes_since)
    await RedisKeyValueStore(crawl).put(OUTPUT_KEY, bytes(plan.folder.resolve()))
    return crawl, resumed


async def _check_joining(plan: Plan, crawl: Crawl) -> None:
    """Breadth-first workers would take a focused crawl's best pages, and score none of them."""
    if not plan.topic and (await overview_of(crawl)).counts["scored"]:
        raise UserError(
            f"Crawl {crawl.name!r} has a topic: give the same to join it, or choose another --name"
        )


async def _crawl_of(run: Run, connection: Connection) -> Crawl | None:
    if not await is_crawl(connection, run.crawl):
        return None
    crawl = await Crawl.find(connection, run.crawl)
    return crawl if crawl.id == run.crawl_id else None


async def _resumed(plan: Plan, connection: Connection, name: str, parent: Run) -> Crawl | None:
    """None if there is nothing to resume."""
    crawl = await _crawl_of(parent, connection)
    if crawl is None:
        is_elsewhere = parent.redis != redis_of(connection.where) and _has_results(plan.folder)
        if plan.refreshes or not is_elsewhere:
            return None
        raise UserError(
            f"{plan.folder} holds a crawl that is kept in Redis at {parent.redis}: give the same "
            "REDIS_URL, or choose another -o"
        )
    now = await overview_of(crawl)
    if plan.seeds and not (now.items or now.queued or now.leased or now.workers or now.paused):
        await delete_crawl(connection, crawl.name)  # it never got a page, as with a mistyped seed
        return None
    if name not in ("", crawl.name):
        raise UserError(f"{plan.folder} holds the crawl {crawl.name!r}: choose another -o")
    _check_topic(plan, parent)
    return crawl


def _check_topic(plan: Plan, parent: Run) -> None:
    kept = {key: value for key, value in parent.arguments.items() if key in TOPIC_ARGUMENTS}
    fixed = {key: v for key, v in plan.topic.items() if not (kept and key in TOPIC_WORDS)}
    if not all(_is_same(kept.get(key), value) for key, value in fixed.items()):
        topic = ", ".join(f"{key}={value!r}" for key, value in kept.items())
        raise UserError(
            f"{plan.folder} holds a crawl with {topic or 'no topic'}: leave the topic out to "
            "resume it, or choose another -o"
        )


def _is_same(kept: str | None, given: str) -> bool:
    """A file of the topic may have been moved or copied. Its path is absolute."""
    if kept == given or not (kept and given.startswith("/")):
        return kept == given
    try:
        return filecmp.cmp(kept, given, shallow=False)
    except OSError:
        return True  # the worker compares it with the crawl's model


def _has_results(folder: Path) -> bool:
    return any(path.stat().st_size for path in folder.glob("worker-*.log.jl"))


def _archive_earlier_crawl(folder: Path, parent: Run) -> None:
    """A crawl that starts over must not add to the files of the one before."""
    if not _has_results(folder):
        return
    earlier = folder / f"earlier-{parent.id}"
    earlier.mkdir(exist_ok=True)
    for pattern in ("worker-*", "report.html", RUNS, MODEL_FILE, STORED_PAGES):
        for path in list(folder.glob(pattern)):
            path.rename(earlier / path.name)
    print(f"Starting over; the earlier crawl's files are now in {earlier}", file=sys.stderr)


async def _new_crawl(connection: Connection, spider: str, partitions: int) -> Crawl:
    """Named after its spider, with a number if that name is taken."""
    number = 1
    while True:
        name = spider if number == 1 else f"{spider}-{number}"
        if not await is_crawl(connection, name):
            crawl = await Crawl.create(connection, name, partitions)
            if await RedisKeyValueStore(crawl).put_if_absent(OUTPUT_KEY, b""):  # two runs may race
                return crawl
        number += 1
