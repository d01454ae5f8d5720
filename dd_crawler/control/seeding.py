"""Adding seeds to a crawl. One that a worker would only skip is refused here, with the reason."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.fetch.addresses import REFUSED, is_allowed, look_up
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.intake import Intake
from dd_crawler.frontier.stored_settings import needs_in
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.network import Networks
from dd_crawler.patterns import search_any
from dd_crawler.records import Role
from dd_crawler.reports.explanations import in_words
from dd_crawler.scope.bans import stored_bans
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import host_of, site_of_host
from dd_crawler.worker.seeding import add_seeds

MOST_SEEDS = 100_000  # in one call from another program
_MOST_LOOKUPS = 50
_LOOKUP_TIMEOUT = 3
_FIXES = {
    REFUSED: "For a host on your own network, use `dd-crawler add_seeds`.",
    "banned": "Lift the ban to add a banned URL.",
}


def checked_seeds(texts: list[str], most: int = MOST_SEEDS) -> list[str]:
    """Another program's seeds as URLs. If one is bad, all are refused."""
    if not 0 < len(texts) <= most:
        raise UserError(f"There are {len(texts):,} seeds: give from 1 to {most:,} at a time")
    try:
        return [seed_url(text) for text in texts]
    except ValueError as problem:
        raise UserError(f"No seed was added, as {problem}: mend or remove it") from None


async def queue_seeds(
    crawl: Crawl, texts: list[str], allowed: Networks | None = None
) -> dict[str, Any]:
    """Seeds from another program. Their sites enter the crawl's scope, but unlike the user's own,
    their hosts get no credentials and must have public addresses.

    `allowed` is this process's ALLOWED_NETWORKS. With None, only the workers judge addresses.
    """
    urls, private = checked_seeds(texts), set()
    # Redis has only the name of the workers' setting, so this process may not know its value.
    is_unknown = not allowed and "ALLOWED_NETWORKS" in needs_in(await crawl.shared_settings())
    if allowed is not None and not is_unknown:
        hosts = await private_hosts(urls, allowed)
        private = {host for host in hosts if not await _is_users_seed(crawl, host)}
    public = [url for url in urls if host_of(url) not in private]
    refused = Counter({REFUSED: len(urls) - len(public)})
    return await queue_urls(crawl, public, Role.MOVED_SEED, refused)


async def private_hosts(urls: Iterable[str], allowed: Networks) -> set[str]:
    """For an early answer only: a worker checks each address again as it connects, so a name
    that is slow to resolve, or one of very many, can be let through here."""
    addresses: dict[str, list[str]] = {}
    names = []
    for host in dict.fromkeys(map(host_of, urls)):
        try:
            addresses[host] = [str(ip_address(host.strip("[]")))]
        except ValueError:
            names.append(host)

    async def resolve(name: str) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            addresses[name] = await asyncio.wait_for(look_up(name), _LOOKUP_TIMEOUT)

    await asyncio.gather(*map(resolve, names[:_MOST_LOOKUPS]))
    return {h for h, found in addresses.items() if not any(is_allowed(a, allowed) for a in found)}


async def _is_users_seed(crawl: Crawl, host: str) -> bool:
    key = crawl.key(crawl.partition_of(site_of_host(host)), "hosts")
    return bool(await crawl.connection.read("HGET", key, host) == Role.SEED.encode())


async def queue_urls(
    crawl: Crawl, urls: Iterable[str], role: Role, refused: Counter[str] | None = None
) -> dict[str, Any]:
    """How many were queued, how many were known already, and how many were refused, by reason.

    `refused` counts those that the caller has taken out.
    """
    settings = await crawl.shared_settings()
    intake = Intake(crawl, CrawlOptions.read(settings))
    bans = stored_bans(settings.get("BANNED_URLS", ()))
    refused, offered = Counter(refused), 0

    def unbanned() -> Iterator[str]:
        nonlocal offered
        for url in urls:
            if bans and search_any(bans, url):
                refused["banned"] += 1
            else:
                offered += 1
                yield url

    queued = await add_seeds(intake, unbanned(), role)
    known = offered - queued - intake.dropped.total()
    refused += intake.dropped
    summary = _summary(queued, known, refused)
    return {"queued": queued, "known": known, "refused": dict(refused), "summary": summary}


def _summary(queued: int, known: int, refused: Counter[str]) -> str:
    counts = [f"{queued:,} queued", f"{known:,} known already"]
    counts += [f"{n:,} refused ({in_words(why)})" for why, n in refused.items()]
    return " ".join([f"{', '.join(counts)}.", *(_FIXES[why] for why in refused if why in _FIXES)])
