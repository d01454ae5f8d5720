"""A browser context: one tab with its own cookies and proxy session, which renders one site."""

import asyncio
import contextlib
from collections.abc import Coroutine
from functools import cache, partial
from importlib.resources import files
from typing import Any
from weakref import WeakSet

from dd_crawler.browser.capabilities import Capabilities
from dd_crawler.browser.devtools import traffic
from dd_crawler.browser.devtools.actions import Actions
from dd_crawler.browser.devtools.backend import CommandError, Tab, UnusableError
from dd_crawler.browser.devtools.cookies import CookieLoan
from dd_crawler.browser.devtools.driver import Driver, too_large
from dd_crawler.browser.devtools.egress_proxy import USER, ProxySession
from dd_crawler.browser.devtools.job import RenderJob, RenderResult
from dd_crawler.browser.options import RenderOptions
from dd_crawler.fetch.failures import OWN_TROUBLES
from dd_crawler.fetch.http import HttpClient
from dd_crawler.records import FetchError, Health
from dd_crawler.urls import origin_of, site_of

_PAUSED = [
    {"urlPattern": "*"},
    {"urlPattern": "*", "resourceType": "Document", "requestStage": "Response"},
]
# These come from within the browser, as when its network process is killed.
_BROWSERS_ERRORS = ("_ABORTED", "_FAILED", "_NETWORK_CHANGED", "_INSUFFICIENT_RESOURCES")
_PAGE_BYTES = 5  # times the largest body, for all that one page loads


@cache
def _page_script() -> str:
    return (files(__package__) / "page.js").read_text(encoding="utf-8")


class Context:
    def __init__(
        self,
        tab: Tab,
        proxy_session: ProxySession,
        client: HttpClient,
        options: RenderOptions,
        capabilities: Capabilities,
    ) -> None:
        self.tab = tab
        self.proxy_session = proxy_session
        self.pages = 0
        self.has_acted = False  # whether a step was begun on the latest page
        self._client = client
        self._options = options
        self._capabilities = capabilities
        self._main_frame = ""
        self._driver: Driver | None = None
        self._cookies = CookieLoan(tab)
        self._tasks: set[asyncio.Task[None]] = set()
        self._decisions: WeakSet[asyncio.Task[None]] = WeakSet()  # one for each request of the page

    async def prepare(self, *, is_trusted: bool) -> None:
        send, options, network = self.tab.send, self._options, self._client.options
        self.tab.on("Fetch.requestPaused", self._paused)
        self.tab.on("Fetch.authRequired", self._asked_password)
        for event in traffic.EVENTS:
            self.tab.on(f"Network.{event}", partial(self._on_network_event, event))
        identity = {"userAgent": network.user_agent, "acceptLanguage": options.render_locale}
        await asyncio.gather(
            send("Page.enable"),
            send("Page.addScriptToEvaluateOnNewDocument", source=_page_script()),
            send("Network.enable", maxTotalBufferSize=1, maxResourceBufferSize=1),
            send("Fetch.enable", patterns=_PAUSED, handleAuthRequests=True),
            send("Network.setUserAgentOverride", **identity),
            # A light renderer may lack these.
            _quietly(send("Emulation.setLocaleOverride", locale=options.render_locale)),
            _quietly(send("Emulation.setTimezoneOverride", timezoneId=options.render_timezone)),
            _quietly(send("Network.setBypassServiceWorker", bypass=True)),
        )
        if not network.download_verify_certificates:
            await _quietly(send("Security.setIgnoreCertificateErrors", ignore=True))
        self._main_frame = (await send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        if not is_trusted:
            await _quietly(send("Page.navigate", url=f"{self.proxy_session.server}/"))
            if not self.proxy_session.has_loaded_test_page:
                raise UnusableError(
                    "its requests do not come through this worker's proxy, which keeps the "
                    "address rules; if it is on another machine, set RENDER_GATEWAY_HOST"
                )
            if self.proxy_session.problem:
                raise UnusableError(self.proxy_session.problem)

    async def render(self, job: RenderJob) -> RenderResult:
        """Raises FetchError, or CommandError if the browser is in trouble."""
        options, site = self._options, site_of(job.url)
        shoots = options.render_screenshots and self._capabilities.interaction and not job.follows
        loads_media = options.render_media or shoots
        loads_media |= any(step.action == "screenshot" for step in job.steps)
        cookies = self._client.cookies
        keeps = self._client.options.cookies_enabled or cookies.has_session(job.url)
        jar = cookies if keeps and job.uses_cookies and self._capabilities.cookies else None
        self.pages += 1
        self.has_acted = False
        self.proxy_session.failures.clear()
        self.proxy_session.bytes_left = job.max_size * _PAGE_BYTES or float("inf")
        await self._cookies.lend(jar, site)
        driver = Driver(self.tab, self._main_frame, job, options, loads_media=loads_media)
        actions, self._driver = Actions(driver), driver
        try:
            max_wait = job.timeout / 3
            if error := await driver.open(job.url, max_wait):
                self._explain(error, driver)
            elif await actions.pass_challenge():
                self.has_acted = bool(job.steps)
                await actions.run(job.steps)
            if (
                self.proxy_session.bytes_left <= 0 and not loads_media
            ):  # where a video may be to blame
                raise too_large()
            # Before the reading, so that a script which arrives just after it still counts.
            missing = driver.missing()
            for failure in self.proxy_session.failures.values() if missing else ():
                if failure.reason in OWN_TROUBLES:  # such as a dead proxy
                    raise failure
            reply = await driver.read()
            if shoots and reply.body:
                actions.screenshots.append(await driver.screenshot())
        finally:
            self._driver = None
            for task in self._decisions:  # which frees their address slots
                task.cancel()
        await self._cookies.take_back(jar, site)
        requests = driver.traffic.log() if options.render_network_log else []
        refused, source = driver.guard.writes_refused, driver.guard.source
        shots, results = actions.screenshots, actions.results
        return RenderResult(reply, shots, requests, results, missing, refused, source)

    def _explain(self, error: str, driver: Driver) -> None:
        """A navigation has failed. Raise why, unless the guard has a reply all the same."""
        guard = driver.guard
        if guard.document and guard.document.status >= 400:  # with an empty body
            guard.end = guard.end or guard.document
        if guard.end:
            return
        if failure := self.proxy_session.failures.get(origin_of(driver.job.url)):
            raise failure
        if error.removeprefix("net::ERR") in _BROWSERS_ERRORS:
            raise FetchError("render_failed", retry=True)
        if "_CERT_" in error:
            raise FetchError("bad_certificate")
        reason = "tls" if "_SSL_" in error else "connection_lost"
        raise FetchError(reason, retry=True, health=Health.DOWN)

    async def clear(self) -> None:
        """Stop the last page's scripts. A navigation that starts before they are gone can hang."""
        await self.tab.send("Page.navigate", url="about:blank")
        while True:
            with contextlib.suppress(CommandError):
                place = await self.tab.send("Runtime.evaluate", expression="location.href")
                if place["result"].get("value") == "about:blank":
                    return
            await asyncio.sleep(0.02)

    def _paused(self, paused: dict[str, Any]) -> None:
        if self._driver:
            self._decisions.add(self._spawn(self._driver.guard.decide(paused)))
        elif paused["request"]["url"] == f"{self.proxy_session.server}/":
            self._spawn(self.tab.send("Fetch.continueRequest", requestId=paused["requestId"]))
        else:
            refusal = {"requestId": paused["requestId"], "errorReason": "Aborted"}
            self._spawn(self.tab.send("Fetch.failRequest", **refusal))

    def _asked_password(self, asked: dict[str, Any]) -> None:
        answer = {"response": "CancelAuth"}
        if asked["authChallenge"].get("source") == "Proxy":
            answer = {"response": "ProvideCredentials", "username": USER}
            answer["password"] = self.proxy_session.password
        self._spawn(
            self.tab.send(
                "Fetch.continueWithAuth", requestId=asked["requestId"], authChallengeResponse=answer
            )
        )

    def _on_network_event(self, event: str, details: dict[str, Any]) -> None:
        if self._driver:
            self._driver.traffic.record(event, details)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[None]:
        task = asyncio.create_task(_quietly(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def _quietly(work: Coroutine[Any, Any, Any]) -> None:
    with contextlib.suppress(CommandError):
        await work
