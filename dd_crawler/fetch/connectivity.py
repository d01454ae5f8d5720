"""Telling this machine's troubles from a site's failure, and waiting for them to pass."""

import asyncio
import contextlib
import errno
import logging
import math
import socket
import tempfile
import time
from collections.abc import Callable

import orjson

from dd_crawler.errors import UserError
from dd_crawler.fetch import failures
from dd_crawler.fetch.addresses import look_up
from dd_crawler.fetch.onion import says_tor_is_down
from dd_crawler.fetch.routes import proxy_address
from dd_crawler.records import FetchError, KeyValueStore

logger = logging.getLogger("dd_crawler")

_NO_ANSWER = ("dns", "cannot_connect", "timeout", "connection_lost")
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH)
_PROBE_HOSTS = 3
_KEY = "witnesses"
_CHECK_INTERVAL = 1
_CHECK_TIMEOUT = 5
_ERROR_PAGE = 65536
_MAX_WAIT = 3600
_FIRST_MAX_WAIT = 60  # for a network that has never worked
_LONGEST_PAUSE = 5
_FORGOTTEN = 300  # seconds without a failure, after which a trouble has passed
_CAUSES = {
    failures.NO_FILES: "No file descriptors are left (raise `ulimit -n`)",
    failures.NO_DISK: "Large replies cannot be written to {folder} (free space, or set TMPDIR)",
    failures.PROXY_DOWN: "The proxy at {proxy} is down, or the Tor behind it",
    failures.PROXY_LOGIN: "The proxy at {proxy} refuses our user name and password",
}


class ConnectivityMonitor:
    """The last servers that answered are the probe hosts: if they are out of reach too, the fault
    is here. They are only connected to, and no other host is ever contacted."""

    def __init__(self) -> None:
        self._probe_hosts: dict[str, tuple[str, int]] = {}  # host and port by address, oldest first
        self._saved: set[str] = set()
        self._worked_at = -math.inf
        self._check: asyncio.Task[bool] | None = None
        self._outage: asyncio.Task[None] | None = None
        self._unanswered = ""  # the last host that gave no answer
        self._is_offline = False
        self._has_proxy = False  # then this machine may need no resolver or route of its own
        self._proxy_checks: dict[tuple[str, bool], asyncio.Task[bool]] = {}
        self._troubles: dict[str, tuple[float, float]] = {}  # first and last met, by cause
        self._last_cause = ""

    def unanswered(self, host: str) -> None:
        self._unanswered = host

    def troubled(self, error: FetchError, proxy: str | None = None) -> FetchError:
        """Record the error if it is one of this machine's own, for `wait`. Gives it back."""
        if error.reason in _CAUSES:
            where = "{}:{}".format(*proxy_address(proxy)) if proxy else ""
            folder = tempfile.tempdir or "the temporary folder"
            self._last_cause = _CAUSES[error.reason].format(proxy=where, folder=folder)
        return error

    async def is_proxy_down(self, proxy: str, *, with_tor: bool = False) -> bool:
        """`with_tor` asks an HTTP proxy about the Tor behind it too."""
        self._has_proxy = True
        if (key := (proxy, with_tor)) not in self._proxy_checks:
            check = self._proxy_checks[key] = asyncio.create_task(_is_proxy_down(*key))
            check.add_done_callback(lambda _: self._proxy_checks.pop(key))
        return await asyncio.shield(self._proxy_checks[key])

    def answered(self, host: str, address: str, port: int) -> None:
        self._worked_at = time.monotonic()
        self._probe_hosts.pop(address, None)
        self._probe_hosts[address] = host, port
        if len(self._probe_hosts) > _PROBE_HOSTS:
            del self._probe_hosts[next(iter(self._probe_hosts))]

    async def save_probe_hosts(self, kv: KeyValueStore) -> None:
        if self._saved != self._probe_hosts.keys():
            self._saved = set(self._probe_hosts)
            await kv.put(_KEY, orjson.dumps(self._probe_hosts))

    async def load_probe_hosts(self, kv: KeyValueStore) -> None:
        """A worker that starts with no network has none of its own, and would fail every URL."""
        if not self._probe_hosts and (saved := await kv.get(_KEY)):
            self._probe_hosts = orjson.loads(saved) | self._probe_hosts

    async def is_to_blame(self, reason: str) -> bool:
        """Whether a request that failed for this reason did so through no fault of its site."""
        if reason in _CAUSES:
            return True
        if reason not in _NO_ANSWER or time.monotonic() - self._worked_at < _CHECK_INTERVAL:
            return False
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._is_down())
        is_down = await asyncio.shield(self._check)
        self._is_offline |= is_down
        return is_down

    async def wait(self, give_up: Callable[[UserError], None]) -> None:
        """Return when it is worth trying again. Every request that met a trouble may call this."""
        if not self._is_offline:
            await self._pause(give_up)
            return
        if self._outage is None or self._outage.done():
            self._outage = asyncio.create_task(self._wait(give_up))
        await asyncio.shield(self._outage)

    async def _pause(self, give_up: Callable[[UserError], None]) -> None:
        """Only the request itself can show that one of these troubles has passed."""
        if not (cause := self._last_cause):
            return
        now = time.monotonic()
        first, last = self._troubles.get(cause, (now, -math.inf))
        if now - last > _FORGOTTEN:
            first = now
            logger.warning("%s: waiting, and trying again", cause)
        if now - first > _MAX_WAIT:
            first = now
            give_up(UserError(f"{cause}: once that is mended, the same command resumes"))
        self._troubles[cause] = first, now
        await asyncio.sleep(min(max(now - first, 0.2), _LONGEST_PAUSE))

    async def _wait(self, give_up: Callable[[UserError], None]) -> None:
        logger.warning("Paused until the network is back")
        max_wait, span = (
            (_MAX_WAIT, "an hour") if self._probe_hosts else (_FIRST_MAX_WAIT, "a minute")
        )
        error = UserError(f"No network for {span}: once it is back, the same command resumes")
        timer = asyncio.get_running_loop().call_later(max_wait, give_up, error)
        while await self.is_to_blame("timeout"):
            await asyncio.sleep(_CHECK_INTERVAL)
        timer.cancel()
        self._is_offline = False
        logger.warning("The network is back: carrying on")

    async def _is_down(self) -> bool:
        if not self._probe_hosts:
            can_tell = bool(self._unanswered) and not self._has_proxy
            return can_tell and await _is_cut_off_from(self._unanswered)
        is_local = False
        for address, (host, port) in reversed(list(self._probe_hosts.items())):
            try:
                async with asyncio.timeout(_CHECK_TIMEOUT):
                    await look_up(host)
                    _, connection = await asyncio.open_connection(address, port)
                    connection.close()
            except ConnectionError:  # a refusal is an answer too
                pass
            except OSError as error:
                is_local |= isinstance(error, socket.gaierror)
                is_local |= error.errno in _NO_ROUTE
                continue
            self._worked_at = time.monotonic()
            return False
        return is_local or len(self._probe_hosts) > 1  # one silent server may just be down

    def close(self) -> None:
        for task in (self._check, self._outage, *self._proxy_checks.values()):
            if task:
                task.cancel()


async def _is_proxy_down(proxy: str, with_tor: bool) -> bool:
    host, port = proxy_address(proxy)
    try:
        addresses = await look_up(host)
    except (OSError, UnicodeError):
        return True
    for address in addresses:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CHECK_TIMEOUT):
                reader, writer = await asyncio.open_connection(address, port)
                with contextlib.closing(writer):
                    if with_tor:
                        return await _lacks_tor(reader, writer)
                    if not proxy.startswith("socks5"):
                        return False
                    writer.write(b"\5\2\0\2")  # a forwarded port accepts with nothing behind it
                    if await reader.read(1):
                        return False
    return True


async def _lacks_tor(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    """A site could copy the proxy's page, so this asks for an address that no site can have."""
    writer.write(b"GET http://invalid.onion/ HTTP/1.0\r\n\r\n")
    page = b""
    with contextlib.suppress(OSError):
        async with asyncio.timeout(_CHECK_TIMEOUT / 2):
            while len(page) < _ERROR_PAGE and (chunk := await reader.read(_ERROR_PAGE)):
                page += chunk
    return says_tor_is_down(page)


async def _is_cut_off_from(host: str) -> bool:
    """What can be told with no probe host: that no resolver answers, or that there is no route."""
    try:
        addresses = await look_up(host)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) != socket.EAI_AGAIN:
            return False
        # One domain's name servers may be down. A working resolver knows that this has no address.
        return host == "invalid." or await _is_cut_off_from("invalid.")
    for address in addresses:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            if probe.connect_ex((address, 80)) not in _NO_ROUTE:  # it sends nothing
                return False
    return any(":" not in address for address in addresses)  # many networks have no IPv6
