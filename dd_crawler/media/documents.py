"""FILES_STORE for URLs that are queued as pages and turn out to be files.

A PDF or plain text is both a page and a file, and one download serves for both.
"""

import asyncio
from typing import Any

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import HtmlResponse, Response
from twisted.python.failure import Failure

from dd_crawler.export.cdr import cdr_item
from dd_crawler.extract.media import has_ending
from dd_crawler.fetch.content_types import PDF, document_type, type_and_charset
from dd_crawler.media.middleware import MediaMiddleware
from dd_crawler.media.options import MediaOptions
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.output import OutputOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import FetchError, Outcome
from dd_crawler.worker.feature import Component
from dd_crawler.worker.outcomes import LeaseDone
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.walls import location_of

_DOCUMENT_ENDINGS = (".pdf", ".txt")
_NOT_READ = ("not_a_page", "too_large", "pdf_")  # the beginnings of reasons


class _FileMiddleware(Component):
    @property
    def _media(self) -> MediaMiddleware | None:
        return self._crawler.get_spider_middleware(MediaMiddleware)

    def _has_file_ending(self, url: str) -> bool:
        return has_ending(url, self._services.options(MediaOptions).endings)

    async def _objects(
        self, url: str, request: Request, fetched: Response | None = None
    ) -> list[dict[str, Any]]:
        """The file's object, once it is in the store, or none if it is not a wanted file."""
        if not self._media:
            return []
        # A PDF is wanted as one, whatever its server calls it.
        is_pdf = fetched is not None and document_type(b"", fetched.body) == PDF
        is_wanted = is_pdf and ".pdf" in self._services.options(MediaOptions).endings
        objects = await self._media.objects_for([url], request, any_type=is_wanted, fetched=fetched)
        if objects is None:
            raise DownloadCancelledError  # so the URL is queued again
        return objects


class StoredDocumentMiddleware(_FileMiddleware):
    """Reads a linked document from the store, where the page that links to it has put it."""

    async def process_request(self, request: Request) -> Response | None:
        state, url = state_of(request), request.url
        lease = state.page_lease
        is_named = has_ending(url, _DOCUMENT_ENDINGS) and self._has_file_ending(url)
        if not (state.accepts_documents and lease and lease.candidate.parent and is_named):
            return None
        if (lease.candidate.extras or {}).get("validators"):
            return None  # a revisit: only the site knows whether it has changed
        if not self._media:
            return None
        if not (objects := await self._objects(url, request)):
            status = await self._media.files.take_gone_status(url, request)
            return Response(url, status=status) if status else None
        body = await asyncio.to_thread(self._media.store.get, objects[0]["obj_stored_url"])
        if body is None:
            return None
        if 0 < self._services.options(NetworkOptions).download_maxsize < len(body):
            raise FetchError("too_large", outcome=Outcome.SKIPPED, status=200)
        if not document_type(type_and_charset(objects[0]["content_type"].encode())[0], body):
            raise FetchError("not_a_page", outcome=Outcome.SKIPPED, status=200)
        return Response(url, headers=objects[0]["response_headers"], body=body)


class SaveDocumentMiddleware(_FileMiddleware):
    """Saves a document that has come as a page, and lists the file in that page's own item."""

    async def process_response(self, request: Request, response: Response) -> Response:
        state = state_of(request)
        is_document = state.accepts_documents and not isinstance(response, HtmlResponse)
        if is_document and response.status == 200:
            objects = await self._objects(request.url, request, response)
            state.item_fields = (state.item_fields or {}) | {"objects": objects}
        return response


class FileItemMiddleware(_FileMiddleware):
    """Gives a file that cannot be read as a page an item with no content."""

    async def process_response(self, request: Request, response: Response) -> Response:
        follows = response.status > 300 and self._services.options(ScopeOptions).redirect_enabled
        target = follows and location_of(request, response)
        is_file = target and self._has_file_ending(target)
        if target and is_file and self._services.settings.link_filter.refusal(target):
            await self._save(target, request, response.status)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> None:
        if not (isinstance(exception, FetchError) and exception.reason.startswith(_NOT_READ)):
            return
        if exception.reason == "not_a_page":
            await self._save(request.url, request, exception.status)
        elif exception.reason != "too_large" or self._has_file_ending(request.url):
            await self._save(request.url, request, exception.status, exception.reason)

    async def _save(
        self, url: str, request: Request, status: int | None, reason: str = "saved_as_file"
    ) -> None:
        """Ends the lease if the URL is a wanted file, and else leaves it to end as usual."""
        lease = state_of(request).page_lease
        if not lease or lease.has_item:
            return
        is_linked = lease.candidate.parent and "via" not in (lease.candidate.extras or {})
        if is_linked and self._has_file_ending(request.url):
            return  # the page that links to it has it
        if not (objects := await self._objects(url, request)):
            return
        options = self._services.options(OutputOptions)
        item = cdr_item(lease, request.url, objects[0]["content_type"], (), "", options)
        item |= {"objects": objects} | ({"title": "", "text": ""} if options.item_text else {})
        # Scrapy's way for an item that has a request but no response, as from an errback.
        source = Failure(LeaseDone())  # type: ignore[no-untyped-call]
        source.request = request  # type: ignore[attr-defined]
        await self._crawler.engine.scraper.start_itemproc_async(item, response=source)
        lease.result.status = status
        if lease.result.wrote_item:
            lease.result.end(Outcome.SKIPPED, reason)
        raise LeaseDone
