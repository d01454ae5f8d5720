"""How a worker tells its run of warnings and of what stopped it.

A pipe carries them, as the log holds whatever a user's code prints, and nothing on a full disk.
"""

import contextlib
import logging
import multiprocessing
from collections.abc import Iterator
from enum import StrEnum
from multiprocessing.connection import Connection

from dd_crawler.errors import UserError

MOST_WARNINGS = 20
_LONGEST = 2000  # bytes, so that all that a worker says fits the pipe, and it never waits


class Kind(StrEnum):
    WARNING = "warning"
    ERROR = "error"  # which no restart would mend
    CRASH = "crash"


def new_channel() -> tuple[Connection, Connection]:
    """The run's end and the worker's."""
    return multiprocessing.Pipe(duplex=False)


def messages_in(channel: Connection) -> Iterator[tuple[Kind, str]]:
    with contextlib.suppress(EOFError, OSError):  # the worker has ended, maybe in mid-message
        while channel.poll():
            kind, _, text = channel.recv_bytes().decode(errors="replace").partition(" ")
            yield Kind(kind), text


class Reporter(logging.Handler):
    """The worker's side."""

    def __init__(self, channel: Connection, level: int) -> None:
        super().__init__(max(level, logging.WARNING))
        self._channel = channel
        self._sent: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        # The run sums up in its own words, and hears of the final error from `ended_by`.
        if record.module == "progress" or hasattr(record, "is_final"):
            return
        try:
            text = record.getMessage()
        except Exception:
            self.handleError(record)
            return
        if text not in self._sent and len(self._sent) <= MOST_WARNINGS:
            self._sent.add(text)
            self._send(Kind.WARNING, text)

    def ended_by(self, ending: BaseException) -> None:
        cause: BaseException | None = ending
        while cause and not isinstance(cause, UserError):  # printing it fails on a full disk
            cause = cause.__context__
        if cause:
            self._send(Kind.ERROR, str(cause))
        elif not isinstance(ending, SystemExit):
            self._send(Kind.CRASH, f"{type(ending).__name__}: {ending}")
        elif isinstance(ending.code, str):
            self._send(Kind.ERROR, ending.code.removeprefix("Error: "))

    def _send(self, kind: Kind, text: str) -> None:
        line = text.strip().partition("\n")[0]
        with contextlib.suppress(OSError):  # the run has gone
            self._channel.send_bytes(f"{kind} {line}".encode(errors="replace")[:_LONGEST])
