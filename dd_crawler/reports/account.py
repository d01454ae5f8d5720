"""How a crawl stands: its figures, whether it is complete, and what it lacks and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dd_crawler.frontier.overview import Overview
from dd_crawler.frontier.reasons import reason_named
from dd_crawler.reports.explanations import NO_PAGE, advice_on, in_words
from dd_crawler.reports.figures import Figures, figures_of, is_failure
from dd_crawler.reports.wording import counted

SURELY_EXACT = 20  # an estimate of more links than this may be a little out


@dataclass
class Absence:
    """The URLs that are not stored for one reason. Only a `rule` leaves the crawl complete."""

    reason: str
    kind: Literal["failure", "limit", "rule"]
    urls: int
    is_estimate: bool
    words: str
    advice: str
    command: str
    examples: list[str] = field(default_factory=list)
    linking_pages: list[str] = field(default_factory=list)  # examples too, where no URL is kept


@dataclass
class Account:
    figures: Figures
    absences: list[Absence]  # their URLs add up to the failed and left out ones
    is_complete: bool | None  # None if only the logs were read, and they show no gap
    verdict: str
    crawl: str = ""  # its name. Empty if only the logs were read
    logins: dict[str, str] = field(default_factory=dict)  # by site, in words


def account_of(
    crawl: Overview, name: str, max_pages: int, own_flags: Mapping[str, str] | None = None
) -> Account:
    """`own_flags` has, by reason, the calling command's own way to lift it."""
    figures = figures_of(crawl)
    absences = absences_of(figures, crawl.missing, name, own_flags)
    for absence in absences:
        absence.is_estimate = crawl.left_out[absence.reason] > SURELY_EXACT
    waiting, queued = crawl.queued + crawl.leased, queue_in_words(crawl)
    gaps = _gaps(absences, "other URL" if waiting else "URL")
    if waiting and 0 < max_pages <= crawl.items:
        verdict = (
            f"It reached its limit of {counted(max_pages, 'page')}, with {queued}. "
            "Raise --max-pages to go on."
        )
    elif waiting and crawl.workers:
        verdict = f"It is {'paused' if crawl.paused else 'running'}, with {queued}."
    elif waiting or not crawl.done:
        verdict = f"It was stopped with {queued}. The same command resumes it."
    elif gaps:
        verdict = "Nothing is queued."
    else:
        verdict = "It stored every page that it found and that its rules allow."
    is_complete = bool(crawl.done and not waiting and not gaps)
    return Account(figures, absences, is_complete, f"{verdict} {gaps}".strip(), name)


def queue_in_words(crawl: Overview) -> str:
    again = f" and {counted(crawl.revisits, 'page')} to visit again" * bool(crawl.revisits)
    return f"{counted(figures_of(crawl).queued, 'URL')} queued{again}"


def account_from_logs(figures: Figures, missing: Mapping[str, int]) -> Account:
    absences = absences_of(figures, missing, "")
    gaps = _gaps(absences, "URL")
    caveat = (
        "Logs have only the URLs that workers took. For those that are queued or were never "
        "taken, run dd-crawler queue_stats."
    )
    return Account(figures, absences, False if gaps else None, f"{gaps} {caveat}".strip())


def absences_of(
    figures: Figures,
    missing: Mapping[str, int],
    crawl: str,
    own_flags: Mapping[str, str] | None = None,
) -> list[Absence]:
    """The largest first."""
    counts = {**missing, NO_PAGE: figures.failed + figures.left_out - sum(missing.values())}
    absences = []
    for reason, urls in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        if urls > 0:
            advice = advice_on(reason, crawl, (own_flags or {}).get(reason))
            told = in_words(reason), advice.words, advice.flags or advice.retry
            absences.append(Absence(reason, _kind(reason), urls, False, *told))
    return absences


def _kind(reason: str) -> Literal["failure", "limit", "rule"]:
    if is_failure(reason):
        return "failure"
    return "rule" if reason == NO_PAGE or reason_named(reason).is_rule else "limit"


def _gaps(absences: list[Absence], noun: str) -> str:
    gaps = [absence for absence in absences if absence.kind != "rule"]
    if not (urls := sum(gap.urls for gap in gaps)):
        return ""
    about = "About " * any(gap.is_estimate for gap in gaps)
    return f"{about}{counted(urls, noun)} {'is' if urls == 1 else 'are'} missing."
