"""The turns that a worker holds. Every request waits here for its site and its server address."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Protocol

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.leases import Leases
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.spacing import Spacing
from dd_crawler.records import Health, Turn

_SPARE_SECONDS = 1  # an unused turn holds its site up, so it is given back
_MOST_ASKED = 16  # turns of one site in one round trip


class TurnSource(Protocol):
    """What components may ask of `context.turns`: Turns in a crawl, LocalTurns in a scrape."""

    async def take(self, site: str) -> Turn: ...

    async def admit(
        self, turn: Turn, address: str, options: PolitenessOptions, *, may_leave: bool = False
    ) -> bool:
        """Wait for a place at the request's server address, which lasts as long as the turn.

        False if the request `may_leave`, and had better wait in the frontier.
        """

    def start(self, turn: Turn) -> None: ...

    def end(self, turn: Turn, health: Health = Health.UNKNOWN, pause: float = 0) -> None: ...

    async def set_crawl_delay(self, site: str, origin: str, seconds: float) -> None: ...

    async def pause(self, site: str, seconds: float) -> None: ...


class Turns:
    """Each lease comes with a turn, which lies spare until any request to its site takes it.

    A request that finds none, such as a page after its robots.txt, has the worker ask for one.

    A place at an address is named `@address`. It comes with the turn once the site's address is
    known, and is otherwise asked for as a turn is. With several partitions an address's sites are
    spread over them, so it is always asked for, from the partition of its name. Turns then have
    places at `~address`, which only keep each partition from leasing more than can be sent.
    """

    def __init__(self, crawl: Crawl, leases: Leases, wake: Callable[[], None]) -> None:
        self.held: set[Turn] = set()
        self._crawl = crawl
        self._leases = leases
        self._wake = wake
        self._spare: defaultdict[str, deque[Turn]] = defaultdict(deque)
        self._waiters: defaultdict[str, deque[asyncio.Future[Turn]]] = defaultdict(deque)
        self._ask_at: dict[str, float] = {}
        self._news: set[Turn] = set()
        self._places: dict[Turn, Turn] = {}  # those that were asked for, by their site's turn
        self._spacing = Spacing()
        self._mark = "@" if len(crawl.partitions) == 1 else "~"

    def receive(self, turn: Turn) -> None:
        self.held.add(turn)
        if self._is_wanted(turn.site):
            self._waiters[turn.site].popleft().set_result(turn)
        else:
            self._spare[turn.site].append(turn)

    def take_spare(self, site: str) -> Turn | None:
        spare = self._spare.get(site)
        while spare:
            turn = spare.popleft()
            if not spare:
                del self._spare[site]
            if time.monotonic() - turn.granted_at < _SPARE_SECONDS:
                return turn
            self.end(turn)
        return None

    async def take(self, site: str) -> Turn:
        """The caller reports the request's `start` as it leaves, and must `end` the turn."""
        if turn := self.take_spare(site):
            return turn
        waiter: asyncio.Future[Turn] = asyncio.get_running_loop().create_future()
        self._waiters[site].append(waiter)
        self._wake()
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.end(waiter.result())
            raise

    async def admit(
        self, turn: Turn, address: str, options: PolitenessOptions, *, may_leave: bool = False
    ) -> bool:
        name, place = f"@{address}", turn
        if turn.address != name:
            if turn.address != self._mark + address:
                turn.moved_to = self._mark + address
                if turn.address:  # its place at the other address is freed before it waits
                    self._news.add(turn)
                waiting = len(self._waiters.get(name, ()))
                if may_leave and waiting >= options.concurrent_requests_per_address:
                    return False
            place = self._places[turn] = await self.take(name)
        if gap := options.address_gap:
            await self._spacing.wait(address, gap, place.leaves_at)
        return True

    @property
    def awaiting_addresses(self) -> int:
        """How many requests wait for a place at their address."""
        return sum(len(waiters) for name, waiters in self._waiters.items() if name[0] == "@")

    def start(self, turn: Turn) -> None:
        if turn.started_at is None:
            turn.started_at = time.monotonic()
            if turn.holds_gate:
                self._news.add(turn)
                self._wake()

    def end(self, turn: Turn, health: Health = Health.UNKNOWN, pause: float = 0) -> None:
        turn.ended, turn.health, turn.pause = True, health, pause
        self._news.add(turn)
        if place := self._places.pop(turn, None):
            self.end(place)
        if pause:
            self.drop_spares(turn.site)
        self._wake()

    def drop_spares(self, site: str) -> None:
        for turn in self._spare.pop(site, ()):
            self.end(turn)

    def drop_one_spare(self, site: str) -> None:
        if site in self._spare and (turn := self.take_spare(site)):
            self.end(turn)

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

    async def trade(self) -> float:
        """Tell Redis the news and ask for the turns wanted. Gives seconds until the next asking."""
        now = time.monotonic()
        for site in [
            s for s, turns in self._spare.items() if now - turns[0].granted_at > _SPARE_SECONDS
        ]:
            self.drop_spares(site)
        waiting = [site for site in list(self._waiters) if self._is_wanted(site)]
        freed = {n for turn in self._news for n in (turn.site, turn.address)} if waiting else ()
        due = [site for site in waiting if site in freed or self._ask_at.get(site, 0) <= now]
        wanted = [site for site in due for _ in range(min(len(self._waiters[site]), _MOST_ASKED))]
        if self._news or wanted:
            news, self._news = list(self._news), set()
            ended = [turn for turn in news if turn.ended]
            for site, answer in await self._leases.trade_turns(news, wanted):
                if isinstance(answer, Turn):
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
