"""What rendering and blocks have shown of each site. Workers share it in the key-value store."""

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
_ENOUGH = 3  # results of one kind in a row, before they are relied on
_ENOUGH_AFTER_GAIN = 20
_BLOCKING_FOR = 600
RECHECK_EVERY = 20  # pages; one in so many is tried as if nothing were known
_FORBIDDEN_IN_A_ROW = 10
_SHARED = ("streak", "has_gained", "has_plain_pages", "blocks", "blocked_at")


@dataclass(slots=True)
class SiteHistory:
    streak: int = 0  # renders in a row that gained, or if negative that did not
    has_gained: bool = False
    has_plain_pages: bool = False
    blocks: int = 0  # pages in a row on which every strategy failed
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
        is_blocking = self.blocks >= _ENOUGH and time.time() - self.blocked_at < _BLOCKING_FOR
        needs_rendering = self.streak >= _ENOUGH and not (self.has_plain_pages or is_blocking)
        return Advice(needs_rendering, self.streak <= -patience, is_blocking)

    def is_due_for_recheck(self) -> bool:
        self.advised += 1
        return self.advised % RECHECK_EVERY == 0

    def forbids_all(self, url: str) -> bool:
        """Count one more plain 403. One forbidden page is no block, but a run of them is."""
        if len(self.forbidden) < _FORBIDDEN_IN_A_ROW:
            self.forbidden.add(url)
        return len(self.forbidden) >= _FORBIDDEN_IN_A_ROW


class RenderHistory:
    """A site has no entry until one of its pages is not ordinary, so ordinary ones cost nothing."""

    def __init__(self, kv: KeyValueStore) -> None:
        self._known: LRUCache[str, SiteHistory] = LRUCache(_SITES)
        self._kv = kv

    def is_watched(self, site: str) -> bool:
        """Whether even an ordinary page would change this site's history."""
        history = self._known.get(site) if self._known else None
        return bool(
            history and (history.blocks or history.forbidden or not history.has_plain_pages)
        )

    async def of(self, site: str) -> SiteHistory:
        history = self._known.get(site) or self._known.setdefault(site, SiteHistory())
        if time.monotonic() - history.read_at >= _FRESH:
            before = history.shared()
            stored = await self._kv.get(f"habit:{site}")
            version, *values = orjson.loads(stored or before)
            if version == _FORMAT and history.shared() == before:
                for name, value in zip(_SHARED, values, strict=True):
                    setattr(history, name, value)
            history.read_at = time.monotonic()
        return history

    @contextlib.asynccontextmanager
    async def trial(self, site: str) -> AsyncIterator[None]:
        """Render a site's shells one at a time, until a render has added something."""
        history = await self.of(site)
        async with history.trial:
            if not history.has_gained:
                yield
                return
        yield

    async def rendered(self, site: str, *, gained: bool) -> None:
        async with self._changing(site) as history:
            streak = max(history.streak, 0) + 1 if gained else min(history.streak, 0) - 1
            history.streak = max(-_ENOUGH_AFTER_GAIN, min(streak, _ENOUGH))
            history.has_gained |= gained
        await self.unblocked(site)

    async def served_plainly(self, site: str) -> None:
        async with self._changing(site) as history:
            history.has_plain_pages = True
        await self.unblocked(site)

    async def unblocked(self, site: str) -> None:
        async with self._changing(site) as history:
            history.blocks = 0
            history.forbidden.clear()

    async def blocked(self, site: str) -> None:
        async with self._changing(site) as history:
            history.blocks, history.blocked_at = history.blocks + 1, time.time()

    @contextlib.asynccontextmanager
    async def _changing(self, site: str) -> AsyncIterator[SiteHistory]:
        """Two workers may overwrite each other, which only delays the advice by a page."""
        history = await self.of(site)
        before = history.shared()
        yield history
        if history.shared() != before:
            await self._kv.put(f"habit:{site}", history.shared(), _KEPT)
