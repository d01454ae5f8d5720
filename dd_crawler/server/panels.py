"""The dashboard's live part as HTML, made of the report's cards and charts.

assets/watch.js fetches it every second. All text goes through `tag`, which escapes it.
"""

import math
import time
from typing import Any

from dd_crawler.frontier.history import Interval
from dd_crawler.reports.charts import harvest_chart, speed_chart
from dd_crawler.reports.explanations import login_in_words
from dd_crawler.reports.html import figure_cards, grid, table_card
from dd_crawler.reports.markup import Html, tag
from dd_crawler.reports.tables import Table, scaled
from dd_crawler.reports.wording import (
    counted,
    duration,
    printable,
    rate,
    readable_host,
    readable_url,
    share,
)

ROWS = 7
_REASONS = 20
_WORKERS = 50
_SILENT = "No worker has answered for several seconds: they were killed, or are frozen."
Status = dict[str, Any]


def panels(status: Status, history: list[Interval], hosted: str | None, *, is_silent: bool) -> Html:
    """`hosted` is the state of a crawl that a caller started. `is_silent` says that the listed
    workers have stopped sending heartbeats."""
    sites = [_relevant_sites(status), _queues(status), _workers(status)]
    others = [_absences(status), _logins(status), _escalations(status), _bans(status)]
    return tag(
        "div",
        _verdict(_SILENT if is_silent else "" if status["workers"] else status["verdict"]),
        _figures(status),
        grid(*_charts(status, history)),
        *(
            tag("div", *(table_card(table) for table in row if table.rows), class_="grid tables")
            for row in (sites, others)
        ),
        data_state="not responding" if is_silent and not status["paused"] else status["state"],
        data_hosted=hosted,
        data_note=_why_idle(status, is_silent),
    )


def _why_idle(status: Status, is_silent: bool) -> str:
    """What the page adds when it says that URLs are queued."""
    if is_silent or not status["workers"]:
        return "No worker is running, so nothing is fetched until the crawl is run again."
    if status["paused"]:
        return "The crawl is paused, so nothing is fetched until it is resumed."
    return ""


def _verdict(text: str) -> Html:
    parts = [tag("code", part) if n % 2 else part for n, part in enumerate(text.split("`"))]
    return tag("p", *parts, class_="card", id="verdict")


def _figures(status: Status) -> Html:
    figures = status["figures"]
    budget = f"of {status['max_pages']:,}" if status["max_pages"] else "stored"
    workers = counted(len(status["workers"]), "worker")
    sites = counted(status["n_domains"], "site")
    waiting = f"on {sites}" if status["workers"] else f"on {sites}, with no worker"
    cards = [
        ("Pages", f"{figures['stored']:,}", budget),
        ("Speed", rate(status["pages_per_second"]), f"pages/s from {workers}"),
        ("Queued", f"{figures['queued']:,}", waiting),
        ("Failed", f"{figures['failed']:,}", f"of {counted(figures['known'], 'known URL')}"),
    ]
    if figures["scored"]:
        relevant = counted(figures["relevant"], "relevant page")
        cards.insert(1, ("Harvest", share(figures["relevant"], figures["scored"]), relevant))
    return figure_cards(cards)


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


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _button(label: str, name: str, target: str) -> Html:
    """`name` is how the target is shown."""
    data = {"data_action": label.lower(), "data_target": target, "data_name": name}
    return tag("button", label, aria_label=f"{label} {name}", **data)


def _ban_button(site: str) -> Html:
    return _button("Ban", readable_host(site), f"http://{site}/")  # a site may have no dot


def _with_bars(title: str, columns: list[str], rows: list[list[str]], sizes: list[float]) -> Table:
    return Table(title, columns, rows, 1, scaled(sizes))


def _of(title: str, shown: int, whole: int) -> str:
    return f"{title} ({shown} of {whole:,})" if shown < whole else title


def _relevant_sites(status: Status) -> Table:
    sites = status["relevant_domains"]
    rows = [[readable_host(site), f"{weight:,.1f}"] for site, weight in sites]
    title = _of("Relevant sites", len(rows), status["n_relevant_domains"])
    return _with_bars(title, ["Site", ">Weight"], rows, [weight for _, weight in sites])


def _queues(status: Status) -> Table:
    # A breadth-first crawl's priorities stand for depths, and say nothing of a page.
    scores = bool(status["scored"])
    rows = [
        [readable_host(site), f"{count:,}", *[f"{best:.2f}"] * scores, _ban_button(site)]
        for site, best, count in status["queues"]
    ]
    title = _of("Top queues", len(rows), status["n_domains"])
    return Table(title, ["Site", ">Queued", *[">Best link"] * scores, ">"], rows)


def _absences(status: Status) -> Table:
    rows = [
        [_explained(absence), f"{'~' * absence['is_estimate']}{absence['urls']:,}"]
        for absence in status["absences"][:_REASONS]
    ]
    title = _of("Not stored", len(rows), len(status["absences"]))
    return Table(title, ["Why", ">URLs"], rows)


def _explained(absence: dict[str, Any]) -> str:
    command = absence["command"] and tag("code", printable(absence["command"]))
    advice = tag("small", absence["advice"], " ", command, class_="muted")
    return tag("div", absence["words"], advice if command else "")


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


def _escalations(status: Status) -> Table:
    pages = status["escalations"]
    rows = [[readable_host(site), f"{count:,}"] for site, count in pages.items()]
    return _with_bars("Escalations to a browser", ["Site", ">Pages"], rows, [*pages.values()])


def _logins(status: Status) -> Table:
    forms = {site: {"state": "form_found"} for site in status["login_forms"]}
    logins = status["logins"] | {s: form for s, form in forms.items() if s not in status["logins"]}
    rows = [
        [readable_host(site), login_in_words(str(login.get("state")), login.get("reason"))]
        for site, login in logins.items()
    ]
    return Table("Logins", ["Site", "State"], rows)


def _bans(status: Status) -> Table:
    rows = []
    for ban in status["bans"]:
        name = printable(ban) if ban.startswith("pattern:") else readable_url(ban)
        rows.append([name, _button("Lift", name, ban)])
    return Table("Bans", ["Target", ">"], rows)
