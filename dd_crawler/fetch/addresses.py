"""Which addresses a crawl may connect to."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from itertools import zip_longest

from cachetools import FIFOCache

from dd_crawler.options.network import Networks
from dd_crawler.records import FetchError, Health, Outcome

_NAT64 = IPv6Network("64:ff9b::/96")
REFUSED = "address_refused"
# uvloop's own pool runs two look-ups at a time, so two dead domains would hold up all others.
_LOOKUPS = ThreadPoolExecutor(64, "dns")
_HOSTS = 10_000
_FRESH = 300  # seconds


@lru_cache(maxsize=4096)
def is_allowed(address: str, allowed: Networks) -> bool:
    """Whether an IP address is public, or in one of the allowed networks."""
    ip = ip_address(address.strip("[]").partition("%")[0])
    if isinstance(ip, IPv6Address):  # an IPv4 address in IPv6 clothing is judged as itself
        ip = (
            IPv4Address(int(ip) & 0xFFFFFFFF)
            if ip in _NAT64
            else ip.ipv4_mapped or ip.sixtofour or ip
        )
    is_site_local = isinstance(ip, IPv6Address) and ip.is_site_local
    is_public = ip.is_global and not (ip.is_multicast or ip.is_reserved or is_site_local)
    return is_public or any(ip in network for network in allowed)


def name_to_look_up(host: str) -> str:
    """Names under `.localhost` (RFC 6761) and `.onion` (RFC 7686) never reach DNS."""
    name = host.rstrip(".").lower()
    if name.endswith(".onion"):
        raise socket.gaierror(socket.EAI_NONAME, "An onion name is for the proxy to resolve")
    return "127.0.0.1" if name.endswith(".localhost") else host.strip("[]")


async def look_up(host: str) -> list[str]:
    """A host's addresses, from the system's resolver."""
    found = await asyncio.get_running_loop().run_in_executor(
        _LOOKUPS, socket.getaddrinfo, name_to_look_up(host), None, 0, socket.SOCK_STREAM
    )
    return [str(info[4][0]) for info in found]


async def allowed_addresses(host: str, allowed: Networks) -> list[str]:
    """Look a host up, for a connection that is not ours to make."""
    try:
        addresses = await look_up(host)
    except (OSError, UnicodeError):
        raise FetchError("dns", retry=True, health=Health.DOWN) from None
    if not all(is_allowed(address, allowed) for address in addresses):
        raise FetchError(REFUSED, outcome=Outcome.SKIPPED)
    return addresses


def _alternated(addresses: list[str]) -> list[str]:
    """IPv4 and IPv6 by turns, so that a family that leads nowhere costs only one try."""
    first = [address for address in addresses if (":" in address) == (":" in addresses[0])]
    others = [address for address in addresses if address not in first]
    return [address for pair in zip_longest(first, others) for address in pair if address]


class Resolver:
    """Look-ups, remembered for a while. Requests that want one host share one look-up."""

    def __init__(self) -> None:
        self._known: FIFOCache[str, tuple[float, list[str]]] = FIFOCache(_HOSTS)
        self._pending: dict[str, asyncio.Task[list[str]]] = {}

    def known(self, host: str) -> list[str] | None:
        try:
            expires, addresses = self._known[host]
        except KeyError:
            return None
        return addresses if time.monotonic() < expires else None

    async def addresses(self, host: str) -> list[str]:
        if known := self.known(host):
            return known
        if host not in self._pending:
            self._pending[host] = asyncio.create_task(self._look_up(host))
        if addresses := await asyncio.shield(self._pending[host]):
            return addresses
        raise FetchError("dns", retry=True, health=Health.DOWN)

    def prefer(self, host: str, address: str) -> None:
        """Put first an address that answered when those before it did not."""
        if (known := self._known.get(host)) and address in known[1]:
            self._known[host] = known[0], sorted(known[1], key=lambda other: other != address)

    async def _look_up(self, host: str) -> list[str]:
        try:
            addresses = _alternated(list(dict.fromkeys(await look_up(host))))
        except (OSError, UnicodeError):
            return []
        finally:
            del self._pending[host]
        self._known[host] = time.monotonic() + _FRESH, addresses
        return addresses
