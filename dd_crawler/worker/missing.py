"""The last lines of `run` and of `crawl`: which URLs are missing, why, and what gets them."""

import shlex
from collections import Counter
from collections.abc import Mapping

from dd_crawler.frontier.overview import Overview
from dd_crawler.frontier.reasons import reason_named
from dd_crawler.reports.account import SURELY_EXACT, queue_in_words
from dd_crawler.reports.explanations import Advice, advice_on
from dd_crawler.reports.wording import counted, printable

_LISTED_FAILURES = 3


def has_gaps(crawl: Overview) -> bool:
    return any(not reason_named(reason).is_rule for reason in crawl.missing)


def ending_lines(
    crawl: Overview,
    name: str,
    stopped: str | None,
    *,
    is_rerun: bool,
    own_flags: Mapping[str, str] | None = None,
) -> list[str]:
    """`stopped` is the sentence for a crawl that still has a queue. `is_rerun` says that this run
    found nothing to do. `own_flags` has, by reason, the command's own way to lift it."""
    counts: Counter[str] = Counter()
    for reason, count in crawl.missing.items():
        counts[reason.partition("/")[0]] += count
    rules = [reason for reason, _ in counts.most_common() if reason_named(reason).is_rule]
    gaps = [reason for reason, _ in counts.most_common() if reason not in rules]

    def amount(*reasons: str) -> str:
        is_estimate = any(crawl.left_out[reason] > SURELY_EXACT for reason in reasons)
        return "about " * is_estimate + counted(sum(counts[reason] for reason in reasons), "URL")

    def line(reason: str) -> str:
        details = _failures(crawl) if reason == "failed" else reason
        advice = _advice(advice_on(reason, name, (own_flags or {}).get(reason)))
        told = f"  {amount(reason)} {reason_named(reason).words} ({details}){advice}"
        return printable(told)

    lines = ["Left out by the crawl's rules:", *map(line, rules)] if rules else []
    if stopped:
        lines += [stopped, *([f"Also missing, {amount(*gaps)}:"] if gaps else [])]
    elif gaps:
        lines.append(f"Ended with {amount(*gaps)} missing:")
    elif is_rerun:
        lines.append(
            f"Crawl {name!r} is already finished, with {counted(crawl.items, 'item')}. "
            f"To start over: dd-crawler reset {shlex.quote(name)}"
        )
    else:
        lines.append(f"Finished: nothing {'else ' * bool(rules)}is left to crawl.")
    lines += [line(reason) for reason in gaps]
    if is_rerun and gaps and not stopped:
        lines.append(f"To start over: dd-crawler reset {shlex.quote(name)}")
    return lines


def _failures(crawl: Overview) -> str:
    causes = [
        f"{count:,} {reason.removeprefix('failed/')}"
        for reason, count in crawl.missing.most_common()
        if reason.startswith("failed/")
    ]
    return ", ".join(causes[:_LISTED_FAILURES]) + ", and more" * (len(causes) > _LISTED_FAILURES)


def _advice(advice: Advice) -> str:
    if advice.flags:
        return f": run again with {advice.flags}"
    first = advice.first and f"{advice.first}, "
    return advice.retry and f": {first}run `{advice.retry}`, then run again"


def stop_sentence(max_pages: int, crawl: Overview) -> str | None:
    left = queue_in_words(crawl)
    if (crawl.queued or crawl.leased) and 0 < max_pages <= crawl.items:
        return f"Reached {counted(max_pages, 'page')}, with {left}: raise --max-pages to go on."
    if crawl.queued or crawl.leased or not crawl.done:
        return f"Stopped with {left}: the same command resumes."
    return None
