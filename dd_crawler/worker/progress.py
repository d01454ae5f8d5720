"""What a worker says as it runs and when it stops."""

import logging
import math
import time
from collections import Counter

from dd_crawler.worker.missing import ending_lines, has_gaps
from dd_crawler.worker.worker import Worker

logger = logging.getLogger("dd_crawler")
_STOPS = {"max_pages": "Reached MAX_PAGES", "shutdown": "Stopped; the same command resumes"}


def log_progress(worker: Worker) -> None:
    totals = worker.leases.totals
    state = "; the crawl is paused" if totals["paused"] else ""
    if not (state or totals["leased"]) and 5 < worker.idle_for < math.inf:
        state = f"; no site may be asked for another {worker.idle_for:.0f} s"
    logger.info(
        "%s. Crawl: %d done, %d leased, %d queued%s",
        *(_own_work(worker), totals["ended"], totals["leased"], totals["queued"], state),
    )


def log_summary(worker: Worker, spider_name: str, reason: str, dropped: Counter[str]) -> None:
    crawl = worker.committer.last_overview
    assert crawl
    queued = worker.leases.totals["queued"]
    is_rerun = reason == "finished" and crawl.done == worker.ended_at_join > 0
    if not is_rerun:
        logger.info("%s. Crawl: %d items, %d queued", _own_work(worker), crawl.items, queued)
    outcomes = Counter(
        {
            f"{name} ({why})" if why else name: n
            for (name, why), n in worker.committer.tally.outcomes.items()
        }
    )
    for title, counts in (("Outcomes", outcomes), ("Links dropped", dropped)):
        if counts:
            logger.info(
                "%s: %s", title, ", ".join(f"{n} {name}" for name, n in counts.most_common())
            )
    stopped = None
    if reason != "finished" or queued:
        stopped = _STOPS.get("shutdown" if reason == "finished" else reason, f"Stopped ({reason})")
    lines = ending_lines(crawl, worker.crawl.name, stopped, is_rerun=is_rerun)
    is_news = not stopped and (is_rerun or has_gaps(crawl))
    logger.log(logging.WARNING if is_news else logging.INFO, "%s", "\n".join(lines))


def _own_work(worker: Worker) -> str:
    tally = worker.committer.tally
    speed = tally.ended / max(time.time() - worker.started, 0.001)
    relevant = f", {tally.relevant} relevant" if tally.total_score else ""
    return f"This worker: {tally.items} items{relevant}, {speed:.1f} pages/s"
