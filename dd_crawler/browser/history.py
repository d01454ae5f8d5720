"""What the ladder has learned of each site, shared between workers as a note."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import orjson
from cachetools import LRUCache

from dd_crawler.browser.strategies import Advice
from dd_crawler.records import KeyValueStore

_FORMAT = 1
_SITES = 20_000
_KEPT = 86400  # seconds after its last change
_FRESH = 1  # seconds for which a worker trusts its copy
_ENOUGH = 3  # results of one kind, in a row, make a habit
_ENOUGH_AFTER_GAIN = 20
_WALLED_FOR = 600
RECHECK_EVERY = 20  # pages; one in so many is tried as if nothing were known
_FORBIDDEN_IN_A_ROW = 10
_SHARED = ("streak", "has_gained", "has_plain_pages", "blocks", "blocked_at")


@dataclass(slots=True)
class Habit:
    streak: int = 0  # renders in a row that gained, or if negative that did not
    has_gained: bool = False
    has_plain_pages: bool = False
    blocks: int = 0  # pages in a row on which the ladder failed
    blocked_at: float = 0
    # The rest is this worker's own.
    read_at: float = -_FRESH
    advised: int = 0
    forbidden: set[str] = field(default_factory=set)  # the URLs in the present run of 403s
    trial: asyncio.Lock = field(default_factory=asyncio.Lock)

    def shared(self) -> bytes:
        return orjson.dumps([_FORMAT, *(getattr(self, name) for name in _SHARED)])

    def advice(self) -> Advice:
        patience = _ENOUGH_AFTER_GAIN if self.has_gained else _ENOUGH
        is_walled = self.blocks >= _ENOUGH and time.time() - self.blocked_at < _WALLED_FOR
        needs_rendering = self.streak >= _ENOUGH and not (self.has_plain_pages or is_walled)
        return Advice(needs_rendering, self.streak <= -patience, is_walled)

    def is_due_for_recheck(self) -> bool:
        self.advised += 1
        return self.advised % RECHECK_EVERY == 0

    def forbids_all(self, url: str) -> bool:
        """Count one more plain 403. One forbidden page is no block, but a run of them is."""
        if len(self.forbidden) < _FORBIDDEN_IN_A_ROW:
            self.forbidden.add(url)
        return len(self.forbidden) >= _FORBIDDEN_IN_A_ROW


class Habits:
    """A site has no entry until one of its pages is not ordinary, so ordinary ones cost nothing."""

    def __init__(self, kv: KeyValueStore) -> None:
        self._known: LRUCache[str, Habit] = LRUCache(_SITES)
        self._kv = kv

    def is_watched(self, site: str) -> bool:
        """Whether even an ordinary page of this site would be news."""
        habit = self._known.get(site) if self._known else None
        return bool(habit and (habit.blocks or habit.forbidden or not habit.has_plain_pages))

    async def of(self, site: str) -> Habit:
        habit = self._known.get(site) or self._known.setdefault(site, Habit())
        if time.monotonic() - habit.read_at >= _FRESH:
            before = habit.shared()
            stored = await self._kv.get(f"habit:{site}")
            version, *values = orjson.loads(stored or before)
            if version == _FORMAT and habit.shared() == before:
                for name, value in zip(_SHARED, values, strict=True):
                    setattr(habit, name, value)
            habit.read_at = time.monotonic()
        return habit

    @contextlib.asynccontextmanager
    async def trial(self, site: str) -> AsyncIterator[None]:
        """Until a render has gained on a site, its shells wait to hear how the last one went."""
        habit = await self.of(site)
        async with habit.trial:
            if not habit.has_gained:
                yield
                return
        yield

    async def rendered(self, site: str, *, gained: bool) -> None:
        async with self._changing(site) as habit:
            streak = max(habit.streak, 0) + 1 if gained else min(habit.streak, 0) - 1
            habit.streak = max(-_ENOUGH_AFTER_GAIN, min(streak, _ENOUGH))
            habit.has_gained |= gained
        await self.unblocked(site)

    async def served_plainly(self, site: str) -> None:
        async with self._changing(site) as habit:
            habit.has_plain_pages = True
        await self.unblocked(site)

    async def unblocked(self, site: str) -> None:
        async with self._changing(site) as habit:
            habit.blocks = 0
            habit.forbidden.clear()

    async def blocked(self, site: str) -> None:
        async with self._changing(site) as habit:
            habit.blocks, habit.blocked_at = habit.blocks + 1, time.time()

    @contextlib.asynccontextmanager
    async def _changing(self, site: str) -> AsyncIterator[Habit]:
        """Two workers may overwrite each other, which only delays a habit by a page."""
        habit = await self.of(site)
        before = habit.shared()
        yield habit
        if habit.shared() != before:
            await self._kv.put(f"habit:{site}", habit.shared(), _KEPT)
