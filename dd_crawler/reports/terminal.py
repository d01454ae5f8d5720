"""A summary as text, with its charts drawn in block characters."""

import math
from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from dd_crawler.reports import tables
from dd_crawler.reports.report import Report
from dd_crawler.reports.timeline import PAGES
from dd_crawler.reports.wording import duration, percent, rate

_BLOCKS = " ▁▂▃▄▅▆▇█"
_CHART_LINES = 5


def print_report(report: Report, console: Console, top: int, *, charts: bool) -> None:
    """`top` bounds the rows of the table by site."""
    summary, account = report.summary, report.account
    console.out(*account.figures.sentences(summary.sites.with_pages), sep="\n", highlight=False)
    if summary.scored:
        mean = summary.total_score / summary.scored
        scores = f"A page is relevant from {summary.threshold:g} up; the mean score is {mean:.3f}."
        console.print(Text(scores))
    console.print(Text(account.verdict))
    timeline = summary.timeline
    if charts and timeline.seconds and not console.options.ascii_only:
        _print_chart(console, "Pages a second", timeline.rate(PAGES), timeline.seconds, rate)
        if summary.scored:
            harvest = timeline.harvest(so_far=False)
            _print_chart(console, "Harvest", harvest, timeline.seconds, percent)
    print_table(tables.workers(summary), console)
    print_table(tables.best_sites(summary, top), console)
    print_table(tables.outcomes(summary, 15), console)


def print_table(table: tables.Table, console: Console) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        if column[0] == ">":
            shown.add_column(column[1:], justify="right", no_wrap=True)
        else:
            shown.add_column(column, overflow="fold")
    for row in table.rows:
        shown.add_row(*map(_text, row))
    console.print(Text(f"\n{table.title}", "bold"), shown, sep="\n")


def _text(cell: str) -> Text:
    """As Text, a crawled "[red]" is not markup."""
    if isinstance(cell, tables.Link) and cell.heading:
        return Text.assemble(f"{cell.heading}\n", (cell, "dim"))
    return Text(cell)


def _print_chart(
    console: Console,
    title: str,
    values: Sequence[float],
    seconds: float,
    show: Callable[[float], str],
) -> None:
    values = [0 if math.isnan(value) else value for value in values]
    highest = max(values) or 1
    width = max(20, min(80, console.width - 10))
    # Each column is the mean of the steps under it.
    edges = [n * len(values) // width for n in range(width + 1)]
    spans = [values[edges[n] : max(edges[n + 1], edges[n] + 1)] for n in range(width)]
    eighths = [round(sum(span) / len(span) / highest * _CHART_LINES * 8) for span in spans]
    console.print(Text(f"\n{title}", "bold"))
    for line in reversed(range(_CHART_LINES)):
        label = {_CHART_LINES - 1: show(highest), 0: show(0)}.get(line, "")
        blocks = "".join(_BLOCKS[max(0, min(8, height - line * 8))] for height in eighths)
        console.print(Text.assemble(f"{label:>7} │", (blocks, "cyan")))
    console.print(Text(f"{'':9}0{duration(seconds):>{width - 1}}"))
