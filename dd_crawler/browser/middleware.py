"""Lets an ordinary page through at almost no cost, and escalates any other."""

from functools import cached_property
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, TextResponse

from dd_crawler.browser.capabilities import renderer_for, require
from dd_crawler.browser.detection import REFUSALS, detect_obstacle, may_be_scripted
from dd_crawler.browser.devtools.recipes import RecipeStep, read_recipes, read_steps
from dd_crawler.browser.history import RenderHistory
from dd_crawler.browser.options import MODES, BlockOptions, RenderOptions
from dd_crawler.browser.proxy_pool import ProxyPool
from dd_crawler.browser.unrendered import replace_if_unrendered
from dd_crawler.fetch.failures import MALFORMED
from dd_crawler.records import FetchError, Lease
from dd_crawler.urls import route_of, site_of
from dd_crawler.worker.feature import Component
from dd_crawler.worker.request_state import lease_of, state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

if TYPE_CHECKING:
    from dd_crawler.browser.escalator import Escalator
    from dd_crawler.browser.scripted_pages import ScriptedPages


class EscalationMiddleware(Component):
    """It acts on a lease's page, and on any request with `render` or `actions` in its meta."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        options = self._settings.options(RenderOptions)
        self._recipes = read_recipes(options.render_recipes) if options.render_recipes else []
        self._proxies = self._settings.options(BlockOptions).proxy_pool
        for mode in (options.render, *(mode for _, mode in options.render_urls)):
            require(mode, options)
        if self._recipes:
            require(options.render, options, interaction=True)

    def on_start(self, services: Services) -> None:
        super().on_start(services)
        self._history = RenderHistory(services.kv)
        self._pool = ProxyPool(self._proxies, services.kv)

    def can_render(self) -> bool:
        return renderer_for("browser", self._services.options(RenderOptions)) is not None

    @cached_property
    def _escalator(self) -> "Escalator":
        from dd_crawler.browser.escalator import Escalator

        return Escalator(self._services, self._history, self._pool)

    @cached_property
    def _scripted_pages(self) -> "ScriptedPages":
        from dd_crawler.browser.scripted_pages import ScriptedPages

        return ScriptedPages(self._services, self._escalator)

    async def process_request(self, request: Request) -> Response | None:
        meta, state = request.meta, state_of(request)
        state.is_escalated = False  # it may be a copy of a request that has been here
        if self._proxies and meta.get("proxy") in (None, *self._proxies):
            meta["proxy"] = await self._pool.proxy_for(site_of(request.url))
        is_link = state.expects_page
        if not (is_link or "render" in meta or "actions" in meta):
            return None
        mode, steps = self._plan(request, is_link=is_link)
        is_watched = is_link and self._history.is_watched(lease_of(request).site)
        is_route = mode == "auto" and route_of(request.url)
        if mode not in ("auto", "http") or steps or is_watched or is_route:
            state.is_escalated = True
            return await self._escalator.escalate(request, mode, steps, None)
        return None

    async def process_response(self, request: Request, response: Response) -> Response:
        state = state_of(request)
        is_link = state.expects_page
        if not state.is_escalated and (is_link or request.meta.get("render") == "auto"):
            mode, _ = self._plan(request, is_link=is_link)
            if (mode == "auto" or self._proxies) and not self._is_ordinary(request, response):
                response = await self._escalator.escalate(request, mode, (), response)
        if state.page_lease and _may_be_scripted(request, response):
            mode, _ = self._plan(request, is_link=True)
            response = await self._scripted_pages.finish(request, response, mode)
        if is_link and state.lease and state.lease.has_item:
            await replace_if_unrendered(self._services, state.lease)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> Response | None:
        """A browser forgives some replies that the HTTP client does not, so it gets one try."""
        is_malformed = isinstance(exception, FetchError) and exception.reason == MALFORMED
        lease = state_of(request).page_lease
        if not (is_malformed and lease) or lease.attempts:
            return None
        if self._plan(request, is_link=True)[0] != "auto":
            return None
        try:
            rendered = await self._escalator.render_once(request)
        except FetchError:
            return None
        state_of(request).is_escalated = True
        rendered.report(lease)
        return rendered.response

    def on_leases_ended(self, leases: list[Lease]) -> None:
        if "_scripted_pages" in vars(self):
            self._scripted_pages.sampler.note_ended(leases)

    async def on_heartbeat(self) -> bool:
        is_loaded = "_scripted_pages" in vars(self)
        return is_loaded and await self._scripted_pages.sampler.requeue_skipped()

    def _plan(self, request: Request, *, is_link: bool) -> tuple[str, tuple[RecipeStep, ...]]:
        """The request's value of RENDER, and the steps to take on its page."""
        meta, url, options = request.meta, request.url, self._services.options(RenderOptions)
        mode = meta.get("render")
        if not mode and options.render_urls:
            mode = next(
                (mode for pattern, mode in options.render_urls if pattern.search(url)), None
            )
        mode = mode or options.render
        if mode not in MODES:
            raise FetchError("bad_render")
        if meta.get("actions"):
            return mode, read_steps(meta["actions"])
        if self._recipes and is_link and mode not in ("http", "obscura"):
            return mode, next((r.steps for r in self._recipes if r.match.search(url)), ())
        return mode, ()

    def _is_ordinary(self, request: Request, response: Response) -> bool:
        status = response.status
        if status >= 300 or not isinstance(response, TextResponse):
            return status not in REFUSALS
        options = self._services.options(RenderOptions)
        limits = options.render_shell_text, options.render_shell_links
        return not detect_obstacle(page_of(request, response), status, *limits)


def _may_be_scripted(request: Request, response: Response) -> bool:
    if response.status not in (200, 404) or not isinstance(response, HtmlResponse):
        return False
    return may_be_scripted(page_of(request, response)) or bool(route_of(request.url))
