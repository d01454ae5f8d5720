"""Downloads that serve a page and have no lease: robots.txt, sitemaps, files and login steps.

A page's own redirects and retries go through the frontier. These are followed and retried here.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from scrapy import Request
from scrapy.http import Response

from dd_crawler.fetch.request import Fetch
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.records import FetchError
from dd_crawler.urls import host_of
from dd_crawler.worker.request_state import meta_with, state_of
from dd_crawler.worker.requests import redirect_target, response_from
from dd_crawler.worker.runtime import Runtime

Send = Callable[[Request], Awaitable[Response]]
# From a request and its response, the request to send next, or None to stop at that response.
NextHop = Callable[[Request, Response], Request | None]


def follow_location(request: Request, response: Response) -> Request | None:
    target = redirect_target(response) if response.status // 100 == 3 else None
    return request.replace(url=target) if target else None


class Fetcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def get(
        self,
        request: Request,
        *,
        retries: bool = True,
        max_redirects: int = 5,
        next_hop: NextHop = follow_location,
        send: Send | None = None,
    ) -> Response:
        """The last response, whatever its status. Raises FetchError if there is none.

        `request` comes from `side_request`. Each try sends a copy of it, as `response.request`.
        """
        for redirects in itertools.count():
            response = await self._with_retries(request, send or self.send, retries)
            following = next_hop(request, response) if redirects < max_redirects else None
            if not following:
                break
            request = following
        return response

    async def _with_retries(self, request: Request, send: Send, retries: bool) -> Response:
        options, attempts = self._runtime.settings.options(PolitenessOptions), 0
        while True:
            wait = backoff(options, attempts) if retries else None
            try:
                response = await send(request.replace(meta=meta_with(request)))
                if wait is None or response.status not in options.retry_http_codes:
                    return response
            except FetchError as error:
                if wait is None or not error.retry:
                    raise
            attempts += 1
            await asyncio.sleep(wait)

    async def send(self, request: Request) -> Response:
        """One try, through the downloader middlewares and with a permit of its own."""
        return await self._runtime.crawler.engine.download_async(request)

    async def send_without_permit(self, request: Request) -> Response:
        """One GET, for a caller that holds the site's permit and so must not wait for another."""
        meta, state = request.meta, state_of(request)
        fetch = Fetch(
            request.url,
            on_seed_host=state.seed_host == host_of(request.url),
            proxy=meta.get("proxy"),
            max_size=meta.get("download_maxsize"),
            truncates=state.truncates,
        )
        response = response_from(await self._runtime.http.fetch(fetch), is_page=False)
        response.request = request
        return response
