"""The egress proxy's connections to the outside, by the same routes and address rules as HTTP."""

import asyncio
import base64
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from python_socks import ProxyError
from python_socks.async_.asyncio import Proxy

from dd_crawler.fetch.addresses import REFUSED, allowed_addresses, is_allowed, name_to_look_up
from dd_crawler.fetch.http import HttpClient
from dd_crawler.records import FetchError, Health, Outcome
from dd_crawler.urls import host_of, is_onion

_NEXT_ADDRESS_AFTER = 5
_PROXY_SECONDS = 3600  # the page's own time-out ends the wait


@dataclass(frozen=True)
class ProxyRoute:
    """How all that one tab loads is to travel."""

    seed_host: str | None = None  # the one host that may have any address
    proxy: str | None = None
    is_onion: bool = False  # then everything takes `proxy`, and no name is looked up here


@dataclass(frozen=True)
class Upstream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    is_proxy: bool = False  # so it wants the whole URL, and these headers
    headers: tuple[bytes, ...] = ()


async def connect(client: HttpClient, route: ProxyRoute, url: str, *, is_tunnel: bool) -> Upstream:
    """Raises FetchError."""
    host = host_of(url)
    port = urlsplit(url).port or (443 if url.startswith("https") else 80)
    is_bound = route.is_onion and not is_onion(url)
    proxy = route.proxy if is_bound else client.routes.proxy_for(url, route.proxy)
    if route.is_onion or is_onion(url):
        is_local = host.rstrip(".").rpartition(".")[2] == "localhost"
        if is_local or host.startswith("[") or host.rpartition(".")[2].isdigit():
            _judge_address(client, "127.0.0.1" if is_local else host)
    elif not proxy:
        return await _directly(client, host, port, is_exempt=host == route.seed_host)
    elif host != route.seed_host:
        await client.check_behind_proxy(url)
    assert proxy
    try:
        return await _through(proxy, host.strip("[]"), port, is_tunnel=is_tunnel)
    except (OSError, ValueError, ProxyError):
        error = FetchError("proxy", retry=True, health=Health.DOWN)
        raise await client.blame(error, host, proxy) from None


def _judge_address(client: HttpClient, address: str) -> None:
    if not is_allowed(address, client.options.allowed_networks):
        raise FetchError(REFUSED, outcome=Outcome.SKIPPED)


async def _directly(client: HttpClient, host: str, port: int, *, is_exempt: bool) -> Upstream:
    """Connect to the very addresses that were judged, so that a second answer cannot differ."""
    allowed = client.options.allowed_networks
    addresses = [name_to_look_up(host)] if is_exempt else await allowed_addresses(host, allowed)
    for address in addresses:
        try:
            async with asyncio.timeout(None if address is addresses[-1] else _NEXT_ADDRESS_AFTER):
                return Upstream(*await asyncio.open_connection(address, port))
        except OSError:
            continue
    raise FetchError("cannot_connect", retry=True, health=Health.DOWN)


async def _through(proxy: str, host: str, port: int, *, is_tunnel: bool) -> Upstream:
    parts = urlsplit(proxy)
    if parts.scheme.startswith("socks"):
        tunnel = Proxy.from_url(proxy.replace("socks5h:", "socks5:"), rdns=True)
    elif is_tunnel:
        tunnel = Proxy.from_url(proxy)
    else:  # many HTTP proxies tunnel to port 443 only
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()
        header = b"Proxy-Authorization: Basic " + base64.b64encode(login)
        streams = await asyncio.open_connection(
            parts.hostname, parts.port or 80, ssl=parts.scheme == "https"
        )
        return Upstream(*streams, is_proxy=True, headers=(header,) if parts.username else ())
    return Upstream(
        *await asyncio.open_connection(sock=await tunnel.connect(host, port, _PROXY_SECONDS))
    )
