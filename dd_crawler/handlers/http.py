"""The download handler for http and https."""

import logging

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.fetch.http import Fetch
from dd_crawler.urls import host_of
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import response_from
from dd_crawler.worker.runtime import runtime_of

logger = logging.getLogger("dd_crawler")
_CUT_SHORT = (
    "%s may be longer than its Content-Length. It is kept as a browser shows it, and such pages "
    "have may_be_cut_short in their metadata"
)


class HttpHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._client = runtime_of(crawler).http
        self._make_room = runtime_of(crawler).pacer.make_room
        self._has_warned = False

    async def download_request(self, request: Request) -> Response:
        url, meta, state = request.url, request.meta, state_of(request)
        headers = [
            (name.decode(errors="replace"), value.decode(errors="replace"))
            for name, values in dict.items(request.headers)
            for value in values
        ]
        if (cookies := request.cookies) and isinstance(cookies, dict):
            headers.append(("Cookie", "; ".join(f"{k!s}={v!s}" for k, v in cookies.items())))
        fetch = Fetch(
            url,
            request.method,
            headers,
            request.body,
            on_seed_host=state.seed_host == host_of(url),
            proxy=meta.get("proxy"),
            pages_only=state.expects_page,
            accepts_documents=state.accepts_documents,
            accepts_other=state.accepts_other,
            max_size=meta.get("download_maxsize"),
            truncates=state.truncates,
            timeout=meta.get("download_timeout"),
            uses_cookies=not meta.get("dont_merge_cookies"),
            on_sent=state.on_sent,
            make_room=self._make_room,
        )
        reply = await self._client.fetch(fetch)
        if reply.may_be_cut and state.lease:
            state.lease.result.facts["may_be_cut_short"] = True
            if not self._has_warned:
                self._has_warned = True
                logger.warning(_CUT_SHORT, reply.url)
        may_be_other = bool(fetch.accepts_documents or fetch.accepts_other)
        return response_from(reply, is_page=fetch.pages_only, may_be_other=may_be_other)

    async def close(self) -> None:
        await self._client.close()
