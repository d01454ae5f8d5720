"""Pausing a crawl, bans and URL look-ups, for commands. Workers follow within a second."""

import math
from dataclasses import dataclass

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import BATCH
from dd_crawler.frontier.purge import Purged, purge_matching
from dd_crawler.patterns import Pattern
from dd_crawler.records import Outcome
from dd_crawler.urls import fingerprint, site_of

# In the order of the statuses in lua/lib/seen.lua.
_STATES = ("queued", "too_deep", *Outcome)


async def set_paused(crawl: Crawl, paused: bool) -> None:
    """Requests in flight finish, and workers wait."""
    for partition in crawl.partitions:
        await crawl.connection.write("HSET", crawl.key(partition, "state"), "paused", int(paused))


async def ban_site(crawl: Crawl, site: str) -> int:
    """Gives the number of queued URLs that were discarded."""
    await crawl.connection.write("SADD", crawl.key(0, "banned_sites"), site)
    partition, total = crawl.partition_of(site), 0
    while purged := await crawl.run("ban", partition, site=site, banned=True, most=BATCH):
        total += purged
    return total


async def ban_urls(crawl: Crawl, name: str, pattern: Pattern, seconds: float = math.inf) -> Purged:
    """`name` is how the ban is listed and lifted. Workers refuse what the purge leaves."""
    await crawl.connection.write("HSET", crawl.key(0, "banned_urls"), name, pattern.pattern)
    return await purge_matching(crawl, pattern, seconds)


async def lift_ban(crawl: Crawl, name: str) -> bool:
    """False if there is no ban of that name."""
    write = crawl.connection.write
    if await crawl.connection.read("SISMEMBER", crawl.key(0, "banned_sites"), name):
        await crawl.run("ban", crawl.partition_of(name), site=name, banned=False)
        await write("SREM", crawl.key(0, "banned_sites"), name)
        return True
    return bool(await write("HDEL", crawl.key(0, "banned_urls"), name))


async def bans_of(crawl: Crawl, most: int) -> list[str]:
    """The names of that many bans of each kind."""
    read = crawl.connection.read
    sites = await read("SRANDMEMBER", crawl.key(0, "banned_sites"), most)
    others = await read("HKEYS", crawl.key(0, "banned_urls"))
    return sorted(name.decode() for name in (*sites, *others[:most]))


async def declare_dead(crawl: Crawl, worker: str) -> None:
    """Let others take a worker's leases now, without waiting for LEASE_TIMEOUT."""
    for partition in crawl.partitions:
        await crawl.connection.write("ZADD", crawl.key(partition, "workers"), "XX", 0, worker)


@dataclass(frozen=True)
class UrlState:
    """What the frontier knows of a URL."""

    state: str | None  # queued (or being fetched), too_deep or an outcome; None if it is not known
    depth: int | None
    has_item: bool
    site_is_seeded: bool
    site_refusal: str | None
    site_rests_for: float  # seconds
    why_missing: str | None


async def url_state(crawl: Crawl, url: str) -> UrlState:
    site = site_of(url)
    found = await crawl.run(
        "look_up", crawl.partition_of(site), site=site, fingerprint=fingerprint(url)
    )
    return UrlState(
        str(_STATES[found["status"]]) if "status" in found else None,
        found.get("depth"),
        found.get("has_item", False),
        found["in_scope"],
        found.get("refusal", b"").decode() or None,
        found["rest"] / 1000,
        found.get("reason", b"").decode(errors="replace").removeprefix("failed/") or None,
    )
