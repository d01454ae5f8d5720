"""A summary as tables of text, which the terminal and the HTML page both show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dd_crawler.reports.summary import OutcomeCount, Summary
from dd_crawler.reports.wording import counted, duration, printable, rate, readable_url, share


class Link(str):
    """A cell that shows a crawled URL."""

    url: str

    def __new__(cls, url: str) -> "Link":
        link = super().__new__(cls, readable_url(url))
        link.url = url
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
    rows = []
    for worker in summary.workers:
        _, pages, relevant, failed = worker.timeline.counts.sum(axis=1)
        seconds = worker.timeline.seconds
        row = [worker.name, f"{pages:,.0f}", rate(pages / seconds), duration(seconds)]
        rows.append([*row, f"{failed:,.0f}", *[share(relevant, pages)] * summary.is_scored])
    columns = ["Worker", ">Pages", ">Pages/s", ">Time", ">Failed"]
    return Table("Workers", columns + [">Harvest"] * summary.is_scored, rows)


def best_sites(summary: Summary, most: int) -> Table:
    sites = summary.best_sites(most)
    rows = [
        [
            site.site,
            *[f"{site.relevant:,}"] * summary.is_scored,
            f"{site.pages:,}",
            *[f"{site.mean_score:.2f}"] * summary.is_scored,
            f"{site.failed:,}",
            str(site.max_depth),
        ]
        for site in sites
    ]
    counts = [">Relevant", ">Pages", ">Mean score"] if summary.is_scored else [">Pages"]
    title = "Best sites" if summary.is_scored else "Largest sites"
    if len(sites) < len(summary.sites):
        title += f" ({len(sites)} of {len(summary.sites):,})"
    bars = scaled([site.relevant if summary.is_scored else site.pages for site in sites])
    return Table(title, ["Site", *counts, ">Failed", ">Depth"], rows, 1, bars)


def best_pages(summary: Summary, most: int) -> Table:
    pages = summary.best_pages[:most]
    rows = [[Link(page.url), f"{page.score:.3f}", str(page.depth)] for page in pages]
    return Table("Best pages", ["Page", ">Score", ">Depth"], rows)


def outcomes(summary: Summary, most: int) -> Table:
    outcomes, rest = summary.outcomes[:most], sum(group.count for group in summary.outcomes[most:])
    rows = [
        [e.outcome, e.reason, f"{e.count:,}", share(e.count, summary.requests), Link(e.example)]
        for e in outcomes
    ]
    if rest:
        rows.append(["others", "", f"{rest:,}", share(rest, summary.requests), ""])
    return Table("Outcomes", ["Outcome", "Reason", ">URLs", ">Share", "Example"], rows)


def gap(summary: Summary, title: str, outcomes: list[OutcomeCount], most: int) -> Table:
    """The sites that lost most URLs to these outcomes."""
    totals: Counter[int] = Counter()
    for group in outcomes:
        totals.update(group.by_site)
    worst = totals.most_common(most)
    rows = []
    for index, count in worst:
        reasons = Counter({e.reason or e.outcome: e.by_site[index] for e in outcomes})
        shown = ", ".join(reason for reason, _ in (+reasons).most_common(3))
        rows.append([printable(summary.sites.names[index]), f"{count:,}", shown])
    title = f"{title}: {counted(totals.total(), 'URL')} on {counted(len(totals), 'site')}"
    return Table(title, ["Site", ">URLs", "Reasons"], rows, 1, scaled([n for _, n in worst]))
