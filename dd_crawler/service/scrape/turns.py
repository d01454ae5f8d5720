"""Turns for a process that has no Redis: a site's concurrency, delay and cool-down."""

import asyncio
import random
import time
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from cachetools import LRUCache

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.spacing import Spacing
from dd_crawler.records import FetchError, Health, Outcome, Turn

COOLING = "site_cooling"
_SITES = 10_000


@dataclass(slots=True)
class _Site:
    room: asyncio.Semaphore
    gate: asyncio.Lock = field(default_factory=asyncio.Lock)  # held until a request has left
    crawl_delays: dict[str, float] = field(default_factory=dict)  # by origin
    next_at: float = 0
    failures: int = 0

    def rest(self, seconds: float) -> None:
        self.next_at = max(self.next_at, time.monotonic() + seconds)


class LocalTurns:
    """A TurnSource. A turn more than `patience` seconds away is refused."""

    def __init__(self, options: PolitenessOptions, patience: float) -> None:
        self._options = options
        self._patience = patience
        self._sites: LRUCache[str, _Site] = LRUCache(_SITES)
        self._held: dict[Turn, _Site] = {}
        self._addresses: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._places: dict[Turn, asyncio.Semaphore] = {}
        self._spacing = Spacing()

    def _site(self, name: str) -> _Site:
        if name not in self._sites:
            room = asyncio.Semaphore(self._options.concurrent_requests_per_domain)
            self._sites[name] = _Site(room)
        return self._sites[name]

    def _delay(self, site: _Site) -> float:
        return max([self._options.download_delay, *site.crawl_delays.values()])

    def rest_of(self, site: str) -> float:
        """Seconds until the site may be asked again."""
        return max(0, self._site(site).next_at - time.monotonic())

    async def take(self, site: str) -> Turn:
        state = self._site(site)
        await state.room.acquire()
        try:
            await state.gate.acquire()
        except BaseException:
            state.room.release()
            raise
        turn = Turn("", site, holds_gate=True, granted_at=time.monotonic())
        self._held[turn] = state
        try:
            while (wait := state.next_at - time.monotonic()) > 0:
                if wait > self._patience:
                    raise FetchError(COOLING, outcome=Outcome.SKIPPED)
                await asyncio.sleep(wait)
        except BaseException:
            self.end(turn)
            raise
        if not self._delay(state):
            self._open_gate(turn)
        return turn

    async def admit(
        self, turn: Turn, address: str, options: PolitenessOptions, *, may_leave: bool = False
    ) -> bool:
        places = asyncio.Semaphore(options.concurrent_requests_per_address)
        places = self._addresses.setdefault(address, places)
        await places.acquire()
        self._places[turn] = places
        await self._spacing.wait(address, options.address_gap)
        return True

    def _open_gate(self, turn: Turn) -> None:
        if turn.holds_gate:
            turn.holds_gate = False
            self._held[turn].gate.release()

    def start(self, turn: Turn) -> None:
        if turn.holds_gate:
            site = self._held[turn]
            jitter = self._options.download_delay_jitter * random.random()
            site.rest(self._delay(site) * (1 + jitter))
            self._open_gate(turn)

    def end(self, turn: Turn, health: Health = Health.UNKNOWN, pause: float = 0) -> None:
        self._open_gate(turn)
        site = self._held.pop(turn)
        site.room.release()
        if turn in self._places:
            self._places.pop(turn).release()
        site.rest(min(pause, self._options.site_pause_max))
        if health is Health.WELL:
            site.failures = 0
        elif health is not Health.UNKNOWN:
            site.failures += 1
            if site.failures % self._options.site_failure_limit == 0:
                site.rest(self._options.site_cooldown)

    async def set_crawl_delay(self, site: str, origin: str, seconds: float) -> None:
        delays = self._site(site).crawl_delays
        if seconds:
            delays[origin] = min(seconds, self._options.site_pause_max)
        else:
            delays.pop(origin, None)

    async def pause(self, site: str, seconds: float) -> None:
        self._site(site).rest(min(seconds, self._options.site_pause_max))
