"""A report as one HTML page that needs no other file, no network and no script."""

from datetime import UTC, datetime
from importlib.resources import files

from dd_crawler.reports import tables
from dd_crawler.reports.absence_cards import absence_cards, listing_note
from dd_crawler.reports.account import Account
from dd_crawler.reports.asked import asked_in
from dd_crawler.reports.charts import Series, bar_chart, harvest_chart, speed_chart
from dd_crawler.reports.markup import Html, link, tag
from dd_crawler.reports.report import Report
from dd_crawler.reports.summary import LAST_DEPTH, SCORE_BANDS, Summary
from dd_crawler.reports.tables import Link, Table
from dd_crawler.reports.timeline import FAILED, PAGES
from dd_crawler.reports.wording import counted, duration, printable, rate, readable_host, share

_HEAD = Html(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="referrer" content="no-referrer">'
    '<meta http-equiv="x-dns-prefetch-control" content="off">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_VERDICTS = {
    True: ("Complete", "good"),
    False: ("Not complete", "warn"),
    None: ("No URL that was taken is missing", "muted"),
}
_LISTED_RUNS = 20
_WORKER_COLOURS = ("c2", "c3", "c4", "c5")


def stylesheet() -> str:
    """The look that the report and the dashboard share."""
    return (files(__package__) / "assets/style.css").read_text(encoding="utf-8")


def render(report: Report, name: str, top: int) -> str:
    """`top` bounds the rows of the best sites and pages."""
    name, summary = printable(name), report.summary
    heading = tag("h1", "Crawl report ", tag("span", name, class_="muted"))
    body = [
        tag("header", heading, tag("p", _period(summary), class_="muted"), class_="top"),
        grid(_verdict(report.account), *_asked(report)),
        _figures(report),
        *(_results(summary, top) if summary.urls else ()),
        *_absences(report),
        *_work(report),
        _footer(summary),
    ]
    head = tag(
        "head", _HEAD, tag("title", f"Crawl report: {name}"), tag("style", Html(stylesheet()))
    )
    page = tag("html", head, tag("body", tag("main", *body)), lang="en")
    return f"<!doctype html>\n{page}\n"


def _period(summary: Summary) -> str:
    if not summary.urls:
        return "Nothing has been fetched yet."
    first, last = (datetime.fromtimestamp(max(0, t), UTC) for t in summary.clock.edges[[0, -1]])
    end = f"{last:%H:%M}" if last.date() == first.date() else f"{last:%Y-%m-%d %H:%M}"
    return f"{first:%Y-%m-%d %H:%M} to {end} UTC, {counted(len(summary.workers), 'worker')}"


def _verdict(account: Account) -> Html:
    title, colour = _VERDICTS[account.is_complete]
    logins = [
        tag("p", f"{readable_host(site)}: {words}.") for site, words in account.logins.items()
    ]
    heading = tag("h2", title, class_=colour)
    return tag("section", heading, tag("p", account.verdict), *logins, class_="card verdict")


def _asked(report: Report) -> list[Html]:
    terms = [
        part
        for name, words in asked_in(report.runs).items()
        for part in (tag("dt", name), tag("dd", printable(words)))
    ]
    card = tag("section", tag("h2", "What was asked"), tag("dl", *terms), class_="card")
    return [card] if terms else []


def _figures(report: Report) -> Html:
    figures, is_whole = report.account.figures, bool(report.account.crawl)
    known = f"{counted(figures.known, 'URL')} {'known' if is_whole else 'taken'}"
    sites = counted(report.summary.sites.with_pages, "site")
    cards = [("Stored", f"{figures.stored:,}", f"of {known}, from {sites}")]
    if figures.scored:
        relevant = counted(figures.relevant, "relevant page")
        cards.append(("Harvest", share(figures.relevant, figures.scored), relevant))
    others = [("Left out", figures.left_out), ("Failed", figures.failed)]
    for title, urls in others + [("Queued", figures.queued)] * is_whole:
        cards.append((title, f"{urls:,}", f"{share(urls, figures.known or 1)} of URLs"))
    if figures.seconds:
        cards.append(
            ("Speed", rate(figures.mean_speed), f"pages/s for {duration(figures.seconds)}")
        )
    return figure_cards(cards)


def figure_cards(figures: list[tuple[str, str, str]]) -> Html:
    """A row of cards, each from a name, a value and a note."""
    cards = [
        tag("div", tag("h2", name), tag("strong", value), tag("p", note), class_="card figure")
        for name, value, note in figures
    ]
    return tag("div", *cards, class_="figures")


def _charts(summary: Summary) -> list[Html]:
    timeline = summary.timeline
    if not timeline.seconds:
        return []
    times = timeline.middles
    more = []
    if 1 < len(summary.workers) <= len(_WORKER_COLOURS):
        more += [
            Series(printable(worker.name), timeline.rate(PAGES, worker.number), f"{colour} thin")
            for worker, colour in zip(summary.workers, _WORKER_COLOURS, strict=False)
        ]
    if summary.failed:
        more.append(Series("failed", timeline.rate(FAILED), "bad thin"))
    speed = speed_chart(times, timeline.seconds, timeline.rate(PAGES), *more)
    if not summary.scored:
        return [speed]
    now, so_far = timeline.harvest(so_far=False), timeline.harvest(so_far=True)
    return [harvest_chart(times, timeline.seconds, now, so_far), speed]


def _depth_chart(summary: Summary) -> Html:
    counts = summary.by_depth.tolist()
    deepest = max((depth for depth, count in enumerate(counts) if count), default=0)
    bars = [(f"{n}{'+' * (n == LAST_DEPTH)}", counts[n], "c1") for n in range(deepest + 1)]
    return bar_chart("Pages by depth", bars)


def _score_chart(summary: Summary) -> Html:
    bars = [
        (f"{n / SCORE_BANDS:g}", count, "good" if n / SCORE_BANDS >= summary.threshold else "dull")
        for n, count in enumerate(summary.by_score.tolist())
    ]
    return bar_chart("Pages by score", bars)


def _results(summary: Summary, top: int) -> list[Html]:
    pages = (tables.best_pages if summary.best_pages else tables.first_pages)(summary, top)
    best = [table_card(table) for table in (tables.best_sites(summary, top), pages) if table.rows]
    if not summary.scored:
        return [grid(*_charts(summary), _depth_chart(summary)), grid(*best)]
    return [
        grid(*_charts(summary)),
        grid(*best),
        grid(_score_chart(summary), _depth_chart(summary)),
    ]


def _absences(report: Report) -> list[Html]:
    account, parts = report.account, []
    gaps = [absence for absence in account.absences if absence.kind != "rule"]
    rules = [absence for absence in account.absences if absence.kind == "rule"]
    cards = absence_cards(report, gaps)
    if account.figures.queued:
        heading = tag("h3", f"{counted(account.figures.queued, 'URL')} still queued")
        cards.insert(0, tag("section", heading, tag("p", account.verdict), class_="card absence"))
    if cards:
        parts += [tag("h2", "What is missing", class_="part"), listing_note(account.crawl)]
        parts.append(grid(*cards))
    if rules:
        parts.append(tag("h2", "Left out by the crawl's rules", class_="part"))
        parts += [listing_note(account.crawl, "--all"), grid(*absence_cards(report, rules))]
    return parts


def _work(report: Report) -> list[Html]:
    both = tables.runs(report.runs, _LISTED_RUNS), tables.workers(report.summary)
    cards = [table_card(table) for table in both if table.rows]
    return [tag("h2", "Runs and workers", class_="part"), grid(*cards)] if cards else []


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
    if not isinstance(text, Link):
        return tag("td", text, class_=style)
    address = [tag("small", text, dir="ltr", class_="muted")] if text.heading else []
    return tag("td", link(text.url, text.heading), *address, class_="text wide")


def _footer(summary: Summary) -> Html:
    notes = ["Made by dd-crawler. A URL counts once, by its latest outcome."]
    if summary.scored:
        notes.append(
            f"Harvest is the share of pages that score {summary.threshold:g} or more, and a site's "
            "weight is the sum of the squares of those scores."
        )
    if set(summary.strategies) - {None, "http"}:
        ways = summary.strategies.most_common(8)
        counts = ", ".join(f"{printable(way or 'http')} {count:,}" for way, count in ways)
        notes.append(f"Pages by how they were fetched: {counts}.")
    if summary.unreadable:
        notes.append(f"Left out {counted(summary.unreadable, 'unreadable line')} of the logs.")
    return tag("footer", " ".join(notes), class_="muted")
