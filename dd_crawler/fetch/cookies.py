"""Cookies, in a jar for each site so that none can cross to another."""

from aiohttp import CookieJar
from cachetools import LRUCache
from yarl import URL

from dd_crawler.urls import site_of

_SITES = 3000
_COOKIES_PER_SITE = 180


class Cookies:
    def __init__(self) -> None:
        self._jars: LRUCache[str, CookieJar] = LRUCache(_SITES)

    def jar(self, site: str) -> CookieJar:
        if site not in self._jars:
            self._jars[site] = CookieJar(unsafe=True, quote_cookie=False)  # "unsafe" admits IPs
        return self._jars[site]

    def header_for(self, url: str) -> str:
        site = site_of(url)
        if site not in self._jars:
            return ""
        cookies = self._jars[site].filter_cookies(URL(url, encoded=True))
        return "; ".join(f"{name}={cookie.coded_value}" for name, cookie in cookies.items())

    def store(self, url: str, set_cookie_headers: list[str]) -> None:
        jar = self.jar(site_of(url))
        if len(jar) > _COOKIES_PER_SITE:
            jar.clear()
        jar.update_cookies_from_headers(set_cookie_headers, URL(url, encoded=True))
