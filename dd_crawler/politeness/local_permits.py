"""Permits for a process that has no Redis: each request waits for its site's Throttle."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from cachetools import LRUCache

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.spacing import Spacing
from dd_crawler.politeness.throttle import Throttle
from dd_crawler.records import FetchError, Health, Outcome, Permit

COOLING = "site_cooling"
_SITES = 10_000


@dataclass(slots=True)
class _Site:
    throttle: Throttle
    gate: asyncio.Lock = field(default_factory=asyncio.Lock)  # held until a request has left
    freed: asyncio.Event = field(default_factory=asyncio.Event)


class LocalPermits:
    """A PermitSource. A permit more than `max_wait` seconds away is refused."""

    def __init__(self, options: PolitenessOptions, max_wait: float) -> None:
        self._options = options
        self._max_wait = max_wait
        self._sites: LRUCache[str, _Site] = LRUCache(_SITES)
        self._held: dict[Permit, _Site] = {}
        self._addresses: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._address_slots: dict[Permit, asyncio.Semaphore] = {}
        self._spacing = Spacing()

    def _site(self, name: str) -> _Site:
        if name not in self._sites:
            self._sites[name] = _Site(Throttle(self._options))
        return self._sites[name]

    def rest_of(self, site: str) -> float:
        """Seconds until the site may be asked again."""
        return max(0, self._site(site).throttle.next_at - time.monotonic())

    async def take(self, site: str) -> Permit:
        state = self._site(site)
        await state.gate.acquire()
        try:
            await self._wait_for(state)
        except BaseException:
            state.gate.release()
            raise
        state.throttle.flight += 1
        permit = Permit("", site, holds_gate=True, granted_at=time.monotonic())
        self._held[permit] = state
        if not state.throttle.delay:
            self._open_gate(permit)
        return permit

    async def _wait_for(self, site: _Site) -> None:
        while (wait := site.throttle.next_at - time.monotonic()) > 0 or not site.throttle.has_room:
            if wait > self._max_wait:
                raise FetchError(COOLING, outcome=Outcome.SKIPPED)
            site.freed.clear()
            await (asyncio.sleep(wait) if wait > 0 else site.freed.wait())

    async def admit(
        self, permit: Permit, address: str, options: PolitenessOptions, *, may_leave: bool = False
    ) -> bool:
        slots = asyncio.Semaphore(options.concurrent_requests_per_address)
        slots = self._addresses.setdefault(address, slots)
        await slots.acquire()
        self._address_slots[permit] = slots
        await self._spacing.wait(address, options.address_gap)
        return True

    def _open_gate(self, permit: Permit) -> None:
        if permit.holds_gate:
            permit.holds_gate = False
            self._held[permit].gate.release()

    @contextlib.asynccontextmanager
    async def address_slot(self, address: str, options: PolitenessOptions) -> AsyncIterator[None]:
        slots = asyncio.Semaphore(options.concurrent_requests_per_address)
        async with self._addresses.setdefault(address, slots):
            await self._spacing.wait(address, options.address_gap)
            yield

    def start(self, permit: Permit) -> None:
        if permit.holds_gate:
            self._held[permit].throttle.start(time.monotonic(), permit.crawl_delay)
            self._open_gate(permit)

    def end(self, permit: Permit, health: Health = Health.UNKNOWN, pause: float = 0) -> None:
        self._open_gate(permit)
        site = self._held.pop(permit)
        site.throttle.end(time.monotonic(), health, pause)
        site.freed.set()
        if permit in self._address_slots:
            self._address_slots.pop(permit).release()

    async def set_crawl_delay(self, site: str, origin: str, seconds: float) -> None:
        self._site(site).throttle.set_crawl_delay(time.monotonic(), origin, seconds)

    async def pause(self, site: str, seconds: float) -> None:
        self._site(site).throttle.pause(time.monotonic(), seconds)
