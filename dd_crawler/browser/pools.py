"""One pool of browser contexts for each back end, which is imported when it is first used."""

import asyncio
from importlib import import_module

from scrapy import signals

from dd_crawler.browser.capabilities import BACKENDS
from dd_crawler.browser.devtools.backend import Browser
from dd_crawler.browser.devtools.pool import ContextPool
from dd_crawler.browser.options import RenderOptions
from dd_crawler.worker.services import Services

_MODULES = {
    "playwright": "dd_crawler.browser.playwright",
    "selenium": "dd_crawler.browser.devtools.selenium",
    "obscura": "dd_crawler.browser.devtools.obscura",
}


class ContextPools:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._pools: dict[str, ContextPool] = {}
        services.crawler.signals.connect(self._close, signals.engine_stopped)

    async def of(self, backend: str) -> ContextPool:
        if backend not in self._pools:
            await asyncio.to_thread(import_module, _MODULES[backend])
            self._pools[backend] = self._pools.get(backend) or self._create(backend)
        return self._pools[backend]

    def _create(self, backend: str) -> ContextPool:
        module, client = import_module(_MODULES[backend]), self._services.http
        options = self._services.options(RenderOptions)
        browser: Browser
        if backend == "playwright":
            browser = module.Playwright(self._services.crawler)
        elif backend == "selenium":
            browser = module.Selenium(options, client.options.user_agent)
        else:
            browser = module.Obscura(options, client)
        return ContextPool(browser, BACKENDS[backend], client, options)

    async def _close(self) -> None:
        for pool in self._pools.values():
            await pool.close()
        if not self._services.has_our_downloader:  # whose HTTP handler closes the client
            await self._services.http.close()
