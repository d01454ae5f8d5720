"""The HTTP client's cookies, lent to a tab for one page and taken back with the page's changes."""

import contextlib
import time
from typing import Any

from dd_crawler.fetch.browser.backend import CommandError, Tab
from dd_crawler.fetch.cookies import Cookies
from dd_crawler.urls import site_of_host

Snapshot = dict[tuple[str, str, str], dict[str, Any]]


async def lend(cookies: Cookies | None, tab: Tab, site: str, before: Snapshot) -> Snapshot:
    """Make the tab's cookies for the site, which are `before`, the same as the jar's."""
    wanted: Snapshot = {}
    if cookies:
        jar = cookies.jar(site)
        host_only = jar.host_only_cookies
        for morsel in jar:
            domain, path = morsel["domain"], morsel["path"]
            is_host_only = (domain, path.rstrip("/"), morsel.key) in host_only
            domain = domain if is_host_only or not site[-1].isalpha() else f".{domain}"
            wanted[domain, path, morsel.key] = {
                "value": morsel.coded_value,
                "secure": bool(morsel["secure"]),
                "httpOnly": bool(morsel["httponly"]),
            }
    for domain, path, name in before.keys() - wanted.keys():
        await tab.send("Network.deleteCookies", name=name, domain=domain, path=path)
    changed = [key for key in wanted if before.get(key, {}).get("value") != wanted[key]["value"]]
    for key in changed:
        with contextlib.suppress(CommandError):  # one that the browser refuses costs no page
            await tab.send("Network.setCookie", domain=key[0], path=key[1], name=key[2], **wanted[key])
    # Read back, so that one which was refused is not later taken for one that the page deleted.
    return await _read(tab, site) if changed else {key: before[key] for key in wanted}


async def take_back(cookies: Cookies | None, tab: Tab, site: str, lent: Snapshot) -> Snapshot:
    """Store only what the page changed, since other requests have used the jar meanwhile."""
    now = await _read(tab, site)
    if cookies:
        for key in lent.keys() - now.keys():
            _store(cookies, {**lent[key], "expires": 1})
        for key, cookie in now.items():
            if cookie != lent.get(key):
                _store(cookies, cookie)
    return now


async def _read(tab: Tab, site: str) -> Snapshot:
    return {
        (cookie["domain"], cookie["path"], cookie["name"]): cookie
        for cookie in (await tab.send("Network.getAllCookies"))["cookies"]
        if site_of_host(cookie["domain"].lstrip(".")) == site
    }


def _store(cookies: Cookies, cookie: dict[str, Any]) -> None:
    domain = cookie["domain"]
    parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    parts += [f"Domain={domain}"] * domain.startswith(".")
    parts += ["Secure"] * cookie["secure"] + ["HttpOnly"] * cookie["httpOnly"]
    if cookie["expires"] > 0:
        parts.append(f"Max-Age={round(cookie['expires'] - time.time())}")
    with contextlib.suppress(ValueError):
        cookies.store(f"https://{domain.lstrip('.')}/", ["; ".join(parts)])
