"""All that a report shows, from logs and, where `run` wrote them, from their folder."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from dd_crawler.export.runs import RunLine, read_runs
from dd_crawler.reports.account import Account, account_from_logs
from dd_crawler.reports.asked import threshold_in
from dd_crawler.reports.summary import EXAMPLES, Summary

ACCOUNT_FILE = "account.json"


@dataclass
class SavedAccount:
    """How the crawl stood as a run ended. It holds for as long as the logs are as they were."""

    log_sizes: dict[str, int]
    account: Account


@dataclass(frozen=True)
class Report:
    account: Account
    summary: Summary
    runs: list[RunLine]


def report_on(
    logs: list[Path], folder: Path, threshold: float | None = None, account: Account | None = None
) -> Report:
    """`threshold` replaces the crawl's own."""
    runs = read_runs(folder)
    summary = Summary(logs, threshold, threshold_in(runs))
    missing = summary.missing
    account = account or _saved_account(folder, summary.logs)
    if not account:
        counts = {reason: sum(g.count for g in groups) for reason, groups in missing.items()}
        account = account_from_logs(summary.figures, counts)
    elif threshold is not None:
        account.figures = replace(account.figures, scored=summary.scored, relevant=summary.relevant)
    for absence in account.absences:
        logged = [url for group in missing.get(absence.reason, ()) for url in group.examples]
        absence.examples = absence.examples or logged[:EXAMPLES]
    return Report(account, summary, runs)


def sizes_of(logs: list[Path]) -> dict[str, int]:
    return {log.name: log.stat().st_size for log in logs}


def _saved_account(folder: Path, logs: list[Path]) -> Account | None:
    with suppress(OSError, msgspec.DecodeError):  # the logs alone make a report too
        saved = msgspec.json.decode((folder / ACCOUNT_FILE).read_bytes(), type=SavedAccount)
        if saved.log_sizes == sizes_of(logs):
            return saved.account
    return None
