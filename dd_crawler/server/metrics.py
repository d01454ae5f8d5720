"""Crawls' statuses in Prometheus's text format."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

MOST_SITES = 50  # for each crawl, as every site is a series of its own
Status = dict[str, Any]
Samples = Iterable[tuple[dict[str, str], float]]


def _one(key: str) -> Callable[[Status], Samples]:
    return lambda status: [({}, float(status[key]))]


def _by(label: str, key: str) -> Callable[[Status], Samples]:
    return lambda status: [({label: name}, count) for name, count in status[key].items()]


def _outcomes(status: Status) -> Samples:
    for name, count in status["outcomes"].items():
        outcome, _, reason = name.partition("/")
        yield {"outcome": outcome, "reason": reason}, count


def _figure(name: str) -> Callable[[Status], Samples]:
    return lambda status: [({}, status["figures"][name])]


def _urls(status: Status) -> Samples:
    for state in ("stored", "left_out", "failed", "queued"):
        yield {"state": state}, status["figures"][state]


def _absences(status: Status) -> Samples:
    for absence in status["absences"]:
        yield {"kind": absence["kind"], "reason": absence["reason"]}, absence["urls"]


def _logins(status: Status) -> Samples:
    states = Counter(str(login.get("state")) for login in status["logins"].values())
    return [({"state": state}, count) for state, count in states.items()]


# A name that ends in _total is a counter of events, which never falls. Any other is a gauge.
_METRICS: dict[str, tuple[str, Callable[[Status], Samples]]] = {
    "items_total": ("Items written.", _one("items")),
    "scored_pages_total": ("Pages that got a score.", _one("scored")),
    "relevant_pages_total": ("Pages that scored as relevant.", _one("relevant")),
    "outcomes_total": ("Visits by how they ended; a URL may have several.", _outcomes),
    "running_seconds_total": ("Time for which a worker was running.", _figure("seconds")),
    "dropped_links_total": ("Links that were not queued.", _by("reason", "dropped")),
    "escalations_total": (
        f"Pages that needed a browser, for the {MOST_SITES} sites with most.",
        _by("site", "escalations"),
    ),
    "urls": ("Known URLs, by their latest outcome.", _urls),
    "absent_urls": ("Failed and left out URLs, by their latest reason.", _absences),
    "complete": ("1 if nothing is queued or missing.", _one("is_complete")),
    "queued_urls": ("URLs in the queues.", _one("len")),
    "leased_urls": ("URLs that workers hold.", _one("leased")),
    "queued_sites": ("Sites that have a queue.", _one("n_domains")),
    "relevant_sites": ("Sites that have a relevant page.", _one("n_relevant_domains")),
    "pages_per_second": ("Speed over the last few seconds.", _one("pages_per_second")),
    "paused": ("1 while the crawl is paused.", _one("paused")),
    "workers": ("Live workers.", lambda status: [({}, len(status["workers"]))]),
    "logins": (f"Logins by state, among the first {MOST_SITES} sites.", _logins),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(statuses: list[Status]) -> str:
    lines = []
    for short_name, (meaning, samples_of) in _METRICS.items():
        name, kind = f"dd_crawler_{short_name}", "counter" if "_total" in short_name else "gauge"
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]
        for status in statuses:
            for labels, value in samples_of(status):
                pairs = {"crawl": status["crawl"], **labels}.items()
                spelt = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in pairs)
                lines.append(f"{name}{{{spelt}}} {value:.15g}")
    return "\n".join(lines) + "\n"
