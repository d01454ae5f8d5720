"""A worker's process, which cannot outlive the run that started it."""

import asyncio
import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from scrapy.cmdline import execute

from dd_crawler.runner.channel import ChannelHandler, MessageKind, messages_in, new_channel

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_TIMEOUT = 30
# A forked worker starts with Scrapy imported. Elsewhere the system's libraries forbid forking.
_Process = (
    multiprocessing.get_context("fork").Process
    if sys.platform == "linux"
    else multiprocessing.get_context("spawn").Process
)
ParentPipe = tuple[Connection, Connection]


def new_parent_pipe() -> ParentPipe:
    """A pipe that only the run can write to. The kernel closes it however the run ends."""
    return multiprocessing.Pipe(duplex=False)


class WorkerProcess:
    def __init__(self, command: list[str], log: Path, level: int, parent_pipe: ParentPipe) -> None:
        """`level` is the least of the log records that it reports."""
        self.started = time.monotonic()
        self._channel, theirs = new_channel()
        self._process = _Process(target=_work, args=(command, log, level, parent_pipe, theirs))
        gc.freeze()  # or a forked worker's collections would copy the memory that it shares
        self._process.start()
        theirs.close()
        self.pid = self._process.pid or 0

    @property
    def status(self) -> int | None:
        """None while it runs, and minus the signal's number if one ended it."""
        return self._process.exitcode

    def messages(self) -> Iterator[tuple[MessageKind, str]]:
        return messages_in(self._channel)

    def stop(self) -> None:
        """Ask it to flush and give its leases back."""
        self._process.terminate()

    def kill(self) -> None:
        """With whatever it started, such as a browser's driver."""
        self._process.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.join()


def _work(
    command: list[str], log: Path, level: int, parent_pipe: ParentPipe, channel: Connection
) -> None:
    os.setsid()  # Ctrl-C is for the run, which passes it on once
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    parent_pipe[1].close()
    threading.Thread(target=_end_with_run, args=(parent_pipe[0],), daemon=True).start()
    asyncio.set_event_loop(None)  # the run's, after a fork
    handler = ChannelHandler(channel, level)
    logging.root.addHandler(handler)
    try:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        execute(command)
    except BaseException as ending:
        handler.report_exit(ending)
        raise


def _end_with_run(parent_pipe: Connection) -> None:
    parent_pipe.poll(None)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_TIMEOUT)
    os.killpg(0, signal.SIGKILL)
