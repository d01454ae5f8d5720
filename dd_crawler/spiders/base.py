"""The base of our spiders: it reads the seeds, and turns each page into an item and links."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Any, ClassVar, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.errors import UserError
from dd_crawler.export.cdr import cdr_item
from dd_crawler.extract.content.pages import content_of
from dd_crawler.extract.media import shown_media
from dd_crawler.extract.page import Page
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.output import OutputOptions
from dd_crawler.options.persistence import PIPELINES
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Candidate, Lease, Outcome
from dd_crawler.scope.seeds import read_seeds
from dd_crawler.scope.traps import TrapDetector
from dd_crawler.spiders.dead_routes import DeadRoutes
from dd_crawler.spiders.stack import use_our_stack
from dd_crawler.urls import is_onion
from dd_crawler.worker.action_links import without_actions
from dd_crawler.worker.feature import Feature
from dd_crawler.worker.following import follow, leave_out, links_in_scope, without_repeats
from dd_crawler.worker.headers import values_of
from dd_crawler.worker.nofollow import is_nofollow
from dd_crawler.worker.pagination import prioritise_pagination
from dd_crawler.worker.request_state import lease_of, state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.runtime import WorkerHooks, overriding, runtime_of
from dd_crawler.worker.services import Services

_LONGEST_TITLE = 120


class BaseSpider(Spider, Feature):
    # The `-a` arguments that the spider takes. Each becomes an attribute if it is given.
    arguments: ClassVar[tuple[str, ...]] = ("seeds",)
    # Arguments that stand for a setting, so that a component can act on them.
    setting_arguments: ClassVar[dict[str, str]] = {
        "login_credentials": "LOGIN_CREDENTIALS",
        "profile": "PROFILE",
    }
    # Whether `rank` also gets links to URLs that are queued already.
    weighs_every_link = False
    scores_pages = False
    # Subtracted from the score of a link that may be part of a trap.
    trap_penalty: ClassVar[float] = 100

    seeds: str | None = None
    seed_urls: Iterator[str] | None = None  # the scheduler streams these to the frontier
    _traps: TrapDetector
    _dead_routes: DeadRoutes
    _has_middlewares: bool
    _has_pipelines: bool

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """A UserError from here, or from `prepare`, stops the worker before it touches Redis."""
        known = (*cls.arguments, *cls.setting_arguments)
        for name, value in kwargs.items():
            if name not in known:
                raise UserError(
                    f"Spider {cls.name} has no argument {name!r}: use {', '.join(known)}"
                )
            if value == "":
                raise UserError(f"The argument {name!r} is empty: give -a {name}=VALUE")
            if name in cls.setting_arguments:
                crawler.settings.set(cls.setting_arguments[name], value, "cmdline")
        spider = super().from_crawler(crawler, *args, **kwargs)
        runtime = runtime_of(crawler)
        runtime.hooks.append(spider)
        spider._traps, spider._dead_routes = TrapDetector(), DeadRoutes()
        spider.prepare()
        if crawler.settings.getint("QUEUE_MAX_RELEVANT_DOMAINS") and not spider.scores_pages:
            raise UserError(
                "QUEUE_MAX_RELEVANT_DOMAINS needs pages to be scored: use the deepdeep spider with "
                "topic, keywords, examples or page_clf"
            )
        use_our_stack(crawler.settings)
        spider._has_middlewares = bool(crawler.settings.getwithbase("SPIDER_MIDDLEWARES"))
        spider._has_pipelines = any(crawler.settings.get(name) for name in PIPELINES)
        return spider

    def prepare(self) -> None:
        """Read and check the arguments."""
        reaches_onions = NetworkOptions.read(self.crawler.settings).reaches_onions
        if self.seeds:
            seeds = _reachable(read_seeds(self.seeds), reaches_onions)
            first = list(islice(seeds, 1000))  # so that most files are checked before any fetch
            self.seed_urls = (url for part in (first, seeds) for url in part)

    def on_start(self, services: Services) -> None:
        super().on_start(services)
        self._change_hooks = overriding(services.features, WorkerHooks.is_unchanged)
        self._page_hooks = overriding(services.features, WorkerHooks.on_page)
        self._item_hooks = overriding(services.features, WorkerHooks.on_item)

    async def rank(self, lease: Lease, page: Page, urls: list[str]) -> list[Candidate] | None:
        """Give each of a page's new links a depth and a priority, and maybe the page a score.

        Return None if the worker is stopping: the page then goes back to the queue.
        """
        raise NotImplementedError

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[dict[str, Any]]:
        assert response.request
        state, lease = state_of(response.request), lease_of(response.request)
        item = await self._read(lease, page_of(response.request, response), response)
        if not self._has_middlewares:
            # A parsed page takes a megabyte or more, so free it before the response is released.
            state.parsed = None
        if item:
            item |= state.item_fields or {}
            for hooks in self._item_hooks:
                await hooks.on_item(lease, item)
            yield item

    async def _read(self, lease: Lease, page: Page, response: Response) -> dict[str, Any] | None:
        # The pages of a round are parsed together and then read together, which keeps each
        # step's code in the processor's caches.
        await asyncio.sleep(0)
        links = self._links(lease, page, response)
        urls = links_in_scope(self._services, links, lease.candidate.depth + 1, lease)
        if urls and not self.weighs_every_link:
            urls = without_repeats(self._services, lease, urls)
        harmless = urls and without_actions(self._services, page, urls)
        if len(harmless) < len(urls):
            leave_out(self._services, lease, "action", set(urls) - set(harmless))
        candidates = await self.rank(lease, page, harmless)
        if candidates is None:
            return None
        options = self._services.options(ScopeOptions)
        if options.trap_pages and (candidates or lease.candidate.family):
            self._mark_suspects(lease, page, candidates)
        if options.autopager:
            links = without_actions(self._services, page, links)
            candidates = await prioritise_pagination(self._services, lease, page, links, candidates)
        if candidates:  # most pages have no new link
            self._dead_routes.mark_links(lease, page, candidates)
            follow(self._services, lease, candidates, page.url)
        if lease.candidate.extras:
            self._dead_routes.check(lease, page)
        for reason, count in page.dropped.items():
            self._services.count(f"dropped/{reason}", count)
        if lease.result.outcome is None:  # a page that could not be rendered is marked as failed
            lease.result.end(Outcome.SUCCESS, "links_only" if lease.has_item else None)
        if lease.has_item:
            return None
        for hooks in self._change_hooks:
            if await hooks.is_unchanged(lease, page, response):
                return None
        for hooks in self._page_hooks:
            hooks.on_page(lease, page, response)
        may_be_listed = lease.result.score is not None or lease.candidate.depth <= 1
        if may_be_listed and not self._has_pipelines:  # a pipeline may be there to hide text
            lease.result.title = page.title[:_LONGEST_TITLE]
        return await self._item(lease, page, response)

    def _links(self, lease: Lease, page: Page, response: Response) -> list[str]:
        links = list(page.links)
        if page.refresh and page.refresh[1] not in (page.url, *links):
            links.append(page.refresh[1])
        assert response.request
        if is_nofollow(self._services, response.request, response):
            leave_out(self._services, lease, "nofollow", links)
            return []
        limit = self._services.options(NetworkOptions).max_links_per_page
        if len(links) > limit:
            leave_out(self._services, lease, "too_many_links", links[limit:])
        return links[:limit]

    def _mark_suspects(self, lease: Lease, page: Page, candidates: list[Candidate]) -> None:
        own_family = lease.candidate.family
        urls = [candidate.url for candidate in candidates]

        def content() -> str:
            return " ".join((page.text, *shown_media(page)))

        families = (
            self._traps.families(page.url, own_family, urls, page.title, content) if urls else []
        )
        penalty = int(
            self.trap_penalty * self._services.options(CrawlOptions).dd_priority_multiplier
        )
        for candidate, family in zip(candidates, families, strict=True):
            if family:
                candidate.family = family
                candidate.priority -= penalty
        if own_family:
            ordinary = [url for url, family in zip(urls, families, strict=True) if not family]
            if self.weighs_every_link:  # then they include links that are not new
                ordinary = []
            lease.result.unproductive = self._traps.is_unproductive(
                page.url, own_family, page.text, shown_media(page), ordinary
            )

    async def _item(self, lease: Lease, page: Page, response: Response) -> dict[str, Any]:
        options = self._services.options(OutputOptions)
        headers = response.headers
        content_type = (values_of(headers, b"content-type") or [b""])[-1].decode(errors="replace")
        item = cdr_item(lease, page.url, content_type, dict.items(headers), page.html, options)
        if options.item_text:
            item |= {"title": page.title, "text": (await content_of(page)).text}
        return item


def _reachable(seeds: Iterator[str], reaches_onions: bool) -> Iterator[str]:
    for url in seeds:
        if not reaches_onions and ".onion" in url and is_onion(url):
            raise UserError(
                f"The seed {url} is an onion site: name a Tor proxy, as in "
                "-s HTTP_PROXY=socks5://127.0.0.1:9050"
            )
        yield url
