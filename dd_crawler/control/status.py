"""A crawl's status, as `queue_stats`, the HTTP API, the metrics, the dashboard and MCP give it."""

from dataclasses import asdict
from typing import Any

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.history import current_speed
from dd_crawler.frontier.overview import Overview, overview_of, statistics
from dd_crawler.frontier.reasons import reason_named
from dd_crawler.frontier.steering import bans_of
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.reports.account import account_of
from dd_crawler.worker.missing import ending_lines, has_gaps, stop_sentence

_LISTED_BANS = 100


async def crawl_status(crawl: Crawl, top: int | None = 10) -> dict[str, Any]:
    """`top` bounds each list of sites; None lists them all."""
    overview = await overview_of(crawl)
    stats = await statistics(crawl, None if top is None else max(top, 1), overview)
    options = CrawlOptions.read(await crawl.shared_settings())
    account = account_of(overview, crawl.name, options.max_pages)
    harvest, absent = account.figures.harvest, overview.missing.most_common()
    return {
        "crawl": crawl.name,
        "state": _state(overview, options.max_pages),
        "figures": account.figures.as_json(),
        "is_complete": account.is_complete,
        "verdict": account.verdict,
        "absences": [
            {key: value for key, value in asdict(absence).items() if not isinstance(value, list)}
            for absence in account.absences
        ],
        "ending": [] if overview.workers else _ending(crawl.name, overview, options.max_pages),
        "missing": {reason: n for reason, n in absent if not reason_named(reason).is_rule},
        "left_out": {reason: n for reason, n in absent if reason_named(reason).is_rule},
        "started": crawl.started,
        "max_pages": options.max_pages or None,
        "threshold": options.page_relevancy_threshold,
        "pages_per_second": round(await current_speed(crawl), 2) if overview.workers else 0,
        "harvest": None if harvest is None else round(harvest, 4),
        **stats,
        "bans": await bans_of(crawl, _LISTED_BANS),
    }


def _state(crawl: Overview, max_pages: int) -> str:
    if crawl.paused:
        return "paused"
    if crawl.workers:
        return "running"
    waiting = crawl.queued or crawl.leased
    if (waiting and not 0 < max_pages <= crawl.items) or not crawl.done:
        return "stopped"
    return "incomplete" if waiting or has_gaps(crawl) else "finished"


def _ending(name: str, crawl: Overview, max_pages: int) -> list[str]:
    return ending_lines(crawl, name, stop_sentence(max_pages, crawl), is_rerun=False)
