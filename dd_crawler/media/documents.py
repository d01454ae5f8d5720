"""FILES_STORE: a URL that was queued as a page and is a document becomes an item of its own."""

from scrapy import Request
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import Response
from twisted.python.failure import Failure

from dd_crawler.export.cdr import cdr_item
from dd_crawler.extract.media import has_ending
from dd_crawler.media.middleware import MediaMiddleware
from dd_crawler.media.options import MediaOptions
from dd_crawler.options.output import OutputOptions
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import FetchError, Outcome
from dd_crawler.worker.feature import Component
from dd_crawler.worker.outcomes import LeaseDone
from dd_crawler.worker.request_state import (
    state_of,
)
from dd_crawler.worker.walls import location_of


class DocumentMiddleware(Component):
    @property
    def _endings(self) -> tuple[str, ...]:
        return self._services.options(MediaOptions).endings

    async def process_response(self, request: Request, response: Response) -> Response:
        follows = response.status > 300 and self._services.options(ScopeOptions).redirect_enabled
        target = follows and location_of(request, response)
        if target and has_ending(target, self._endings):
            await self._save(target, request, response.status)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> None:
        if isinstance(exception, FetchError) and exception.reason == "not_a_page":
            await self._save(request.url, request, exception.status)

    async def _save(self, url: str, request: Request, status: int | None) -> None:
        """Ends the lease if the URL is a document, and else leaves it to end as usual."""
        lease = state_of(request).page_lease
        media = self._crawler.get_spider_middleware(MediaMiddleware)
        if not (media and lease) or lease.has_item:
            return
        if lease.candidate.parent and has_ending(request.url, self._endings):
            return  # the page that links to it has it
        objects = await media.objects_for([url], request, any_type=False)
        if objects is None:
            raise DownloadCancelledError  # so the URL is queued again
        if not objects:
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
            lease.result.end(Outcome.SKIPPED, "saved_as_file")
        raise LeaseDone
