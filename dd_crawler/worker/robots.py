"""robots.txt for Scrapy requests: politeness/robots.py, with the Fetcher to download it."""

from functools import partial

from scrapy import Request
from scrapy.http import Response

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.robots import MAX_SIZE, Robots
from dd_crawler.records import FetchError, KeyValueStore, Reply
from dd_crawler.urls import origin_of
from dd_crawler.worker.fetcher import Fetcher, Send
from dd_crawler.worker.permits import PermitSource
from dd_crawler.worker.request_state import is_unsent, state_of
from dd_crawler.worker.requests import reply_from, side_request
from dd_crawler.worker.settings import EffectiveSettings


class RobotsChecker:
    def __init__(
        self,
        settings: EffectiveSettings,
        kv: KeyValueStore,
        permits: PermitSource,
        fetcher: Fetcher,
    ) -> None:
        options = partial(settings.options, PolitenessOptions)
        self._robots = Robots(options, kv, permits.set_crawl_delay)
        self._fetcher = fetcher

    async def check(self, request: Request) -> float:
        """The host's Crawl-delay. Raises FetchError unless the request may be sent now."""
        get = partial(self._download, request, self._fetcher.send, is_unsent(request))
        return await self._robots.check(origin_of(request.url), request.url, get)

    async def check_within_permit(self, url: str, page: Request, proxy: str | None) -> None:
        """As `check`, for a URL that a browser loads under its page's permit."""
        beside = page.replace(meta={**page.meta, "proxy": proxy})
        get = partial(self._download, beside, self._fetcher.send_without_permit, False)
        await self._robots.check(origin_of(url), url, get)

    async def sitemaps(self, request: Request) -> list[str]:
        """The sitemaps that robots.txt lists at the request's origin."""
        get = partial(self._download, request, self._fetcher.send, False)
        return (await self._robots.rules_for(origin_of(request.url), get)).parsed.sitemaps

    async def _download(
        self, beside: Request, send: Send, for_unsent_page: bool, url: str
    ) -> Reply:
        request = side_request(url, beside, dont_obey_robotstxt=True, download_maxsize=MAX_SIZE)
        state = state_of(request)
        state.truncates = state.probes_host = True
        state.crawl_delay, state.for_unsent_page = 0, for_unsent_page

        async def send_hop(hop: Request) -> Response:
            try:
                return await send(hop)
            except FetchError as error:
                if error.retry or hop.url == url:  # the pages would fail for the same reason
                    raise
                return Response(hop.url, status=404)  # a redirect that may not be followed

        # Robots counts the failures of all workers, and decides when to try again.
        response = await self._fetcher.get(request, retries=False, send=send_hop)
        return reply_from(response)
