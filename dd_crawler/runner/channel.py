"""The pipe on which a worker sends `run` its warnings, and the error that stopped it.

The worker's log would not do: it holds whatever a user's code prints, and nothing on a full disk.
"""

import contextlib
import logging
import multiprocessing
from collections.abc import Iterator
from enum import StrEnum
from multiprocessing.connection import Connection

from dd_crawler.errors import UserError

MAX_WARNINGS = 20
_MAX_MESSAGE = 2000  # bytes: all of a worker's messages fit the pipe, so it never blocks


class MessageKind(StrEnum):
    WARNING = "warning"
    ERROR = "error"  # a UserError, so a restart would not help
    CRASH = "crash"


def new_channel() -> tuple[Connection, Connection]:
    """The run's end and the worker's."""
    return multiprocessing.Pipe(duplex=False)


def messages_in(channel: Connection) -> Iterator[tuple[MessageKind, str]]:
    with contextlib.suppress(EOFError, OSError):  # the worker has ended, maybe in mid-message
        while channel.poll():
            kind, _, text = channel.recv_bytes().decode(errors="replace").partition(" ")
            yield MessageKind(kind), text


class ChannelHandler(logging.Handler):
    """In the worker: sends each distinct warning once."""

    def __init__(self, channel: Connection, level: int) -> None:
        super().__init__(max(level, logging.WARNING))
        self._channel = channel
        self._sent: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        # `run` prints its own summary, and gets the final error from `report_exit`.
        if record.module == "progress" or hasattr(record, "is_final"):
            return
        try:
            text = record.getMessage()
        except Exception:
            self.handleError(record)
            return
        if text not in self._sent and len(self._sent) <= MAX_WARNINGS:
            self._sent.add(text)
            self._send(MessageKind.WARNING, text)

    def report_exit(self, ending: BaseException) -> None:
        cause: BaseException | None = ending
        while cause and not isinstance(cause, UserError):  # printing it fails on a full disk
            cause = cause.__context__
        if cause:
            self._send(MessageKind.ERROR, str(cause))
        elif not isinstance(ending, SystemExit):
            self._send(MessageKind.CRASH, f"{type(ending).__name__}: {ending}")
        elif isinstance(ending.code, str):
            self._send(MessageKind.ERROR, ending.code.removeprefix("Error: "))

    def _send(self, kind: MessageKind, text: str) -> None:
        line = text.strip().partition("\n")[0]
        with contextlib.suppress(OSError):  # the run has gone
            self._channel.send_bytes(f"{kind} {line}".encode(errors="replace")[:_MAX_MESSAGE])
