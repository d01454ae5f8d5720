"""The permits that a worker holds. Every request waits here for its site and its server address."""

import asyncio
import contextlib
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from typing import Protocol

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.leases import Leases
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.spacing import Spacing
from dd_crawler.records import Health, Permit

_SPARE_SECONDS = 1  # an unused permit holds its site up, so it is given back
_MOST_ASKED = 16  # permits of one site in one round trip


class PermitSource(Protocol):
    """What `services.permits` offers. It is Permits in a crawl, and LocalPermits in a scrape."""

    async def take(self, site: str) -> Permit: ...

    async def admit(
        self, permit: Permit, address: str, options: PolitenessOptions, *, may_leave: bool = False
    ) -> bool:
        """Wait for a slot at the request's server address, which lasts as long as the permit.

        False if the request `may_leave`, and had better wait in the frontier.
        """

    def address_slot(
        self, address: str, options: PolitenessOptions
    ) -> contextlib.AbstractAsyncContextManager[None]:
        """For a request that needs no permit of its site, such as a script of a rendered page."""

    def start(self, permit: Permit) -> None: ...

    def end(self, permit: Permit, health: Health = Health.UNKNOWN, pause: float = 0) -> None: ...

    async def set_crawl_delay(self, site: str, origin: str, seconds: float) -> None: ...

    async def pause(self, site: str, seconds: float) -> None: ...


class Permits:
    """Each lease includes one permit. Any request to that site may use it.

    A request that finds none, such as a page after its robots.txt, has the worker ask for one.

    A request also needs a slot at its server address, which is a permit named `@address`. Once a
    site's address is known, its permits include that slot; until then it is asked for separately.
    With several partitions it is always asked for separately, as an address's sites are spread
    over them. Permits then include a slot at `~address`, which only keeps each partition from
    leasing more than can be sent.
    """

    def __init__(self, crawl: Crawl, leases: Leases, wake: Callable[[], None]) -> None:
        self.held: set[Permit] = set()
        self._crawl = crawl
        self._leases = leases
        self._wake = wake
        self._spare: defaultdict[str, deque[Permit]] = defaultdict(deque)
        self._waiters: defaultdict[str, deque[asyncio.Future[Permit]]] = defaultdict(deque)
        self._ask_at: dict[str, float] = {}
        self._changed: set[Permit] = set()
        self._address_slots: dict[Permit, Permit] = {}  # asked for separately, by site permit
        self._spacing = Spacing()
        self._mark = "@" if len(crawl.partitions) == 1 else "~"

    def receive(self, permit: Permit) -> None:
        self.held.add(permit)
        if self._is_wanted(permit.site):
            self._waiters[permit.site].popleft().set_result(permit)
        else:
            self._spare[permit.site].append(permit)

    def take_spare(self, site: str) -> Permit | None:
        spare = self._spare.get(site)
        while spare:
            permit = spare.popleft()
            if not spare:
                del self._spare[site]
            if time.monotonic() - permit.granted_at < _SPARE_SECONDS:
                return permit
            self.end(permit)
        return None

    async def take(self, site: str) -> Permit:
        """The caller reports the request's `start` as it leaves, and must `end` the permit."""
        if permit := self.take_spare(site):
            return permit
        waiter: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()
        self._waiters[site].append(waiter)
        self._wake()
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.end(waiter.result())
            raise

    async def admit(
        self, permit: Permit, address: str, options: PolitenessOptions, *, may_leave: bool = False
    ) -> bool:
        name, slot = f"@{address}", permit
        if permit.address != name:
            if permit.address != self._mark + address:
                permit.moved_to = self._mark + address
                if permit.address:  # its slot at the other address is freed before it waits
                    self._changed.add(permit)
                waiting = len(self._waiters.get(name, ()))
                if may_leave and waiting >= options.concurrent_requests_per_address:
                    return False
            slot = self._address_slots[permit] = await self.take(name)
        if gap := options.address_gap:
            await self._spacing.wait(address, gap, slot.leaves_at)
        return True

    @contextlib.asynccontextmanager
    async def address_slot(self, address: str, options: PolitenessOptions) -> AsyncIterator[None]:
        slot = await self.take(f"@{address}")
        try:
            if gap := options.address_gap:
                await self._spacing.wait(address, gap, slot.leaves_at)
            yield
        finally:
            self.end(slot)

    @property
    def awaiting_addresses(self) -> int:
        """How many requests wait for a slot at their address."""
        return sum(len(waiters) for name, waiters in self._waiters.items() if name[0] == "@")

    def start(self, permit: Permit) -> None:
        if permit.started_at is None:
            permit.started_at = time.monotonic()
            if permit.holds_gate:
                self._changed.add(permit)
                self._wake()

    def end(self, permit: Permit, health: Health = Health.UNKNOWN, pause: float = 0) -> None:
        permit.ended, permit.health, permit.pause = True, health, pause
        self._changed.add(permit)
        if slot := self._address_slots.pop(permit, None):
            self.end(slot)
        if pause:
            self.drop_spares(permit.site)
        self._wake()

    def drop_spares(self, site: str) -> None:
        for permit in self._spare.pop(site, ()):
            self.end(permit)

    def drop_one_spare(self, site: str) -> None:
        if site in self._spare and (permit := self.take_spare(site)):
            self.end(permit)

    async def set_crawl_delay(self, site: str, origin: str, seconds: float) -> None:
        await self._slow_down(site, origin=origin, crawl_delay=min(seconds, 1e9) * 1000)
        if seconds:
            self.drop_spares(site)  # they were granted under the shorter delay

    async def pause(self, site: str, seconds: float) -> None:
        """Have all workers leave a site alone for a while."""
        await self._slow_down(site, pause=seconds * 1000)
        self.drop_spares(site)

    async def _slow_down(self, site: str, **args: str | float) -> None:
        await self._crawl.run(
            "slow_down", self._crawl.partition_of(site), when_full=True, site=site, **args
        )

    async def sync(self) -> float:
        """Report changes to Redis and ask for permits. Gives seconds until the next sync."""
        now = time.monotonic()
        for site in [
            s for s, permits in self._spare.items() if now - permits[0].granted_at > _SPARE_SECONDS
        ]:
            self.drop_spares(site)
        waiting = [site for site in list(self._waiters) if self._is_wanted(site)]
        freed = (
            {n for permit in self._changed for n in (permit.site, permit.address)}
            if waiting
            else ()
        )
        due = [site for site in waiting if site in freed or self._ask_at.get(site, 0) <= now]
        wanted = [site for site in due for _ in range(min(len(self._waiters[site]), _MOST_ASKED))]
        if self._changed or wanted:
            changed, self._changed = list(self._changed), set()
            ended = [permit for permit in changed if permit.ended]
            for site, answer in await self._leases.sync_permits(changed, wanted):
                if isinstance(answer, Permit):
                    self._ask_at.pop(site, None)
                    self.receive(answer)
                else:
                    self._ask_at[site] = time.monotonic() + answer
            self.held.difference_update(ended)
        asked = (self._ask_at.get(site, 0) for site in list(self._waiters) if self._is_wanted(site))
        return max(0, min(asked, default=math.inf) - time.monotonic())

    def _is_wanted(self, site: str) -> bool:
        waiters = self._waiters.get(site)
        if waiters is None:
            return False
        while waiters and waiters[0].done():
            waiters.popleft()
        if not waiters:
            del self._waiters[site]
            self._ask_at.pop(site, None)
        return bool(waiters)
