"""Rendering for a project that has our scheduler and Scrapy's own downloader."""

from functools import cached_property
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.records import FetchError
from dd_crawler.worker.feature import Component
from dd_crawler.worker.request_state import state_of

if TYPE_CHECKING:
    from dd_crawler.browser.middleware import EscalationMiddleware


def render_on_request(crawler: Crawler) -> None:
    """Add the middleware after the project's own, which are built before a scheduler is."""
    middleware, methods = _RenderOnRequest(crawler), crawler.engine.downloader.middleware.methods
    methods["process_request"].append(middleware.process_request)
    methods["process_response"].append(middleware.process_response)


class _RenderOnRequest(Component):
    """It acts only on requests with `render` or `actions` in their meta."""

    @cached_property
    def _middleware(self) -> "EscalationMiddleware":
        from dd_crawler.browser.middleware import EscalationMiddleware

        middleware = EscalationMiddleware(self._crawler)
        middleware.on_start(self._services)
        return middleware

    async def process_request(self, request: Request) -> Response | None:
        if not ("render" in request.meta or "actions" in request.meta):
            return None
        try:
            return await self._middleware.process_request(request)
        except FetchError as error:
            raise _for_scrapy(error) from None
        finally:
            state_of(request).parsed = None  # a parse cannot be queued, and meta is often copied

    async def process_response(self, request: Request, response: Response) -> Response:
        if request.meta.get("render") != "auto":
            return response
        try:
            return await self._middleware.process_response(request, response)
        finally:
            state_of(request).parsed = None


def _for_scrapy(error: FetchError) -> Exception:
    """Scrapy's RetryMiddleware tries again after an OSError."""
    return OSError(error.reason) if error.retry else error
