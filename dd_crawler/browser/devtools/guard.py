"""Holds each request of a page to the crawl's rules, and keeps what its main frame was told."""

import asyncio
import base64
import contextlib
import re
import time
from typing import Any

from dd_crawler.browser.devtools.backend import CommandError, Tab
from dd_crawler.browser.devtools.job import RenderJob
from dd_crawler.browser.devtools.traffic import Traffic
from dd_crawler.browser.devtools.writes import may_write
from dd_crawler.records import FetchError, Health, Outcome, Reply
from dd_crawler.urls import canonical, host_of, resolve, site_of, without_route

_PAGE_TYPES = ("text/html", "application/xhtml+xml")
_MEDIA = ("Image", "Font", "Media")
_NEVER = ("Ping", "Prefetch", "CSPViolationReport", "Manifest")
_CHALLENGE_STATUSES = (403, 405, 503)
_NAVIGATIONS = 10  # and one more for each thing that a step does
_OK, _REDIRECT, _NOT_FOUND = 200, 302, 404


class Guard:
    def __init__(
        self, tab: Tab, main_frame: str, job: RenderJob, traffic: Traffic, *, loads_media: bool
    ) -> None:
        self.document: Reply | None = None  # the main frame's latest reply, without its body
        # Set if there is no page to wait for: a redirect, a download, a plain error.
        self.end: Reply | FetchError | None = None
        self.wanted: str | None = None  # where a script was stopped from going
        self.is_acting = False  # a recipe is at work
        self.writes_refused = 0
        self.source = b""  # the first page as it was sent, if the job keeps it
        self._tab = tab
        self._traffic = traffic
        self._main_frame = main_frame
        self._job = job
        self._site = site_of(job.url)
        self._loads_media = loads_media
        self._navigations = 0
        self._documents = 0
        self._most_navigations = _NAVIGATIONS + sum(step.times for step in job.steps)
        self._navigated_at = 0.0
        self._redirect: Reply | None = None
        self._is_challenged = job.may_navigate
        self._speculation_rules: set[str | None] = set()  # what they prefetch is not seen here
        self._acted_on: Reply | None = None  # the document on which a step was last taken

    @property
    def is_logged_in(self) -> bool:
        """Steps on a side request are a login, so what follows them is under an account."""
        return self._job.is_logged_in or (self._job.posts_to_own_site_only and self.is_acting)

    def allow_writes(self) -> None:
        """The user has asked for a step on this document, so it may send what the step leads to."""
        self._acted_on = self.document

    async def decide(self, paused: dict[str, Any]) -> None:
        """Answer a `Fetch.requestPaused`."""
        request, identity = paused["request"], paused["requestId"]
        is_main = paused["resourceType"] == "Document" and paused["frameId"] == self._main_frame
        url = resolve(request["url"] + request.get("urlFragment", "") * is_main)
        if "responseErrorReason" in paused:
            passes = True
        elif "responseStatusCode" in paused:
            self._speculation_rules.update(_speculation_rules(paused))
            passes = not is_main or self._takes_reply(url or "", paused)
            if not passes and isinstance(self.end, Reply) and self.end.status == _NOT_FOUND:
                # A 404's body shows whether it is an application's shell.
                self.end.body = await self._body_of(identity)
            elif passes and is_main and self._job.keeps_source and self._is_first_page(paused):
                self.source = await self._body_of(identity)
        elif url and await self._may_send(url, paused, is_main=is_main):
            await self._send(url, paused, is_main=is_main)
            return
        else:
            passes = False
        if passes:
            await self._tab.send("Fetch.continueRequest", requestId=identity)
        else:  # with this reason, the page that tried to leave stays as it is
            await self._tab.send("Fetch.failRequest", requestId=identity, errorReason="Aborted")

    async def _may_send(self, url: str, paused: dict[str, Any], *, is_main: bool) -> bool:
        method = paused["request"]["method"]
        if self.end or self._posts_away(url, method):
            return False
        if self._is_unasked_write(url, paused):
            self.writes_refused += 1
            return False
        if is_main:
            return await self._may_navigate(url, method)
        return await self._may_load(url, paused["resourceType"])

    async def _send(self, url: str, paused: dict[str, Any], *, is_main: bool) -> None:
        changes = self._new_headers(url, paused["request"]["headers"])
        async with self._job.address_slot(url):
            if is_main:
                self._navigated_at = time.monotonic()
                if self._navigations == 1 and self._job.on_sent:
                    self._job.on_sent()
            await self._tab.send("Fetch.continueRequest", requestId=paused["requestId"], **changes)
            await self._traffic.until_ended(paused.get("networkId", paused["requestId"]))

    def _is_first_page(self, paused: dict[str, Any]) -> bool:
        """What a script gets by reloading the page is its own addition."""
        return self._documents == 1 and paused["responseStatusCode"] == _OK

    async def _body_of(self, identity: str) -> bytes:
        with contextlib.suppress(CommandError):
            found = await self._tab.send("Fetch.getResponseBody", requestId=identity)
            body: str = found.get("body", "")
            return base64.b64decode(body) if found.get("base64Encoded") else body.encode()
        return b""

    def _stays(self, url: str) -> bool:
        is_downgrade = self._job.url.startswith("https") and not url.startswith("https")
        return site_of(url) == self._site and not is_downgrade

    def _posts_away(self, url: str, method: str) -> bool:
        return self._job.posts_to_own_site_only and method != "GET" and not self._stays(url)

    @property
    def _is_at_challenge(self) -> bool:
        """A challenge sends its answer, often with a token. What it guards is a later document."""
        document = self.document
        if self._job.may_navigate and self._documents <= 1:
            return True
        return bool(document and document.status in _CHALLENGE_STATUSES) and not self.is_logged_in

    @property
    def _may_act(self) -> bool:
        return self._is_at_challenge or bool(self.document and self.document is self._acted_on)

    def _is_unasked_write(self, url: str, paused: dict[str, Any]) -> bool:
        request, kind = paused["request"], paused["resourceType"]
        if self._may_act or kind in _NEVER:
            return False
        return may_write(
            request["method"],
            url,
            request.get("postData", ""),
            is_form=kind == "Document",
            is_logged_in=self.is_logged_in,
        ) and not self._job.allows_write(url)

    async def _may_load(self, url: str, kind: str) -> bool:
        is_own = site_of(url) == self._site
        # A challenge may need its images, and its widget is another site's frame.
        if kind in _NEVER or (kind in _MEDIA and not (self._loads_media or self._is_challenged)):
            return False
        if url in self._speculation_rules:
            return False
        if kind == "Document" and not is_own:  # what it loads in turn is not seen here
            return self._is_challenged and not self._job.route.is_onion
        return not is_own or await self._job.allows(
            url, is_navigation=kind == "Document", may_act=self._may_act
        )

    async def _may_navigate(self, url: str, method: str) -> bool:
        job, redirect = self._job, self._redirect
        self._redirect = None
        is_reload = method == "GET" and is_same_document(url, job.url)
        if not (self._navigations or is_reload):
            return False  # a late request of the tab's previous page
        self._navigations += 1
        if self._navigations == 1:
            return True
        may_navigate = job.follows or self.is_acting or self._is_challenged
        if self._navigations <= self._most_navigations and (
            is_reload
            or (
                may_navigate
                and self._stays(url)
                and await job.allows(url, is_navigation=True, may_act=self._is_at_challenge)
            )
        ):
            await asyncio.sleep(self._navigated_at + job.delay - time.monotonic())
            return True
        keeps_page = (self.is_acting and not job.follows) or is_reload or method != "GET"
        if not self.document or (job.follows and not keeps_page):
            self.end = redirect_to(url, job, redirect.status if redirect else _REDIRECT)
        elif not keeps_page:
            self.wanted = url
        return False

    def _takes_reply(self, url: str, paused: dict[str, Any]) -> bool:
        status, listed = paused["responseStatusCode"], paused.get("responseHeaders", ())
        headers = {header["name"].lower(): header["value"].lower() for header in listed}
        reply = Reply(url, status, [(h["name"].encode(), h["value"].encode()) for h in listed], b"")
        if 300 <= status < 400 and "location" in headers:
            self._redirect = reply
            return True
        problem = _problem(headers, self._job.max_size)
        if self.document and (problem or status in (204, 205)):
            return False
        is_rendered = status in _CHALLENGE_STATUSES or (
            status == _NOT_FOUND and self._job.renders_404
        )
        if problem and status < 300:
            self.end = FetchError(
                problem, outcome=Outcome.SKIPPED, health=Health.WELL, status=status
            )
        elif not self.document and (
            problem or status in (204, 205) or (status >= 300 and not is_rendered)
        ):
            self.end = reply
        self.document = reply
        self._documents += 1
        self._is_challenged |= status in _CHALLENGE_STATUSES
        return not self.end

    def _new_headers(self, url: str, headers: dict[str, str]) -> dict[str, Any]:
        """A change holds for one hop, so that a redirect takes no credential to another host."""
        job = self._job
        if host_of(url) == host_of(job.url) and url[:5] in ("https", job.url[:5]):
            added = dict(job.headers)
            if self.document:  # from here on the page itself is the referrer
                added.pop("Referer", None)
        elif job.route.is_onion and site_of(url) != self._site:
            added = {"Referer": ""} | ({"Origin": "null"} if "Origin" in headers else {})
        else:
            added = {}
        if not added:
            return {}
        replaced = {name.lower() for name in added}
        merged = {n: value for n, value in headers.items() if n.lower() not in replaced} | added
        return {"headers": [{"name": name, "value": value} for name, value in merged.items()]}


def is_same_document(url: str, other: str) -> bool:
    return canonical(without_route(url)) == canonical(without_route(other))


def redirect_to(url: str, job: RenderJob, status: int = _REDIRECT) -> Reply:
    return Reply(job.url, status, [(b"Location", url.encode())], b"")


def _speculation_rules(paused: dict[str, Any]) -> list[str | None]:
    return [
        resolve(named, paused["request"]["url"])
        for header in paused.get("responseHeaders", ())
        if header["name"].lower() == "speculation-rules"
        for named in re.findall(r'"([^"]*)"', header["value"])
    ]


def _problem(headers: dict[str, str], max_size: int) -> str | None:
    kind, length = headers.get("content-type", "").lstrip(), headers.get("content-length", "")
    if (kind and not kind.startswith(_PAGE_TYPES)) or headers.get(
        "content-disposition", ""
    ).startswith("attachment"):
        return "not_a_page"
    return "too_large" if max_size and length.isdecimal() and int(length) > max_size else None
