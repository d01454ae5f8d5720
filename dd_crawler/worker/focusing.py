"""A focused worker's round: score a batch of pages, learn, weigh their links, mend the queue."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from dd_crawler.errors import Contained, UserError
from dd_crawler.frontier.learning import rescore
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Lease, Outcome
from dd_crawler.scoring import evidence as evidences
from dd_crawler.scoring.arguments import Wishes
from dd_crawler.scoring.focus import Focus
from dd_crawler.scoring.judge import judge
from dd_crawler.scoring.lessons import Lesson
from dd_crawler.scoring.link_model import score_of
from dd_crawler.scoring.pace import reviews_for
from dd_crawler.scoring.reading import Reading
from dd_crawler.scoring.words import Array
from dd_crawler.worker.context import Context
from dd_crawler.worker.engine import is_dropping_requests
from dd_crawler.worker.shared_model import SharedModel

logger = logging.getLogger("dd_crawler")

Weighed = list[tuple[int, bytes]]  # each link's priority and evidence
Waiting = tuple[Reading, asyncio.Future[Weighed | None]]
_BATCH = 32
_CROWD = 8  # with the replies that are already on their way, about a batch
_EXAMPLES_WAIT = 5  # seconds for each next one, which may have failed
_GATHER = 0.002
_PATIENCE = 0.5
# Every worker learns every lesson, so with many workers only some pages may teach.
_LESSONS_A_PAGE = 8  # a page gives two
_MOST_CREDIT = 400
_FRUITLESS = (Outcome.FAILED, Outcome.SKIPPED, Outcome.AUTH_WALL)
_HIGHEST_SCORE = 9  # below a seed's


class Focusing:
    def __init__(self, context: Context, wishes: Wishes, trap_penalty: float) -> None:
        self._context = context
        self._wishes = wishes
        self._trap_penalty = trap_penalty
        self._shared: SharedModel | None = None
        self._waiting: list[Waiting] = []
        self._task: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "scoring")
        self._credit = _MOST_CREDIT
        self._is_cut_off = self._has_warned = False
        self._unsent: list[Lesson] = []  # they go with the next batch's
        self._missing = 0, 0.0  # examples, and since when that many
        self._unreviewed = 0  # pages since the queue was last scored again
        self._awaits_examples = False
        context.pacer.is_crowded = lambda: (
            len(self._waiting) >= _CROWD and not self._awaits_examples
        )

    @property
    def focus(self) -> Focus:
        return self._shared.focus if self._shared else self._wishes.focus

    async def join(self, *, may_found: bool) -> bool:
        """Take up the crawl's model. True if there was none, and this worker's became it."""
        worker, wishes = self._context.worker, self._wishes
        if not worker or self._shared:
            return False
        own = SharedModel(worker.crawl, wishes.focus)
        found = await SharedModel.find(worker.crawl)
        if not found:
            if not may_found:
                return False
            if await own.offer():
                self._shared = own
                return True
            return await self.join(may_found=True)
        aim = found.focus.aim
        if not wishes.focus.aim.learns_topic:  # a `clf` that stands as it is needs no other
            self._shared = own
        elif clash := wishes.clash_with(aim):
            self._shared, wishes.classifier = found, None  # for any pages that it has already
            raise UserError(
                f"Crawl {worker.crawl.name!r} was started with another topic: leave out {clash} to "
                "go on with it, or start anew with another CRAWL_NAME or `dd-crawler reset`"
            )
        else:
            self._shared = found
            if aim.has_classifier and not wishes.classifier:
                logger.warning(
                    "This worker follows links by the crawl's model, but scores no pages: give it "
                    "the crawl's -a page_clf=FILE for that"
                )
        return False

    async def weigh(self, reading: Reading) -> Weighed | None:
        """Score a page and its links, together with the pages that arrive at about that time.

        None if the worker has to stop first.
        """
        result: asyncio.Future[Weighed | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((reading, result))
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._work())
        return await result

    async def _work(self) -> None:
        while self._waiting:
            await asyncio.sleep(_GATHER)
            if not self._shared:
                await self._with_redis(self.join(may_found=True))
            if self._shared and self._shared.is_stale:
                await self._with_redis(self._shared.exchange([]))
            if is_dropping_requests(self._context.crawler.engine):
                while self._waiting:
                    if not (result := self._waiting.pop()[1]).done():
                        result.set_result(None)
            elif batch := await self._next_batch():
                await self._settle(batch)

    async def _with_redis(self, step: Coroutine[Any, Any, object]) -> None:
        """A worker cannot stop until its pages are scored, so that must not hang on Redis."""
        worker = self._context.worker
        if self._is_cut_off or not worker:
            step.close()
            return
        task = asyncio.create_task(step)
        while not (await asyncio.wait([task], timeout=_PATIENCE))[0]:
            if not worker.accepts_work:
                self._is_cut_off = task.cancel()
                return
        if error := task.exception():
            self._is_cut_off = True
            if not isinstance(error, UserError):
                error = UserError(f"The shared model broke ({error!r}): the same command resumes")
            self._context.fail(error)

    async def _next_batch(self) -> list[Waiting]:
        """Pages that come before the examples wait for them, as there is nothing to score by."""
        due = self._waiting
        focus = self.focus
        if focus.learnt <= len(focus.aim.examples) and (missing := focus.missing_examples) > 0:
            if missing != self._missing[0]:
                self._missing = missing, time.monotonic()
            if time.monotonic() - self._missing[1] < _EXAMPLES_WAIT:
                due = [one for one in due if one[0].fingerprint.hex() in focus.aim.examples]
        self._awaits_examples = due is not self._waiting
        if not due and self._shared:
            await asyncio.sleep(0.05)
            await self._with_redis(self._shared.exchange([]))  # another worker may have them
        classifier = self._wishes.classifier
        batch = due[: min(_BATCH, classifier.pages_a_second) if classifier else _BATCH]
        self._waiting = [one for one in self._waiting if one not in batch]
        return batch

    async def _settle(self, batch: list[Waiting]) -> None:
        try:
            with Contained():
                results = await self._round([reading for reading, _ in batch])
        except Exception as error:
            if len(batch) > 1:  # one page that breaks the classifier takes no others with it
                for page in batch:
                    await self._settle([page])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
        else:
            for (_, result), weighed in zip(batch, results, strict=True):
                if not result.done():
                    result.set_result(weighed)

    async def _round(self, readings: list[Reading]) -> list[Weighed]:
        arguments = self.focus, self._wishes.classifier, readings
        if self._wishes.classifier or self.focus.given:  # others' code may take any time
            loop = asyncio.get_running_loop()
            lessons = await loop.run_in_executor(self._thread, judge, *arguments)
        else:
            lessons = judge(*arguments)
        if self._shared and self.focus.aim.learns_topic:
            lessons, self._unsent = self._unsent + lessons, []
            await self._with_redis(self._learn(self._shared, lessons, len(readings)))
        if self.focus.aim.has_topic and any(reading.score is None for reading in readings):
            self._warn_of_no_example()
        if not self.focus.keeps_evidence:
            return [[(p, b"") for p in self._priorities(page.given)] for page in readings]
        self._unreviewed += len(readings)
        evidence, lessons = self.focus.weigh(readings)
        self._unsent += lessons
        links = zip(self._priorities(evidence["merit"]), evidences.pack(evidence), strict=True)
        return [[next(links) for _ in reading.links] for reading in readings]

    def _warn_of_no_example(self) -> None:
        if not self._has_warned and not self.focus.topic.is_known:
            self._has_warned = True
            logger.warning(
                "No %s has brought any text yet, and until one does pages get no score: "
                "if none will, start anew with others, or with keywords",
                "seed" if self.focus.aim.from_seeds else "wanted example",
            )

    async def _learn(self, shared: SharedModel, lessons: list[Lesson], pages: int) -> None:
        self._credit = min(_MOST_CREDIT, self._credit + pages * _LESSONS_A_PAGE)
        if self._credit < 0:
            lessons = [lesson for lesson in lessons if lesson.role]
        self._credit = max(-_MOST_CREDIT, self._credit - await shared.exchange(lessons))

    def _priorities(self, scores: Array | None) -> list[int]:
        assert scores is not None
        multiplier = self._context.options(CrawlOptions).dd_priority_multiplier
        bounded = np.nan_to_num(scores.astype(float)).clip(-_HIGHEST_SCORE, _HIGHEST_SCORE)
        priorities: list[int] = (bounded * multiplier).astype(int).tolist()
        return priorities

    def note_failures(self, leases: list[Lease]) -> None:
        """A link that led to no page is a lesson too, or else its kind would be tried for ever."""
        aim = self.focus.aim
        if not (aim.learns_links and (aim.has_topic or self._wishes.classifier)):
            return
        for lease in leases:
            report, evidence = lease.report, lease.candidate.evidence
            if evidence and report.outcome in _FRUITLESS and not lease.refusal:
                self._unsent += [Lesson(0, evidence=evidence, is_of_links=b) for b in (False, True)]
        del self._unsent[:-_MOST_CREDIT]

    async def review(self) -> None:
        """Bring queued URLs' priorities up to date, between adding links and claiming."""
        worker = self._context.worker
        if not (worker and self._shared and self.focus.keeps_evidence):
            return
        focus, pages, self._unreviewed = self.focus, self._unreviewed, 0
        multiplier = self._context.options(CrawlOptions).dd_priority_multiplier
        await rescore(
            worker.crawl,
            lambda joined: self._priorities(
                score_of(focus.links.worth(evidences.unpack([joined])))
            ),
            *(reviews_for(pages, focus.learnt) if focus.aim.learns_links else (0, 0)),
            int(self._trap_penalty * multiplier),
        )
