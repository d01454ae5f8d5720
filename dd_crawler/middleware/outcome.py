"""Turns what a lease's download came to into its report. Only a page goes on to the spider."""

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response

from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.records import FetchError, Lease, Outcome, PostponedError
from dd_crawler.worker.feature import Component
from dd_crawler.worker.following import redirect, returns_to_chain
from dd_crawler.worker.outcomes import LeaseDone, end_lease
from dd_crawler.worker.request_state import (
    meta_with,
    state_of,
)
from dd_crawler.worker.requests import page_of, redirect_target

_REDIRECTS = (301, 302, 303, 307, 308)
_INSTANT_REFRESH = 1  # seconds; a later one leaves time to read the page
_COOKIE_HOPS = 4
_POSTPONEMENTS = 3
_VALIDATORS = {b"ETag": "If-None-Match", b"Last-Modified": "If-Modified-Since"}


class OutcomeMiddleware(Component):
    async def process_response(self, request: Request, response: Response) -> Response | Request:
        if not (lease := state_of(request).deciding_lease):
            return response
        status = response.status
        is_link = state_of(request).expects_page  # as opposed to a request that a spider yielded
        if status in _REDIRECTS and not is_link and not _is_handled(request, status):
            return self._redirected_request(request, response)
        lease.result.status, lease.result.latency = status, request.meta.get("download_latency")
        if self._services.options(CrawlOptions).recrawl_after:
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
            return await self._redirect(lease, request, target)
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
        refresh = page_of(request, response).refresh
        follows = self._services.options(ScopeOptions).redirect_enabled
        if refresh and follows and refresh[0] <= _INSTANT_REFRESH and refresh[1] != response.url:
            return await self._redirect(lease, request, refresh[1])
        return response

    async def _redirect(self, lease: Lease, request: Request, target: str) -> Response:
        """A redirect back into its own chain can lead to a page, if it adds a cookie or respells
        the URL. The seen set would drop it, so this lease follows it."""
        hops = state_of(request).cookie_redirects
        follows = self._services.options(ScopeOptions).redirect_enabled
        may_differ = target != request.url or self._services.http.cookies.header_for(target)
        if follows and may_differ and hops < _COOKIE_HOPS and returns_to_chain(lease, target):
            meta = meta_with(request, cookie_redirects=hops + 1)
            again = request.replace(url=target, headers=None, meta=meta)
            return await self._crawler.engine.download_async(again)
        redirect(self._services, lease, target)
        raise LeaseDone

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
