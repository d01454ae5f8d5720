from typing import TYPE_CHECKING

from dd_crawler.extract.page import Page
from dd_crawler.focus.options import MODEL_ARGUMENTS, TRAP_PENALTY, FocusOptions
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, Lease, Role
from dd_crawler.spiders.base import BaseSpider
from dd_crawler.urls import fingerprint
from dd_crawler.worker.services import Services

if TYPE_CHECKING:
    from dd_crawler.focus.model.arguments import FocusConfig


class DeepDeepSpider(BaseSpider):
    """The most promising link first, by a model that learns from the pages that it finds."""

    name = "deepdeep"
    arguments = ("seeds", *MODEL_ARGUMENTS)
    weighs_every_link = True
    trap_penalty = TRAP_PENALTY

    _config: "FocusConfig"

    def prepare(self) -> None:
        from dd_crawler.focus.config import read_config
        from dd_crawler.focus.model.budget import LinkCounter

        super().prepare()
        self._config = read_config(
            {n: getattr(self, n) for n in MODEL_ARGUMENTS if hasattr(self, n)},
            FocusOptions.read(self.crawler.settings).embedding_model,
        )
        self._link_counter = LinkCounter()
        # A worker that is given nothing may yet find a way in the crawl that it joins.
        self.scores_pages = bool(self._config.classifier or self._config.model.spec.has_topic)

    def on_start(self, services: Services) -> None:
        from dd_crawler.focus.discovery import Discovery
        from dd_crawler.focus.review.sampler import PageSampler
        from dd_crawler.focus.scorer import BatchScorer

        self._sampler = PageSampler(services)
        services.features.append(self._sampler)  # before the base lists the hooks for items
        super().on_start(services)
        assert services.worker
        self._scorer = BatchScorer(services, self._config)
        self._discovery = Discovery(services.worker.crawl)

    def closed(self, reason: str) -> None:
        if scorer := getattr(self, "_scorer", None):
            scorer.close()

    def on_leases_ended(self, leases: list[Lease]) -> None:
        self._scorer.note_failures(leases)

    async def on_links_added(self) -> None:
        await self._scorer.rescore_queue()
        await self._discover()

    async def on_heartbeat(self) -> bool:
        """A worker with no URLs of its own leaves it to one that has some to set the topic."""
        worker, examples = self._services.worker, self._config.examples
        assert worker
        await self._scorer.join(may_create=bool(self.seed_urls or examples.urls))
        await self._scorer.keep_up()
        has_widened = await self._discover()
        urls, examples.urls = examples.urls, []
        # They go ahead of the seeds, whose pages cannot be scored without them.
        options = self._services.options(CrawlOptions)
        priority = options.seed_priority + options.dd_priority_multiplier
        seeds = [Candidate(url, 0, priority, role=Role.SEED, extras={"seed": True}) for url in urls]
        return bool(seeds and await worker.intake.add(seeds)) or has_widened

    async def _discover(self) -> bool:
        options = self._services.options(FocusOptions)
        return await self._discovery.step(options, self._scorer.model.labels.sites)

    async def rank(self, lease: Lease, page: Page, urls: list[str]) -> list[Candidate] | None:
        from dd_crawler.focus.model.page_features import PageFeatures

        source, extras = lease.candidate, lease.candidate.extras or {}
        fresh, repeated, new = self._link_counter.split(urls)
        features = PageFeatures(page, fresh, source.evidence)
        features.first_seen = new
        features.is_seed = "seed" in extras
        features.fingerprint = extras.get("via", [source.fingerprint or fingerprint(source.url)])[0]
        scored = await self._scorer.score_links(features)
        if scored is None:
            return None
        lease.result.score = features.score
        self._sampler.offer(lease, features, self._scorer.model.spec)
        depth = source.depth + 1
        return [
            Candidate(url, depth, priority, evidence=evidence)
            for url, (priority, evidence) in zip(fresh, scored, strict=True)
        ] + [Candidate(url, depth) for url in repeated]
