"""WARC_FILE: archives the page of each item that the pipelines let through."""

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response, TextResponse

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.export.cdr import timestamp
from dd_crawler.options.output import OutputOptions
from dd_crawler.worker.context import Component
from dd_crawler.worker.requests import reply_from

extras.require("warc")
from dd_crawler.export.warc import Capture, WarcFile  # noqa: E402


class WarcExtension(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._file = WarcFile(self._context.options(OutputOptions).warc_file)
        self._context.outputs.append(self._file)
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._closed, signals.spider_closed)

    def _item_scraped(self, response: object) -> None:
        if not isinstance(response, Response):
            return
        lease = response.meta.get("lease")
        rendered_as = None
        if lease and lease.report.strategy_used != "http" and isinstance(response, TextResponse):
            rendered_as = f"text/html; charset={response.encoding}"
        self._file.add(Capture(reply_from(response), timestamp(), rendered_as))

    async def _closed(self) -> None:
        try:
            await self._file.finish()
        except UserError as error:
            self._context.record_error(error)
