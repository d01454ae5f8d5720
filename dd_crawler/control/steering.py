"""Imposing and lifting bans, for the commands and the HTTP API.

Each gives plain values that are ready for JSON, and raises UserError for bad input.
"""

import contextlib
import math
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.frontier import steering
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.scope.bans import Ban, ban_of_address, ban_of_pattern


def ban_of(target: str, is_pattern: bool) -> Ban:
    return ban_of_pattern(target) if is_pattern else ban_of_address(target)


async def impose(crawl: Crawl, ban: Ban, seconds: float = math.inf) -> dict[str, Any]:
    """If the purge takes longer than `seconds`, it stops, and the answer has `is_partial`."""
    if not ban.pattern:
        return {"banned": ban.name, "purged": await steering.ban_site(crawl, ban.name)}
    purged, is_whole = await steering.ban_urls(crawl, ban.name, ban.pattern, seconds)
    return {"banned": ban.name, "purged": purged} | ({} if is_whole else {"is_partial": True})


async def lift(crawl: Crawl, target: str, is_pattern: bool) -> dict[str, Any]:
    """`target` is as it was banned, or as the ban is listed."""
    # A pattern is not compiled, so that a bad one can be lifted.
    name = f"pattern:{target}" if is_pattern and not target.startswith("pattern:") else target
    if await steering.lift_ban(crawl, name):
        return {"unbanned": name}
    if not name.startswith("pattern:"):
        with contextlib.suppress(UserError):
            name = ban_of_address(target).name
        if await steering.lift_ban(crawl, name):
            return {"unbanned": name}
    raise UserError(f"There is no ban on {name!r}: `dd-crawler ban` lists the bans")
