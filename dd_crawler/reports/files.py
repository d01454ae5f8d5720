"""Saving reports."""

from pathlib import Path

import orjson

from dd_crawler.drafts import draft_of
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
        with draft_of(folder / ACCOUNT_FILE) as draft:
            draft.write_bytes(orjson.dumps(SavedAccount(sizes, account)))
    with draft_of(folder / "report.html") as draft:
        draft.write_text(render(report, folder.resolve().name, top=12), encoding="utf-8")
    return report.summary


def write_charts(report: Report, base: Path, top: int) -> tuple[Path, Path]:
    """Saves the page as BASE.html, and the table of all sites as BASE.csv."""
    if base.suffix in (".html", ".csv"):
        base = base.with_suffix("")
    elif not base.name or base.name == "..":
        base /= "charts"
    page, table = Path(f"{base}.html"), Path(f"{base}.csv")
    with draft_of(page) as draft:
        draft.write_text(render(report, base.name, top), encoding="utf-8")
    with draft_of(table) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        report.summary.sites.write_csv(file)
    return page, table
