"""Watching and steering a crawl. The commands, the HTTP API and the MCP server all call these.

Each gives plain values that are ready for JSON, and raises UserError for bad input.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.frontier import steering
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Role
from dd_crawler.scope.bans import Ban, ban_of_address, ban_of_pattern
from dd_crawler.scope.seeds import seed_url
from dd_crawler.worker.seeding import add_seeds

MOST_SEEDS = 100_000  # in one call from another program


async def queue_seeds(crawl: Crawl, texts: list[str]) -> dict[str, Any]:
    """Seeds from another program. If one is bad, none is added.

    Their sites enter the crawl's scope. Unlike the user's own, their hosts get no credentials
    and must have public addresses.
    """
    if not 0 < len(texts) <= MOST_SEEDS:
        raise UserError(f"There are {len(texts):,} seeds: give from 1 to {MOST_SEEDS:,} at a time")
    try:
        urls = [seed_url(text) for text in texts]
    except ValueError as problem:
        raise UserError(f"No seed was added, as {problem}: mend or remove it") from None
    return await queue_urls(crawl, urls, Role.MOVED_SEED)


async def queue_urls(crawl: Crawl, urls: Iterable[str], role: Role) -> dict[str, Any]:
    """How many were queued, how many were known already, and how many were refused, by reason."""
    intake = Intake(crawl, CrawlOptions.read(await crawl.shared_settings()))
    offered: Counter[str] = Counter()

    def counted(url: str) -> str:
        offered["urls"] += 1
        return url

    queued = await add_seeds(intake, map(counted, urls), role)
    known = offered["urls"] - queued - intake.dropped.total()
    return {"queued": queued, "known": known, "refused": dict(intake.dropped)}


def ban_of(target: str, is_pattern: bool) -> Ban:
    return ban_of_pattern(target) if is_pattern else ban_of_address(target)


async def impose(crawl: Crawl, ban: Ban) -> dict[str, Any]:
    if ban.pattern:
        purged = await steering.ban_urls(crawl, ban.name, ban.pattern)
    else:
        purged = await steering.ban_site(crawl, ban.name)
    return {"banned": ban.name, "purged": purged}


async def lift(crawl: Crawl, target: str, is_pattern: bool) -> dict[str, Any]:
    """`target` is as it was banned, or as the ban is listed."""
    if target.startswith("pattern:"):
        name = target
    else:  # a pattern is not compiled, so that a bad one can be lifted
        name = f"pattern:{target}" if is_pattern else ban_of_address(target).name
    if not await steering.lift_ban(crawl, name):
        raise UserError(f"There is no ban on {name!r}: `dd-crawler ban` lists the bans")
    return {"unbanned": name}
