"""An output folder holds one crawl. Its `runs.jl` says which, with a line for each run."""

import secrets
import sys
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from dd_crawler.errors import UserError
from dd_crawler.export.appender import Appender
from dd_crawler.frontier.choosing import is_crawl
from dd_crawler.frontier.connection import Connection
from dd_crawler.frontier.crawl import Crawl, delete_crawl
from dd_crawler.frontier.notes import RedisNotes
from dd_crawler.frontier.overview import OUTPUT_NOTE, overview_of
from dd_crawler.options import topics
from dd_crawler.runner.plan import Plan
from dd_crawler.scope.seed_arguments import is_seed_file, seeds_in
from dd_crawler.urls import without_password

_FORMAT = 1
_RUNS = "runs.jl"
_HIDDEN = "***"
Record = dict[str, Any]


def with_last_topic(plan: Plan) -> Plan:
    """A run that is given neither seeds nor a topic goes on with its folder's topic."""
    parent = None if plan.seeds or plan.topic else _last_run(plan.folder)
    return replace(plan, arguments=plan.arguments | parent["topic"]) if parent else plan


def gather_seeds(plan: Plan) -> str | None:
    """One file with all the seeds, which a worker that is restarted can read again."""
    if not plan.seeds:
        return None
    first = plan.seeds[0]
    is_lasting = is_seed_file(first) and Path(first).is_file() and not first.startswith("/dev/")
    if len(plan.seeds) == 1 and is_lasting:
        return first
    urls = seeds_in(plan.seeds)
    plan.folder.mkdir(parents=True, exist_ok=True)
    path = plan.folder / ".seeds.txt"
    with path.open("w", encoding="utf-8") as file:
        file.write("url\n")  # under a header, a comma is part of its URL
        file.writelines(f"{url}\n" for url in urls)
    return str(path)


async def open_crawl(plan: Plan, connection: Connection, name: str, partitions: int) -> Crawl:
    """The folder's crawl, or else the one that is named, or else a new one. Records the run."""
    parent = _last_run(plan.folder)
    crawl = await _resumed(plan, connection, name, parent) if parent else None
    if crawl is None:
        can_start = plan.seeds or "examples" in plan.topic  # examples may be URLs
        if name and await is_crawl(connection, name):
            await _check_joining(plan, await Crawl.find(connection, name))
        elif not can_start:
            raise UserError("There are no seeds: give URLs, or files that list them")
        if parent:
            _set_aside(plan.folder, parent)
        parent = None
        if name:
            crawl = await Crawl.create(connection, name, partitions)
        else:
            crawl = await _new_crawl(connection, plan.spider, partitions)
    runs = Appender(plan.folder / _RUNS)
    runs.write_json(_record(plan, crawl, parent))
    await runs.finish()
    await RedisNotes(crawl).put(OUTPUT_NOTE, bytes(plan.folder.resolve()))
    return crawl


async def _check_joining(plan: Plan, crawl: Crawl) -> None:
    """Breadth-first workers would take a focused crawl's best pages, and score none of them."""
    if not plan.topic and (await overview_of(crawl)).counts["scored"]:
        raise UserError(
            f"Crawl {crawl.name!r} has a topic: give the same to join it, or choose another --name"
        )


def _last_run(folder: Path) -> Record | None:
    path = folder / _RUNS
    lines = path.read_bytes().splitlines() if path.exists() else []
    for line in reversed(lines):
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:  # torn by a kill
            continue
        if not isinstance(record, dict) or record.get("format") != _FORMAT:
            raise UserError(
                f"{path} is not in format {_FORMAT}: upgrade dd-crawler, or choose another -o"
            )
        return record
    return None


async def _resumed(plan: Plan, connection: Connection, name: str, parent: Record) -> Crawl | None:
    """None if there is nothing to resume."""
    crawl = None
    if await is_crawl(connection, parent["crawl"]):
        crawl = await Crawl.find(connection, parent["crawl"])
    if crawl is None or crawl.id != parent["crawl_id"]:
        if parent["redis"] == _redis_of(connection) or not _has_results(plan.folder):
            return None
        raise UserError(
            f"{plan.folder} holds a crawl that is kept in Redis at {parent['redis']}: run from the "
            "same folder and with the same REDIS_URL, or choose another -o"
        )
    now = await overview_of(crawl)
    if plan.seeds and not (now.items or now.queued or now.leased or now.workers or now.paused):
        await delete_crawl(connection, crawl.name)  # a false start, as with a mistyped seed
        return None
    if name not in ("", crawl.name):
        raise UserError(f"{plan.folder} holds the crawl {crawl.name!r}: choose another -o")
    if parent["topic"] != plan.topic:
        topic = ", ".join(f"{key}={value!r}" for key, value in parent["topic"].items())
        raise UserError(
            f"{plan.folder} holds a crawl with {topic or 'no topic'}: give the same to resume it, "
            "or choose another -o"
        )
    return crawl


def _has_results(folder: Path) -> bool:
    return any(path.stat().st_size for path in folder.glob("worker-*.log.jl"))


def _set_aside(folder: Path, parent: Record) -> None:
    """A crawl that starts over must not add to the files of the one before."""
    if not _has_results(folder):
        return
    earlier = folder / f"earlier-{parent['id']}"
    earlier.mkdir(exist_ok=True)
    for pattern in ("worker-*", "report.html", _RUNS):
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
            if await RedisNotes(crawl).put_if_absent(OUTPUT_NOTE, b""):  # two runs may race
                return crawl
        number += 1


def _redis_of(connection: Connection) -> str:
    is_socket = "/" in connection.where
    return str(Path(connection.where).resolve()) if is_socket else connection.where


def _record(plan: Plan, crawl: Crawl, parent: Record | None) -> Record:
    """A value is shown only if its setting is declared, and not as a secret."""
    public = {f.name.upper() for t in topics() for f in fields(t) if not f.metadata["secret"]}
    now = datetime.now(UTC)
    return {
        "format": _FORMAT,
        "id": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        "parent": parent and parent["id"],
        "started": now.isoformat(timespec="seconds"),
        "crawl": crawl.name,
        "crawl_id": crawl.id,
        "redis": _redis_of(crawl.connection),
        "spider": plan.spider,
        "seeds": [without_password(seed) for seed in plan.seeds],
        "topic": plan.topic,
        "arguments": sorted(plan.arguments.keys() - plan.topic.keys()),
        "workers": plan.workers,
        "warc": plan.writes_warc,
        "settings": {
            name: without_password(value) if name in public else _HIDDEN
            for name, value in plan.settings.items()
        },
    }
