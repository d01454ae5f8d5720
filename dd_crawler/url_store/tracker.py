"""Decides which URLs a worker may skip, and records which it has covered."""

import asyncio
import logging
from dataclasses import dataclass

import msgpack

from dd_crawler.extract.page import Page
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Lease, Outcome
from dd_crawler.url_store import graph
from dd_crawler.url_store.client import UNKNOWN, Client
from dd_crawler.url_store.coverage import ALL, Node, depths
from dd_crawler.url_store.scopes import (
    NARROW_REFUSALS,
    WIDE_REFUSALS,
    Scopes,
    changed_settings,
    scopes_of,
)
from dd_crawler.urls import fingerprint, site_of, site_of_host
from dd_crawler.worker.action_links import without_actions
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
COVERED = "covered"  # the reason for a skip, and the requeue list of skipped URLs
_NEEDS_KEY = "url-store-needs"
# No crawl of the same scope gets a page there, so these leave no gap.
_DEAD_ENDS = ("http_404", "http_410", "no_content", "not_a_page", "saved_as_file", "robots_denied")
_LISTINGS = ("SITEMAPS_ENABLED", "RSS_ENABLED")
_MOST_SEED_HOSTS = 10_000


@dataclass(slots=True)
class _StoredNode:
    """A node of the graph as it is stored, with its greatest coverage in each scope."""

    wide: str
    narrow: str
    max_wide_depth: int = ALL
    max_narrow_depth: int = ALL
    links: bytes = b""
    is_redirect: bool = False
    url: str = ""  # only of a page that this crawl has stored: no other URL is saved

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([getattr(self, name) for name in self.__slots__])
        return packed


class CoverageTracker:
    def __init__(self, services: Services, crawl: Crawl, client: Client) -> None:
        self._services = services
        self._crawl = crawl
        self._client = client
        self._records: dict[str, _StoredNode] = {}  # by URL, until its lease has ended
        self._scopes = scopes_of(services.settings, crawl.name, ())
        self._sites: set[str] | None = None  # those in scope, under DOMAIN_LIMIT
        self._has_logins = False
        self._reads_listings = False
        self._was_reset: bool | None = None
        self._needs: tuple[object, ...] = ()
        self._scope_inputs: tuple[ScopeOptions, int] | None = None
        self._refreshing: asyncio.Task[None] | None = None

    async def requeue_if_needed(self) -> bool:
        """Queue what was skipped again, once the crawl may need more. True if there was any."""
        services, options = self._services, self._services.options(CrawlOptions)
        await self._current_scopes()
        if self._has_logins:
            return await self._crawl.requeue(COVERED, keep_items=True) > 0
        needs = (options.depth_limit, options.reset_depth, self._scopes.wide)
        if needs == self._needs:
            return False
        self._needs, queued = needs, 0
        if await services.kv.get(_NEEDS_KEY) != repr(needs).encode():
            queued = await self._crawl.requeue(COVERED, keep_items=True)
            await services.kv.put(_NEEDS_KEY, repr(needs).encode())
        return queued > 0

    async def _current_scopes(self) -> Scopes:
        """Seeds may be added, and shared settings changed, at any time."""
        if not self._refreshing or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())
        await asyncio.shield(self._refreshing)
        return self._scopes

    async def _refresh(self) -> None:
        services, options = self._services, self._services.options(ScopeOptions)
        if self._was_reset is None:
            self._was_reset = await graph.was_reset(self._crawl, services.kv)
            if self._was_reset:
                logger.info("This crawl was reset, so it skips nothing that the URL store has")
        if not self._has_logins and any([await f.has_logins() for f in services.features]):
            self._has_logins = True  # what a page shows now depends on the session
            logger.warning("This crawl has logins, so it does not use the URL store")
        count = await graph.count_seed_hosts(self._crawl) if options.domain_limit else 0
        count = min(count, _MOST_SEED_HOSTS)  # from there on, a link that leaves counts as a gap
        if (
            not self._scope_inputs
            or self._scope_inputs[0] is not options
            or self._scope_inputs[1] != count
        ):
            hosts = await graph.seed_hosts(self._crawl) if 0 < count < _MOST_SEED_HOSTS else []
            self._scope_inputs, self._sites = (
                (options, count),
                set(map(site_of_host, hosts)) or None,
            )
            self._scopes = scopes_of(services.settings, self._crawl.name, hosts)
            self._reads_listings = bool(changed_settings(services.settings, _LISTINGS))

    def _depth_needed(self, lease: Lease) -> int | None:
        """None if the page has to be fetched, whatever has been covered."""
        options = self._services.options(CrawlOptions)
        is_revisit = "revisit" in (lease.candidate.extras or ())
        if options.recrawl_after or is_revisit or self._was_reset or self._reads_listings:
            return None  # it wants a fresh copy, or URLs that no link leads to
        if not options.depth_limit or options.reset_depth:
            return ALL
        return max(0, options.depth_limit - lease.candidate.depth)

    async def skips(self, lease: Lease) -> bool:
        """Whether the URL is covered as deep as this crawl needs. If so, this ends its lease."""
        url, scopes, needed = (
            lease.candidate.url,
            await self._current_scopes(),
            self._depth_needed(lease),
        )
        if needed is None or self._has_logins:
            return False
        asked = dict.fromkeys((scopes.wide, scopes.narrow))
        known = await asyncio.gather(*(self._client.depth_of(url, scope) for scope in asked))
        if max(known) < needed:
            return False
        self._records[url] = _StoredNode(scopes.wide, scopes.narrow, known[0], max(known))
        lease.result.end(Outcome.SKIPPED, COVERED)
        lease.result.requeue_lists.append(COVERED)
        return True

    def note_page(self, lease: Lease, page: Page) -> None:
        links = without_actions(self._services, page, [*page.links, *(page.refresh or ())[1:]])
        record = self._records[lease.candidate.url] = self._linking_to(links)
        record.url = lease.candidate.url

    def note_redirect(self, lease: Lease) -> None:
        """Nothing is noted unless the lease was redirected to a URL that the crawl follows."""
        if lease.result.outcome is Outcome.REDIRECTED and lease.result.found:
            record = self._records[lease.candidate.url] = self._linking_to(
                [lease.result.found[-1].url]
            )
            record.is_redirect = True
            if (
                record.max_wide_depth == 0
            ):  # the target is out of scope, and at the redirect's own level
                record.max_wide_depth = UNKNOWN

    def _linking_to(self, urls: list[str]) -> _StoredNode:
        record, links = _StoredNode(self._scopes.wide, self._scopes.narrow), set()
        refusal_of, sites = self._services.settings.link_filter.refusal, self._sites
        for url in urls:
            refusal = refusal_of(url)
            if refusal in NARROW_REFUSALS or (not refusal and sites and site_of(url) not in sites):
                record.max_wide_depth = 0
            elif refusal not in WIDE_REFUSALS:
                links.add(fingerprint(url))
        record.links = b"".join(links)
        return record

    def records_of(self, leases: list[Lease]) -> dict[bytes, _StoredNode]:
        """For leases that have ended, and so have their items flushed."""
        records = {}
        for lease in leases:
            candidate, result = lease.candidate, lease.result
            record = self._records.pop(candidate.url, None)
            if result.reason in _DEAD_ENDS or result.outcome is Outcome.AUTH_WALL:
                record = _StoredNode(self._scopes.wide, self._scopes.narrow)
            elif record and record.url:
                is_stored = result.outcome is Outcome.SUCCESS and (
                    result.wrote_item or lease.has_item
                )
                record = record if is_stored and "needs_browser" not in result.facts else None
            if record:
                records[fingerprint(candidate.url)] = record
        return {} if self._has_logins else records

    async def save_pages(self, records: dict[bytes, _StoredNode]) -> None:
        """All that is known of a page when its lease ends is that it is covered itself."""
        await graph.put_records(self._crawl, {key: r.pack() for key, r in records.items()})
        await self._client.save((r.url, r.wide, 0) for r in records.values() if r.url)

    async def save_depths(self) -> None:
        scopes = await self._current_scopes()
        if self._has_logins:
            return
        stored = {
            key: _StoredNode(*msgpack.unpackb(packed))
            async for key, packed in graph.all_records(self._crawl)
        }
        records = {key: record for key, record in stored.items() if record.wide == scopes.wide}
        for scope in {scopes.wide, scopes.narrow}:
            nodes = [
                Node(
                    key,
                    r.links,
                    r.max_narrow_depth if r.narrow == scope else r.max_wide_depth,
                    r.is_redirect,
                )
                for key, r in records.items()
            ]
            covered = zip(records.values(), await asyncio.to_thread(depths, nodes), strict=True)
            await self._client.save((r.url, scope, depth) for r, depth in covered if r.url)
        pages = sum(bool(record.url) for record in records.values())
        logger.info("Saved the coverage of %d pages in the URL store", pages)
