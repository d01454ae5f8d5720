"""Telling this machine's loss of its network from a site's failure."""

import asyncio
import errno
import logging
import math
import socket
import time
from collections.abc import Callable

import orjson

from dd_crawler.errors import UserError
from dd_crawler.fetch.addresses import look_up
from dd_crawler.records import Notes

logger = logging.getLogger("dd_crawler")

_NO_ANSWER = ("dns", "cannot_connect", "timeout", "connection_lost")
_WITNESSES = 3
_NOTE = "witnesses"
_CHECK_INTERVAL = 1
_CHECK_TIMEOUT = 5
_PATIENCE = 3600


class Uplink:
    """The last servers that answered are witnesses: if they are out of reach too, the fault is
    here. They are only connected to, and no other host is ever contacted."""

    def __init__(self) -> None:
        self._witnesses: dict[str, tuple[str, int]] = {}  # host and port by address, oldest first
        self._noted: set[str] = set()
        self._worked_at = -math.inf
        self._check: asyncio.Task[bool] | None = None
        self._outage: asyncio.Task[None] | None = None

    def answered(self, host: str, address: str, port: int) -> None:
        self._worked_at = time.monotonic()
        self._witnesses.pop(address, None)
        self._witnesses[address] = host, port
        if len(self._witnesses) > _WITNESSES:
            del self._witnesses[next(iter(self._witnesses))]

    async def note_witnesses(self, notes: Notes) -> None:
        if self._noted != self._witnesses.keys():
            self._noted = set(self._witnesses)
            await notes.put(_NOTE, orjson.dumps(self._witnesses))

    async def recall_witnesses(self, notes: Notes) -> None:
        """A worker that starts with no network has none of its own, and would fail every URL."""
        if not self._witnesses and (noted := await notes.get(_NOTE)):
            self._witnesses = orjson.loads(noted) | self._witnesses

    async def is_to_blame(self, reason: str) -> bool:
        """Whether a request that failed for this reason did so for want of a network."""
        if reason not in _NO_ANSWER or time.monotonic() - self._worked_at < _CHECK_INTERVAL:
            return False
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._is_down())
        return await asyncio.shield(self._check)

    async def wait(self, give_up: Callable[[UserError], None]) -> None:
        """Return once the network is back. Every request that met the outage may call this."""
        if self._outage is None or self._outage.done():
            self._outage = asyncio.create_task(self._wait(give_up))
        await asyncio.shield(self._outage)

    async def _wait(self, give_up: Callable[[UserError], None]) -> None:
        logger.warning("Paused until the network is back")
        error = UserError("No network for an hour: once it is back, the same command resumes")
        timer = asyncio.get_running_loop().call_later(_PATIENCE, give_up, error)
        while await self.is_to_blame("timeout"):
            await asyncio.sleep(_CHECK_INTERVAL)
        timer.cancel()
        logger.warning("The network is back: carrying on")

    async def _is_down(self) -> bool:
        is_local = False
        for address, (host, port) in reversed(list(self._witnesses.items())):
            try:
                async with asyncio.timeout(_CHECK_TIMEOUT):
                    await look_up(host)
                    _, connection = await asyncio.open_connection(address, port)
                    connection.close()
            except ConnectionError:  # a refusal is an answer too
                pass
            except OSError as error:
                is_local |= isinstance(error, socket.gaierror)
                is_local |= error.errno in (errno.ENETDOWN, errno.ENETUNREACH)
                continue
            self._worked_at = time.monotonic()
            return False
        return is_local or len(self._witnesses) > 1  # one silent server may just be down

    def close(self) -> None:
        for task in (self._check, self._outage):
            if task:
                task.cancel()
