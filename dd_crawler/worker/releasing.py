"""Queueing held URLs again once the reason for which they were held no longer applies."""

import logging
import time
from collections.abc import AsyncIterator
from dataclasses import fields
from typing import Any

import orjson

from dd_crawler.frontier import held
from dd_crawler.frontier.audit import audit
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.leases import Leases
from dd_crawler.frontier.reasons import REASONS, loosened
from dd_crawler.options import option_groups
from dd_crawler.patterns import Pattern
from dd_crawler.worker.runtime import WorkerHooks
from dd_crawler.worker.settings import EffectiveSettings

logger = logging.getLogger("dd_crawler")
_SETTINGS_KEY = "held_under"  # the settings under which the held URLs were last judged
_SLICE = 0.25  # seconds for which one heartbeat goes on releasing
_AUDIT_INTERVAL = 5
_LOW_QUEUE = 200
Steps = AsyncIterator[int | None]


class Releaser(WorkerHooks):
    def __init__(self, settings: EffectiveSettings, crawl: Crawl, leases: Leases) -> None:
        self._effective = settings
        self._kv = RedisKeyValueStore(crawl)
        self._crawl = crawl
        self._leases = leases
        names = {setting for reason in REASONS.values() for setting in reason.settings}
        self._groups = {
            declared.name: group
            for group in option_groups()
            for declared in fields(group)
            if declared.name.upper() in names
        }
        self._settings: dict[str, Any] = {}
        self._lifting: Steps | None = None
        self._refilling: Steps | None = None
        self._items_at_refill = -1
        self._audited_at = -1e9

    async def on_heartbeat(self) -> bool:
        """True if it queued URLs."""
        now = await held.held_by(self._crawl)
        await held.compress(self._crawl, now)
        is_idle = not (now.queued or self._leases.totals["leased"])
        return any([await self._lift(), await self._refill(now), await self._audit(is_idle)])

    async def _lift(self) -> bool:
        if not self._lifting:
            settings = {
                name.upper(): _plain(getattr(self._effective.options(group), name))
                for name, group in self._groups.items()
            }
            if settings == self._settings:
                return False
            self._lifting = self._lift_steps(settings)
        queued, self._lifting = await advance(self._lifting)
        return queued

    async def _lift_steps(self, settings: dict[str, Any]) -> Steps:
        stored = await self._kv.get(_SETTINGS_KEY)
        if stored is None:
            await held.adopt(self._crawl)
        # Another worker may have been first, while this one still held URLs under the old rule.
        reasons = loosened(orjson.loads(stored or b"{}"), settings)
        reasons |= loosened(self._settings, settings)
        async for queued in held.release(self._crawl, reasons):
            yield queued
        self._settings = settings
        await self._kv.put(_SETTINGS_KEY, orjson.dumps(settings))

    async def _refill(self, now: held.Held) -> bool:
        """What was shed comes back as the queue runs low, and only a batch at a time, as pages
        would otherwise be read again for links that there is no room for."""
        if now.queued >= _LOW_QUEUE or not any("redis_full" in kept.reasons for kept in now.lists):
            return False
        items = self._leases.totals["items"]
        if not self._refilling:
            if items == self._items_at_refill:  # the last round brought nothing
                return False
            self._refilling = held.release(self._crawl, ["redis_full"])
            self._items_at_refill = items
        queued, self._refilling = await advance(self._refilling, 0)
        return queued

    async def _audit(self, is_idle: bool) -> bool:
        is_due = is_idle or time.monotonic() - self._audited_at > _AUDIT_INTERVAL
        if len(self._crawl.partitions) == 1 or not is_due:
            return False
        self._audited_at = time.monotonic()
        if pages := await audit(self._crawl):
            logger.warning("Redis lost some links: reading %d pages again for them", pages)
        return pages > 0


async def advance(steps: Steps, seconds: float = _SLICE) -> tuple[bool, Steps | None]:
    """Go on for that long, and until something is queued. Gives that, and any steps left."""
    until, has_queued = time.monotonic() + seconds, False
    async for queued in steps:
        has_queued = has_queued or bool(queued)
        if queued is None or (has_queued and time.monotonic() >= until):
            return has_queued, steps
    return has_queued, None


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [item.pattern if isinstance(item, Pattern) else str(item) for item in value]
    return bool(value) if isinstance(value, str) else value  # a text may hold a password
