"""One model for all workers: a snapshot in Redis, and the updates logged since it was taken."""

import math
import time
from collections.abc import Iterable
from typing import Self

from dd_crawler.focus.model.budget import SETTLED_AFTER
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.model_files import StoredModel
from dd_crawler.focus.model.storage import KIND, restore, store
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.update_log import KEPT_UPDATES, UpdateLog
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.kv_store import RedisKeyValueStore

_FIELD = "model"
_SNAPSHOT_EVERY = KEPT_UPDATES // 3  # so that one may be missed
_FRESH_FOR = 0.5  # seconds


class SharedModel:
    """`model` is this process's copy, which has applied the log's first `position` updates."""

    def __init__(self, crawl: Crawl, model: FocusModel, position: int = 0) -> None:
        self.model = model
        self._position = position
        self._kv = RedisKeyValueStore(crawl)
        self._log = UpdateLog(crawl)
        self._read_at = -math.inf

    @classmethod
    async def find(cls, crawl: Crawl) -> Self | None:
        snapshot = await _snapshot(RedisKeyValueStore(crawl))
        return cls(crawl, *snapshot) if snapshot else None

    @property
    def is_stale(self) -> bool:
        """True in a worker that has just joined, or has had no pages for a while."""
        return self.model.spec.learns_topic and time.monotonic() - self._read_at > _FRESH_FOR

    async def offer(self) -> bool:
        """Make this the crawl's model, unless it has one."""
        return await self._kv.put_if_absent(_FIELD, self._packed())

    def _packed(self) -> bytes:
        stored = store(self.model)
        stored.about["position"] = self._position
        return stored.pack()

    async def exchange(self, updates: list[ModelUpdate]) -> int:
        """Logs these updates, and applies all new ones from any worker. Returns how many."""
        began = self._position
        if updates:
            updates[-1].ends_batch = True
        read = await self._log.exchange([update.pack() for update in updates], began)
        total = read["total"]
        if read["after"] > began and (snapshot := await _snapshot(self._kv)):
            self.model, self._position = snapshot  # the log has moved on without this worker
            read = await self._log.exchange([], self._position)
        while True:
            self._learn(map(ModelUpdate.unpack, read["lessons"]))
            self._position = read["after"] + len(read["lessons"])
            if self._position >= total or not read["lessons"]:
                break
            read = await self._log.exchange([], self._position)
        if total // _SNAPSHOT_EVERY > (total - len(updates)) // _SNAPSHOT_EVERY:
            await self._kv.put(_FIELD, self._packed())
        self._read_at = time.monotonic()
        return max(0, self._position - began)

    def _learn(self, updates: Iterable[ModelUpdate]) -> None:
        """Early updates are applied in their original batches. A batch's features depend on the
        batches before it, so a worker that joins late would otherwise get a different model."""
        batch = []
        for update in updates:
            batch.append(update)
            if update.ends_batch and self.model.pages_learnt < SETTLED_AFTER:
                self.model.learn(batch)
                batch = []
        if batch:
            self.model.learn(batch)


async def _snapshot(kv: RedisKeyValueStore) -> tuple[FocusModel, int] | None:
    packed = await kv.get(_FIELD)
    if not packed:
        return None
    stored = StoredModel.unpack(packed, KIND)
    return restore(stored), stored.about["position"]
