"""Decides a lease's outcome from its response or error. Only a page goes on to the spider."""

import math

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response

from dd_crawler.gates.handler import GateHandler
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.records import FetchError, Lease, Outcome, PostponedError
from dd_crawler.urls import origin_of, route_of, site_of, without_route
from dd_crawler.worker.feature import Component
from dd_crawler.worker.following import redirect, returns_to_chain
from dd_crawler.worker.headers import values_of
from dd_crawler.worker.outcomes import LeaseDone, end_lease
from dd_crawler.worker.request_state import meta_with, state_of
from dd_crawler.worker.requests import page_of, redirect_target
from dd_crawler.worker.services import Services

_REDIRECTS = (301, 302, 303, 307, 308)
_PERMANENT = (301, 308)
_INSTANT_REFRESH = 1  # seconds; a later one leaves time to read the page
_GATE_REFRESH = 5  # seconds; a page that sets a cookie and refreshes this soon may be a gate
_MAX_RELOADS = 2
_MAX_REFETCHES = 4
_POSTPONEMENTS = 3  # extra tries for a URL that had to wait, and was not requested
_VALIDATORS = {b"ETag": "If-None-Match", b"Last-Modified": "If-Modified-Since"}


class OutcomeMiddleware(Component):
    _gates: GateHandler | None = None  # only in a crawl

    def on_start(self, services: Services) -> None:
        super().on_start(services)
        if services.worker:
            self._gates = GateHandler(services, services.worker)

    async def on_heartbeat(self) -> bool:
        return await self._gates.on_heartbeat() if self._gates else False

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        state, status = state_of(request), response.status
        if not (lease := state.deciding_lease):
            return response
        is_link = state.expects_page  # as opposed to a request that a spider yielded
        if status in _REDIRECTS and not is_link and not _is_handled(request, status):
            return self._redirected_request(request, response)
        lease.result.status, lease.result.latency = status, request.meta.get("download_latency")
        is_second_visit = "second_visit" in (
            lease.candidate.extras or ()
        )  # its first visit is recrawled
        if self._services.options(CrawlOptions).recrawl_after and not is_second_visit:
            lease.result.validators = _validators(lease, response)
        if not is_link and (status < 300 or _is_handled(request, status)):
            return response
        if status in (204, 205):
            raise end_lease(lease, Outcome.SKIPPED, "no_content")
        if status < 300:
            return await self._page(lease, request, response)
        if status in _REDIRECTS:
            target = redirect_target(response)
            if not target:
                raise end_lease(lease, Outcome.FAILED, "bad_redirect")
            return await self._redirect(lease, request, response, target)
        if status == 304:
            raise end_lease(lease, Outcome.NOT_MODIFIED)
        if status == 401:
            raise end_lease(lease, Outcome.AUTH_WALL, "http_401")
        retry = status in self._services.options(PolitenessOptions).retry_http_codes
        raise self._give_up_or_retry(
            lease, FetchError(f"http_{status}", retry=retry, status=status)
        )

    def process_exception(self, request: Request, exception: Exception) -> None:
        if not (lease := state_of(request).deciding_lease):
            return
        if isinstance(exception, FetchError):
            lease.result.latency = request.meta.get("download_latency")
            raise self._give_up_or_retry(lease, exception)
        if isinstance(exception, IgnoreRequest):
            if lease.result.outcome is None:
                lease.result.end(Outcome.SKIPPED, "ignored")
        elif not isinstance(exception, DownloadCancelledError):
            lease.result.end(Outcome.FAILED, "exception")

    async def _page(self, lease: Lease, request: Request, response: Response) -> Response:
        page, gates = page_of(request, response), self._gates
        if not self._services.options(ScopeOptions).redirect_enabled:
            return response
        seconds, target = page.refresh or (math.inf, page.url)
        if target != page.url and seconds <= _INSTANT_REFRESH:
            return await self._redirect(lease, request, response, target)
        if route_of(page.url) and not page.has_scripts and lease.result.strategy_used == "http":
            redirect(self._services, lease, without_route(page.url))  # nothing reads the route
            raise LeaseDone
        refetches = state_of(request).cookie_redirects
        if values_of(response.headers, b"set-cookie"):
            is_soon = seconds <= _GATE_REFRESH
            if gates:
                await gates.note_cookies(lease, response, target if is_soon else None)
            if is_soon and target == page.url and refetches < _MAX_RELOADS:
                return await self._refetch(request, target)
        if not gates or lease.has_item:
            return response
        if await gates.lacked_cookies(lease, page.url, page):
            return await self._refetch(request, request.url)
        if refetches or "second_visit" in (lease.candidate.extras or ()):
            lease.has_item = await gates.is_stored_already(lease, request, page)
        return response

    async def _redirect(
        self, lease: Lease, request: Request, response: Response, target: str
    ) -> Response:
        gates = self._gates
        if self._services.options(ScopeOptions).redirect_enabled:
            if gates and values_of(response.headers, b"set-cookie"):
                await gates.note_cookies(lease, response, target)
            if returns_to_chain(lease, target):
                # With a new cookie or another spelling, the same URL may now give a page.
                may_differ = target != request.url or self._services.http.cookies.header_for(target)
                if may_differ and state_of(request).cookie_redirects < _MAX_REFETCHES:
                    return await self._refetch(request, target)
            elif (
                gates
                and response.status not in _PERMANENT
                and site_of(target) == lease.site
                and await gates.lacked_cookies(lease, request.url, None)
            ):
                return await self._refetch(request, request.url)
        redirect(self._services, lease, target)
        raise LeaseDone

    async def _refetch(self, request: Request, url: str) -> Response:
        """Fetch a URL under the same lease, as the seen set would not let it be queued again."""
        meta = meta_with(request, cookie_redirects=state_of(request).cookie_redirects + 1)
        referrer = request.headers.get(b"Referer")
        is_same_origin = origin_of(url) == origin_of(request.url)
        headers = {b"Referer": referrer} if referrer and is_same_origin else None
        again = request.replace(url=url, headers=headers, meta=meta)
        return await self._crawler.engine.download_async(again)

    def _redirected_request(self, request: Request, response: Response) -> Response | Request:
        from scrapy.downloadermiddlewares.redirect import RedirectMiddleware

        if not self._crawler.settings.getbool("REDIRECT_ENABLED"):
            return response
        return RedirectMiddleware.from_crawler(self._crawler).process_response(request, response)

    def _give_up_or_retry(self, lease: Lease, error: FetchError) -> LeaseDone:
        result = lease.result
        result.status = error.status
        if error.retry:
            extra_tries = _POSTPONEMENTS if isinstance(error, PostponedError) else 0
            result.retry_in = backoff(
                self._services.options(PolitenessOptions), lease.attempts, extra_tries
            )
        if self._services.options(CrawlOptions).recrawl_after and error.outcome is Outcome.FAILED:
            result.validators = (lease.candidate.extras or {}).get("validators", {})
        return end_lease(lease, error.outcome, error.reason)


def _is_handled(request: Request, status: int) -> bool:
    meta = request.meta
    return bool(
        meta.get("handle_httpstatus_all") or status in meta.get("handle_httpstatus_list", ())
    )


def _validators(lease: Lease, response: Response) -> dict[str, str]:
    """The headers for the next visit. A 304 need not repeat them."""
    kept = (lease.candidate.extras or {}).get("validators", {}) if response.status == 304 else {}
    given = {ours: response.headers.get(theirs) for theirs, ours in _VALIDATORS.items()}
    return {**kept, **{name: value.decode("latin-1") for name, value in given.items() if value}}
