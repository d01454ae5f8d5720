"""What a worker says as it runs and when it stops."""

import logging
import math
import shlex
import time
from collections import Counter

from dd_crawler.records import Outcome
from dd_crawler.worker.worker import Worker

logger = logging.getLogger("dd_crawler")
_ENDINGS = {
    "finished": "Finished",
    "max_pages": "Reached MAX_PAGES",
    "shutdown": "Stopped; the same command resumes",
}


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
    totals = worker.leases.totals
    name, crawl = worker.crawl.name, shlex.quote(spider_name)
    if name != spider_name:
        crawl += f" -s CRAWL_NAME={shlex.quote(name)}"
    if reason == "finished" and totals["ended"] == worker.ended_at_join > 0:
        logger.warning(
            "Crawl %r is already finished, with %d items. To start over: dd-crawler reset %s",
            *(name, totals["items"], crawl),
        )
        return
    logger.info(
        "%s. %s. Crawl: %d items, %d queued",
        *(
            _ENDINGS.get(reason, f"Stopped ({reason})"),
            _own_work(worker),
            totals["items"],
            totals["queued"],
        ),
    )
    outcomes = Counter(
        {
            f"{name} ({why})" if why else name: n
            for (name, why), n in worker.ledger.tally.outcomes.items()
        }
    )
    for title, counts in (("Outcomes", outcomes), ("Links dropped", dropped)):
        if counts:
            logger.info(
                "%s: %s", title, ", ".join(f"{n} {name}" for name, n in counts.most_common())
            )
    if any(outcome == Outcome.FAILED for outcome, _ in worker.ledger.tally.outcomes):
        logger.info("To queue the failed URLs again: dd-crawler retry %s", crawl)


def _own_work(worker: Worker) -> str:
    tally = worker.ledger.tally
    speed = tally.ended / max(time.time() - worker.started, 0.001)
    relevant = f", {tally.relevant} relevant" if tally.total_score else ""
    return f"This worker: {tally.items} items{relevant}, {speed:.1f} pages/s"
