"""The selenium back end: a WebDriver session on chromedriver or a grid, used through DevTools."""

import asyncio
import contextlib
import logging
from concurrent.futures import ThreadPoolExecutor

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.proxy import Proxy, ProxyType
from selenium.webdriver.remote.client_config import ClientConfig
from yarl import URL

from dd_crawler.browser.capabilities import find_chromedriver, find_chromium
from dd_crawler.browser.devtools.backend import (
    CommandError,
    Tab,
    UnusableError,
    chromium_flags,
    has_sandbox,
)
from dd_crawler.browser.devtools.egress_proxy import ProxySession
from dd_crawler.browser.devtools.programs import Program
from dd_crawler.browser.devtools.websocket import DevTools
from dd_crawler.browser.options import RenderOptions

_COMMAND_SECONDS = 60


class Selenium:
    is_trusted = False

    def __init__(self, options: RenderOptions, user_agent: str) -> None:
        self._options = options
        self._user_agent = user_agent
        self._thread = ThreadPoolExecutor(1, "selenium")  # every call of the library blocks
        self._chromedriver: Program | None = None
        self._session: webdriver.Remote | None = None
        self._devtools: DevTools | None = None
        for name in ("selenium", "urllib3"):  # they would log each request's headers
            logging.getLogger(name).setLevel(logging.ERROR)

    async def open_tab(self, proxy_session: ProxySession) -> Tab:
        if not (self._devtools and self._devtools.is_open):
            await self.close()
            self._devtools = await self._start(proxy_session)
        return await self._devtools.open_tab(proxy_session.server)

    async def _start(self, proxy_session: ProxySession) -> DevTools:
        url, chrome = self._options.selenium_url, webdriver.ChromeOptions()
        flags = [
            "--headless",
            "--window-size=1280,720",
            *chromium_flags(proxy_session, self._user_agent),
        ]
        chrome.add_experimental_option("excludeSwitches", ["disable-popup-blocking"])
        if not url:
            program = str(find_chromedriver(self._options))
            self._chromedriver = await Program.serve(program, "--port={port}")
            url = self._chromedriver.url
            chrome.binary_location = find_chromium(self._options, whole=True) or ""
        for flag in flags if has_sandbox(self._options) else [*flags, "--no-sandbox"]:
            chrome.add_argument(flag)
        direct = Proxy({"proxyType": ProxyType.DIRECT})
        given, url = URL(url), str(URL(url).with_user(None)).rstrip("/")
        config = ClientConfig(
            url,
            proxy=direct,
            timeout=_COMMAND_SECONDS,
            username=given.user,
            password=given.password,
        )
        try:
            session = self._session = await asyncio.wrap_future(
                self._thread.submit(webdriver.Remote, url, options=chrome, client_config=config)
            )
        except WebDriverException as error:
            cause = (error.msg or "").strip().partition("\n")[0][:200]
            raise UnusableError(f"no WebDriver session was made ({cause})") from None
        except Exception:
            raise UnusableError("no WebDriver server answers; check SELENIUM_URL") from None
        has = session.capabilities
        address = has.get("se:cdp") or has.get("goog:chromeOptions", {}).get("debuggerAddress")
        try:
            return await DevTools.connect(address or "")
        except CommandError as error:
            raise UnusableError(f"{error}; a grid must offer Chrome and `se:cdp`") from None

    async def close(self) -> None:
        if self._devtools:
            await self._devtools.close()
        if self._session:
            with contextlib.suppress(Exception):  # the browser or the grid may be gone
                await asyncio.wrap_future(self._thread.submit(self._session.quit))
        if self._chromedriver:
            await self._chromedriver.stop()
        self._devtools = self._session = self._chromedriver = None
