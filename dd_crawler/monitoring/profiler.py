"""PROFILE: SIGUSR1 starts vmprof, and the next one stops it."""

import asyncio
import contextlib
import itertools
import logging
import os
import signal
import tempfile
from pathlib import Path
from typing import BinaryIO

from scrapy import signals
from scrapy.crawler import Crawler

from dd_crawler import extras
from dd_crawler.errors import UserError
from dd_crawler.monitoring.options import MonitoringOptions
from dd_crawler.worker.feature import Component

extras.require("profile")
import vmprof  # noqa: E402

logger = logging.getLogger("dd_crawler")


class Profiler(Component):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._base = Path(self._settings.options(MonitoringOptions).profile).expanduser()
        self._file: BinaryIO | None = None
        try:
            self._base.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._base.parent).close()
        except OSError as error:
            raise UserError(
                f"Cannot write profiles in {self._base.parent} ({error.strerror}): choose "
                "another path"
            ) from None
        loop = asyncio.get_running_loop()
        # The loop's own add_signal_handler would take the wake-up descriptor from Twisted.
        signal.signal(signal.SIGUSR1, lambda *_: loop.call_soon_threadsafe(self._toggle))
        crawler.signals.connect(self._announce, signals.engine_started)
        crawler.signals.connect(self._close, signals.engine_stopped)

    def _announce(self) -> None:
        logger.info("To start or stop the profiler: kill -USR1 %d", os.getpid())

    def _toggle(self) -> None:
        if self._file:
            self._stop()
        else:
            self._file = self._new_file()
            vmprof.enable(self._file.fileno(), native=False)
            logger.info("Profiling into %s", self._file.name)

    def _new_file(self) -> BinaryIO:
        """Workers may share a base, and earlier profiles are kept."""
        numbers = itertools.count(1)
        while True:
            with contextlib.suppress(FileExistsError):
                return Path(f"{self._base}_{next(numbers)}.vmprof").open("x+b")

    def _stop(self) -> None:
        if self._file:
            vmprof.disable()
            self._file.close()
            logger.info("Saved the profile %s", self._file.name)
            self._file = None

    def _close(self) -> None:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        self._stop()
