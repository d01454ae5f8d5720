"""A summary as one HTML page that needs no other file, no network and no script."""

from datetime import UTC, datetime
from importlib.resources import files

from dd_crawler.reports import tables
from dd_crawler.reports.charts import Series, bar_chart, harvest_chart, speed_chart
from dd_crawler.reports.markup import Html, tag
from dd_crawler.reports.summary import LAST_DEPTH, SCORE_BANDS, Summary
from dd_crawler.reports.tables import Link, Table
from dd_crawler.reports.timeline import FAILED, PAGES
from dd_crawler.reports.wording import counted, duration, printable, rate, share

_HEAD = Html(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="referrer" content="no-referrer">'
    '<meta http-equiv="x-dns-prefetch-control" content="off">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_WORKER_COLOURS = ("c2", "c3", "c4", "c5")


def stylesheet() -> str:
    """The look that the report and the dashboard share."""
    return (files(__package__) / "assets/style.css").read_text(encoding="utf-8")


def render(summary: Summary, name: str, top: int) -> str:
    """`top` bounds the rows of the best sites and pages."""
    name = printable(name)
    heading = tag("h1", "Crawl report ", tag("span", name, class_="muted"))
    body = [tag("header", heading, tag("p", _period(summary), class_="muted"), class_="top")]
    if summary.requests:
        body += [_figures(summary), *_charts(summary), *_tables(summary, top)]
    head = tag(
        "head", _HEAD, tag("title", f"Crawl report: {name}"), tag("style", Html(stylesheet()))
    )
    page = tag("html", head, tag("body", tag("main", *body, _footer(summary))), lang="en")
    return f"<!doctype html>\n{page}\n"


def _period(summary: Summary) -> str:
    if not summary.requests:
        return "Nothing has been fetched yet."
    first, last = (datetime.fromtimestamp(time, UTC) for time in (summary.first, summary.last))
    end = f"{last:%H:%M}" if last.date() == first.date() else f"{last:%Y-%m-%d %H:%M}"
    return f"{first:%Y-%m-%d %H:%M} to {end} UTC, {counted(len(summary.workers), 'worker')}"


def _figures(summary: Summary) -> Html:
    missed = sum(group.count for outcomes in summary.gaps.values() for group in outcomes)
    figures = [
        ("Pages", f"{summary.pages:,}", f"of {counted(summary.requests, 'URL')} taken"),
        ("Sites", f"{len(summary.sites):,}", "with a URL taken"),
        ("Speed", rate(summary.pages_per_second), f"pages/s for {duration(summary.seconds)}"),
        ("Gaps", f"{missed:,}", f"{share(missed, summary.requests)} of URLs"),
    ]
    if summary.is_scored:
        relevant = counted(summary.relevant, "relevant page")
        figures.insert(1, ("Harvest", share(summary.relevant, summary.pages), relevant))
    return figure_cards(figures)


def figure_cards(figures: list[tuple[str, str, str]]) -> Html:
    """A row of cards, each from a name, a value and a note."""
    cards = [
        tag("div", tag("h2", name), tag("strong", value), tag("p", note), class_="card figure")
        for name, value, note in figures
    ]
    return tag("div", *cards, class_="figures")


def _charts(summary: Summary) -> list[Html]:
    timeline = summary.timeline
    times = list(timeline.middles)
    more = []
    if 1 < len(summary.workers) <= len(_WORKER_COLOURS):
        more += [
            Series(worker.name, timeline.rate(PAGES, n), f"{_WORKER_COLOURS[n]} thin")
            for n, worker in enumerate(summary.workers)
        ]
    if summary.failed:
        more.append(Series("failed", timeline.rate(FAILED), "bad thin"))
    speed = speed_chart(times, timeline.seconds, timeline.rate(PAGES), *more)
    if not summary.is_scored:
        return [grid(speed, _depth_chart(summary))]
    now, so_far = timeline.harvest(so_far=False), timeline.harvest(so_far=True)
    return [grid(harvest_chart(times, timeline.seconds, now, so_far), speed)]


def _depth_chart(summary: Summary) -> Html:
    counts = summary.by_depth.tolist()
    deepest = max((depth for depth, count in enumerate(counts) if count), default=0)
    bars = [(f"{n}{'+' * (n == LAST_DEPTH)}", counts[n], "c1") for n in range(deepest + 1)]
    return bar_chart("Pages by depth", bars)


def _score_chart(summary: Summary) -> Html:
    bars = [
        (f"{n / SCORE_BANDS:g}+", count, "good" if n / SCORE_BANDS >= summary.threshold else "dull")
        for n, count in enumerate(summary.by_score.tolist())
    ]
    return bar_chart("Pages by score", bars)


def _tables(summary: Summary, top: int) -> list[Html]:
    best = [table_card(tables.best_sites(summary, top))]
    histograms = []
    if summary.is_scored:
        best.append(table_card(tables.best_pages(summary, top)))
        histograms.append(grid(_score_chart(summary), _depth_chart(summary)))
    gaps = [
        table_card(tables.gap(summary, gap, outcomes, 8)) for gap, outcomes in summary.gaps.items()
    ]
    no_gaps = tag("p", "No URL failed, was blocked or met a login wall.", class_="card muted")
    return [
        grid(*best),
        *histograms,
        tag("h2", "Gaps in coverage", class_="part"),
        grid(*gaps) if gaps else no_gaps,
        tag("h2", "Outcomes and workers", class_="part"),
        grid(table_card(tables.outcomes(summary, 30))),
        grid(table_card(tables.workers(summary))),
    ]


def grid(*cards: Html) -> Html:
    return tag("div", *cards, class_="grid")


def table_card(table: Table) -> Html:
    styles = ["number" if column[0] == ">" else "text" for column in table.columns]
    heads = [tag("th", c.lstrip(">"), class_=s) for c, s in zip(table.columns, styles, strict=True)]
    rows = []
    for n, row in enumerate(table.rows):
        cells = [_cell(text, style) for text, style in zip(row, styles, strict=True)]
        if table.bars and table.bar_column:
            bar = tag("span", class_="bar", style=f"--share:{table.bars[n]:.3f}")
            cells[table.bar_column] = tag("td", row[table.bar_column], bar, class_="number")
        if table.columns[0] == "Outcome":
            cells[0] = tag("td", tag("span", row[0], class_="badge", data_outcome=row[0]))
        rows.append(tag("tr", *cells))
    inside = tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *rows))
    return tag("section", tag("h2", table.title), inside, class_="card")


def _cell(text: str, style: str) -> Html:
    tip = text if style == "text" else None
    if isinstance(text, Link) and text.url.startswith(("http://", "https://")):
        return tag("td", tag("a", text, href=printable(text.url)), class_="text wide", title=tip)
    return tag("td", text, class_=style, title=tip)


def _footer(summary: Summary) -> Html:
    notes = ["Made by dd-crawler. Times leave out the pauses between runs."]
    if summary.is_scored:
        notes.append(f"Harvest is the share of pages that score {summary.threshold:g} or more.")
    if set(summary.strategies) - {None, "http"}:
        ways = summary.strategies.most_common(8)
        counts = ", ".join(f"{printable(way or 'http')} {count:,}" for way, count in ways)
        notes.append(f"Pages by how they were fetched: {counts}.")
    if summary.unreadable:
        notes.append(f"Left out {counted(summary.unreadable, 'unreadable line')} of the logs.")
    return tag("footer", " ".join(notes), class_="muted")
