"""The summary that a run prints at its end."""

import contextlib
import shlex
import sys

from rich.console import Console

from dd_crawler.control.account import full_account
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.overview import Overview
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.reports import tables
from dd_crawler.reports.files import write_report
from dd_crawler.reports.terminal import print_table
from dd_crawler.reports.wording import readable_host
from dd_crawler.runner.plan import Plan
from dd_crawler.worker.missing import ending_lines, stop_sentence

_TABLE_ROWS = 8
# A flag of `run` overrides -s, so the advice for these names the flag.
_FLAGS_BY_REASON = {
    "too_deep": "--unset depth, and no --depth",
    "site_full": "--max-pages-per-site 0",
    "denied": "--unset deny, and no --deny",
    "not_allowed": "--unset allow, and no --allow",
}


async def print_summary(
    plan: Plan,
    crawl: Crawl,
    options: CrawlOptions,
    before: Overview,
    after: Overview,
    *,
    has_failed: bool = False,
    refresh: str | None = None,
) -> None:
    """Write the report and print a summary. Both cover all the runs in the folder.

    `refresh` is "done" or "stopped" if this run was one.
    """
    name, max_pages = crawl.name, 0 if refresh == "stopped" else options.max_pages
    stopped = stop_sentence(max_pages, after)
    wanted = "--changes -o changes.jsonl" if refresh else "-o corpus.parquet"
    export = f"Corpus: dd-crawler export {shlex.quote(str(plan.folder))} {wanted}"
    if has_failed and not stopped:  # as when the last upload fails
        stopped = "Stopped by an error: the same command resumes."
    account = await full_account(crawl, after, max_pages, _FLAGS_BY_REASON)
    summary = write_report(plan.folder, account=account)
    console = Console(file=sys.stderr if plan.prints_urls else sys.stdout, highlight=False)
    with contextlib.suppress(OSError):  # the terminal may have hung up
        if summary.pages:
            print_table(tables.best_sites(summary, _TABLE_ROWS), console)
        if summary.best_pages:
            print_table(tables.best_pages(summary, _TABLE_ROWS), console)
        console.out(
            "",
            *account.figures.sentences(summary.sites.with_pages),
            *(f"{readable_host(site)}: {words}." for site, words in account.logins.items()),
            *([_refresh_figures(before, after)] if refresh else []),
            f"Items:  {plan.folder / '*_items.jl.gz'}",
            f"Report: {plan.folder / 'report.html'}",
            *([export] if after.items else []),
            *ending_lines(
                after, name, stopped, is_rerun=after.done == before.done, own_flags=_FLAGS_BY_REASON
            ),
            sep="\n",
        )


def _refresh_figures(before: Overview, after: Overview) -> str:
    counts = after.counts - before.counts
    unchanged = sum(n for name, n in counts.items() if name.startswith("outcome/not_modified"))
    new = after.items - before.items
    changed = max(0, counts["outcome/success"] - new)
    return f"This run: {unchanged:,} unchanged, {changed:,} changed, {new:,} new."
