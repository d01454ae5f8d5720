"""Marks junk in items, learns from it, and ends the leases that the rules say would bring more."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final

from cachetools import LRUCache
from scrapy.http import Response

from dd_crawler.dedup.content import is_error_page
from dd_crawler.dedup.copies import CopyFinder, Sighting
from dd_crawler.dedup.options import DedupOptions
from dd_crawler.dedup.rules import Observation
from dd_crawler.dedup.site import Site
from dd_crawler.dedup.store import DedupStore, Query
from dd_crawler.dedup.suspects import suspect
from dd_crawler.dedup.url_patterns import Url
from dd_crawler.extract.junk import is_noindex
from dd_crawler.extract.page import Page
from dd_crawler.frontier import held
from dd_crawler.records import Candidate, Lease, Outcome
from dd_crawler.urls import site_of
from dd_crawler.worker.feature import Component
from dd_crawler.worker.headers import header_of
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.releasing import Steps, advance
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.services import Services

REASON = "junk"
# In the extras of a junk page's links: that page, and the junk pages that led to it.
_FOUND_ON: Final = "junk_parents"
_LONGEST_CHAIN = 3  # junk pages that get the credit for a useful page behind them
# Only plain links are skipped: not a redirect's target, a revisit or a spider's own request.
_PLAIN_EXTRAS = frozenset((_FOUND_ON, "listed", "parent_text"))
_NOT_FOUND = (404, 410)
_LEADS_SOMEWHERE = (Outcome.REDIRECTED, Outcome.SKIPPED)  # to another page, or to a file
_SITES = 5000


@dataclass(slots=True)
class _Reading:
    site: Site
    sighting: Sighting
    junk: str | None  # noindex or soft_404
    is_useful: bool | None  # None if it is evidence of nothing
    is_reordering: bool | None  # None if its URL names no order


class DedupExtension(Component):
    def on_start(self, services: Services) -> None:
        super().on_start(services)
        self._site: Callable[[str], Site] = lru_cache(_SITES)(lambda _: Site())
        self._readings: dict[str, _Reading] = {}  # by lease token, from `on_page` to `on_item`
        self._checks: LRUCache[str, bool] = LRUCache(10_000)  # tokens; their page should be a copy
        self._skipped: dict[str, tuple[Site, int]] = {}  # by token, with `overturned` at the time
        self._unconfirmed: dict[str, tuple[Site, int]] = {}  # the same by site, once they ended
        self._unsent: list[Query] = []
        self._releasing: Steps | None = None
        if services.worker:
            self._crawl = services.worker.crawl
            self._store = DedupStore(self._crawl)
            self._copies = CopyFinder(self._store)

    def on_page(self, lease: Lease, page: Page, response: Response) -> None:
        if not self._services.worker or lease.result.outcome is not Outcome.SUCCESS:
            return
        site = self._site(lease.site)
        url = Url.parse(page.url) if site.rules.read else None
        is_suspect = url is not None and site.rules.rewritten(url, in_force=False)[0] != url
        sighting = self._copies.sight(lease.site, page, response.body, is_suspect=is_suspect)
        tag = header_of(response.headers, b"x-robots-tag").decode("latin-1")
        robots = page.meta.get("robots", "")
        junk = "noindex" if (robots or tag) and is_noindex(robots, tag) else None
        if is_error_page(page, may_read_text=sighting.first is not None):
            junk = "soft_404"
        is_useful = self._is_useful(site, lease, page, response, junk) if junk else True
        reorders = site.is_reordering(page)
        self._readings[lease.token] = _Reading(site, sighting, junk, is_useful, reorders)

    def _is_useful(
        self, site: Site, lease: Lease, page: Page, response: Response, junk: str
    ) -> bool | None:
        """For a junk page: whether others like it are worth fetching all the same."""
        assert response.request
        # Pages for members say noindex as a matter of course.
        if junk == "noindex" and (state_of(response.request).session_id or not site.means_noindex):
            return None
        if is_nofollow(self._services, response.request, response):
            return False
        is_list = site.is_list(page.url, lease.candidate.parent, page.links)
        if not is_list:
            chain = [page.url, *(lease.candidate.extras or {}).get(_FOUND_ON, ())][:_LONGEST_CHAIN]
            for candidate in lease.result.found:
                candidate.extras = {**(candidate.extras or {}), _FOUND_ON: chain}
        return is_list

    async def on_item(self, lease: Lease, item: dict[str, Any]) -> None:
        if not (reading := self._readings.pop(lease.token, None)):
            return
        site, seen = reading.site, reading.sighting
        site.add_origin(seen.url)
        same_page = await self._copies.look_up(seen, site.rules, site.origins)
        if junk := reading.junk or ("copy" if seen.is_copy else None):
            facts = {"junk": junk} | ({"copy_of": seen.original} if seen.original else {})
            lease.result.facts |= facts
            item["metadata"] |= facts
        if observations := self._observations(lease, reading, same_page):
            await self._store.ask_soon(Query(lease.site, site.rules, (), observations))
        if site.rules.is_in_force and self._services.options(DedupOptions).skip_junk:
            await self._hold_links(lease, site)

    async def _hold_links(self, lease: Lease, site: Site) -> None:
        """Junk that is never queued costs no claim."""
        links = [
            c for c in lease.result.found if _is_plain_link(c) and site_of(c.url) == lease.site
        ]
        suspects = [each for link in links if (each := suspect(lease.site, site.rules, link))]
        await asyncio.gather(*(self._store.ask_soon(s.query) for s in suspects if s.query.entries))
        if not (junk := [each.candidate for each in suspects if each.is_skipped()]):
            return
        state, query = (site, site.rules.overturned), Query(lease.site, site.rules, held=junk)
        await self._store.ask_soon(query)
        self._unconfirmed.setdefault(lease.site, state)
        if query.are_held:
            assert self._services.worker
            for link in junk:
                self._services.worker.intake.remember(link.url, link.depth)
            taken = set(map(id, junk))
            lease.result.found[:] = [c for c in lease.result.found if id(c) not in taken]

    def _observations(
        self, lease: Lease, reading: _Reading, same_page: str | None
    ) -> list[Observation]:
        site, seen, found = reading.site, reading.sighting, []
        is_check = bool(site.rules.read) and lease.token in self._checks
        if reading.is_reordering and not same_page:
            same_page = str(Url.parse(seen.url).unsorted())
        # The first orders of a listing with several pages do show new entries.
        may_refute = seen.is_distinct and (is_check or reading.is_reordering is None)
        if same_page and reading.junk != "soft_404":
            found += site.saw_copy(seen.url, same_page)
        elif may_refute and reading.junk != "soft_404":
            found += site.saw_distinct(seen.url, is_check=is_check)
        if reading.is_useful and not seen.is_copy:
            found += site.saw_useful(seen.url, is_indexable=not reading.junk)
            for parent in (lease.candidate.extras or {}).get(_FOUND_ON, ()):
                found += site.saw_useful(parent)
        if reading.is_useful is False:
            # One dead link says little about the next, wherever it was found.
            source = lease.candidate.parent[:4].hex() if reading.junk == "noindex" else ""
            found += site.saw_junk(seen.url, source)
        return found

    async def on_claimed(self, leases: list[Lease]) -> None:
        await self._send_unsent()
        sites = {name: self._site(name) for name in {lease.site for lease in leases}}
        sites = {name: site for name, site in sites.items() if site.rules.is_in_force}
        ruled = [(lease, site) for lease in leases if (site := sites.get(lease.site))]
        if not ruled or not self._services.options(DedupOptions).skip_junk:
            return
        suspects = [
            (lease, site, each)
            for lease, site in ruled
            if _may_skip(lease) and (each := suspect(lease.site, site.rules, lease.candidate))
        ]
        await self._store.ask([each.query for _, _, each in suspects])
        for lease, site, each in suspects:
            if each.is_skipped():
                lease.result.end(Outcome.SKIPPED, REASON)
                self._skipped[lease.token] = site, site.rules.overturned
            elif each.is_variant():
                self._checks[lease.token] = True

    def on_leases_ended(self, leases: list[Lease]) -> None:
        for lease in leases:
            if skipped := self._skipped.pop(lease.token, None):
                self._unconfirmed.setdefault(lease.site, skipped)
            elif lease.result.status and not lease.result.wrote_item:
                self._learn_without_item(lease)

    def _learn_without_item(self, lease: Lease) -> None:
        site, candidate, result = self._site(lease.site), lease.candidate, lease.result
        found = []
        if result.status in _NOT_FOUND and _may_skip(lease):
            found = site.saw_not_found(candidate.url, candidate.parent)
        elif result.outcome in _LEADS_SOMEWHERE and "junk" not in result.facts:
            found = site.saw_useful(candidate.url)
        if found:
            self._unsent.append(Query(lease.site, site.rules, (), found))

    async def _send_unsent(self) -> None:
        if self._unsent:
            unsent, self._unsent = self._unsent, []
            await self._store.ask(unsent)

    async def on_heartbeat(self) -> bool:
        await self._send_unsent()
        # A rule may have been overturned, and its URLs released, while these were on their way.
        ended, self._unconfirmed = self._unconfirmed, {}
        await self._store.ask([Query(name, site.rules) for name, (site, _) in ended.items()])
        for name, (site, overturned) in ended.items():
            if site.rules.overturned != overturned:
                await self._store.report_overturned(name)
        if not self._releasing and (reports := await self._store.overturned()):
            self._releasing = self._release(reports)
        if not self._releasing:
            return False
        has_queued, self._releasing = await advance(self._releasing)
        return has_queued

    async def _release(self, reports: dict[bytes, str]) -> Steps:
        async for queued in held.release(self._crawl, [REASON], sites=set(reports.values())):
            yield queued
        await self._store.clear_overturned(list(reports))


def _is_plain_link(candidate: Candidate) -> bool:
    return bool(candidate.parent) and _PLAIN_EXTRAS.issuperset(candidate.extras or ())


def _may_skip(lease: Lease) -> bool:
    return _is_plain_link(lease.candidate) and not (lease.refusal or lease.has_item)
