"""The part of the HTML report that says what is missing, why, and what to do."""

import shlex
from collections import Counter

from dd_crawler.reports.account import Absence
from dd_crawler.reports.markup import Html, link, tag
from dd_crawler.reports.report import Report
from dd_crawler.reports.wording import counted, printable, readable_host

_MOST_CARDS = 30
_WORST_SITES = 5


def absence_cards(report: Report, absences: list[Absence]) -> list[Html]:
    cards = [_card(report, absence) for absence in absences[:_MOST_CARDS]]
    if rest := absences[_MOST_CARDS:]:
        urls = counted(sum(absence.urls for absence in rest), "more URL")
        cards.append(tag("p", f"{urls}, for {counted(len(rest), 'other reason')}.", class_="card"))
    return cards


def listing_note(crawl: str, *flags: str) -> Html:
    command = shlex.join(["dd-crawler", "missing", *filter(None, [crawl]), *flags])
    return tag("p", "To list them all, run ", tag("code", printable(command)), class_="muted")


def _card(report: Report, absence: Absence) -> Html:
    amount = "About " * absence.is_estimate + counted(absence.urls, "URL")
    failed = "failed: " * (absence.kind == "failure")
    parts = [tag("h3", f"{amount} {failed}{absence.words}")]
    if absence.advice:
        parts.append(tag("p", f"{absence.advice} ", tag("code", printable(absence.command))))
    by_site: Counter[int] = Counter()
    for group in report.summary.missing.get(absence.reason, ()):
        by_site.update(group.by_site)
    if len(by_site) > 1:
        names = report.summary.sites.names
        worst = [f"{readable_host(names[n])} ({c:,})" for n, c in by_site.most_common(_WORST_SITES)]
        more = ", and more" * (len(by_site) > len(worst))
        sites = f"On {counted(len(by_site), 'site')}: {', '.join(worst)}{more}."
        parts.append(tag("p", sites, class_="muted"))
    examples = [tag("li", link(url)) for url in absence.examples]
    examples += [tag("li", "links on ", link(url)) for url in absence.linking_pages]
    if examples:
        parts.append(tag("ul", *examples))
    return tag("section", *parts, class_="card absence")
