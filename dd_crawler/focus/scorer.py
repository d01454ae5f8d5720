"""A focused worker's loop: score a batch of pages, learn, score their links, rerank the queue."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from dd_crawler.errors import Contained, UserError
from dd_crawler.focus.model import evidence as evidences
from dd_crawler.focus.model.arguments import FocusConfig
from dd_crawler.focus.model.budget import SETTLED_AFTER, rescoring_budget
from dd_crawler.focus.model.focus_model import FocusModel
from dd_crawler.focus.model.keywords import reads_like_a_sentence, unmatched_warning
from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.page_scoring import evidence_with_names, score_pages
from dd_crawler.focus.model.updates import ModelUpdate
from dd_crawler.focus.model.words import Array
from dd_crawler.focus.options import TRAP_PENALTY, FocusOptions
from dd_crawler.focus.rescoring import by_model, priorities_of, rescore
from dd_crawler.focus.shared_model import SharedModel
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Lease, Outcome
from dd_crawler.worker.engine import is_dropping_requests
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")

T = TypeVar("T")
ScoredLinks = list[tuple[int, bytes]]  # each link's priority and evidence
Waiting = tuple[PageFeatures, asyncio.Future[ScoredLinks | None]]
_BATCH = 32
# Waiting pages at which fetching pauses; with those in flight, about a batch.
_BACKLOG, _YOUNG_BACKLOG = 16, 8
_EXAMPLES_WAIT = 5  # seconds for each next one, which may have failed
_BATCH_WAIT, _MOST_BATCH_WAITS = 0.002, 10
_REDIS_POLL = 0.5
# Every worker applies every update, so with many workers only some pages may send one.
_UPDATES_PER_PAGE = 8  # a page gives two
_MOST_CREDIT = 400
_NO_PAGE = (Outcome.FAILED, Outcome.SKIPPED, Outcome.AUTH_WALL)
_KEYWORD_PATIENCE = 20  # pages without a keyword before the user is told


class BatchScorer:
    def __init__(self, services: Services, config: FocusConfig) -> None:
        self._services = services
        self._config = config
        self._shared: SharedModel | None = None
        self._waiting: list[Waiting] = []
        self._task: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "scoring")
        self._credit = _MOST_CREDIT
        self._has_lost_redis = self._has_warned = False
        self._unsent: list[ModelUpdate] = []  # they go with the next batch's
        self._missing = 0, 0.0  # examples, and since when that many
        self._pages_since_rescoring = 0  # pages since the queue was last scored again
        self._awaits_examples = False
        self._told_unmatched: set[str] = set()
        services.pacer.is_crowded = lambda: (
            len(self._waiting) >= (_BACKLOG if self._is_settled else _YOUNG_BACKLOG)
            and not self._awaits_examples
        )

    @property
    def model(self) -> FocusModel:
        return self._shared.model if self._shared else self._config.model

    @property
    def _is_settled(self) -> bool:
        return self.model.pages_learnt >= SETTLED_AFTER

    async def join(self, *, may_create: bool) -> bool:
        """Adopts the crawl's shared model. True if there was none, and this worker created it."""
        worker, config = self._services.worker, self._config
        if not worker or self._shared:
            return False
        own = SharedModel(worker.crawl, config.model)
        found = await SharedModel.find(worker.crawl)
        if not found:
            if not may_create:
                return False
            if await own.offer():
                self._shared = own
                return True
            return await self.join(may_create=True)
        if config.conflict_with(found.model.spec):
            await found.exchange([])  # the topic may have been changed since the snapshot
        spec = found.model.spec
        if not config.model.spec.learns_topic:  # a frozen `clf` is not shared
            self._shared = own
        elif conflict := config.conflict_with(spec):
            self._shared, config.classifier = found, None  # for any pages that it has already
            raise UserError(
                f"Crawl {worker.crawl.name!r} was started with another topic: leave out {conflict} "
                "to go on with it, change it with `dd-crawler label`, or start anew with another "
                "CRAWL_NAME"
            )
        else:
            self._shared = found
            if spec.has_classifier and not config.classifier:
                logger.warning(
                    "This worker follows links by the crawl's model, but scores no pages: give it "
                    "the crawl's -a page_clf=FILE for that"
                )
        return False

    async def score_links(self, features: PageFeatures) -> ScoredLinks | None:
        """Score a page and its links, together with the pages that arrive at about that time.

        None if the worker has to stop first.
        """
        result: asyncio.Future[ScoredLinks | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((features, result))
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._work())
        return await result

    async def _work(self) -> None:
        while self._waiting:
            await self._gather()
            if not self._shared:
                await self._with_redis(self.join(may_create=True))
            if self._shared and self._shared.is_stale:
                await self._with_redis(self._shared.exchange([]))
            if not await self._has_embedder() or is_dropping_requests(
                self._services.crawler.engine
            ):
                while self._waiting:
                    if not (result := self._waiting.pop()[1]).done():
                        result.set_result(None)
            elif taken := await self._next_batch():
                await self._score_or_fail(taken)

    async def _gather(self) -> None:
        """Much of a batch's cost is the same for any size, so pages on their way may join it.

        A young model gains more by learning from each page at once.
        """
        for _ in range(_MOST_BATCH_WAITS if self._is_settled else 1):
            await asyncio.sleep(_BATCH_WAIT)
            if len(self._waiting) >= _BACKLOG or not self._expects_pages():
                return

    def _expects_pages(self) -> bool:
        held = self._services.worker.committer.held if self._services.worker else ()
        return sum(lease.result.outcome is None for lease in held) > len(self._waiting)

    async def keep_up(self) -> None:
        """An idle worker also learns what others have logged, and checks that it can embed."""
        is_idle = not self._task or self._task.done()
        if is_idle and self._shared and not self._waiting:
            self._task = asyncio.create_task(self._catch_up(self._shared))

    async def _catch_up(self, shared: SharedModel) -> None:
        if shared.is_stale:
            await self._with_redis(shared.exchange([]))
        await self._has_embedder()
        self._warn_of_unmatched_keywords()
        await self._work()

    async def _has_embedder(self) -> bool:
        """A worker may join a crawl that has a description, or the crawl may be given one."""
        config, spec = self._config, self.model.spec
        if not spec.description:
            return True
        if config.embedder and config.embedder.checksum == spec.description.model_checksum:
            return True
        name = self._services.options(FocusOptions).embedding_model
        try:
            await self._in_thread(config.load_embedder, spec, name)
        except UserError as error:
            self._services.fail(error)
            return False
        return True

    async def _in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def _with_redis(self, step: Coroutine[Any, Any, object]) -> None:
        """A worker cannot stop until its pages are scored, so that must not hang on Redis."""
        worker = self._services.worker
        if self._has_lost_redis or not worker:
            step.close()
            return
        task = asyncio.create_task(step)
        while not (await asyncio.wait([task], timeout=_REDIS_POLL))[0]:
            if not worker.accepts_work:
                self._has_lost_redis = task.cancel()
                return
        if error := task.exception():
            self._has_lost_redis = True
            if not isinstance(error, UserError):
                error = UserError(f"The shared model broke ({error!r}): the same command resumes")
            self._services.fail(error)

    async def _next_batch(self) -> list[Waiting]:
        """Pages that arrive before the examples wait for them: there is nothing to score by."""
        due = self._waiting
        model = self.model
        if (
            model.pages_learnt <= len(model.spec.examples)
            and (missing := model.missing_examples) > 0
        ):
            if missing != self._missing[0]:
                self._missing = missing, time.monotonic()
            if time.monotonic() - self._missing[1] < _EXAMPLES_WAIT:
                due = [one for one in due if one[0].fingerprint.hex() in model.spec.examples]
        self._awaits_examples = due is not self._waiting
        if not due and self._shared:
            await asyncio.sleep(0.05)
            await self._with_redis(self._shared.exchange([]))  # another worker may have them
        classifier = self._config.classifier
        batch = due[: min(_BATCH, classifier.pages_per_second) if classifier else _BATCH]
        self._waiting = [one for one in self._waiting if one not in batch]
        return batch

    async def _score_or_fail(self, batch: list[Waiting]) -> None:
        try:
            with Contained():
                results = await self._score_batch([features for features, _ in batch])
        except Exception as error:
            if len(batch) > 1:  # one page that breaks the classifier takes no others with it
                for page in batch:
                    await self._score_or_fail([page])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
        else:
            for (_, result), scored in zip(batch, results, strict=True):
                if not result.done():
                    result.set_result(scored)

    async def _score_batch(self, batch: list[PageFeatures]) -> list[ScoredLinks]:
        config = self._config
        self.model.languages.chosen = self._services.options(FocusOptions).focus_languages
        arguments = self.model, config.classifier, batch, config.embedder
        if config.classifier or config.embedder or self.model.deepdeep:  # these may take long
            updates = await self._in_thread(score_pages, *arguments)
        else:
            updates = score_pages(*arguments)
        if self._shared and self.model.spec.learns_topic:
            updates, self._unsent = self._unsent + updates, []
            await self._with_redis(self._learn(self._shared, updates, len(batch)))
        self._warn_of_unmatched_keywords()
        if self.model.spec.has_topic and any(features.score is None for features in batch):
            self._warn_of_no_example()
        if not self.model.keeps_evidence:
            return [[(p, b"") for p in self._priorities(page.deepdeep_scores)] for page in batch]
        self._pages_since_rescoring += len(batch)
        evidence = None
        if config.embedder:
            evidence = await self._in_thread(
                evidence_with_names, self.model, batch, config.embedder
            )
        evidence, updates = self.model.score_links(batch, evidence)
        self._unsent += updates
        links = zip(self._priorities(evidence["score"]), evidences.pack(evidence), strict=True)
        return [[next(links) for _ in features.links] for features in batch]

    def _warn_of_no_example(self) -> None:
        if not self._has_warned and not self.model.relevance.is_known:
            self._has_warned = True
            logger.warning(
                "No %s has brought any text yet, and until one does pages get no score: "
                "if none will, start anew with others, or with keywords",
                "seed" if self.model.spec.from_seeds else "wanted example",
            )

    def _warn_of_unmatched_keywords(self, patience: int = _KEYWORD_PATIENCE) -> None:
        model = self.model
        pages = model.pages_learnt - model.unmatched_since
        if not (model.unmatched and 0 < pages <= 10 * _KEYWORD_PATIENCE):
            return
        words = [model.spec.keywords[n] for n in sorted(model.unmatched)]
        words = [w for w in words if pages >= patience or reads_like_a_sentence(w)]
        if words := [word for word in words if word not in self._told_unmatched]:
            self._told_unmatched.update(words)
            logger.warning("%s", unmatched_warning(words, pages))

    def close(self) -> None:
        """A small crawl ends before its keywords have had their time."""
        self._warn_of_unmatched_keywords(patience=1)

    async def _learn(self, shared: SharedModel, updates: list[ModelUpdate], pages: int) -> None:
        self._credit = min(_MOST_CREDIT, self._credit + pages * _UPDATES_PER_PAGE)
        if self._credit < 0:
            updates = [update for update in updates if update.role]
        self._credit = max(-_MOST_CREDIT, self._credit - await shared.exchange(updates))

    def _priorities(self, scores: Array | None) -> list[int]:
        assert scores is not None
        return priorities_of(scores, self._services.options(CrawlOptions).dd_priority_multiplier)

    def note_failures(self, leases: list[Lease]) -> None:
        """Trains on links that led to no page too, or else their kind would be tried for ever."""
        spec = self.model.spec
        if not (
            spec.learns_links
            and (self._config.classifier or (spec.has_topic and not spec.needs_classifier))
        ):
            return
        for lease in leases:
            report, evidence = lease.result, lease.candidate.evidence
            if evidence and report.outcome in _NO_PAGE and not lease.refusal:
                self._unsent += [
                    ModelUpdate(0, evidence=evidence, is_hub_reward=b) for b in (False, True)
                ]
        del self._unsent[:-_MOST_CREDIT]

    async def rescore_queue(self) -> None:
        """Bring queued URLs' priorities up to date, between adding links and claiming."""
        worker = self._services.worker
        if not (worker and self._shared and self.model.keeps_evidence):
            return
        model, pages, self._pages_since_rescoring = self.model, self._pages_since_rescoring, 0
        multiplier = self._services.options(CrawlOptions).dd_priority_multiplier
        await rescore(
            worker.crawl,
            by_model(model, multiplier),
            *(rescoring_budget(pages, model.pages_learnt) if model.spec.learns_links else (0, 0)),
            int(TRAP_PENALTY * multiplier),
        )
