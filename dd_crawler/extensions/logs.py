"""What a worker's own log says, and what happens when it cannot be written."""

from typing import Any

from scrapy import Spider
from scrapy.logformatter import LogFormatter, LogFormatterResult


class Formatter(LogFormatter):
    def item_error(
        self, item: Any, exception: BaseException, response: Any, spider: Spider
    ) -> LogFormatterResult:
        """Scrapy would log the whole page, with what the pipeline was to hide."""
        return super().item_error(response, exception, response, spider)
