"""Saving reports."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import orjson

from dd_crawler.errors import UserError
from dd_crawler.reports.account import Account
from dd_crawler.reports.html import render
from dd_crawler.reports.logs import find_logs
from dd_crawler.reports.report import ACCOUNT_FILE, Report, SavedAccount, report_on, sizes_of
from dd_crawler.reports.summary import Summary


def write_report(
    folder: Path, threshold: float | None = None, account: Account | None = None
) -> Summary:
    """Makes `report.html` in the folder from its `*.log.jl`, of which there may be none.

    `threshold` replaces the crawl's own. `account` is saved too, for later reports.
    """
    logs = find_logs(folder)
    sizes = sizes_of(logs)
    report = report_on(logs, folder, threshold, account)
    if account:
        with _replacing(folder / ACCOUNT_FILE) as file:
            file.write(orjson.dumps(SavedAccount(sizes, account)).decode())
    with _replacing(folder / "report.html") as file:
        file.write(render(report, folder.resolve().name, top=12))
    return report.summary


def write_charts(report: Report, base: Path, top: int) -> tuple[Path, Path]:
    """Saves the page as BASE.html, and the table of all sites as BASE.csv."""
    if base.suffix in (".html", ".csv"):
        base = base.with_suffix("")
    elif not base.name or base.name == "..":
        base /= "charts"
    page, table = Path(f"{base}.html"), Path(f"{base}.csv")
    with _replacing(page) as file:
        file.write(render(report, base.name, top))
    with _replacing(table) as file:
        report.summary.sites.write_csv(file)
    return page, table


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """The old file stays until the new one is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error.strerror}): choose another path") from None
