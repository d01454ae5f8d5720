"""Tabs over a DevTools WebSocket, for the back ends that have no Playwright."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any, Self

import aiohttp

from dd_crawler.browser.devtools.backend import NO_BYPASS, CommandError, Listener


class DevTools:
    def __init__(
        self, session: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse
    ) -> None:
        self.tabs: dict[str, DevToolsTab] = {}
        self._session = session
        self._socket = socket
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def connect(cls, url: str) -> Self:
        """`url` is the WebSocket's, or that of the HTTP server which names it."""
        session = aiohttp.ClientSession()
        try:
            if "/devtools/" not in url and not url.endswith("/cdp"):
                server = url if "://" in url else f"http://{url}"
                server = server.replace("ws", "http", server.startswith("ws")).rstrip("/")
                async with session.get(f"{server}/json/version") as reply:
                    url = (await reply.json(content_type=None))["webSocketDebuggerUrl"]
            return cls(session, await session.ws_connect(url, max_msg_size=0))
        except BaseException as error:
            await session.close()
            if isinstance(error, aiohttp.ClientError | OSError | ValueError | KeyError):
                raise CommandError("nothing answers at its DevTools address") from None
            raise

    @property
    def is_open(self) -> bool:
        return not self._reading.done()

    async def send(self, method: str, params: dict[str, Any], tab: str = "") -> dict[str, Any]:
        number = next(self._numbers)
        answer = self._answers[number] = asyncio.get_running_loop().create_future()
        message = {"id": number, "method": method, "params": params}
        try:
            if not self.is_open:
                raise ConnectionError
            await self._socket.send_json(message | {"sessionId": tab} if tab else message)
            answered = await answer
        except ConnectionError:
            raise CommandError("the browser is gone") from None
        finally:
            del self._answers[number]
        if "error" in answered:
            raise CommandError(f"the browser refused {method}")
        return dict(answered.get("result") or {})

    async def _read(self) -> None:
        try:
            async for frame in self._socket:
                if frame.type is not aiohttp.WSMsgType.TEXT:
                    continue
                message = json.loads(frame.data)
                if (answer := self._answers.get(message.get("id"))) and not answer.done():
                    answer.set_result(message)
                elif "method" in message and (tab := self.tabs.get(message.get("sessionId"))):
                    tab.dispatch(message["method"], message.get("params", {}))
        finally:
            for tab in self.tabs.values():
                tab.gone.set()
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_result({"error": "gone"})

    async def open_tab(self, proxy: str | None) -> "DevToolsTab":
        """With a proxy it gets a context of its own. Without, the whole browser is the tab's."""
        context = {}
        if proxy:
            isolated = {"proxyServer": proxy, "proxyBypassList": NO_BYPASS, "disposeOnDetach": True}
            context = await self.send("Target.createBrowserContext", isolated)
        with contextlib.suppress(CommandError):
            await self.send("Browser.setDownloadBehavior", {"behavior": "deny", **context})
        target = await self.send("Target.createTarget", {"url": "about:blank", **context})
        name = (await self.send("Target.attachToTarget", {**target, "flatten": True}))["sessionId"]

        async def close() -> None:
            self.tabs.pop(name, None)
            await self.send("Target.disposeBrowserContext", context)

        self.tabs[name] = DevToolsTab(self, name, close)
        return self.tabs[name]

    async def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._socket.close(), 1)
        self._reading.cancel()
        await self._session.close()


class DevToolsTab:
    def __init__(self, devtools: DevTools, name: str, close: Callable[[], Awaitable[None]]) -> None:
        self.gone = asyncio.Event()
        self.on_close = close
        self._devtools = devtools
        self._name = name
        self._listeners: dict[str, Listener] = {}

    async def send(self, method: str, /, **params: Any) -> dict[str, Any]:
        return await self._devtools.send(method, params, self._name)

    def on(self, event: str, listener: Listener) -> None:
        self._listeners[event] = listener

    def dispatch(self, event: str, details: dict[str, Any]) -> None:
        if event in ("Inspector.targetCrashed", "Inspector.detached"):
            self.gone.set()
        elif event == "Page.javascriptDialogOpening":  # page.js leaves only `beforeunload`
            self._leaving = asyncio.ensure_future(self._accept_dialog())
        elif listener := self._listeners.get(event):
            listener(details)

    async def _accept_dialog(self) -> None:
        with contextlib.suppress(CommandError):
            await self.send("Page.handleJavaScriptDialog", accept=True)

    async def close(self) -> None:
        await self.on_close()
