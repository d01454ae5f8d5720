"""The download handler for http and https."""

import logging

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from dd_crawler.extract.nesting import nests_deeper_than
from dd_crawler.fetch.content_types import is_page, type_and_charset
from dd_crawler.fetch.http import Fetch
from dd_crawler.records import FetchError, Outcome, Reply
from dd_crawler.urls import host_of
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import headers_of, response_from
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
        meta, state = request.meta, state_of(request)
        headers = request.headers.to_tuple_list()
        if isinstance(request.cookies, dict) and request.cookies:
            headers.append(
                ("Cookie", "; ".join(f"{k!s}={v!s}" for k, v in request.cookies.items()))
            )
        fetch = Fetch(
            request.url,
            request.method,
            headers,
            request.body,
            on_seed_host=state.seed_host == host_of(request.url),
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
        if (fetch.accepts_documents or fetch.accepts_other) and _is_not_html(reply):
            return Response(reply.url, reply.status, headers_of(reply), reply.body)
        if fetch.pages_only and nests_deeper_than(reply.body, self._client.options.max_nesting):
            raise FetchError("too_nested", outcome=Outcome.SKIPPED, status=reply.status)
        return response_from(reply, is_page=fetch.pages_only)

    async def close(self) -> None:
        await self._client.close()


def _is_not_html(reply: Reply) -> bool:
    """For a reply that the client has let through."""
    if reply.status >= 300 or reply.status in (204, 205):
        return False
    types = b",".join([value for name, value in reply.headers if name.lower() == b"content-type"])
    return not is_page(type_and_charset(types)[0], reply.body)
