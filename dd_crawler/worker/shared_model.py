"""One model for all workers: a snapshot in Redis, and the lessons logged since it was taken."""

import math
import time
from collections.abc import Iterable
from typing import Self

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.learning import KEPT_LESSONS, LessonLog
from dd_crawler.frontier.notes import RedisNotes
from dd_crawler.scoring.focus import KIND, Focus
from dd_crawler.scoring.lessons import Lesson
from dd_crawler.scoring.model_files import Stored
from dd_crawler.scoring.pace import SETTLED_AFTER

_NOTE = "model"
_SNAPSHOT_EVERY = KEPT_LESSONS // 3  # so that one may be missed
_FRESH_FOR = 0.5  # seconds


class SharedModel:
    """`focus` is this process's copy, which has learnt the log's first `position` lessons."""

    def __init__(self, crawl: Crawl, focus: Focus, position: int = 0) -> None:
        self.focus = focus
        self._position = position
        self._notes = RedisNotes(crawl)
        self._log = LessonLog(crawl)
        self._read_at = -math.inf

    @classmethod
    async def find(cls, crawl: Crawl) -> Self | None:
        snapshot = await _snapshot(RedisNotes(crawl))
        return cls(crawl, *snapshot) if snapshot else None

    @property
    def is_stale(self) -> bool:
        """As it is in a worker that has just joined, or has had no pages for a while."""
        return self.focus.aim.learns_topic and time.monotonic() - self._read_at > _FRESH_FOR

    async def offer(self) -> bool:
        """Make this the crawl's model, unless it has one."""
        return await self._notes.put_if_absent(_NOTE, self._packed())

    def _packed(self) -> bytes:
        stored = self.focus.store()
        stored.about["position"] = self._position
        return stored.pack()

    async def exchange(self, lessons: list[Lesson]) -> int:
        """Log these lessons and learn all that are new, whoever logged them. Says how many."""
        began = self._position
        if lessons:
            lessons[-1].ends_batch = True
        read = await self._log.exchange([lesson.pack() for lesson in lessons], began)
        total = read["total"]
        if read["after"] > began and (snapshot := await _snapshot(self._notes)):
            self.focus, self._position = snapshot  # the log has moved on without this worker
            read = await self._log.exchange([], self._position)
        while True:
            self._learn(map(Lesson.unpack, read["lessons"]))
            self._position = read["after"] + len(read["lessons"])
            if self._position >= total or not read["lessons"]:
                break
            read = await self._log.exchange([], self._position)
        if total // _SNAPSHOT_EVERY > (total - len(lessons)) // _SNAPSHOT_EVERY:
            await self._notes.put(_NOTE, self._packed())
        self._read_at = time.monotonic()
        return max(0, self._position - began)

    def _learn(self, lessons: Iterable[Lesson]) -> None:
        """A batch's links are judged by the words that earlier batches taught. While there are few
        of those, a latecomer that took several batches as one would get another model."""
        batch = []
        for lesson in lessons:
            batch.append(lesson)
            if lesson.ends_batch and self.focus.learnt < SETTLED_AFTER:
                self.focus.learn(batch)
                batch = []
        if batch:
            self.focus.learn(batch)


async def _snapshot(notes: RedisNotes) -> tuple[Focus, int] | None:
    packed = await notes.get(_NOTE)
    if not packed:
        return None
    stored = Stored.unpack(packed, KIND)
    return Focus.restore(stored), stored.about["position"]
