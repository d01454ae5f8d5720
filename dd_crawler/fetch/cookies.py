"""Cookies, in a jar for each site so that none can cross to another."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from aiohttp import CookieJar
from cachetools import LRUCache
from yarl import URL

from dd_crawler.urls import site_of, site_of_host

_SITES = 3000


class Cookies:
    """Outside a jar, a cookie is a dict as Playwright has it: name, value, domain, path, secure
    and httpOnly. A domain with a leading dot takes in its subdomains."""

    def __init__(self) -> None:
        self._jars: LRUCache[str, CookieJar] = LRUCache(_SITES)
        self._sessions: dict[str, CookieJar] = {}
        self._https_only: set[str] = set()

    def _find(self, site: str) -> CookieJar | None:
        return self._sessions[site] if site in self._sessions else self._jars.get(site)

    def jar(self, site: str) -> CookieJar:
        jar = self._find(site)
        if jar is None:
            jar = self._jars[site] = CookieJar(unsafe=True, quote_cookie=False)  # admits IPs
        return jar

    def keep_session(self, site: str, *, https_only: bool) -> None:
        """Never forget this site's jar. With `https_only`, treat all its cookies as `Secure`."""
        self._sessions[site] = self.jar(site)
        (self._https_only.add if https_only else self._https_only.discard)(site)

    def has_session(self, url: str) -> bool:
        return site_of(url) in self._sessions

    def header_for(self, url: str) -> str:
        site = site_of(url)
        jar = self._find(site)
        if jar is None or (site in self._https_only and not url.startswith("https")):
            return ""
        # The jar would take a value's quotes off, and a browser sends it as it came.
        as_given = {cookie.value: cookie.coded_value for cookie in jar}
        cookies = jar.filter_cookies(URL(url, encoded=True)).items()
        return "; ".join(f"{name}={as_given.get(c.value, c.value)}" for name, c in cookies)

    def store(self, url: str, set_cookie_headers: list[str]) -> None:
        site = site_of(url)
        if site in self._https_only and not url.startswith("https"):
            return  # a visit without the session would be given a new one in its place
        with contextlib.suppress(ValueError):  # a broken cookie does not cost the page
            self.jar(site).update_cookies_from_headers(set_cookie_headers, URL(url, encoded=True))

    def export(self, site: str) -> list[dict[str, Any]]:
        jar = self._find(site)
        if jar is None:
            return []
        host_only = {(domain, name) for domain, _, name in jar.host_only_cookies}
        return [
            {
                "name": cookie.key,
                "value": cookie.coded_value,
                "domain": "." * ((cookie["domain"], cookie.key) not in host_only)
                + cookie["domain"],
                "path": cookie["path"] or "/",
                "secure": bool(cookie["secure"]) or site in self._https_only,
                "httpOnly": bool(cookie["httponly"]),
            }
            for cookie in jar
        ]

    def adopt(self, cookies: Iterable[Mapping[str, Any]]) -> None:
        """Add cookies, each to the jar of its own site."""
        for cookie in cookies:
            domain = cookie["domain"]
            host = domain.lstrip(".")
            host = f"[{host}]" if ":" in host and not host.startswith("[") else host
            header = f"{cookie['name']}={cookie['value']}; Path={cookie.get('path') or '/'}"
            is_address = host.startswith("[") or host.rpartition(".")[2].isdigit()
            header += f"; Domain={host}" * (domain.startswith(".") and not is_address)
            header += "; Secure" * bool(cookie.get("secure"))
            header += "; HttpOnly" * bool(cookie.get("httpOnly"))
            self.store(f"https://{host}/", [header])

    def replace(self, site: str, cookies: Iterable[Mapping[str, Any]]) -> None:
        """Make these the site's only cookies. Any of another site are left out."""
        self.jar(site).clear()
        self.adopt(
            c for c in cookies if site_of_host(c["domain"].lstrip(".")) in (site, site[1:-1])
        )
