"""The HTTP client's cookies, lent to a tab for one page and taken back with the page's changes."""

import contextlib
from collections.abc import Iterable
from typing import Any

from dd_crawler.browser.devtools.backend import CommandError, Tab
from dd_crawler.fetch.cookies import Cookies
from dd_crawler.urls import site_of_host

Snapshot = dict[tuple[str, str, str], dict[str, Any]]
_FIELDS = ("name", "value", "domain", "path", "secure", "httpOnly", "expires")


class CookieLoan:
    """The jar is the truth. With None for a jar, each page starts with no cookies of its site."""

    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._in_tab: Snapshot = {}
        self._in_jar: Snapshot = {}

    async def lend(self, jar: Cookies | None, site: str) -> None:
        wanted = self._in_jar = _snapshot(jar.export(site) if jar else ())
        if wanted == self._in_tab:
            return
        for domain, path, name in self._in_tab.keys() - wanted.keys():
            await self._tab.send("Network.deleteCookies", name=name, domain=domain, path=path)
        for key, cookie in wanted.items():
            if cookie != self._in_tab.get(key):
                with contextlib.suppress(CommandError):  # one that is refused costs no page
                    await self._tab.send("Network.setCookie", **cookie)
        self._in_tab = await self._read(site)

    async def take_back(self, jar: Cookies | None, site: str) -> None:
        """Keep what the page changed, unless another request has changed that cookie meanwhile."""
        lent, self._in_tab = self._in_tab, await self._read(site)
        if not jar or lent == self._in_tab:
            return
        current = _snapshot(jar.export(site))
        changed = {
            key
            for key in lent.keys() | self._in_tab.keys()
            if lent.get(key) != self._in_tab.get(key) and current.get(key) == self._in_jar.get(key)
        }
        if (changed - self._in_tab.keys()) & current.keys():
            jar.replace(site, (cookie for key, cookie in current.items() if key not in changed))
        jar.adopt(self._in_tab[key] for key in changed & self._in_tab.keys())

    async def _read(self, site: str) -> Snapshot:
        listed = (await self._tab.send("Network.getAllCookies"))["cookies"]
        return _snapshot(c for c in listed if site_of_host(c["domain"].lstrip(".")) == site)


def _snapshot(cookies: Iterable[dict[str, Any]]) -> Snapshot:
    return {
        (c["domain"], c["path"], c["name"]): {f: c[f] for f in _FIELDS if c.get(f, -1) != -1}
        for c in cookies
    }
