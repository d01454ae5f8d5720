"""A summary as tables of text, which the terminal and the HTML page both show."""

from collections.abc import Sequence
from dataclasses import dataclass

from dd_crawler.export.runs import RunLine
from dd_crawler.reports.summary import Summary
from dd_crawler.reports.wording import duration, printable, rate, readable_host, readable_url, share


class Link(str):
    """A cell that shows a crawled URL, under its page's title if that is known."""

    url: str
    heading: str

    def __new__(cls, url: str, title: str = "") -> "Link":
        link = super().__new__(cls, readable_url(url))
        link.url, link.heading = url, printable(title)
        return link


@dataclass(frozen=True)
class Table:
    title: str
    # Each is headed by its name. One that starts with ">" holds numbers.
    columns: list[str]
    rows: list[list[str]]
    # The column beside which a bar is drawn, and each row's length from 0 to 1.
    bar_column: int | None = None
    bars: list[float] | None = None


def scaled(values: Sequence[float]) -> list[float]:
    longest = max(values, default=0) or 1
    return [value / longest for value in values]


def workers(summary: Summary) -> Table:
    rows, is_scored = [], bool(summary.scored)
    for name, number, seconds in summary.workers:
        pages, scored, relevant, failed = summary.timeline.counts[number].sum(axis=1)
        timing = [rate(pages / seconds), duration(seconds)] if seconds else ["", ""]
        row = [printable(name), f"{pages:,.0f}", *timing, f"{failed:,.0f}"]
        rows.append(row + [share(relevant, scored)] * is_scored)
    columns = ["Worker", ">Pages", ">Pages/s", ">Time", ">Failed"]
    return Table("Workers", columns + [">Harvest"] * is_scored, rows)


def best_sites(summary: Summary, most: int) -> Table:
    sites, is_scored = summary.best_sites(most), bool(summary.scored)
    rows = [
        [
            readable_host(site.site),
            *[f"{site.relevant:,}"] * is_scored,
            f"{site.pages:,}",
            f"{site.failed:,}",
            f"{site.weight:,.1f}" if is_scored else str(site.max_depth),
        ]
        for site in sites
    ]
    if is_scored:
        title, counts = "Best sites", [">Relevant", ">Pages", ">Failed", ">Weight"]
    else:
        title, counts = "Largest sites", [">Pages", ">Failed", ">Depth"]
    if len(sites) < len(summary.sites):
        title += f" ({len(sites)} of {len(summary.sites):,})"
    bars = scaled([site.weight if is_scored else site.pages for site in sites])
    return Table(title, ["Site", *counts], rows, 4 if is_scored else 1, bars)


def best_pages(summary: Summary, most: int) -> Table:
    pages = summary.best_pages[:most]
    rows = [[Link(page.url, page.title), f"{page.score:.3f}", str(page.depth)] for page in pages]
    return Table("Best pages", ["Page", ">Score", ">Depth"], rows)


def first_pages(summary: Summary, most: int) -> Table:
    rows = [[Link(page.url, page.title), str(page.depth)] for page in summary.first_pages[:most]]
    return Table("First pages", ["Page", ">Depth"], rows)


def outcomes(summary: Summary, most: int) -> Table:
    groups, rest = summary.outcomes[:most], sum(group.count for group in summary.outcomes[most:])
    rows = [[g.outcome, g.reason, f"{g.count:,}", share(g.count, summary.urls)] for g in groups]
    if rest:
        rows.append(["others", "", f"{rest:,}", share(rest, summary.urls)])
    return Table(
        "Latest outcomes of the URLs taken", ["Outcome", "Reason", ">URLs", ">Share"], rows
    )


def runs(lines: list[RunLine], most: int) -> Table:
    """The latest ones."""
    rows = [
        [
            f"{number:,}",
            printable(run["started"][:19].replace("T", " ")),
            str(run["settings"].get("MAX_PAGES") or ""),
            str(run["workers"]),
        ]
        for number, run in list(enumerate(lines, 1))[-most:]
    ]
    title = "Runs" if len(rows) == len(lines) else f"Runs (the last {most} of {len(lines):,})"
    return Table(title, ["Run", "Started (UTC)", ">Page limit", ">Workers"], rows)
