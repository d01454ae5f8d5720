"""What the Scrapy components of one crawler share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, cast

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES

from dd_crawler.errors import UserError
from dd_crawler.options.declare import Options
from dd_crawler.options.keeping import declarations, is_followed
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Lease, Notes
from dd_crawler.scope.bans import stored_bans
from dd_crawler.scope.links import LinkFilter
from dd_crawler.urls import site_of
from dd_crawler.worker.pacing import Pacer

if TYPE_CHECKING:
    from dd_crawler.fetch.http import HttpClient
    from dd_crawler.worker.turns import TurnSource
    from dd_crawler.worker.worker import Worker

logger = logging.getLogger("dd_crawler")
Topic = TypeVar("Topic", bound=Options)


class Output(Protocol):
    async def commit(self) -> None:
        """Return once all that was written before the call is safe. Raising stops the worker."""


def context_of(crawler: Crawler) -> "Context":
    if "dd_context" not in vars(crawler):
        vars(crawler)["dd_context"] = Context(crawler)
    return cast("Context", vars(crawler)["dd_context"])


class Component:
    """A middleware, pipeline or extension, built as Scrapy builds them."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._context = context_of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


class Context:
    """The scheduler sets `worker`, `turns` and `notes` before the `spider_opened` signal.

    Under another scheduler there is no Redis: `worker` stays None, and notes are in memory.
    """

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.worker: Worker | None = None
        self.turns: TurnSource | None = None
        self.takes_turns = False  # whether the downloader is ours, which waits for turns itself
        self.error: UserError | None = None
        self.pacer = Pacer()
        # No lease ends before each of these has committed.
        self.outputs: list[Output] = []
        # Called with each batch of leases, after the frontier has recorded their final outcomes.
        self.on_ended: list[Callable[[list[Lease]], None]] = []
        # Awaited before the first claim, at each heartbeat, and before the worker ends.
        # Each says whether it queued URLs. A UserError stops the worker.
        self.upkeep: list[Callable[[], Awaitable[bool]]] = []
        # Awaited when pages' links have been added, and so before the next claim.
        self.after_adding: list[Callable[[], Awaitable[None]]] = []
        self._inherited: dict[str, Any] = {}
        self._options: dict[type[Options], Options] = {}

    def options(self, topic: type[Topic]) -> Topic:
        """Cheap to call. Shared settings may change as the crawl runs, so ask each time."""
        if topic not in self._options:
            self._options[topic] = topic.read(self)
        return cast("Topic", self._options[topic])

    def get(self, name: str) -> Any:
        """A setting's value here: this worker's own if it was given one, else the crawl's."""
        return self._inherited[name] if name in self._inherited else self.crawler.settings.get(name)

    def is_given(self, name: str, default: Any) -> bool:
        settings = self.crawler.settings
        priority = settings.getpriority(name) or 0
        return priority > SETTINGS_PRIORITIES["project"] or (
            priority > 0 and settings[name] != default
        )

    def shared_settings(self) -> dict[str, Any]:
        """Those of this worker's own settings that the whole crawl is to follow."""
        return {
            name: self.crawler.settings[name]
            for name, declared in declarations().items()
            if is_followed(name)
            and self.crawler.settings[name] is not None
            and self.is_given(name, declared.metadata["default"])
        }

    def inherit(self, shared: dict[str, Any]) -> None:
        """Whatever Redis holds, it sets no path, program or server."""
        own = self.shared_settings()
        self._inherited = {
            name: value
            for name, value in shared.items()
            if name not in own and (is_followed(name) or name not in declarations())
        }
        self._options.clear()
        vars(self).pop("link_filter", None)
        if "http" in vars(self):
            self.http.obey(self.options(NetworkOptions))

    @cached_property
    def notes(self) -> Notes:
        from dd_crawler.frontier.notes import MemoryNotes

        return MemoryNotes()

    @cached_property
    def http(self) -> "HttpClient":
        from dd_crawler.fetch.http import HttpClient

        headers = self.crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")
        return HttpClient(self.options(NetworkOptions), {k: v for k, v in headers.items() if v})

    @cached_property
    def link_filter(self) -> LinkFilter:
        return LinkFilter(
            self.options(ScopeOptions),
            reaches_onions=self.http.routes.reaches_onions,
            banned=stored_bans(self._inherited.get("BANNED_URLS", ())),
        )

    async def set_crawl_delay(self, origin: str, seconds: float) -> None:
        if self.turns:
            await self.turns.set_crawl_delay(site_of(f"{origin}/"), origin, seconds)

    def count(self, name: str, amount: int = 1) -> None:
        """Add to a counter of the crawl, such as `dropped/<reason>`, and to Scrapy's stats."""
        if self.worker:
            self.worker.counts[name] += amount
        else:
            self.crawler.stats.inc_value(f"dd/{name}", amount)

    def record_error(self, error: UserError) -> None:
        if self.error is None:
            self.error = error
            settings = self.crawler.settings
            # Our `crawl` command prints it; this is for log files and other projects' commands.
            if settings["LOG_FILE"] or settings["COMMANDS_MODULE"] != "dd_crawler.commands":
                logger.error("%s", error, extra={"is_final": True})

    def fail(self, error: UserError) -> None:
        """Stop this worker with a non-zero exit. Its unfinished leases go back to the queue."""
        self.record_error(error)
        closing = self.crawler.engine.close_spider_async(reason="error", mode="fast", error=True)
        self._closing = asyncio.ensure_future(closing)
