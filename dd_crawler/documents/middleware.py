"""Lets a page's request bring a PDF or plain text, and makes a page of it."""

from typing import TYPE_CHECKING, cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from w3lib.encoding import read_bom, resolve_encoding

from dd_crawler.documents.options import DocumentOptions
from dd_crawler.documents.reader import PdfReader, UnreadableError
from dd_crawler.extract.document import DocumentInfo, first_line
from dd_crawler.fetch.content_types import PDF, document_type, type_and_charset
from dd_crawler.records import FetchError, Outcome
from dd_crawler.worker.document_response import DocumentResponse
from dd_crawler.worker.feature import Component
from dd_crawler.worker.headers import header_of
from dd_crawler.worker.request_state import state_of

if TYPE_CHECKING:
    from dd_crawler.handlers.downloader import Downloader

_DETECTED = 2**16  # bytes from which an undeclared encoding is guessed


class AcceptDocumentsMiddleware(Component):
    """Documents come by plain HTTP, also where pages are rendered: a browser gives no file."""

    def process_request(self, request: Request) -> None:
        state = state_of(request)
        state.accepts_documents = state.expects_page

    async def process_exception(self, request: Request, exception: Exception) -> Response | None:
        state = state_of(request)
        is_file = isinstance(exception, FetchError) and exception.reason == "not_a_page"
        if not (is_file and state.accepts_documents and state.lease):
            return None
        if state.lease.result.strategy_used == "http":
            return None
        state.lease.result.strategy_used = "http"
        return await cast("Downloader", self._crawler.engine.downloader).send(request)


class ReadDocumentsMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._reader = PdfReader()
        crawler.signals.connect(self._reader.close, signals.spider_closed)

    async def process_response(self, request: Request, response: Response) -> Response:
        if isinstance(response, HtmlResponse | DocumentResponse) or response.status >= 300:
            return response
        state = state_of(request)
        if not state.accepts_documents:
            return response
        declared, charset = type_and_charset(header_of(response.headers, b"content-type"))
        if not (kind := document_type(declared, response.body)):
            return response
        if kind == PDF:
            document = await self._read_pdf(response)
        else:
            document = _read_text(response, charset.decode())
        info = document.info
        fields = {"title": info.title, "author": info.author, "published": info.published}
        fields["content_type"] = kind.decode()  # the server may have given another, or none
        state.item_fields = (state.item_fields or {}) | fields
        return document

    async def _read_pdf(self, response: Response) -> DocumentResponse:
        options = self._services.options(DocumentOptions)
        try:
            text, info = await self._reader.read(response.body, options)
        except UnreadableError as error:
            raise FetchError(str(error), outcome=Outcome.SKIPPED, status=response.status) from None
        return DocumentResponse.of(response, text, info)


def _read_text(response: Response, charset: str) -> DocumentResponse:
    body = response.body
    encoding = read_bom(body)[0] or resolve_encoding(charset)
    try:
        text = body.decode(encoding or "utf-8", "replace" if encoding else "strict")
    except (ValueError, LookupError):
        from turbohtml.detect import detect

        text = body.decode(detect(body[:_DETECTED]).codec or "cp1252", "replace")
    text = text.removeprefix("\ufeff")
    return DocumentResponse.of(response, text, DocumentInfo(first_line(text)))
