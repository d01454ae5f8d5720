"""The download handler for http and https."""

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


class HttpHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._client = runtime_of(crawler).http
        self._make_room = runtime_of(crawler).pacer.make_room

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
            max_size=meta.get("download_maxsize"),
            truncates=state.truncates,
            timeout=meta.get("download_timeout"),
            uses_cookies=not meta.get("dont_merge_cookies"),
            on_sent=state.on_sent,
            make_room=self._make_room,
        )
        reply = await self._client.fetch(fetch)
        if fetch.accepts_documents and _is_document(reply):
            return Response(reply.url, reply.status, headers_of(reply), reply.body)
        if fetch.pages_only and nests_deeper_than(reply.body, self._client.options.max_nesting):
            raise FetchError("too_nested", outcome=Outcome.SKIPPED, status=reply.status)
        return response_from(reply, is_page=fetch.pages_only)

    async def close(self) -> None:
        await self._client.close()


def _is_document(reply: Reply) -> bool:
    """For a reply that the client has let through as either a page or a document."""
    if reply.status >= 300 or reply.status in (204, 205):
        return False
    types = b",".join([value for name, value in reply.headers if name.lower() == b"content-type"])
    return not is_page(type_and_charset(types)[0], reply.body)
