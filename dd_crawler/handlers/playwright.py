"""The playwright back end: scrapy-playwright's handler, started when it is first needed."""

import asyncio
import contextlib
import itertools
import logging
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error, Page
from scrapy.crawler import Crawler
from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler

from dd_crawler.fetch.browser.backend import (
    NO_BYPASS,
    CommandError,
    Listener,
    Tab,
    UnusableError,
    chromium_flags,
    has_sandbox,
)
from dd_crawler.fetch.browser.gateway import Passage
from dd_crawler.fetch.capabilities import find_chromium
from dd_crawler.options.render import RenderOptions
from dd_crawler.worker.context import context_of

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
    """scrapy-playwright launches or connects, keeps the contexts, and restarts a lost browser.

    Its own way through a page is not used: it routes each request through Playwright, which turns
    the browser's cache off and does not see redirects.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._handler: Any = None
        self._starting = asyncio.Lock()
        self._names = itertools.count()
        self.is_trusted = not context_of(crawler).options(RenderOptions).has_remote_playwright
        logging.getLogger("scrapy-playwright").setLevel(logging.ERROR)  # it would log those URLs

    async def open_tab(self, passage: Passage) -> Tab:
        # With a password here, Playwright would turn the cache off. The window gives it instead.
        settings = {"proxy": {"server": passage.server, "bypass": NO_BYPASS}}
        async with self._starting:
            if not self._handler:
                await self._start(passage)
        handler = self._handler
        try:
            made = await handler._create_browser_context(
                str(next(self._names)), {**settings, "accept_downloads": False}
            )
            page = await made.context.new_page()
            return PlaywrightTab(made.context, page, await made.context.new_cdp_session(page))
        except Exception:
            if handler is self._handler and not self._is_connected():
                await self.close()
            raise CommandError("the browser is gone") from None

    async def _start(self, passage: Passage) -> None:
        context = context_of(self._crawler)
        handler = ScrapyPlaywrightDownloadHandler(self._crawler)
        given = handler.config.launch_options
        flags = chromium_flags(passage, context.http.options.user_agent)
        handler.config.launch_options = {
            "executable_path": find_chromium(context.options(RenderOptions)),
            "chromium_sandbox": has_sandbox(context.options(RenderOptions)),
            "ignore_default_args": ["--disable-popup-blocking"],
            "handle_sigint": False,  # the worker is told too, and closes it in good order
            **given,
            "args": [*flags, *given.get("args", ())],
        }
        self._handler = handler
        try:
            await handler._launch()
            await handler._maybe_launch_browser()
        except Exception as error:
            await self.close()
            if not self.is_trusted:
                raise UnusableError(_NO_ANSWER) from None
            raise UnusableError(_why_not(str(error))) from None

    def _is_connected(self) -> bool:
        browser = getattr(self._handler, "browser", None)
        return bool(browser and browser.is_connected())

    async def close(self) -> None:
        handler, self._handler = self._handler, None
        if handler:
            with contextlib.suppress(Exception):  # its driver ends with this process in any case
                await asyncio.wait_for(handler._close(), _CLOSE_SECONDS)


def _why_not(message: str) -> str:
    if "sandbox" in message.lower().replace("--no-sandbox", ""):
        return (
            "Chromium's sandbox does not work here; install chromium-sandbox, allow user "
            "namespaces, or set BROWSER_SANDBOX=0"
        )
    return "Chromium did not start; check CHROMIUM_BIN, or run `playwright install-deps chromium`"
