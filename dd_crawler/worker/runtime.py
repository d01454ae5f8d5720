"""The parts of a Scrapy process that exist before it has joined a crawl."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.extract.page import Page
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import Lease
from dd_crawler.worker.pacing import Pacer
from dd_crawler.worker.settings import EffectiveSettings
from dd_crawler.worker.shutdown import Shutdown

if TYPE_CHECKING:
    from dd_crawler.fetch.http import HttpClient


class Output(Protocol):
    async def commit(self) -> None:
        """Return once all that was written before the call is safe. Raising stops the worker."""


class PageFallback(Protocol):
    """Another source for a page that its site refuses. A summary is an HTML response whose one
    flag names that source."""

    @property
    def is_enabled(self) -> bool: ...

    def queued_summary(self, lease: Lease) -> Response | None:
        """The summary that was queued with this URL, if any. It sends no request."""

    async def summary(self, request: Request, refusal: Response) -> Response | None:
        """Find a summary of this page. It may also queue other pages of the same site."""


class WorkerHooks:
    """The moments at which a worker's loop calls out. A UserError from one stops the worker."""

    async def on_heartbeat(self) -> bool:
        """Before the first claim, about once a second, and before the worker ends.

        Says whether it queued URLs, in which case the crawl is not finished.
        """
        return False

    async def on_claimed(self, leases: list[Lease]) -> None:
        """Before these leases start. One that is given an outcome here ends without a request."""

    async def is_unchanged(self, lease: Lease, page: Page, response: Response) -> bool:
        """Before `on_page`: whether the page is stored already as it is, and so gets no item."""
        return False

    def on_page(self, lease: Lease, page: Page, response: Response) -> None:
        """When one of our spiders has taken a page's links, and is about to make its item."""

    async def on_item(self, lease: Lease, item: dict[str, Any]) -> None:
        """After `on_page`, once the parse is freed, and before the item goes to the pipelines."""

    async def on_links_added(self) -> None:
        """When pages' links are in the frontier, and so before the next claim."""

    def on_leases_ended(self, leases: list[Lease]) -> None:
        """When the frontier has recorded these leases' final outcomes."""

    def can_render(self) -> bool:
        """Whether this feature sends a request with `render="browser"` to a browser."""
        return False

    def page_fallback(self) -> PageFallback | None:
        """This feature's source for pages that a site refuses, if it has one."""
        return None

    async def has_logins(self) -> bool:
        """Whether this feature has accounts, so that pages may differ from the public ones."""
        return False


def overriding(features: list[WorkerHooks], hook: Callable[..., object]) -> list[WorkerHooks]:
    """The features that do something at this hook: the others need not be called for each page."""
    return [feature for feature in features if getattr(type(feature), hook.__name__) is not hook]


class Runtime:
    """Scrapy builds components before Redis can be asked anything, so they register here.

    The worker is made from this. Features get `Services` instead.
    """

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.settings = EffectiveSettings(crawler.settings)
        self.shutdown = Shutdown(crawler)
        self.pacer = Pacer()
        self.outputs: list[Output] = []  # no lease ends before each of these has committed
        self.hooks: list[WorkerHooks] = []
        self.has_our_downloader = False  # another project's spider keeps Scrapy's
        self.is_started = False  # whether the features have their services

    @cached_property
    def http(self) -> "HttpClient":
        from dd_crawler.fetch.http import HttpClient

        headers = self.crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")
        options = self.settings.options(NetworkOptions)
        return HttpClient(options, {name: value for name, value in headers.items() if value})


def runtime_of(crawler: Crawler) -> Runtime:
    if "dd_runtime" not in vars(crawler):
        vars(crawler)["dd_runtime"] = Runtime(crawler)
    return cast("Runtime", vars(crawler)["dd_runtime"])
