"""Feeding seeds to the frontier while the crawl runs."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice

from dd_crawler.errors import UserError
from dd_crawler.frontier.intake import BATCH, Intake
from dd_crawler.frontier.start_urls import StartUrls, url_in
from dd_crawler.records import Candidate, Role
from dd_crawler.scope.seeds import seed_url

logger = logging.getLogger("dd_crawler")


async def add_seeds(intake: Intake, urls: Iterable[str], role: Role = Role.SEED) -> int:
    """Add URLs in batches, so that any number take little memory. Gives how many were new."""
    priority = intake.options.seed_priority
    role = role if intake.options.trust_seeds else Role.MOVED_SEED
    remaining: Iterator[str] = iter(urls)
    new = 0
    while batch := list(islice(remaining, BATCH)):
        seeds = (Candidate(u, 0, priority, role=role, extras={"seed": True}) for u in batch)
        verdicts = [verdict for _, verdict in await intake.add(seeds)]
        if "redis_full" in verdicts:
            raise UserError("Redis has no memory for the seeds: raise its maxmemory and run again")
        new += verdicts.count("queued")
    return new


async def take_start_urls(intake: Intake, start_urls: StartUrls) -> None:
    while entries := await start_urls.peek():
        urls = []
        for entry in entries:
            try:
                urls.append(seed_url(url_in(entry)))
            except ValueError as problem:
                logger.warning("Skipped in %s: %s", start_urls.key, problem)
        await add_seeds(intake, urls)
        await start_urls.remove(entries)
