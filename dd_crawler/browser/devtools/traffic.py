"""What a page has asked the network for: what it still waits on, and a log without secrets."""

import asyncio
import contextlib
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from dd_crawler.browser.devtools.job import Missing
from dd_crawler.urls import resolve, site_of

EVENTS = (
    "requestWillBeSent",
    "responseReceived",
    "dataReceived",
    "loadingFinished",
    "loadingFailed",
)
_AWAITED = ("Document", "Script", "Stylesheet", "XHR", "Fetch")
_CONTENT = ("Script", "XHR", "Fetch")
# A request that the guard refused, or that the page itself called off, has not failed.
_NO_FAULTS = (None, "net::ERR_ABORTED", "net::ERR_BLOCKED_BY_CLIENT")
_UNREAD_AFTER = 1  # seconds; a body that no script reads is never reported as finished
_MOST_KEPT = 5000
_PARAMETER_VALUE = re.compile(r"(?<=[?&;])([^=&;/]*=)?[^&;]*")


@dataclass(slots=True)
class Exchange:
    url: str
    method: str
    kind: str
    began: float
    active_at: float
    status: int | None = None
    size: int = 0
    error: str | None = None


class Traffic:
    def __init__(self, main_frame: str) -> None:
        self.changed_at = time.monotonic()
        self.new_path_at = self.changed_at  # when it last asked for a new path, which no poll does
        self._paths: set[str] = set()
        self.document: Exchange | None = None  # the main frame's latest that was answered
        self._main_frame = main_frame
        self._all: list[Exchange] = []
        self._open: dict[str, Exchange] = {}
        self._ended: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def record(self, event: str, details: dict[str, Any]) -> None:
        now, identity = time.monotonic(), details["requestId"]
        exchange = self._open.get(identity)
        if event == "requestWillBeSent":
            if exchange and "redirectResponse" in details:
                exchange.status = details["redirectResponse"]["status"]
                self._ended.pop(identity, asyncio.Event()).set()  # the next hop has the same id
            request, kind = details["request"], details.get("type", "Other")
            url = request["url"].startswith("http") and resolve(request["url"])
            # A worker's script has no loader, and its end is told to the worker alone.
            if not url or not details.get("loaderId") or len(self._all) >= _MOST_KEPT:
                return
            exchange = self._open[identity] = Exchange(url, request["method"], kind, now, now)
            self._all.append(exchange)
            if kind in _AWAITED and (path := url.partition("?")[0]) not in self._paths:
                self._paths.add(path)
                self.new_path_at = now
        elif exchange is None:
            return
        elif event == "responseReceived":
            exchange.status = details["response"]["status"]
            if exchange.kind == "Document" and details.get("frameId") == self._main_frame:
                self.document = exchange
        elif event == "dataReceived":
            exchange.size += details["dataLength"]
        else:
            exchange.error = details.get("errorText")
            del self._open[identity]
            self._ended[identity].set()
        exchange.active_at = now
        if exchange.kind in _AWAITED:
            self.changed_at = now

    async def until_ended(self, identity: str) -> None:
        """Some ends are never reported: that of a worker's request, and of a body that no script
        reads. Such a request has ended once nothing has been heard of it for a while."""
        ended = self._ended[identity]
        while not ended.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _UNREAD_AFTER)
            exchange = self._open.get(identity)
            if not exchange or (
                exchange.status and time.monotonic() - exchange.active_at >= _UNREAD_AFTER
            ):
                return

    def waits(self) -> list[float]:
        """For how many seconds each request that may yet bring content has been silent."""
        now = time.monotonic()
        return [
            now - exchange.active_at
            for exchange in self._open.values()
            if exchange.kind in _AWAITED
            and (
                exchange.status is None
                or exchange.kind != "Fetch"
                or now - exchange.active_at < _UNREAD_AFTER
            )
        ]

    def missing(self, site: str) -> Missing:
        """Only the last request for a URL counts, since a page may try again by itself."""
        latest = {each.url: each for each in self._all if each.kind in _CONTENT}
        answered = {each.url.partition("?")[0] for each in self._all if each.status == 200}
        unfinished = {id(each) for each in self._open.values()}
        worst = Missing.NOTHING
        for url, exchange in latest.items():
            status, is_script = exchange.status or 0, exchange.kind == "Script"
            is_open, is_error = id(exchange) in unfinished, exchange.error not in _NO_FAULTS
            if is_error or status >= 500 or status in (408, 429) or (is_open and is_script):
                found = Missing.OWN
            elif is_open and not status:
                if url.partition("?")[0] in answered:  # a poll is always under way
                    continue
                found = Missing.PERHAPS_OWN
            elif is_open and status < 300:  # or it has a body that no script reads
                found = Missing.MINOR
            elif is_script and status >= 400:
                found = Missing.PERHAPS_OWN
            else:
                continue
            worst = max(worst, found if site_of(url) == site else Missing.MINOR)
        return worst

    def log(self) -> list[dict[str, Any]]:
        """No header, body or parameter's value: any of them may be a secret."""
        return [
            {
                "url": _PARAMETER_VALUE.sub(lambda found: found[1] or "", exchange.url),
                "method": exchange.method,
                "type": exchange.kind.lower(),
                "status": exchange.status,
                "bytes": exchange.size,
                "seconds": round(exchange.active_at - exchange.began, 3),
                "error": exchange.error,
            }
            for exchange in self._all
        ]
