"""What a worker's own log says, and what happens when it cannot be written."""

import asyncio
import logging
import sys
from pathlib import Path
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter, LogFormatterResult
from scrapy.utils.log import get_scrapy_root_handler

from dd_crawler.export.disk import unwritable
from dd_crawler.worker.runtime import runtime_of

_engine_logger = logging.getLogger("scrapy.core.engine")
_scraper_logger = logging.getLogger("scrapy.core.scraper")


class Formatter(LogFormatter):
    """The two lines for each page are made only if they will be shown."""

    def crawled(self, *arguments: Any) -> Any:
        return super().crawled(*arguments) if _engine_logger.isEnabledFor(logging.DEBUG) else None

    def scraped(self, *arguments: Any) -> Any:
        return super().scraped(*arguments) if _scraper_logger.isEnabledFor(logging.DEBUG) else None

    def item_error(
        self, item: Any, exception: BaseException, response: Any, spider: Spider
    ) -> LogFormatterResult:
        """Scrapy would log the whole page, with what the pipeline was to hide."""
        return super().item_error(response, exception, response, spider)


def logs_items(crawler: Crawler) -> bool:
    """Whether each item may get a line."""
    is_ours = type(crawler.logformatter) is Formatter
    return not is_ours or _scraper_logger.isEnabledFor(logging.DEBUG)


def stop_if_unwritable(crawler: Crawler) -> None:
    """With LOG_FILE on a full disk, `logging` would print a traceback for each line and go on."""
    logging.raiseExceptions = False  # until Scrapy has made its last handler

    def watch() -> None:
        logging.raiseExceptions = True
        handler, loop = get_scrapy_root_handler(), asyncio.get_running_loop()
        if not isinstance(handler, logging.FileHandler):
            return
        runtime, handle_other = runtime_of(crawler), handler.handleError

        def handle(record: logging.LogRecord) -> None:
            if not isinstance(error := sys.exception(), OSError):
                handle_other(record)
            elif not (runtime.shutdown.error or loop.is_closed()):
                problem = unwritable(Path(handler.baseFilename), error)
                loop.call_soon_threadsafe(runtime.shutdown.fail, problem)

        handler.handleError = handle  # type: ignore[method-assign]

    crawler.signals.connect(watch, signals.spider_opened, weak=False)
