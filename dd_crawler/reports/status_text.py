"""A crawl's status as `queue_stats` prints it."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from dd_crawler.reports.figures import Figures
from dd_crawler.reports.wording import counted, printable, readable_host

Rows = list[tuple[str, object]]


def status_lines(status: dict[str, Any], top: int) -> Iterator[str]:
    """`top` bounds each list of sites."""
    figures = Figures(*(status["figures"][field.name] for field in fields(Figures)))
    yield f"Crawl {status['crawl']} ({status['state']})"
    yield from (f"  {line}" for line in (*figures.sentences(), status["verdict"]))
    yield (
        f"  {counted(len(status['workers']), 'live worker')}, "
        f"{counted(status['leased'], 'URL')} leased, {counted(status['n_domains'], 'site')} "
        "with a queue."
    )
    # With no topic a priority stands for a depth, and says nothing of a page.
    queues: Rows = [
        (site, f"{count:,} queued" + f", best score {score:.3f}" * bool(figures.scored))
        for site, score, count in status["queues"][:top]
    ]
    relevant: Rows = [(site, f"{weight:.2f}") for site, weight in status["relevant_domains"][:top]]
    forms = [(site, form["url"]) for site, form in status["login_forms"].items()]
    for title, rows in (
        ("Failed", _absences(status, "failure")),
        ("Left out by a limit or a login", _absences(status, "limit")),
        ("Left out by the crawl's rules", _absences(status, "rule")),
        ("Top queues", queues),
        (f"Relevant sites ({status['n_relevant_domains']:,}), by weight", relevant),
        ("Login forms", forms[:top]),
        ("Logins", _logins(status["logins"])[:top]),
        ("Escalations to a browser", list(status["escalations"].items())[:top]),
        ("Visits, of which a URL may have several", list(status["outcomes"].items())),
        ("Links dropped, each time that they were seen", list(status["dropped"].items())),
    ):
        if rows:
            labels = [readable_host(label) for label, _ in rows]
            width = max(map(len, labels))
            yield f"\n{title}"
            for label, (_, value) in zip(labels, rows, strict=True):
                yield printable(f"  {label:{width}}  {value}")


def _absences(status: dict[str, Any], kind: str) -> Rows:
    return [
        (
            absence["reason"].removeprefix("failed/"),
            f"{'about ' * absence['is_estimate']}{counted(absence['urls'], 'URL')}: "
            f"{absence['words']}",
        )
        for absence in status["absences"]
        if absence["kind"] == kind
    ]


def _logins(logins: dict[str, Any]) -> Rows:
    rows: Rows = []
    for site, login in logins.items():
        renewals = f"renewals: {login['logins'] - 1}" if login["logins"] > 1 else ""
        detail = login["reason"] or renewals
        rows.append((site, f"{login['state']} ({detail})" if detail else login["state"]))
    return rows
