"""Getting a request to its server: the address or proxy, and second tries for sloppy servers."""

import asyncio
import contextlib
import re
import resource
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import pycurl
from cachetools import TTLCache

from dd_crawler.fetch import tls
from dd_crawler.fetch.body import BodyTotals
from dd_crawler.fetch.connections import Connections
from dd_crawler.fetch.failures import MALFORMED
from dd_crawler.fetch.head_repair import run_repaired
from dd_crawler.fetch.request import Fetch
from dd_crawler.fetch.routes import proxy_address
from dd_crawler.fetch.transfer import Transfer
from dd_crawler.records import FetchError

_MOST_CONNECTIONS = 1600  # beyond this, the longest idle is closed
_OTHER_FILES = 192  # for Redis, outputs, look-ups and a browser
_NEXT_ADDRESS_AFTER = 3  # seconds
_PARTS = re.compile(r"^https?://([^/?#]+)/?([^#]*)")
_SERVERS = 2000
_REMEMBERED = 3600  # seconds


@dataclass(slots=True)
class PreparedRequest:
    """A request that is ready to leave."""

    request: Fetch
    host: str
    header_lines: list[bytes]
    proxy: str | None
    addresses: list[str]  # to try in order: the proxy's, if there is one
    limit: int
    deadline: float
    connect_timeout: float
    address: str = ""  # the one that was tried last
    was_repaired: bool = False

    @property
    def is_repairable(self) -> bool:
        """An HTTP proxy writes a plain reply's head itself, and may not tunnel to its port."""
        return _is_plain_get(self.request) and not self.is_relayed

    @property
    def is_relayed(self) -> bool:
        """Whether a proxy reads the request, and does not only pass its bytes on."""
        return (self.proxy or "")[:4] == "http" and self.request.url[:5] != "https"

    @property
    def target(self) -> str:
        """For the request line, where libcurl would respell the URL's escapes in capitals."""
        authority, rest = _PARTS.findall(self.request.url)[0]
        origin = f"http://{authority.rpartition('@')[2]}" if self.is_relayed else ""
        return f"{origin}/{rest}"


class Sender:
    """libcurl is always given the very address to connect to, so it looks no name up, and a
    second answer from DNS cannot differ from the one that was judged."""

    def __init__(self, download: Callable[[PreparedRequest, str], Awaitable[bytes]]) -> None:
        """`download` fetches a certificate for a request, and gives b"" if it cannot."""
        self.incoming = BodyTotals()
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # A request may need a socket and a temporary file, and leaves an idle socket behind.
        self.most_requests = 10**6 if files < 0 else max(2, (files - _OTHER_FILES) // 3)
        self._settings: dict[int, object] = {
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.PROXY: "",  # these two keep libcurl from reading the environment
            pycurl.NOPROXY: "",
            pycurl.NETRC: pycurl.NETRC_IGNORED,
            pycurl.NOSIGNAL: 1,
            pycurl.PATH_AS_IS: 1,
            pycurl.HTTP_CONTENT_DECODING: 0,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_2TLS,
            **tls.tls_settings(),
        }
        self._download = download
        self._connections: Connections | None = None
        self._idle: list[Transfer] = []
        self._reusable: set[Transfer] = set()
        self._issuers: TTLCache[str, bytes] = TTLCache(_SERVERS, _REMEMBERED)
        self._needs_repair: TTLCache[str, bool] = TTLCache(_SERVERS, _REMEMBERED)
        self._has_quirks = False  # whether either was ever written to

    def verify_certificates(self, verifies: bool) -> None:
        if self._settings.get(pycurl.SSL_VERIFYPEER) != verifies:
            self._settings |= tls.verifying(verifies)
            self._idle, self._reusable = [], set()

    @property
    def connections(self) -> Connections:
        if not self._connections:
            self._connections = Connections(min(self.most_requests, _MOST_CONNECTIONS))
        return self._connections

    async def send(self, prepared: PreparedRequest) -> Transfer:
        """The transfer has ended, well or badly. Give it to `release` afterwards."""
        for address in prepared.addresses:
            prepared.address = address
            transfer = await self._try(prepared)
            if transfer.has_head:
                break
            transfer = await self._try_again(prepared, transfer)
            is_late = asyncio.get_running_loop().time() >= prepared.deadline
            if transfer.is_sent or is_late or address is prepared.addresses[-1]:
                break
            self.release(transfer)
        return transfer

    async def _try_again(self, prepared: PreparedRequest, failed: Transfer) -> Transfer:
        """Learn what a browser would forgive this server, and try again if that is anything."""
        server = prepared.request.url.split("/", 3)[2]
        if (
            failed.code == pycurl.E_PEER_FAILED_VERIFICATION
            and failed.curl.getinfo(pycurl.SSL_VERIFYRESULT) in tls.NO_ISSUER
            and not prepared.request.is_for_certificate
        ):
            self.release(failed)
            if not (issuers := await self._find_issuers(prepared)):
                raise FetchError("bad_certificate")
            self._issuers[server], self._has_quirks = issuers, True
            failed = await self._try(prepared)
        if (
            not failed.has_head
            and failed.failure().reason == MALFORMED
            and prepared.is_repairable
            and not prepared.was_repaired
        ):
            self._needs_repair[server] = self._has_quirks = True
            self.release(failed)
            failed = await self._try(prepared)
        return failed

    async def _try(self, prepared: PreparedRequest) -> Transfer:
        request = prepared.request
        extra = {} if _is_plain_get(request) else _method_settings(request)
        if request.ignores_length:
            extra |= {pycurl.IGNORE_CONTENT_LENGTH: 1, pycurl.FORBID_REUSE: 1}
        if self._has_quirks:
            server = request.url.split("/", 3)[2]
            prepared.was_repaired = prepared.is_repairable and server in self._needs_repair
            if issuers := self._issuers.get(server):
                extra |= tls.trusting(issuers)
        is_usual = not (extra or prepared.proxy or prepared.was_repaired)
        if is_usual and self._idle:
            transfer = self._idle.pop()
        else:
            transfer = Transfer(self._settings | extra, self.incoming)
            if is_usual:
                self._reusable.add(transfer)
        transfer.prepare(request, prepared.limit, prepared.deadline)
        try:
            transfer.curl.setopt(pycurl.REQUEST_TARGET, prepared.target)
            if prepared.was_repaired:
                await self._run_repaired(prepared, transfer, extra)
            else:
                _set_destination(transfer.curl, prepared)
                transfer.curl.setopt(pycurl.HTTPHEADER, prepared.header_lines)
                await transfer.run(self.connections)
        except BaseException:
            self.release(transfer)
            raise
        return transfer

    async def _run_repaired(
        self, prepared: PreparedRequest, transfer: Transfer, extra: dict[int, object]
    ) -> None:
        async with self._connect(prepared, extra | {pycurl.SSL_ENABLE_ALPN: 0}) as connection:
            if connection.code:
                raise connection.failure()
            transfer.curl.setopt(pycurl.HTTPHEADER, [*prepared.header_lines, b"Connection: close"])
            await run_repaired(transfer, prepared.request.url, connection.curl, self.connections)

    async def _find_issuers(self, prepared: PreparedRequest) -> bytes:
        """Nothing is sent over the unverified connection that shows the certificate."""
        showing = {**tls.verifying(False), pycurl.OPT_CERTINFO: 1, pycurl.SSL_SESSIONID_CACHE: 0}
        async with self._connect(prepared, showing) as opened:
            if opened.code:
                raise opened.failure()
            facts = opened.curl.getinfo_raw(pycurl.INFO_CERTINFO)
        presented = [value for one in facts for name, value in one if name == b"Cert"]
        return await tls.complete_chain(prepared.host, presented, partial(self._download, prepared))

    @contextlib.asynccontextmanager
    async def _connect(
        self, prepared: PreparedRequest, extra: dict[int, object]
    ) -> AsyncIterator[Transfer]:
        """A connection and no request. It lasts while its handle is among the connections'."""
        only = {pycurl.CONNECT_ONLY: 1, pycurl.HTTPPROXYTUNNEL: 1}
        transfer = Transfer({**self._settings, **extra, **only}, self.incoming)
        transfer.prepare(Fetch(prepared.request.url), 0, prepared.deadline)
        _set_destination(transfer.curl, prepared)
        try:
            await transfer.run(self.connections, stays=True)
            transfer.is_sent = False
            yield transfer
        finally:
            self.connections.remove(transfer.curl)
            self.release(transfer)

    def release(self, transfer: Transfer) -> None:
        transfer.clear()
        if transfer in self._reusable:
            self._idle.append(transfer)
        else:
            transfer.curl.close()

    def close(self) -> None:
        if self._connections:
            self._connections.close()
        for transfer in self._idle:
            transfer.curl.close()
        self._connections, self._idle, self._reusable = None, [], set()


def _set_destination(curl: pycurl.Curl, prepared: PreparedRequest) -> None:
    address = f"[{prepared.address}]" if ":" in prepared.address else prepared.address
    seconds = prepared.connect_timeout
    if prepared.address is not prepared.addresses[-1]:
        seconds = min(seconds, _NEXT_ADDRESS_AFTER)
    curl.setopt(pycurl.URL, prepared.request.url)
    curl.setopt(pycurl.CONNECTTIMEOUT_MS, int(min(seconds, 86400) * 1000) + 1)
    if not prepared.proxy:
        curl.setopt(pycurl.CONNECT_TO, [f"::{address}:"])
        return
    host, port = proxy_address(prepared.proxy)
    # In these spellings it is the proxy that resolves the site's name.
    proxy = prepared.proxy.replace("socks5:", "socks5h:", 1).replace("socks4:", "socks4a:", 1)
    curl.setopt(pycurl.PROXY, proxy.encode())
    curl.setopt(pycurl.PROXYPORT, port)
    if host != prepared.address:
        curl.setopt(pycurl.RESOLVE, [f"{host}:{port}:{address}"])


def _is_plain_get(request: Fetch) -> bool:
    return request.method == "GET" and not request.body


def _method_settings(request: Fetch) -> dict[int, object]:
    if not (request.method.isascii() and request.method.replace("-", "").isalpha()):
        raise FetchError("bad_request")
    if request.method == "HEAD":
        return {pycurl.NOBODY: 1}
    # libcurl repeats a request if a kept connection turns out closed, and this one may act.
    settings: dict[int, object] = {pycurl.CUSTOMREQUEST: request.method, pycurl.FRESH_CONNECT: 1}
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        settings[pycurl.POSTFIELDS] = request.body or b""
    return settings
