"""Cookies as RFC 6265 has them, in a jar for each site so that none can cross to another."""

import calendar
import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from dd_crawler.urls import host_of, site_of, site_of_host

_SITES = 3000
_MOST_PER_SITE = 180  # these three as in Chromium
_LONGEST = 4096
_LONGEST_LIFE = 400 * 86400
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_DATE_TOKEN = re.compile(r"[0-9A-Za-z:]+")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


@dataclass(slots=True)
class _Cookie:
    name: str
    value: str  # bytes that are not UTF-8 are kept as surrogates
    domain: str  # with a leading dot, it takes in its subdomains
    path: str
    secure: bool
    http_only: bool
    expires: float  # infinite for a session's


Jar = dict[tuple[str, str, str], _Cookie]  # by domain, path and name; oldest first


class Cookies:
    """Outside a jar, a cookie is a dict as Playwright has it: name, value, domain, path, secure,
    httpOnly and expires (-1 for never). A domain with a leading dot takes in its subdomains.
    One that is not UTF-8 is spelt in Latin-1, and says so under `latin1`."""

    def __init__(self) -> None:
        self._jars: LRUCache[str, Jar] = LRUCache(_SITES)
        self._sessions: dict[str, Jar] = {}
        self._https_only: set[str] = set()

    def _find(self, site: str) -> Jar | None:
        return self._sessions[site] if site in self._sessions else self._jars.get(site)

    def _jar(self, site: str) -> Jar:
        jar = self._find(site)
        if jar is None:
            jar = self._jars[site] = {}
        return jar

    def keep_session(self, site: str, *, https_only: bool) -> None:
        """Never forget this site's jar. With `https_only`, treat all its cookies as `Secure`."""
        self._sessions[site] = self._jar(site)
        (self._https_only.add if https_only else self._https_only.discard)(site)

    def has_session(self, url: str) -> bool:
        return site_of(url) in self._sessions

    def header_for(self, url: str) -> str:
        if not (self._sessions or self._jars):
            return ""
        site, is_secure = site_of(url), url.startswith("https")
        jar = self._find(site)
        if not jar or (site in self._https_only and not is_secure):
            return ""
        host, path, now = host_of(url).rstrip("."), _path_of(url), time.time()
        cookies = [
            cookie
            for cookie in jar.values()
            if cookie.expires > now
            and (is_secure or not cookie.secure)
            and _covers(cookie.domain, host)
            and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        ]
        cookies.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in cookies)

    def store(self, url: str, set_cookie_headers: Iterable[str]) -> None:
        site = site_of(url)
        if site in self._https_only and not url.startswith("https"):
            return  # a visit without the session would be given a new one in its place
        for header in set_cookie_headers:
            if cookie := _parse(header, url):
                self._put(site, cookie)

    def _put(self, site: str, cookie: _Cookie) -> None:
        pair = cookie.name + cookie.value
        if not pair or len(pair) > _LONGEST or _CONTROL.search(pair):
            return
        jar, key = self._jar(site), (cookie.domain, cookie.path, cookie.name)
        jar[key] = cookie
        if cookie.expires <= time.time():
            del jar[key]
        elif len(jar) > _MOST_PER_SITE:  # a session's cookie is mostly HttpOnly, and goes last
            now = time.time()
            del jar[min(jar, key=lambda key: (jar[key].expires > now, jar[key].http_only))]

    def export(self, site: str) -> list[dict[str, Any]]:
        now, exported = time.time(), []
        for cookie in (self._find(site) or {}).values():
            if cookie.expires <= now:
                continue
            texts: dict[str, Any] = {
                "name": cookie.name,
                "value": cookie.value,
                "path": cookie.path,
            }
            if re.search("[\udc80-\udcff]", "".join(texts.values())):
                raw = {key: text.encode(errors="surrogateescape") for key, text in texts.items()}
                texts = {key: data.decode("latin-1") for key, data in raw.items()}
                texts["latin1"] = True
            exported.append(
                {
                    **texts,
                    "domain": cookie.domain,
                    "secure": cookie.secure or site in self._https_only,
                    "httpOnly": cookie.http_only,
                    "expires": -1 if cookie.expires == math.inf else cookie.expires,
                }
            )
        return exported

    def adopt(self, cookies: Iterable[Mapping[str, Any]]) -> None:
        """Add cookies, each to the jar of its own site."""
        for given in cookies:
            host = _bracketed(given["domain"].strip(".").lower())
            domain = "." * (given["domain"].startswith(".") and not _is_address(host)) + host
            texts = [str(given["name"]), str(given["value"]), given.get("path") or "/"]
            if given.get("latin1"):
                texts = [text.encode("latin-1").decode(errors="surrogateescape") for text in texts]
            expires = given.get("expires")
            if not isinstance(expires, int | float) or expires <= 0:
                expires = math.inf
            flags = bool(given.get("secure")), bool(given.get("httpOnly"))
            name, value, path = texts
            self._put(site_of_host(host), _Cookie(name, value, domain, path, *flags, expires))

    def replace(self, site: str, cookies: Iterable[Mapping[str, Any]]) -> None:
        """Make these the site's only cookies. Any of another site are left out."""
        self._jar(site).clear()
        self.adopt(c for c in cookies if site_of_host(_bracketed(c["domain"].lstrip("."))) == site)


def _parse(header: str, url: str) -> _Cookie | None:
    pair, *rest = header.split(";")
    name, equals, value = pair.partition("=")
    if not equals:
        name, value = "", name
    host = host_of(url).rstrip(".")
    folder = _path_of(url).rpartition("/")[0] or "/"
    cookie = _Cookie(name.strip(" \t"), value.strip(" \t"), host, folder, False, False, math.inf)
    domain, max_age, now = "", None, time.time()
    for attribute in rest:
        key, _, text = attribute.partition("=")
        key, text = key.strip().lower(), text.strip()
        if key == "domain" and text:
            domain = text.strip(".").lower()
        elif key == "path":
            cookie.path = text if text.startswith("/") else folder
        elif key == "max-age" and re.fullmatch(r"-?[0-9]+", text):
            max_age = float(text)
        elif key == "expires" and (date := _date(text)) is not None:
            cookie.expires = min(date, now + _LONGEST_LIFE)
        cookie.secure |= key == "secure"
        cookie.http_only |= key == "httponly"
    if max_age is not None:
        cookie.expires = int(now + max(-1, min(max_age, _LONGEST_LIFE)))
    if domain and not (domain == host and _is_address(host)):
        is_within_site = site_of_host(domain) == site_of_host(host)
        if _is_address(host) or not is_within_site or not _covers(f".{domain}", host):
            return None
        cookie.domain = f".{domain}"
    return cookie


def _date(text: str) -> int | None:
    """Each token is the first part of a date that it can be, as in section 5.1.1."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year, day = int(found["year"][0]), int(found["day"][0])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    month = _DATE_PARTS["month"].pattern.split("|").index(found["month"][0]) + 1
    hour, minute, second = map(int, found["time"].groups())
    if year < 1601 or not 1 <= day <= 31 or hour > 23 or minute > 59 or second > 59:
        return None
    return calendar.timegm((year, month, day, hour, minute, second))


def _covers(domain: str, host: str) -> bool:
    return f".{host}".endswith(domain) if domain.startswith(".") else host == domain


def _path_of(url: str) -> str:
    return "/" + "".join(url.partition("?")[0].split("/", 3)[3:])


def _is_address(host: str) -> bool:
    return host.startswith("[") or host.rpartition(".")[2].isdigit()


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host and not host.startswith("[") else host
