"""Which rendering back ends a request may use."""

import logging

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError

from dd_crawler.errors import UserError
from dd_crawler.fetch.capabilities import BACKENDS, availability, renderers_for, require
from dd_crawler.fetch.ladder import Rung
from dd_crawler.options.render import RenderOptions
from dd_crawler.records import FetchError
from dd_crawler.urls import is_onion
from dd_crawler.worker.context import Context

logger = logging.getLogger("dd_crawler")
NO_BROWSER = "no_browser"


class Backends:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._unusable: dict[str, str] = {}  # why, by name
        self._has_advised = False
        # These were not started with the flags that keep an onion's name from a resolver.
        self._not_for_onions = {"obscura"}
        if context.options(RenderOptions).has_remote_playwright:
            self._not_for_onions.add("playwright")

    def fit_for(self, request: Request, mode: str, *, has_steps: bool) -> dict[Rung, str]:
        url, fit = request.url, {}
        is_logged_in = "logged_in" in request.meta or self._context.http.cookies.has_session(url)
        for name in renderers_for(mode, self._context.options(RenderOptions)):
            can = BACKENDS[name]
            if not (
                name in self._unusable
                or request.method != "GET"
                or (has_steps and not can.interaction)
                or (is_logged_in and not can.cookies)
                or (name in self._not_for_onions and is_onion(url))
            ):
                fit[Rung.BROWSER if can.interaction else Rung.LIGHT] = name
        return fit

    def require(self, request: Request, mode: str, *, has_steps: bool) -> None:
        """For a request that must be rendered. A worker stops, so as not to fail every URL."""
        if self.fit_for(request, mode, has_steps=has_steps):
            return
        options = self._context.options(RenderOptions)
        try:
            require(mode, options, interaction=has_steps)
            if problem := self._unusable.get(renderers_for(mode, options)[-1]):
                raise UserError(problem)
        except UserError as error:
            if not (self._context.worker and "lease" in request.meta):
                raise FetchError(NO_BROWSER) from None
            if not self._context.error:
                self._context.fail(error)
            raise DownloadCancelledError(str(error)) from None
        raise FetchError("backend_unfit")

    def rule_out(self, name: str, why: str, *, is_pinned: bool) -> None:
        if name not in self._unusable:
            self._unusable[name] = f"The back end {name} cannot run: {why}"
            if not (is_pinned and self._context.worker):  # which stops with the same words
                logger.warning("%s", self._unusable[name])

    def advise_once(self, url: str) -> None:
        found = availability("playwright", self._context.options(RenderOptions))
        if not (found.available or self._has_advised):
            self._has_advised = True
            logger.warning(
                "%s needs a browser, and there is none (%s). Such pages are kept as they came, "
                "and counted as failed (no_browser). To render them: %s, then `dd-crawler retry`",
                *(url, found.detail, found.enable),
            )
