"""How a feature joins a worker: Scrapy builds it, and it is then started with its services."""

from typing import Self

from scrapy.crawler import Crawler

from dd_crawler.worker.runtime import Runtime, WorkerHooks, runtime_of
from dd_crawler.worker.services import Services


class Feature(WorkerHooks):
    _services: Services  # from `on_start` on

    def on_start(self, services: Services) -> None:
        """Called once, before any request. A UserError stops the worker."""
        self._services = services


class Component(Feature):
    """A feature that is a Scrapy middleware, pipeline or extension.

    Its constructor has only the settings: check them there, and bad input never touches Redis.
    """

    def __init__(self, crawler: Crawler) -> None:
        runtime = runtime_of(crawler)
        runtime.hooks.append(self)
        self._crawler = crawler
        self._settings = runtime.settings

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


def start_features(runtime: Runtime, services: Services) -> None:
    runtime.is_started = True
    for hooks in runtime.hooks:
        if isinstance(hooks, Feature):
            hooks.on_start(services)
