"""`run --refresh`: from the pages that a folder holds to the frontier, before any worker starts."""

import base64
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from redis.exceptions import OutOfMemoryError

from dd_crawler.corpus import items
from dd_crawler.corpus.folders import visits_in
from dd_crawler.corpus.lines import placed_lines
from dd_crawler.errors import UserError
from dd_crawler.export.runs import read_runs
from dd_crawler.frontier.codec import FAILED_LIST, UNKNOWN_PARENT
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.overview import overview_of
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Role
from dd_crawler.refresh import queueing
from dd_crawler.refresh.store import StoredPage, StoredPages, content_entry
from dd_crawler.refresh.validators import conditional_headers
from dd_crawler.runner.plan import Plan
from dd_crawler.scope.seed_arguments import seeds_in
from dd_crawler.urls import resolve
from dd_crawler.worker.seeding import add_seeds

_MAX_NUMBER = 10**12


async def start_refresh(plan: Plan, crawl: Crawl, options: CrawlOptions, started: float) -> int:
    """Says how many pages it queued. Without --refresh, only those due by RECRAWL_AFTER are."""
    has_lost_state = not (await overview_of(crawl)).done
    plan.stored_pages_file.unlink(missing_ok=True)
    try:
        with closing(StoredPages(plan.stored_pages_file)) as pages:
            pages.add(_with_items(plan.folder))
            pages.add(_without_items(plan.folder))
            min_age = 0 if plan.refreshes else options.recrawl_after
            queued = await queueing.queue_pages(crawl, pages, min_age)
            if has_lost_state:
                await _restore_scope(plan.folder, Intake(crawl, options), pages)
    except sqlite3.OperationalError as error:
        raise UserError(f"Cannot write {plan.stored_pages_file} ({error}): make room") from None
    except OutOfMemoryError:
        raise UserError("Redis has no memory for the refresh: raise its maxmemory") from None
    await crawl.requeue(FAILED_LIST, keep_items=True)  # a broken link may have got its page
    is_at_limit = 0 < options.max_pages <= (await overview_of(crawl)).items
    await queueing.begin(crawl, started, options.max_pages if is_at_limit else 0)
    return queued


async def end_refresh(plan: Plan, crawl: Crawl, options: CrawlOptions) -> None:
    await queueing.end(crawl)
    if not options.recrawl_after:  # or else pages that are not yet due still need the file
        plan.stored_pages_file.unlink(missing_ok=True)


def _with_items(folder: Path) -> Iterator[StoredPage]:
    for path in items.item_files([folder]):
        for place, line in placed_lines(path):
            if (item := items.decode(line)) is None:
                continue
            url, facts = item.resolved_url, item.facts
            link = _link(url, facts.get("depth"), facts.get("priority"), facts.get("parent", ""))
            # A script can change what a browser shows while the server's page stays the same.
            is_plain = facts.get("strategy_used", "http") == "http"
            validators = conditional_headers(item.headers) if is_plain else {}
            yield StoredPage(link, item.fetched_at, validators, content_entry(item, path, place))


def _without_items(folder: Path) -> Iterator[StoredPage]:
    """Visits that left newer validators, and those that gave links but no item: pages that a
    pipeline dropped, and sitemaps and feeds that were seeds."""
    for visit in visits_in(folder):
        if visit.validators or visit.reason == "item_dropped" or visit.is_sitemap:
            link = _link(resolve(visit.url) or visit.url, visit.depth, visit.priority, visit.parent)
            time = visit.time if visit.validators else 0  # so as not to replace an item's
            yield StoredPage(link, time, visit.validators or {})


def _link(url: str, depth: Any, priority: Any, parent: Any) -> Candidate:
    """A pipeline may have changed or removed any of the item's metadata."""
    digest = b""
    if parent is not None:
        with suppress(ValueError, TypeError):
            digest = base64.b64decode(parent)
        digest = digest if len(digest) == len(UNKNOWN_PARENT) else UNKNOWN_PARENT
    return Candidate(url, max(_number(depth), 0), _number(priority), digest)


def _number(value: Any) -> int:
    return value if isinstance(value, int) and abs(value) <= _MAX_NUMBER else 0


async def _restore_scope(folder: Path, intake: Intake, pages: StoredPages) -> None:
    """As in the first run: the seeds, as far as their files are left, and where they redirected."""
    typed = {seed for run in read_runs(folder) for seed in run["seeds"]}
    for seed in {str(folder / ".seeds.txt"), *typed}:
        with suppress(UserError):
            if seed != "-" and not seed.startswith("/dev/"):
                await add_seeds(intake, seeds_in([seed]))
    moved = (page.candidate.url for page in pages if not page.candidate.parent)
    await add_seeds(intake, moved, Role.MOVED_SEED)
