"""Which addresses a crawl may connect to."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from dd_crawler.options.network import Networks
from dd_crawler.records import FetchError, Health, Outcome

_NAT64 = IPv6Network("64:ff9b::/96")
REFUSED = "address_refused"
# uvloop's own pool runs two look-ups at a time, so two dead domains would hold up all others.
_LOOKUPS = ThreadPoolExecutor(64, "dns")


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
