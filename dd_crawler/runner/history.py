"""Recording a run in `runs.jl`, and reading back what the next run keeps of it."""

import os
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import orjson
from scrapy.settings import default_settings

from dd_crawler.export.appender import Appender
from dd_crawler.export.runs import FORMAT, RUNS, RunLine, read_runs
from dd_crawler.focus.options import MODEL_ARGUMENTS
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.persistence import declarations, is_followed
from dd_crawler.options.redis import PRIVATE_REDIS
from dd_crawler.runner.plan import Plan, absolute_arguments, absolute_settings
from dd_crawler.urls import without_password

HIDDEN = "***"


@dataclass(frozen=True)
class Run:
    """A folder's last run."""

    id: str
    crawl: str
    crawl_id: str
    redis: str
    home: Path | None  # the working folder, if its private Redis has the crawl
    arguments: dict[str, str]  # the spider's. Here and in `settings`, a value may be HIDDEN
    settings: dict[str, str]
    writes_warc: bool
    shared_all: bool  # under format 1, Redis got only some of the settings that workers follow


def last_run(folder: Path) -> Run | None:
    lines = read_runs(folder)
    if not lines:
        return None
    last = lines[-1]
    if last["format"] == 1:
        last = _upgraded([line for line in lines if line["crawl_id"] == last["crawl_id"]])
    return Run(
        *(last["id"], last["crawl"], last["crawl_id"], last["redis"]),
        Path(last["home"]) if last["home"] else None,
        last["topic"] | last["arguments"],
        last["settings"],
        last["warc"],
        shared_all=last["format"] > 1,
    )


def forget_last_run(folder: Path) -> None:
    """So that refused input is not kept. A first run's line stays, as it names the crawl."""
    lines = (folder / RUNS).read_bytes().splitlines(keepends=True)
    if orjson.loads(lines[-1])["parent"]:
        os.truncate(folder / RUNS, sum(map(len, lines[:-1])))


def _upgraded(lines: list[RunLine]) -> RunLine:
    """A line in format 1 has only what its own run was given, with paths as they were typed."""
    settings: dict[str, str] = {}
    for line in lines:
        if line["seeds"]:  # such a run lifted the limits that it left out
            shared = (name for name, field in declarations().items() if field.metadata["shared"])
            settings = {name: settings[name] for name in settings.keys() - shared}
        settings |= line["settings"]
    for name, value in settings.items():
        if f"//{HIDDEN}@" in value or f"password={HIDDEN}" in value:
            settings[name] = HIDDEN
    last = lines[-1]
    socket = Path(last["redis"])
    home = socket.parent.parent if socket.parent.name == PRIVATE_REDIS else None
    base = home if home and home.is_dir() else Path.cwd()
    known = {name: value for name, value in settings.items() if value != HIDDEN}
    return last | {
        "home": home,
        "topic": absolute_arguments(last["topic"], base),
        "arguments": {name: HIDDEN for name in last["arguments"] if name in MODEL_ARGUMENTS},
        "settings": settings | absolute_settings(known, base),
        "warc": any(line["warc"] for line in lines),
    }


def redis_of(crawl_at: str) -> str:
    """A connection's `where`, as it reads from any working folder."""
    return str(Path(crawl_at).resolve()) if "/" in crawl_at else crawl_at


def without_secrets(settings: dict[str, str]) -> dict[str, str]:
    return {name: value if _is_public(name, value) else HIDDEN for name, value in settings.items()}


def _is_public(name: str, value: str) -> bool:
    """A setting that neither we nor Scrapy know may be secret, as may Scrapy's text ones."""
    if is_followed(name):
        return True
    if declared := declarations().get(name):
        return not declared.metadata["secret"] and without_password(value) == value
    lists_components = name == "ADDONS" or hasattr(default_settings, f"{name}_BASE")
    return lists_components or isinstance(getattr(default_settings, name, None), int | float)


async def record_run(
    plan: Plan,
    crawl: Crawl,
    parent: Run | None,
    settings: dict[str, str],
    home: Path | None,
    changes_since: float,
) -> None:
    now = datetime.now(UTC)
    runs = Appender(plan.folder / RUNS)
    line = {
        "format": FORMAT,
        "id": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        "parent": parent and parent.id,
        "started": now.isoformat(timespec="seconds"),
        "changes_since": changes_since,
        "crawl": crawl.name,
        "crawl_id": crawl.id,
        "redis": redis_of(crawl.connection.where),
        "home": home and str(home),
        "spider": plan.spider,
        "seeds": [without_password(seed) for seed in plan.seeds],
        "topic": plan.topic,
        "arguments": {
            name: value
            for name, value in plan.arguments.items()
            if name in MODEL_ARGUMENTS and name not in plan.topic
        },
        "workers": plan.workers,
        "warc": bool(plan.writes_warc),
        "settings": without_secrets(settings),
    }
    runs.write_json(line)
    await runs.finish()
