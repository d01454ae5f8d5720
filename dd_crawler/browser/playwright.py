"""The playwright back end: scrapy-playwright's browser provider, started when first needed."""

import asyncio
import contextlib
import logging
from typing import Any
from weakref import WeakSet

from playwright.async_api import Browser, BrowserContext, CDPSession, Error, Page
from scrapy.crawler import Crawler
from scrapy_playwright.handler import Config
from scrapy_playwright.provider import PlaywrightBrowserProvider

from dd_crawler.browser.capabilities import find_chromium
from dd_crawler.browser.devtools.backend import (
    NO_BYPASS,
    CommandError,
    Listener,
    Tab,
    UnusableError,
    chromium_flags,
    has_sandbox,
)
from dd_crawler.browser.devtools.egress_proxy import ProxySession
from dd_crawler.browser.options import RenderOptions
from dd_crawler.worker.runtime import runtime_of

_CLOSE_SECONDS = 10
_NO_ANSWER = "no browser answers; check PLAYWRIGHT_CDP_URL or PLAYWRIGHT_CONNECT_URL"


class PlaywrightTab:
    def __init__(self, context: BrowserContext, page: Page, session: CDPSession) -> None:
        self.gone = asyncio.Event()
        self._context = context
        self._session = session
        page.on("crash", lambda _: self.gone.set())
        page.on("close", lambda _: self.gone.set())

    async def send(self, method: str, /, **params: Any) -> dict[str, Any]:
        try:
            return await self._session.send(method, params)
        except Exception as error:  # the loss of Playwright's driver is a bare Exception
            if type(error).__name__ == "TargetClosedError" or not isinstance(error, Error):
                self.gone.set()
            raise CommandError(f"the browser refused {method}") from None

    def on(self, event: str, listener: Listener) -> None:
        self._session.on(event, listener)

    async def close(self) -> None:
        with contextlib.suppress(Exception):
            await self._context.close()


class Playwright:
    """scrapy-playwright's provider launches the browser or connects to it, by its own settings.

    Its download handler is not used: it routes each request through Playwright, which turns the
    browser's cache off and does not see redirects.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._provider: Any = None
        self._browser: Browser | None = None
        self._tabs: WeakSet[PlaywrightTab] = WeakSet()
        self._starting = asyncio.Lock()
        self.is_trusted = (
            not runtime_of(crawler).settings.options(RenderOptions).has_remote_playwright
        )
        logging.getLogger("scrapy-playwright").setLevel(logging.ERROR)  # it would log those URLs

    async def open_tab(self, proxy_session: ProxySession) -> Tab:
        async with self._starting:
            if not (self._browser and self._browser.is_connected()):
                await self.close()
                self._browser = await self._start(proxy_session)
            browser = self._browser
        try:
            # With a password here, Playwright would turn the cache off. Context answers its 407.
            context = await browser.new_context(
                proxy={"server": proxy_session.server, "bypass": NO_BYPASS}, accept_downloads=False
            )
            page = await context.new_page()
            tab = PlaywrightTab(context, page, await context.new_cdp_session(page))
        except BaseException as error:
            # A browser whose driver was killed still says that it is connected.
            if browser is self._browser:
                self._browser = None
            if isinstance(error, Exception):
                raise CommandError("the browser is gone") from None
            raise
        self._tabs.add(tab)
        return tab

    async def _start(self, proxy_session: ProxySession) -> Browser:
        runtime = runtime_of(self._crawler)
        config = Config.from_settings(self._crawler.settings)
        given = config.launch_options
        flags = chromium_flags(proxy_session, runtime.http.options.user_agent)
        config.launch_options = {
            "executable_path": find_chromium(runtime.settings.options(RenderOptions)),
            "chromium_sandbox": has_sandbox(runtime.settings.options(RenderOptions)),
            "ignore_default_args": ["--disable-popup-blocking"],
            "handle_sigint": False,  # the worker is told too, and closes it in good order
            **given,
            "args": [*flags, *given.get("args", ())],
        }
        provider = self._provider = PlaywrightBrowserProvider(config)
        try:
            await provider.start()
            browser: Browser = await provider.launch_browser()
            return browser
        except Exception as error:
            await self.close()
            if not self.is_trusted:
                raise UnusableError(_NO_ANSWER) from None
            raise UnusableError(_why_not(str(error))) from None

    async def close(self) -> None:
        browser, provider, self._browser, self._provider = self._browser, self._provider, None, None
        for tab in self._tabs:
            tab.gone.set()
        for part in filter(None, (browser, provider)):
            with contextlib.suppress(Exception):  # the driver ends with this process in any case
                await asyncio.wait_for(part.close(), _CLOSE_SECONDS)


def _why_not(message: str) -> str:
    if "sandbox" in message.lower().replace("--no-sandbox", ""):
        return (
            "Chromium's sandbox does not work here; install chromium-sandbox, allow user "
            "namespaces, or set BROWSER_SANDBOX=0"
        )
    return "Chromium did not start; check CHROMIUM_BIN, or run `playwright install-deps chromium`"
