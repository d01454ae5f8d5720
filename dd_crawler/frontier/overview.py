"""A crawl's totals and its busiest sites, read without changing anything."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import orjson

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.held import held_by
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.options.crawl import CrawlOptions

OUTPUT_KEY = "output_folder"  # the key that says where `run` keeps the crawl's files
_PAGE = 1000
_RANKED_FIELDS = 5000
# Tables of the key-value store, by site, whose fields are JSON and hold no secrets.
_SITE_TABLES = ("login_forms", "logins", "escalations")


@dataclass(frozen=True)
class Overview:
    queued: int
    leased: int
    done: int  # leases that ended with a final outcome
    items: int
    sites: int  # that have a queue
    paused: bool
    # By name: outcome/<outcome>[/<reason>], dropped/<reason>, scored, relevant, retries, lapsed;
    # and missing/<reason>, the URLs that have that reason now.
    counts: Counter[str]
    workers: dict[str, dict[str, Any]]  # the live ones, with what each last said of itself
    relevant_sites: int
    # By reason, about how many links were left out without being kept.
    left_out: Counter[str] = field(default_factory=Counter)
    seen: int = 0  # the URLs in the seen set
    stored: int = 0  # those that are stored, by their latest outcome
    revisits: int = 0  # stored URLs that are queued or leased again
    seconds: float = 0  # for which a worker was running and the crawl was not paused

    @property
    def missing(self) -> Counter[str]:
        """The URLs that are known and neither stored nor queued, by their latest reason."""
        return Counter(self.counted("missing")) + self.left_out

    def counted(self, kind: str) -> dict[str, int]:
        """The counts under `outcome`, `dropped` or `missing`, the largest first."""
        prefix = f"{kind}/"
        return {
            n.removeprefix(prefix): c for n, c in self.counts.most_common() if n.startswith(prefix)
        }


async def overview_of(crawl: Crawl) -> Overview:
    read = crawl.connection.read
    parts = await crawl.run_everywhere("progress", top=0)
    counts: Counter[str] = Counter()
    relevant_sites = 0
    for partition in crawl.partitions:
        stored = await read("HGETALL", crawl.key(partition, "counts"))
        counts.update({name.decode(): int(count) for name, count in stored.items()})
        relevant_sites += await read("ZCARD", crawl.key(partition, "relevant"))
    live = await read("ZRANGEBYSCORE", crawl.key(0, "workers"), parts[0]["now"], "+inf")
    statuses = await read("HGETALL", crawl.key(0, "status"))
    workers = {name.decode(): orjson.loads(statuses.get(name, b"{}")) for name in live}
    queued, leased, done, items, sites, paused = (
        sum(part[name] for part in parts)
        for name in ("queued", "leased", "ended", "items", "sites", "paused")
    )
    failed = sum(part["failed"] for part in parts)
    if failed and not any(name.startswith("missing/failed") for name in counts):
        counts["missing/failed/earlier_version"] = failed  # until held.adopt has counted them
    return Overview(
        *(queued, leased, done, items, sites, paused > 0, counts, workers, relevant_sites),
        left_out=(await held_by(crawl)).left_out,
        seen=sum(part["seen"] for part in parts),
        stored=sum(part["stored"] for part in parts),
        revisits=max(0, sum(part["revisits"] for part in parts)),
        seconds=max(part["clock"] for part in parts) / 1000,
    )


async def top_sites(crawl: Crawl, most: int) -> list[tuple[str, int, int]]:
    """Sites with a queue as (site, best priority, queued URLs), best first."""
    sites = {}
    for partition in crawl.partitions:
        for skip in range(0, most, _PAGE):
            part = await crawl.run("progress", partition, top=min(_PAGE, most - skip), skip=skip)
            sites.update({name: (name.decode(), best, count) for name, best, count in part["top"]})
            if len(part["top"]) < _PAGE:
                break
    return heapq.nlargest(most, sites.values(), key=lambda site: site[1:])


async def relevant_sites(crawl: Crawl, most: int) -> list[tuple[str, float]]:
    """Sites by the sum of the squares of their relevant pages' scores, best first."""
    client, sites = crawl.connection.client, []
    for partition in crawl.partitions:
        key = crawl.key(partition, "relevant")
        listed = await crawl.connection.ask(
            lambda key=key: client.zrevrange(key, 0, most - 1, withscores=True)  # type: ignore[misc]
        )
        sites += [(name.decode(), float(weight)) for name, weight in listed]
    return heapq.nlargest(most, sites, key=lambda site: (round(site[1], 6), site[0]))


async def statistics(
    crawl: Crawl, most: int | None, overview: Overview | None = None
) -> dict[str, Any]:
    """The raw counts, with lists of at most that many sites, or of all."""
    overview = overview or await overview_of(crawl)
    multiplier = CrawlOptions.read(await crawl.shared_settings()).dd_priority_multiplier
    queues = await top_sites(crawl, most or overview.sites)
    stats = {
        "len": overview.queued,
        "n_domains": overview.sites,
        "queues": [[site, priority / multiplier, count] for site, priority, count in queues],
        "leased": overview.leased,
        "done": overview.done,
        "items": overview.items,
        "scored": overview.counts["scored"],
        "relevant": overview.counts["relevant"],
        "paused": overview.paused,
        "workers": overview.workers,
        "outcomes": overview.counted("outcome"),
        "dropped": overview.counted("dropped"),
        "n_relevant_domains": overview.relevant_sites,
        "relevant_domains": await relevant_sites(crawl, most or overview.relevant_sites),
    }
    for table in _SITE_TABLES:
        stats[table] = await site_table(crawl, table, most)
    return stats


async def site_table(crawl: Crawl, table: str, most: int | None) -> dict[str, Any]:
    """A table by site: counts from the largest down, and otherwise failures first.

    With `most`, a very long table is ranked by a sample of it.
    """
    values = await RedisKeyValueStore(crawl).read_table(
        table, max(most, _RANKED_FIELDS) if most else 10**9
    )
    rows = [(site, orjson.loads(value)) for site, value in values.items()]
    rows.sort(key=lambda row: (-_weight(row[1]), row[0]))
    return dict(rows[:most])


def _weight(value: int | dict[str, Any]) -> int:
    return value if isinstance(value, int) else value.get("state") == "failed"
