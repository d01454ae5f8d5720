"""WARC_FILE: archives the page of each item that the pipelines let through."""

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response, TextResponse

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.export.cdr import timestamp
from dd_crawler.options.output import OutputOptions
from dd_crawler.worker.feature import Component
from dd_crawler.worker.request_state import (
    state_of,
)
from dd_crawler.worker.requests import reply_from
from dd_crawler.worker.runtime import runtime_of
from dd_crawler.worker.services import Services

extras.require("warc")
from dd_crawler.export.warc import Capture, WarcFile  # noqa: E402


class WarcExtension(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._file = WarcFile(self._settings.options(OutputOptions).warc_file)
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._closed, signals.spider_closed)

    def on_start(self, services: Services) -> None:
        super().on_start(services)
        services.outputs.append(self._file)

    def _item_scraped(self, response: object) -> None:
        if not isinstance(response, Response):
            return
        lease = state_of(response.request).lease if response.request else None
        rendered_as = None
        if lease and lease.result.strategy_used != "http" and isinstance(response, TextResponse):
            rendered_as = f"text/html; charset={response.encoding}"
        self._file.add(Capture(reply_from(response), timestamp(), rendered_as))

    async def _closed(self) -> None:
        try:
            await self._file.finish()
        except UserError as error:
            runtime_of(self._crawler).shutdown.record_error(error)
