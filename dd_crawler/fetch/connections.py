"""aiohttp sessions that keep the address rule and say when a request leaves."""

import socket
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.connector import Connection

from dd_crawler.fetch.addresses import is_allowed, look_up
from dd_crawler.options.network import NetworkOptions

_IDLE_HOSTS = 1000


class AddressRefusedError(OSError):
    pass


@dataclass(slots=True)
class Departure:
    """What the connector tells the request that it serves."""

    on_sent: Callable[[], None] | None
    reused_connection: bool = False
    peer: tuple[str, int] | None = None  # address and port


departure: ContextVar[Departure] = ContextVar("departure")


class _Resolver(AbstractResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=socket.IPPROTO_TCP,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in await look_up(host)
        ]

    async def close(self) -> None:
        pass


class _Connector(aiohttp.TCPConnector):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._used: WeakSet[Any] = WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        # aiohttp bounds idle connections in time only, and a broad crawl would run out of files.
        while len(self._conns) > _IDLE_HOSTS:
            for protocol, _ in self._conns.pop(next(iter(self._conns))):
                protocol.close()
        connection = await super().connect(*args, **kwargs)
        leaving = departure.get()
        leaving.reused_connection = connection.protocol in self._used
        self._used.add(connection.protocol)
        if connection.transport and (peer := connection.transport.get_extra_info("peername")):
            leaving.peer = peer[:2]
        if leaving.on_sent:
            leaving.on_sent()
        return connection


def open_session(
    options: NetworkOptions, *, guarded: bool, socks: str = ""
) -> aiohttp.ClientSession:
    """A `guarded` session judges each address as it is about to connect: after DNS, every time."""

    def guarded_socket(address_info: Any) -> socket.socket:
        family, kind, protocol, _, address = address_info
        if not is_allowed(address[0], options.allowed_networks):
            raise AddressRefusedError
        return socket.socket(family, kind, protocol)

    shared: dict[str, Any] = {"limit": 0, "ssl": options.download_verify_certificates}
    connector: aiohttp.TCPConnector
    if socks:
        from aiohttp_socks import ProxyConnector

        class SocksConnector(_Connector, ProxyConnector):
            pass

        connector = SocksConnector.from_url(
            socks.replace("socks5h:", "socks5:"), rdns=True, **shared
        )
    else:
        connector = _Connector(
            resolver=_Resolver(),
            ttl_dns_cache=300,
            dns_cache_max_size=10_000,
            socket_factory=guarded_socket if guarded else None,
            **shared,
        )
    # Left alone, the SOCKS library would wait only a minute for a circuit to be built.
    connect_timeout = options.onion_timeout if socks else None
    if guarded:  # the site's other hosts wait while a request has yet to leave
        connect_timeout = options.download_timeout / 4
    session = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=connect_timeout),
        max_field_size=65536,  # real Content-Security-Policy headers pass aiohttp's 8 kB
        max_headers=256,
    )
    session._retry_connection = False  # it would also repeat, at once, on a new connection
    return session
