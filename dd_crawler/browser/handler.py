"""The download handler for rendered pages. It imports no back end until one is asked for."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.browser.options import RenderOptions
from dd_crawler.extract.nesting import nests_deeper_than
from dd_crawler.records import FetchError, Outcome
from dd_crawler.worker.request_state import (
    state_of,
)
from dd_crawler.worker.requests import response_from
from dd_crawler.worker.runtime import runtime_of

if TYPE_CHECKING:
    from dd_crawler.browser.devtools.backend import Browser
    from dd_crawler.browser.devtools.renderer import Renderer
    from dd_crawler.browser.devtools.visit import Visit

_MODULES = {
    "playwright": "dd_crawler.browser.playwright",
    "selenium": "dd_crawler.browser.devtools.selenium",
    "obscura": "dd_crawler.browser.devtools.obscura",
}


class BrowserHandler(BaseDownloadHandler):
    """Takes a back end's name and a Visit from `meta["visit"]`, and leaves `meta["rendering"]`."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._runtime = runtime_of(crawler)
        self._renderers: dict[str, Renderer] = {}

    async def download_request(self, request: Request) -> Response:
        visit: Visit
        name, visit = request.meta["visit"]
        visit.on_sent = state_of(request).on_sent
        if name not in self._renderers:
            await asyncio.to_thread(import_module, _MODULES[name])
            self._renderers[name] = self._renderers.get(name) or self._renderer(name)
        rendering = request.meta["rendering"] = await self._renderers[name].render(visit)
        reply = rendering.reply
        if nests_deeper_than(reply.body, self._runtime.http.options.max_nesting):
            raise FetchError("too_nested", outcome=Outcome.SKIPPED, status=reply.status)
        return response_from(reply, is_page=True)

    def _renderer(self, name: str) -> "Renderer":
        from dd_crawler.browser.capabilities import BACKENDS
        from dd_crawler.browser.devtools.renderer import Renderer

        module, client = import_module(_MODULES[name]), self._runtime.http
        options = self._runtime.settings.options(RenderOptions)
        browser: Browser
        if name == "playwright":
            browser = module.Playwright(self.crawler)
        elif name == "selenium":
            browser = module.Selenium(options, client.options.user_agent)
        else:
            browser = module.Obscura(options, client)
        return Renderer(browser, BACKENDS[name], client, options)

    async def close(self) -> None:
        for renderer in self._renderers.values():
            await renderer.close()
