"""The dashboard's live part as HTML, made of the report's cards and charts.

assets/dashboard.js fetches it every second. All text goes through `tag`, which escapes it.
"""

import math
import time
from typing import Any

from dd_crawler.frontier.history import Interval
from dd_crawler.reports.charts import harvest_chart, speed_chart
from dd_crawler.reports.html import figure_cards, grid, table_card
from dd_crawler.reports.markup import Html, tag
from dd_crawler.reports.tables import Table, scaled
from dd_crawler.reports.wording import counted, duration, printable, rate, share

ROWS = 7
_REASONS = 20
_WORKERS = 50
Status = dict[str, Any]


def panels(status: Status, history: list[Interval]) -> Html:
    sites = [_relevant_sites(status), _queues(status), _outcomes(status)]
    others = [_workers(status), _dropped(status), _logins(status), _escalations(status)]
    return tag(
        "div",
        _figures(status),
        *_ending(status),
        grid(*_charts(status, history)),
        *(
            tag("div", *(table_card(table) for table in row if table.rows), class_="grid tables")
            for row in (sites, [*others, _bans(status)])
        ),
        data_state=status["state"],
    )


def _figures(status: Status) -> Html:
    budget = f"of {status['max_pages']:,}" if status["max_pages"] else "written"
    failed = sum(n for name, n in status["outcomes"].items() if name.startswith("failed"))
    workers = counted(len(status["workers"]), "worker")
    figures = [
        ("Pages", f"{status['items']:,}", budget),
        ("Speed", rate(status["pages_per_second"]), f"pages/s from {workers}"),
        ("Queue", f"{status['len']:,}", f"URLs on {counted(status['n_domains'], 'site')}"),
        ("Failed", f"{failed:,}", f"of {counted(status['done'], 'URL')} taken"),
    ]
    if status["scored"]:
        relevant = counted(status["relevant"], "relevant page")
        figures.insert(1, ("Harvest", share(status["relevant"], status["scored"]), relevant))
    return figure_cards(figures)


def _charts(status: Status, history: list[Interval]) -> list[Html]:
    if not history:
        return []
    times, seconds = [(step.start + step.end) / 2 for step in history], history[-1].end
    speed = speed_chart(times, seconds, [step.pages_per_second for step in history])
    if not status["scored"]:
        return [speed]
    now = [_or_nan(step.harvest) for step in history]
    so_far = [_or_nan(step.harvest_so_far) for step in history]
    return [harvest_chart(times, seconds, now, so_far), speed]


def _ending(status: Status) -> list[Html]:
    lines = [tag("p", line.strip()) for line in status["ending"]]
    return [tag("section", *lines, class_="card", id="ending")] if lines else []


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _button(label: str, action: str, target: str) -> Html:
    name = f"{label} {target}"
    return tag("button", label, data_action=action, data_target=target, aria_label=name)


def _with_bars(title: str, columns: list[str], rows: list[list[str]], sizes: list[float]) -> Table:
    return Table(title, columns, rows, 1, scaled(sizes))


def _of(title: str, shown: int, whole: int) -> str:
    return f"{title} ({shown} of {whole:,})" if shown < whole else title


def _relevant_sites(status: Status) -> Table:
    sites = status["relevant_domains"]
    rows = [[printable(site), f"{weight:,.1f}"] for site, weight in sites]
    title = _of("Relevant sites", len(rows), status["n_relevant_domains"])
    return _with_bars(title, ["Site", ">Weight"], rows, [weight for _, weight in sites])


def _queues(status: Status) -> Table:
    # A breadth-first crawl's priorities stand for depths, and say nothing of a page.
    scores = bool(status["scored"])
    rows = [
        [printable(site), f"{count:,}", *[f"{best:.2f}"] * scores, _button("Ban", "ban", site)]
        for site, best, count in status["queues"]
    ]
    title = _of("Top queues", len(rows), status["n_domains"])
    return Table(title, ["Site", ">Queued", *[">Best link"] * scores, ">"], rows)


def _outcomes(status: Status) -> Table:
    rows = [
        [*map(printable, name.partition("/")[::2]), f"{count:,}"]
        for name, count in list(status["outcomes"].items())[:_REASONS]
    ]
    title = _of("Outcomes", len(rows), len(status["outcomes"]))
    return Table(title, ["Outcome", "Reason", ">URLs"], rows)


def _workers(status: Status) -> Table:
    rows = [
        [
            printable(name),
            f"{worker.get('items', 0):,}",
            f"{worker.get('in_progress', 0):,}",
            duration(max(0, round(time.time() - worker.get("started", time.time())))),
        ]
        for name, worker in sorted(status["workers"].items())[:_WORKERS]
    ]
    title = _of("Workers", len(rows), len(status["workers"]))
    return Table(title, ["Worker", ">Pages", ">In flight", ">Up"], rows)


def _counts(title: str, columns: list[str], counts: dict[str, int]) -> Table:
    shown = list(counts.items())[:_REASONS]
    rows = [[printable(name), f"{count:,}"] for name, count in shown]
    return _with_bars(title, columns, rows, [count for _, count in shown])


def _dropped(status: Status) -> Table:
    return _counts("Links dropped", ["Reason", ">Links"], status["dropped"])


def _escalations(status: Status) -> Table:
    return _counts("Escalations to a browser", ["Site", ">Pages"], status["escalations"])


def _logins(status: Status) -> Table:
    forms = {site: {"state": "form_found"} for site in status["login_forms"]}
    logins = status["logins"] | {s: form for s, form in forms.items() if s not in status["logins"]}
    rows = [
        [printable(site), printable(str(login.get("state"))), printable(login.get("reason") or "")]
        for site, login in logins.items()
    ]
    return Table("Logins", ["Site", "State", "Reason"], rows)


def _bans(status: Status) -> Table:
    rows = [[printable(name), _button("Lift", "unban", name)] for name in status["bans"]]
    return Table("Bans", ["Target", ">"], rows)
