"""Stopping a worker because of an error that the user has to mend."""

import asyncio
import logging

from scrapy.crawler import Crawler

from dd_crawler.errors import UserError

logger = logging.getLogger("dd_crawler")


class Shutdown:
    def __init__(self, crawler: Crawler) -> None:
        self.error: UserError | None = None  # the first one, which is the cause of any other
        self._crawler = crawler

    def record_error(self, error: UserError) -> None:
        """Have the worker, which is stopping anyway, exit non-zero with this message."""
        if self.error is None:
            self.error = error
            settings = self._crawler.settings
            # Our `crawl` command prints it; this is for log files and other projects' commands.
            if settings["LOG_FILE"] or settings["COMMANDS_MODULE"] != "dd_crawler.commands":
                logger.error("%s", error, extra={"is_final": True})

    def fail(self, error: UserError) -> None:
        """Stop the worker with a non-zero exit. Its unfinished leases go back to the queue."""
        self.record_error(error)
        closing = self._crawler.engine.close_spider_async(reason="error", mode="fast", error=True)
        self._closing = asyncio.ensure_future(closing)
