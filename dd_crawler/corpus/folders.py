"""What an output folder says beyond its items: its runs, and the pages that have gone."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from dd_crawler.errors import UserError
from dd_crawler.reports.logs import find_logs, read_log

_GONE = ("http_404", "http_410")


def runs_in(folder: Path) -> list[dict[str, Any]]:
    runs = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for line in (folder / "runs.jl").read_bytes().splitlines():
            with suppress(orjson.JSONDecodeError):  # torn by a kill
                runs.append(orjson.loads(line))
    return runs


def last_run_start(folders: list[Path]) -> float:
    starts = [runs[-1]["started"] for folder in folders if (runs := runs_in(folder))]
    if not starts:
        raise UserError("--changes needs to know the runs: give the folder that `run -o` named")
    return min(datetime.fromisoformat(start).timestamp() for start in starts)


def relevance_threshold(folder: Path) -> float | None:
    """The crawl's PAGE_RELEVANCY_THRESHOLD, if a run gave one."""
    given = (run["settings"].get("PAGE_RELEVANCY_THRESHOLD") for run in reversed(runs_in(folder)))
    return next((float(threshold) for threshold in given if threshold), None)


def gone_pages(folders: list[Path]) -> Iterator[tuple[str, float]]:
    """URLs of which their site said that there is no such page, and when."""
    for log in (log for folder in folders for log in find_logs(folder)):
        for lines, _ in read_log(log):
            yield from ((line.url, line.time) for line in lines if line.reason in _GONE)
