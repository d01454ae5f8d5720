"""One page in a tab: opening it, waiting for it to settle, and reading it."""

import asyncio
import base64
import contextlib
import html
import json
import re
import time
from typing import Any

from dd_crawler.browser.devtools.backend import CommandError, Tab
from dd_crawler.browser.devtools.guard import Guard, is_same_document, redirect_to
from dd_crawler.browser.devtools.job import Missing, RenderJob
from dd_crawler.browser.devtools.traffic import Traffic
from dd_crawler.browser.options import RenderOptions
from dd_crawler.records import FetchError, Health, Outcome, Reply
from dd_crawler.urls import resolve, site_of

POLL = 0.1
_BLANK_QUIET = 1  # a blank page may be waiting on what is not seen here, such as a WebSocket
_SOON_MS, _SOON_MS_IF_BLANK = 1000, 5000
_POLLING_AFTER = 2  # seconds of timers and repeated requests that change nothing
_LONG_POLL = 5
_READS = 5
_TALLEST_SCREENSHOT = 16384
# These describe the shell as it was sent, and not what was made of it.
_STALE = (b"content-type", b"content-length", b"content-encoding", b"etag", b"last-modified")
_HEAD = re.compile(r"<head\b[^>]*>")


class Driver:
    def __init__(
        self,
        tab: Tab,
        main_frame: str,
        job: RenderJob,
        options: RenderOptions,
        *,
        loads_media: bool,
    ) -> None:
        self.tab = tab
        self.job = job
        self.traffic = Traffic(main_frame)
        self.guard = Guard(tab, main_frame, job, self.traffic, loads_media=loads_media)
        self._options = options

    async def evaluate(self, script: str) -> Any:
        """Raises CommandError if the script throws, or its page is replaced meanwhile."""
        answer = await self.tab.send(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise CommandError("the script threw an exception")
        return answer["result"].get("value")

    async def call(self, name: str, *arguments: Any) -> Any:
        """Call a function of page.js."""
        return await self.evaluate(
            f'window[Symbol.for("dd-crawler")].{name}(...{json.dumps(arguments)})'
        )

    async def open(self, url: str, max_wait: float) -> str | None:
        """Navigate and settle. Gives the browser's name for the error, if there is no page."""
        error: str | None = (await self.tab.send("Page.navigate", url=url)).get("errorText")
        if error:
            return error
        await self.settle(max_wait)
        # Under an account, "Accept" or "Reject" may be a decision, and not a banner's button.
        may_click = self._options.render_dismiss_consent and not self.guard.is_logged_in
        if may_click and not self.guard.end:
            with contextlib.suppress(CommandError):
                if await self.call("dismissConsent"):
                    await self.settle(max_wait / 2)
        return None

    async def settle(self, max_wait: float) -> None:
        """Wait, within `max_wait`, until nothing has just changed and nothing is about to."""
        began = changed_at = busy_at = time.monotonic()
        content = None
        while not self.guard.end and time.monotonic() - began < max_wait:
            await asyncio.sleep(POLL)
            self._check_document()
            try:
                status = await self.call("status")
            except CommandError:  # it is between two documents
                changed_at = time.monotonic()
                continue
            now, waits = time.monotonic(), self.traffic.waits()
            if status["loading"]:  # half a document is no page, so only the time-out ends this wait
                began = now
            if status["loading"] or content != (status["text"], status["links"]):
                content, changed_at = (status["text"], status["links"]), now
            is_blank = status["blank"]
            if is_blank and self.guard.wanted:
                return
            if waits or status["timer"] <= (_SOON_MS_IF_BLANK if is_blank else _SOON_MS):
                busy_at = now
            quiet = max(self._options.render_quiet, _BLANK_QUIET * is_blank)
            if now - max(changed_at, busy_at, self.traffic.changed_at) >= quiet and busy_at < now:
                return
            is_slow = any(_POLLING_AFTER / 2 < wait < _LONG_POLL for wait in waits)
            stale_for = now - max(changed_at, self.traffic.new_path_at)
            if not (is_blank or is_slow) and stale_for > max(_POLLING_AFTER, quiet):
                return

    def missing(self) -> Missing:
        return self.traffic.missing(site_of(self.job.url))

    def _check_document(self) -> None:
        document, limit = self.traffic.document, self.job.max_size
        if document and limit and document.size > limit:
            raise too_large()
        if document and document.error not in (None, "net::ERR_ABORTED") and not self.guard.end:
            raise FetchError("broken_reply", retry=True)

    async def read(self) -> Reply:
        """The page as it is now."""
        for _ in range(_READS - 1):
            with contextlib.suppress(CommandError):  # it may be between two documents
                return await self._read()
            await asyncio.sleep(POLL)
        return await self._read()

    async def _read(self) -> Reply:
        if isinstance(self.guard.end, FetchError):
            raise self.guard.end
        if self.guard.end:
            return self.guard.end
        self._check_document()
        limit, document = self.job.max_size, self.guard.document
        if not document:
            raise FetchError("render_failed", retry=True)
        content = await self.call("content", limit and limit + 1)
        text, location = str(content["html"]), resolve(content["location"])
        if not location:  # the browser's own error page
            if document.status < 400:
                raise FetchError("render_failed", retry=True)
            text = ""
        elif location != document.url and "<base " not in text:  # a script has changed the URL
            base = f'<base href="{html.escape(location)}">'
            text = _HEAD.sub(lambda head: head[0] + base, text, count=1)
        if wanted := self.guard.wanted:
            # A page with something to say, such as one that starts a download, is kept.
            is_stub = (await self.call("status"))["text"] < self._options.render_shell_text
            if is_stub or self.job.is_login_page(wanted):
                return redirect_to(wanted, self.job)
            text += f'<a href="{html.escape(wanted)}"></a>'
        body = text.encode()
        if limit and len(body) > limit:
            raise too_large()
        headers = [header for header in document.headers if header[0].lower() not in _STALE]
        headers.append((b"Content-Type", b"text/html; charset=utf-8"))
        url = self.job.url if is_same_document(document.url, self.job.url) else document.url
        if location and self.job.follows:
            url = location
        return Reply(url, document.status, headers, body)

    async def screenshot(self, *, full_page: bool = True) -> bytes:
        """A PNG."""
        area: dict[str, Any] = {}
        if full_page:
            size = (await self.tab.send("Page.getLayoutMetrics"))["cssContentSize"]
            sides = {side: min(size[side], _TALLEST_SCREENSHOT) for side in ("width", "height")}
            area = {"clip": {"x": 0, "y": 0, "scale": 1, **sides}, "captureBeyondViewport": True}
        return base64.b64decode((await self.tab.send("Page.captureScreenshot", **area))["data"])


def too_large() -> FetchError:
    return FetchError("too_large", outcome=Outcome.SKIPPED, health=Health.WELL)
