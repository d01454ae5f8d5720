"""What a feature is given to work with."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from scrapy.crawler import Crawler

from dd_crawler.errors import UserError
from dd_crawler.frontier.kv_store import MemoryKeyValueStore
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.local_permits import LocalPermits
from dd_crawler.records import KeyValueStore
from dd_crawler.worker.fetcher import Fetcher
from dd_crawler.worker.pacing import Pacer
from dd_crawler.worker.permits import PermitSource
from dd_crawler.worker.robots import RobotsChecker
from dd_crawler.worker.runtime import Output, PageFallback, Runtime, WorkerHooks
from dd_crawler.worker.settings import EffectiveSettings, OptionsReader
from dd_crawler.worker.shutdown import Shutdown
from dd_crawler.worker.worker import Worker

if TYPE_CHECKING:
    from dd_crawler.fetch.http import HttpClient

_LONGEST_WAIT = 60  # seconds for a permit, outside a crawl


@dataclass(frozen=True)
class Services:
    crawler: Crawler
    settings: EffectiveSettings
    options: OptionsReader  # a crawl's settings may change as it runs, so ask each time
    shutdown: Shutdown
    http: "HttpClient"
    pacer: Pacer
    outputs: list[Output]  # no lease ends before each of these has committed
    has_our_downloader: bool  # another project's spider keeps Scrapy's
    kv: KeyValueStore  # shared by all of a crawl's workers
    permits: PermitSource
    fetcher: Fetcher
    robots: RobotsChecker
    worker: Worker | None  # None outside a crawl, as in `scrape`
    features: list[WorkerHooks]  # features ask each other only through these hooks

    @classmethod
    def in_crawl(cls, runtime: Runtime, worker: Worker) -> Self:
        return cls._from(runtime, worker.kv, worker.permits, worker)

    @classmethod
    def outside_crawl(cls, runtime: Runtime, permits: PermitSource | None = None) -> Self:
        """With no Redis: shared state and politeness are kept in this process's memory."""
        permits = permits or LocalPermits(
            runtime.settings.options(PolitenessOptions), _LONGEST_WAIT
        )
        return cls._from(runtime, MemoryKeyValueStore(), permits, None)

    @classmethod
    def _from(
        cls, runtime: Runtime, kv: KeyValueStore, permits: PermitSource, worker: Worker | None
    ) -> Self:
        fetcher = Fetcher(runtime)
        return cls(
            crawler=runtime.crawler,
            settings=runtime.settings,
            options=runtime.settings.options,
            shutdown=runtime.shutdown,
            http=runtime.http,
            pacer=runtime.pacer,
            outputs=runtime.outputs,
            has_our_downloader=runtime.has_our_downloader,
            kv=kv,
            permits=permits,
            fetcher=fetcher,
            robots=RobotsChecker(runtime.settings, kv, permits, fetcher),
            features=runtime.hooks,
            worker=worker,
        )

    @property
    def page_fallback(self) -> PageFallback | None:
        return next(filter(None, (feature.page_fallback() for feature in self.features)), None)

    def count(self, name: str, amount: int = 1) -> None:
        """Add to a counter of the crawl, such as `dropped/<reason>`, and to Scrapy's stats."""
        if self.worker:
            self.worker.counts[name] += amount
        else:
            self.crawler.stats.inc_value(f"dd/{name}", amount)

    def fail(self, error: UserError) -> None:
        """Stop the worker with a non-zero exit. Its unfinished leases go back to the queue."""
        self.shutdown.fail(error)
