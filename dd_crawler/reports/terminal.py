"""A summary as text, with its charts drawn in block characters."""

import math
from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from dd_crawler.reports import tables
from dd_crawler.reports.summary import Summary
from dd_crawler.reports.timeline import PAGES
from dd_crawler.reports.wording import counted, duration, rate, share

_BLOCKS = " ▁▂▃▄▅▆▇█"
_CHART_LINES = 5


def print_summary(summary: Summary, console: Console, top: int, *, charts: bool) -> None:
    """`top` bounds the rows of the table by site."""
    console.print(
        Text(
            f"{counted(summary.pages, 'page')} from {counted(len(summary.sites), 'site')} in "
            f"{duration(summary.seconds)}: {rate(summary.pages_per_second)} pages a second.\n"
            f"{summary.failed:,} of {counted(summary.requests, 'URL')} failed."
        )
    )
    if summary.is_scored:
        console.print(
            Text(
                f"{summary.relevant:,} relevant (score {summary.threshold:g} or more): harvest "
                f"{share(summary.relevant, summary.pages)}, "
                f"mean score {summary.total_score / summary.pages:.3f}."
            )
        )
    if charts and not console.options.ascii_only:
        timeline = summary.timeline
        _print_chart(console, "Pages a second", timeline.rate(PAGES), timeline.seconds, rate)
        if summary.is_scored:
            harvest = timeline.harvest(so_far=False)
            _print_chart(console, "Harvest", harvest, timeline.seconds, "{:.0%}".format)
    print_table(tables.workers(summary), console)
    print_table(tables.best_sites(summary, top), console)
    outcomes = tables.outcomes(summary, 15)
    # Its last column, of example URLs, is too wide for a terminal.
    rows = [row[:-1] for row in outcomes.rows]
    print_table(tables.Table(outcomes.title, outcomes.columns[:-1], rows), console)


def print_table(table: tables.Table, console: Console) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        if column[0] == ">":
            shown.add_column(column[1:], justify="right", no_wrap=True)
        else:
            shown.add_column(column, overflow="fold")
    for row in table.rows:
        shown.add_row(*map(Text, row))  # as Text, a crawled "[red]" is not markup
    console.print(Text(f"\n{table.title}", "bold"), shown, sep="\n")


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
