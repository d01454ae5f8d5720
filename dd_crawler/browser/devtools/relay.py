"""A tab whose requests are paused in the egress proxy, for a browser that cannot pause them.

The proxy reads each request, those over TLS too. This reports it as Chromium would, and the
HTTP client makes it once the guard agrees. The browser's own reports are not listened to.
"""

import asyncio
import contextlib
import itertools
import math
from typing import Any

from dd_crawler.browser.devtools.backend import CommandError, Listener, Tab, UnusableError
from dd_crawler.browser.devtools.egress_proxy import ProxySession
from dd_crawler.browser.devtools.guard import is_same_document
from dd_crawler.fetch.http import Fetch, HttpClient
from dd_crawler.records import FetchError, Reply
from dd_crawler.urls import host_of, origin_of

_KINDS = {  # by Sec-Fetch-Dest
    **dict.fromkeys(("document", "iframe", "frame"), "Document"),
    **dict.fromkeys(("audio", "video"), "Media"),
    **{"script": "Script", "style": "Stylesheet", "image": "Image", "font": "Font"},
}
_CLIENTS_OWN = ("host", "user-agent", "accept-encoding", "content-length", "transfer-encoding")
_HTML = [(b"Content-Type", b"text/html")]


class RelayedTab:
    def __init__(self, tab: Tab, proxy_session: ProxySession, client: HttpClient) -> None:
        self.gone = tab.gone
        self._tab = tab
        self._proxy_session = proxy_session
        self._client = client
        self._listeners: dict[str, Listener] = {}
        self._numbers = itertools.count()
        self._decisions: dict[str, asyncio.Future[dict[str, Any] | None]] = {}
        self._main_frame = ""
        self._awaited: str | None = None  # the URL that it was told to open, until it asks for it
        self._has_failed = False  # the request for that URL brought no reply

    def on(self, event: str, listener: Listener) -> None:
        self._listeners[event] = listener

    async def close(self) -> None:
        await self._tab.close()

    async def send(self, method: str, /, **params: Any) -> dict[str, Any]:
        if method == "Page.navigate":
            return await self._navigate(params["url"])
        if method.startswith(("Fetch.", "Security.", "Network.enable")):
            if (
                decision := self._decisions.get(params.get("requestId", ""))
            ) and not decision.done():
                decision.set_result(params if method == "Fetch.continueRequest" else None)
            return {}
        answer = await self._tab.send(method, **params)
        if method == "Page.getFrameTree":
            self._main_frame = answer["frameTree"]["frame"]["id"]
        return answer

    async def _navigate(self, url: str) -> dict[str, Any]:
        self._awaited, self._has_failed, self._proxy_session.is_distrusted = url, False, False
        with contextlib.suppress(CommandError):  # which is how obscura reports a failed navigation
            await self._tab.send("Page.navigate", url=url)
            if not self._has_failed:
                return {}
        if self.gone.is_set():
            raise CommandError("the browser is gone")
        if self._awaited and self._proxy_session.is_distrusted:
            raise UnusableError(
                "it ignores SSL_CERT_FILE, so its https requests cannot be checked; upgrade it"
            )
        return {"errorText": "net::ERR_FAILED"}

    async def answer(
        self, method: str, url: str, headers: dict[str, str], body: bytes
    ) -> Reply | None:
        """The reply for the browser, or None to hang up on it."""
        place = next((v for k, v in headers.items() if k.lower() == "sec-fetch-dest"), "")
        if origin_of(url) == self._proxy_session.server:
            return self._test_page(url, place)
        if self._awaited and is_same_document(url, self._awaited):
            place, self._awaited = "document", None
        is_main, identity = place == "document", str(next(self._numbers))
        request = {"url": url, "method": method, "headers": headers}
        request["postData"] = body.decode(errors="replace")
        kind, frame = _KINDS.get(place, "Fetch"), self._main_frame if is_main else ""
        about = {"requestId": identity, "request": request, "frameId": frame, "loaderId": "relay"}
        about |= {"type": kind, "resourceType": kind}
        self._tell("Network.requestWillBeSent", about)
        try:
            if (allowed := await self._pause(about)) is not None:
                given = {h["name"]: h["value"] for h in allowed.get("headers", ())} or headers
                reply = await self._fetch(method, url, given, body, is_main=is_main)
                if not is_main or await self._pause(about | _described(reply)) is not None:
                    self._tell("Network.responseReceived", about, response={"status": reply.status})
                    self._tell("Network.dataReceived", about, dataLength=len(reply.body))
                    self._tell("Network.loadingFinished", about)
                    return reply
        except FetchError as error:
            self._proxy_session.failures[origin_of(url)] = error
            self._has_failed |= is_main
            self._tell("Network.loadingFailed", about, errorText="net::ERR_EMPTY_RESPONSE")
            return None
        self._tell("Network.loadingFailed", about, errorText="net::ERR_ABORTED")
        # It has left its page already, and without a document it could not be read.
        return Reply(url, 200, _HTML, b"") if is_main else None

    def _test_page(self, url: str, place: str) -> Reply:
        """The test page has a script, to see that it is not asked for as if it were a page."""
        is_script = url.endswith(".js")
        if is_script and place == "document":
            self._proxy_session.problem = (
                "its scripts cannot be told from its navigations; upgrade it"
            )
        self._proxy_session.has_loaded_test_page = True
        return Reply(url, 200, _HTML, b"" if is_script else b"<script src=/test.js></script>")

    async def _fetch(
        self, method: str, url: str, headers: dict[str, str], body: bytes, *, is_main: bool
    ) -> Reply:
        proxy_session = self._proxy_session
        is_bounded = not is_main and proxy_session.bytes_left < math.inf
        reply = await self._client.fetch(
            Fetch(
                url,
                method,
                [(k, v) for k, v in headers.items() if k.lower() not in _CLIENTS_OWN],
                body,
                on_seed_host=host_of(url) == proxy_session.route.seed_host,
                proxy=proxy_session.route.proxy,
                pages_only=is_main,
                max_size=max(int(proxy_session.bytes_left), 1) if is_bounded else None,
                uses_cookies=False,
            )
        )
        proxy_session.bytes_left -= len(reply.body)
        return reply

    async def _pause(self, details: dict[str, Any]) -> dict[str, Any] | None:
        """The guard's changes to the request, or None if it is refused."""
        identity = details["requestId"]
        decision: asyncio.Future[dict[str, Any] | None] = asyncio.Future()
        self._decisions[identity] = decision
        try:
            self._tell("Fetch.requestPaused", details)
            return await decision
        finally:
            del self._decisions[identity]

    def _tell(self, event: str, details: dict[str, Any], **more: Any) -> None:
        if listener := self._listeners.get(event):
            listener(details | more)


def _described(reply: Reply) -> dict[str, Any]:
    headers = [
        {"name": name.decode("latin-1"), "value": value.decode(errors="replace")}
        for name, value in reply.headers
    ]
    return {"responseStatusCode": reply.status, "responseHeaders": headers}
