"""A worker's part in the sample: choosing pages for its pools."""

import math
import time
from contextlib import suppress
from typing import Any

from cachetools import LRUCache
from redis.exceptions import OutOfMemoryError
from scrapy import signals

from dd_crawler.focus.model.page_features import PageFeatures
from dd_crawler.focus.model.spec import TopicSpec
from dd_crawler.focus.review.ordering import margin
from dd_crawler.focus.review.sample import POOL_SIZE, POOLS, SampledPage, SampleStore
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.persistence import PIPELINES
from dd_crawler.records import Lease
from dd_crawler.worker.runtime import WorkerHooks
from dd_crawler.worker.services import Services

# From one worker, after its first POOL_SIZE. The other pools take ever fewer as their floors rise.
_LATEST_PER_SECOND = 20
_SITES_COUNTED = 10_000
_TOPIC_STEP = 100  # of merit: more than a score or a margin can be
Merits = dict[str, float]  # by pool


class PageSampler(WorkerHooks):
    """A page is sampled only once it is stored. If a pipeline drops its item, or changes its
    content, its text is kept from the sample too."""

    def __init__(self, services: Services) -> None:
        assert services.worker
        self._services = services
        self._store = SampleStore(services.worker.crawl)
        self._floors = dict.fromkeys(POOLS, -math.inf)
        self._credit = float(POOL_SIZE)
        self._credited_at = time.monotonic()
        self._site_pages: LRUCache[str, int] = LRUCache(_SITES_COUNTED)
        self._chosen: LRUCache[str, tuple[SampledPage, Merits]] = LRUCache(POOL_SIZE)  # by URL
        self._contents: dict[str, int] = {}  # hashes, of the chosen pages that are in a pipeline
        self._stored: list[tuple[SampledPage, Merits]] = []
        self._has_pipelines = any(services.crawler.settings[name] for name in PIPELINES)
        if self._has_pipelines:
            services.crawler.signals.connect(self._on_item_scraped, signals.item_scraped)

    def offer(self, lease: Lease, features: PageFeatures, spec: TopicSpec) -> None:
        if features.score is None or lease.has_item:
            return
        if features.classifier_score not in (None, features.score):
            lease.result.facts["classifier_score"] = features.classifier_score  # for `export`
        threshold = self._services.options(CrawlOptions).page_relevancy_threshold
        self._site_pages[features.site] = count = self._site_pages.get(features.site, 0) + 1
        topic = _TOPIC_STEP * len(spec.earlier)  # scores by an earlier topic give way
        merits = {
            "best": topic + features.score,
            "latest": time.time() if self._credit >= 1 else -math.inf,
            "unsure": topic - margin(features.score, threshold),
            "sites": features.score - count,
        }
        merits = {pool: merit for pool, merit in merits.items() if merit > self._floors[pool]}
        if merits:
            self._credit -= "latest" in merits
            self._chosen[features.page.url] = SampledPage.of(features, spec), merits

    async def on_item(self, lease: Lease, item: dict[str, Any]) -> None:
        if (url := item["url"]) not in self._chosen:
            return
        if self._has_pipelines:
            self._contents[url] = hash(item.get("raw_content"))
        else:
            self._stored.append(self._chosen.pop(url))

    def _on_item_scraped(self, item: Any) -> None:
        url = item.get("url") if isinstance(item, dict) else None
        if isinstance(url, str) and (chosen := self._chosen.pop(url, None)):
            content = item.get("raw_content")
            if not isinstance(content, str) or hash(content) != self._contents.get(url):
                chosen[0].title, chosen[0].packed_text = "", b""
            self._stored.append(chosen)

    async def on_heartbeat(self) -> bool:
        now = time.monotonic()
        earned, self._credited_at = (now - self._credited_at) * _LATEST_PER_SECOND, now
        self._credit = min(POOL_SIZE, self._credit + earned)
        self._contents = {url: kept for url, kept in self._contents.items() if url in self._chosen}
        stored, self._stored = self._stored, []
        for pool in POOLS:
            if pages := [(merits[pool], page) for page, merits in stored if pool in merits]:
                with suppress(OutOfMemoryError):
                    self._floors[pool] = await self._store.add(pool, pages)
        return False
