"""Sends Scrapy's statistics, the queue's sizes and page scores to statsd, in batches."""

import asyncio
import re

from scrapy import signals
from scrapy.crawler import Crawler
from statsd import StatsClient

from dd_crawler.errors import UserError
from dd_crawler.monitoring.options import MonitoringOptions
from dd_crawler.records import Lease
from dd_crawler.worker.feature import Component

# Statistics that are levels. The others count, and go as increments so that workers add up.
_LEVEL = re.compile(r"^memusage/|^elapsed_time|_per_minute$|(?:^|[/_])(?:max|min)(?:$|[/_])")
_NOT_IN_A_NAME = re.compile(r"[^\w/-]", re.ASCII)
_QUEUE_SIZES = {"queued": "queued", "leased": "leased", "done": "ended", "items": "items"}
_DATAGRAM = 1400  # fits an Ethernet frame


class StatsdExtension(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._options = options = self._settings.options(MonitoringOptions)
        host = options.statsd_host
        try:
            self._client = StatsClient(
                host, options.statsd_port, options.statsd_prefix, _DATAGRAM, ipv6="::" in host
            )
        except (OSError, UnicodeError):
            raise UserError(
                f"Cannot find STATSD_HOST {host}: give a host's name or address, with no port"
            ) from None
        self._batch = self._client.pipeline()
        self._sent: dict[str, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        crawler.signals.connect(self._tick, signals.engine_started)
        crawler.signals.connect(self._stop, signals.engine_stopped)

    def on_leases_ended(self, leases: list[Lease]) -> None:
        for lease in leases:
            if lease.result.wrote_item and lease.result.score is not None:
                self._batch.timing("dd.page_score", lease.result.score)

    def _tick(self) -> None:
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(self._options.statsd_interval, self._tick)
        self._send()

    def _stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._send()
        self._client.close()

    def _send(self) -> None:
        for key, value in self._statistics().items():
            name = _NOT_IN_A_NAME.sub("_", key).replace("/", ".")
            if _LEVEL.search(key):
                self._batch.gauge(name, value)
            elif increment := value - self._sent.get(key, 0):
                self._batch.incr(name, increment)
                self._sent[key] = value
        if (worker := self._services.worker) and worker.leases.totals:
            for name, total in _QUEUE_SIZES.items():
                self._batch.gauge(f"dd.queue.{name}", worker.leases.totals[total])
        self._batch.send()

    def _statistics(self) -> dict[str, float]:
        stats = self._crawler.stats.get_stats()
        numbers = {str(key): n for key, n in stats.items() if type(n) in (int, float)}
        if worker := self._services.worker:  # Scrapy's statistics get the outcomes only at the end
            tally = worker.committer.tally
            outcomes = {"dd/relevant": tally.relevant}
            for (outcome, _), count in tally.outcomes.items():
                key = f"dd/outcome/{outcome}"
                outcomes[key] = outcomes.get(key, 0) + count
            numbers |= outcomes
        return numbers
