"""Which proxy, if any, a URL goes through."""

import os
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError, Outcome
from dd_crawler.urls import host_of, is_onion


class Routes:
    def __init__(self, options: NetworkOptions) -> None:
        self._options = options
        wanted = options.httpproxy_enabled and any(n.lower().endswith("_proxy") for n in os.environ)
        self._environment = getproxies_environment() if wanted else {}

    @property
    def reaches_onions(self) -> bool:
        return bool(self._options.http_proxy or self._options.https_proxy)

    def proxy_for(self, url: str, chosen: str | None = None) -> str | None:
        """An onion URL takes the onion proxy or nothing at all, whatever was `chosen` for it."""
        is_secure = url.startswith("https")
        if ".onion" in url and is_onion(url):
            if not self.reaches_onions:
                raise FetchError("onion_without_proxy", outcome=Outcome.SKIPPED)
            plain, secure = self._options.http_proxy, self._options.https_proxy
            return (secure or plain) if is_secure else (plain or secure)
        proxy = chosen
        if self._environment and not proxy:
            if proxy_bypass_environment(host_of(url), self._environment):
                return None
            proxy = self._environment.get("https" if is_secure else "http")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy
