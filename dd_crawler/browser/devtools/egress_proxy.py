"""The proxy inside the worker through which every connection of every browser leaves.

It keeps the address rules, the onion route and the user's proxies in one place, below anything
that a page can do: subrequests, redirects, frames, workers and WebSockets all come through here.
"""

import asyncio
import base64
import contextlib
import math
import re
import secrets
import ssl
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from dd_crawler.browser.devtools.upstream import ProxyRoute, Upstream, connect
from dd_crawler.fetch.http import HttpClient
from dd_crawler.fetch.onion import is_proxy_page
from dd_crawler.records import FetchError, Health, Reply
from dd_crawler.urls import host_of, origin_of, resolve

USER = "dd-crawler"
_LONGEST_HEAD = 256 * 1024
_HEAD_SECONDS = 30
_ERROR_PAGE = 65536
_HOP_HEADER = re.compile(rb"(?:proxy-[\w-]*|connection|keep-alive)\s*:", re.IGNORECASE)
_BODY_HEADER = re.compile(rb"content-(?:length|encoding)|transfer-encoding", re.IGNORECASE)
_LARGEST_UPLOAD = 2**20
_ASK_PASSWORD = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=proxy\r\n"
    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
)
_TEST_PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n\r\n<p>proxy"


@dataclass(frozen=True)
class Relay:
    """Answers a tab's requests in place of the sites. See relay.py."""

    answer: Callable[[str, str, dict[str, str], bytes], Awaitable[Reply | None]]
    context_for: Callable[[str], ssl.SSLContext]  # by host


@dataclass(eq=False)
class ProxySession:
    """One tab's access to the proxy. Its password keeps other local users out."""

    host: str
    port: int
    route: ProxyRoute
    password: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)
    bytes_left: float = math.inf  # the bytes that may still come in
    failures: dict[str, FetchError] = field(default_factory=dict)  # by origin
    has_loaded_test_page: bool = False  # which shows that the tab uses this proxy
    relay: Relay | None = None
    is_distrusted: bool = False  # the tab has refused the relay's certificate
    problem: str | None = None  # why the tab cannot keep the rules, if its greeting showed that
    connections: set[asyncio.Task[None]] = field(default_factory=set)

    @property
    def server(self) -> str:
        return f"http://{self.host}:{self.port}"

    @property
    def authorization(self) -> bytes:
        return b"Basic " + base64.b64encode(f"{USER}:{self.password}".encode())


class EgressProxy:
    def __init__(self, client: HttpClient, host: str) -> None:
        self._client = client
        self._host = host
        self._server: asyncio.Server | None = None
        self._starting = asyncio.Lock()
        self._sessions: dict[bytes, ProxySession] = {}

    async def open_session(self, route: ProxyRoute) -> ProxySession:
        async with self._starting:
            if not self._server:
                self._server = await asyncio.start_server(
                    self._serve, self._host, 0, limit=_LONGEST_HEAD
                )
        session = ProxySession(self._host, self._server.sockets[0].getsockname()[1], route)
        self._sessions[session.authorization] = session
        return session

    def close_session(self, session: ProxySession) -> None:
        self._sessions.pop(session.authorization, None)
        for connection in session.connections:
            connection.cancel()

    def close(self) -> None:
        for session in list(self._sessions.values()):
            self.close_session(session)
        if self._server:
            self._server.close()

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        broken = OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*broken, RuntimeError):
            async with asyncio.timeout(_HEAD_SECONDS):
                lines = await _read_head(reader)
            session = self._sessions.get(_header(lines, b"proxy-authorization"))
            if session is None:
                writer.write(_ASK_PASSWORD)
                return
            task = asyncio.current_task()
            assert task
            session.connections.add(task)
            task.add_done_callback(session.connections.discard)
            await self._carry(session, lines, reader, writer)

    async def _carry(
        self, session: ProxySession, lines: list[bytes], reader: StreamReader, writer: StreamWriter
    ) -> None:
        method, target, _ = lines[0].decode("latin-1").split(" ")
        is_tunnel = method == "CONNECT"
        url = resolve(f"https://{target}/" if is_tunnel else target)
        if not url:
            return
        if session.relay:
            if is_tunnel:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                try:
                    await writer.start_tls(session.relay.context_for(host_of(url)))
                except OSError:
                    session.is_distrusted = True
                    return
                lines = await _read_head(reader)
                method, target, _ = lines[0].decode("latin-1").split(" ")
                url = resolve(origin_of(url) + target) if target.startswith("/") else None
            if url:
                await _relay(session.relay, method, url, lines, reader, writer)
            return
        if origin_of(url) == session.server:
            session.has_loaded_test_page = True
            writer.write(_TEST_PAGE)
            return
        try:
            far = await connect(self._client, session.route, url, is_tunnel=is_tunnel)
        except FetchError as error:
            session.failures[origin_of(url)] = error
            return
        with contextlib.closing(far.writer):
            if is_tunnel:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                length = math.inf
            else:
                path = url if far.is_proxy else url[len(origin_of(url)) :]
                first = f"{method} {path} HTTP/1.1".encode()
                far.writer.write(_closing_head([first, *lines[1:]], *far.headers))
                length = int(_header(lines, b"content-length") or 0)
            sending = asyncio.create_task(_send(reader, far.writer, length))
            try:
                if not is_tunnel:
                    writer.write(await _start_of_reply(far))
                while session.bytes_left > 0 and (chunk := await far.reader.read(65536)):
                    session.bytes_left -= len(chunk)
                    writer.write(chunk)
                    await writer.drain()
            except FetchError as error:
                session.failures[origin_of(url)] = error
            finally:
                sending.cancel()


async def _relay(
    relay: Relay,
    method: str,
    url: str,
    head: list[bytes],
    reader: StreamReader,
    writer: StreamWriter,
) -> None:
    length = int(_header(head, b"content-length") or 0)
    if length > _LARGEST_UPLOAD or _header(head, b"upgrade"):  # a WebSocket cannot be checked
        return
    pairs = (
        line.decode("latin-1").partition(":") for line in head[1:] if not _HOP_HEADER.match(line)
    )
    headers = {name: value.strip() for name, _, value in pairs}
    if reply := await relay.answer(method, url, headers, await reader.readexactly(length)):
        lines = [b"%s: %s" % pair for pair in reply.headers if not _BODY_HEADER.fullmatch(pair[0])]
        status = b"HTTP/1.1 %d -" % (502 if reply.status == 407 else reply.status)
        writer.write(_closing_head([status, *lines], b"Content-Length: %d" % len(reply.body)))
        writer.write(reply.body)
        await writer.drain()


async def _send(reader: StreamReader, writer: StreamWriter, length: float) -> None:
    """No more than `length` bytes: a second request would show the site the proxy's password."""
    with contextlib.closing(writer), contextlib.suppress(OSError, RuntimeError):
        while (chunk := await reader.read(65536)) and (length := length - len(chunk)) >= 0:
            writer.write(chunk)
            await writer.drain()


async def _read_head(reader: StreamReader) -> list[bytes]:
    lines, size = [], 0
    while line := (await reader.readuntil(b"\n")).rstrip(b"\r\n"):
        lines.append(line)
        if (size := size + len(line)) > _LONGEST_HEAD:
            raise ValueError("the head is too long")
    return lines or [b""]


async def _start_of_reply(far: Upstream) -> bytes:
    while (status := int((lines := await _read_head(far.reader))[0][9:12])) < 200:
        pass  # such as 103 Early Hints
    body = b""
    if far.is_proxy and status >= 400:
        length = min(int(_header(lines, b"content-length") or _ERROR_PAGE), _ERROR_PAGE)
        while len(body) < length and (chunk := await far.reader.read(length - len(body))):
            body += chunk
        names = {line.partition(b":")[0].decode("latin-1"): "" for line in lines}
        if is_proxy_page(status, names, body):
            raise FetchError("proxy", retry=True, health=Health.DOWN)
    if status == 407:  # the browser would take it for the proxy's own
        lines[0] = b"HTTP/1.1 502 Bad EgressProxy"
    return _closing_head(lines) + body


def _closing_head(lines: list[bytes], *added: bytes) -> bytes:
    """A plain connection carries one request, since the browser's next may be for another host."""
    kept = (line for line in lines if not _HOP_HEADER.match(line))
    return b"\r\n".join((*kept, *added, b"Connection: close", b"", b""))


def _header(lines: list[bytes], name: bytes) -> bytes:
    pairs = (line.partition(b":") for line in lines[1:])
    return next((value.strip() for key, _, value in pairs if key.lower() == name), b"")
