from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any
from urllib.parse import urlsplit

from dd_crawler.options.declare import OptionGroup, option, words

Networks = tuple[IPv4Network | IPv6Network, ...]


def _networks(given: Any) -> Networks:
    try:
        return tuple(ip_network(part, strict=False) for part in words(given))
    except ValueError:
        raise ValueError("networks such as 10.0.0.0/8, separated by commas") from None


def proxy_url(given: Any) -> str:
    if not given:
        return ""
    url = str(given) if "://" in str(given) else f"http://{given}"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "socks5", "socks5h") and parts.hostname and parts.port
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("http://host:port or socks5://host:port")
    return url.replace("socks5h://", "socks5://", 1)  # names are always resolved by the proxy


@dataclass(frozen=True)
class NetworkOptions(OptionGroup):
    """Requests and their limits"""

    order = 50

    user_agent: str = option("Mozilla/5.0 (compatible; dd-crawler/0.2)", "Sent with each request.")
    headers_file: str = option(
        "",
        "A file of extra headers. Those that carry credentials go only to the seeds' hosts.",
    )
    cookies_enabled: bool = option(True, "Keep each site's cookies.")
    allowed_networks: Networks = option(
        (), "Non-public networks that may be reached, as CIDRs.", parse=_networks
    )
    download_verify_certificates: bool = option(True, "Refuse a certificate that does not verify.")
    download_timeout: float = option(60, "Seconds for a whole reply, body included.", least=0.01)
    download_maxsize: int = option(
        10 * 2**20, "The largest body in bytes, after decompression. 0 is no limit."
    )
    max_links_per_page: int = option(50_000, "Links beyond this many are dropped.", least=1)
    httpproxy_enabled: bool = option(
        True, "Use the proxies in the environment (`http_proxy`, `https_proxy`, `no_proxy`)."
    )
    http_proxy: str = option(
        "",
        "The HTTP or SOCKS5 proxy for `.onion` hosts, and only them.",
        secret=True,
        parse=proxy_url,
    )
    https_proxy: str = option(
        "",
        "The same for `https` onion URLs. Each stands in for the other.",
        secret=True,
        parse=proxy_url,
    )
    onion_timeout: float = option(180, "`DOWNLOAD_TIMEOUT` for onion sites.", least=0.01)

    @property
    def reaches_onions(self) -> bool:
        return bool(self.http_proxy or self.https_proxy)
