"""Which rendering back ends a request may use."""

import logging

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError

from dd_crawler.browser.capabilities import BACKENDS, availability, renderers_for, require
from dd_crawler.browser.options import RenderOptions
from dd_crawler.browser.strategies import Strategy
from dd_crawler.errors import UserError
from dd_crawler.records import FetchError
from dd_crawler.urls import is_onion
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.services import Services

logger = logging.getLogger("dd_crawler")
NO_BROWSER = "no_browser"


class Backends:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._unusable: dict[str, str] = {}  # why, by name
        self._has_advised = False
        # These were not started with the flags that keep an onion's name from a resolver.
        self._not_for_onions = {"obscura"}
        if services.options(RenderOptions).has_remote_playwright:
            self._not_for_onions.add("playwright")

    def usable_for(self, request: Request, mode: str, *, has_steps: bool) -> dict[Strategy, str]:
        url, usable = request.url, {}
        is_logged_in = bool(
            state_of(request).session_id
        ) or self._services.http.cookies.has_session(url)
        for name in renderers_for(mode, self._services.options(RenderOptions)):
            can = BACKENDS[name]
            if not (
                name in self._unusable
                or request.method != "GET"
                or (has_steps and not can.interaction)
                or (is_logged_in and not can.cookies)
                or (name in self._not_for_onions and is_onion(url))
            ):
                usable[Strategy.BROWSER if can.interaction else Strategy.LIGHT] = name
        return usable

    def require(self, request: Request, mode: str, *, has_steps: bool) -> None:
        """For a request that must be rendered. A worker stops, so as not to fail every URL."""
        if self.usable_for(request, mode, has_steps=has_steps):
            return
        options = self._services.options(RenderOptions)
        try:
            require(mode, options, interaction=has_steps)
            if problem := self._unusable.get(renderers_for(mode, options)[-1]):
                raise UserError(problem)
        except UserError as error:
            if not (self._services.worker and bool(state_of(request).lease)):
                raise FetchError(NO_BROWSER) from None
            if not self._services.shutdown.error:
                self._services.fail(error)
            raise DownloadCancelledError(str(error)) from None
        raise FetchError("backend_unfit")

    def rule_out(self, name: str, why: str, *, is_pinned: bool) -> None:
        if name not in self._unusable:
            self._unusable[name] = f"The back end {name} cannot run: {why}"
            if not (is_pinned and self._services.worker):  # which stops with the same words
                logger.warning("%s", self._unusable[name])

    def advise_once(self, url: str) -> None:
        found = availability("playwright", self._services.options(RenderOptions))
        if not (found.available or self._has_advised):
            self._has_advised = True
            logger.warning(
                "%s needs a browser, and there is none (%s). Such pages are kept as they came, "
                "and counted as failed (no_browser). To render them: %s, then `dd-crawler retry`",
                *(url, found.detail, found.enable),
            )
