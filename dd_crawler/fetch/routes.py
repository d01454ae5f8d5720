"""Which proxy, if any, a URL goes through."""

import os
from functools import lru_cache
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError, Outcome
from dd_crawler.urls import host_of, is_onion, site_of


@lru_cache(maxsize=1024)
def proxy_address(proxy: str) -> tuple[str, int]:
    """A proxy's host and port. Raises ValueError."""
    parts = urlsplit(proxy)
    return parts.hostname or "", parts.port or {"http": 80, "https": 443}.get(parts.scheme, 1080)


class Routes:
    def __init__(self, options: NetworkOptions) -> None:
        self._options = options
        wanted = options.httpproxy_enabled and any(n.lower().endswith("_proxy") for n in os.environ)
        self._environment = getproxies_environment() if wanted else {}
        self._pinned: dict[str, str | None] = {}

    def pin(self, site: str, proxy: str | None) -> None:
        """Keep a site on one proxy, or on none: a session may end if its address changes."""
        self._pinned[site] = proxy

    def unpin(self, site: str) -> None:
        self._pinned.pop(site, None)

    def proxy_for(self, url: str, chosen: str | None = None) -> str | None:
        """An onion URL takes the onion proxy or nothing at all, whatever was `chosen` for it."""
        is_secure = url.startswith("https")
        if ".onion" in url and is_onion(url):
            if not self._options.reaches_onions:
                raise FetchError("onion_without_proxy", outcome=Outcome.SKIPPED)
            plain, secure = self._options.http_proxy, self._options.https_proxy
            return (secure or plain) if is_secure else (plain or secure)
        if self._pinned and (site := site_of(url)) in self._pinned:
            return self._pinned[site]
        proxy = chosen
        if self._environment and not proxy:
            if proxy_bypass_environment(host_of(url), self._environment):
                return None
            proxy = self._environment.get("https" if is_secure else "http")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy
