"""URLs: resolving them as a browser does, and telling when two name the same page."""

import binascii
import hashlib
import re
import string
from functools import cache, lru_cache
from typing import Any

import ada_url
from xxhash import xxh3_64_digest

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
# Characters that sites leave bare or escape at will, and that delimit nothing.
_EITHER_SPELLING = _UNRESERVED | frozenset("!$'()*,:@[]^`{|}")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})")
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
_IGNORED_PARAMETER = re.compile(
    r"(?:utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok|srsltid"
    r"|phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken|oscsid|zenid)(?:=|$)"
    # Only long values are session ids. A short one often names a page, as in `?sid=12`.
    r"|sid=[0-9a-f]{32}$|session_?id=\w{20}",
    re.IGNORECASE,
)
_ROUTE = re.compile(r"[/!][^#]*")  # a second `#` starts a place within the route's page
# A bare `#!` or `#/` is a placeholder for a link, or the application's front page.
_NAMES_SOMETHING = re.compile(r"[A-Za-z0-9%]")
_DOT_AFTER_HOST = re.compile(r"^(https?://[^/]*[^/.])\.(?=(?::\d+)?/)")
_recent = lru_cache(maxsize=1024)  # many parts ask the same about a URL that is in flight


def resolve(href: str, base: str | None = None) -> str | None:
    """The absolute http(s) URL, or None if there is none.

    It has no credentials, no dot after its host, and no fragment other than a route.
    Every other function here takes a URL that this one returned.
    """
    try:
        url: str = ada_url.join_url(base, href) if base else ada_url.normalize_url(href)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    url, _, fragment = url.partition("#")
    if "@" in url:
        scheme, _, authority, rest = url.split("/", 3)
        url = f"{scheme}//{authority.rpartition('@')[2]}/{rest}"
    if "./" in url or ".:" in url:
        url = _DOT_AFTER_HOST.sub(r"\1", url)
    if fragment and (route := _ROUTE.match(fragment)) and _NAMES_SOMETHING.search(route[0]):
        return f"{url}#{route[0]}"
    return url


def route_of(url: str) -> str:
    """The fragment by which a single-page application chooses a page, or "" if there is none.

    It starts with `#/` or `#!`. Only the page's scripts see it: it is never sent to the server.
    """
    return url[url.index("#") :] if "#" in url else ""


def without_route(url: str) -> str:
    """The URL that the server is asked for."""
    return url.partition("#")[0]


@_recent
def origin_of(url: str) -> str:
    """Scheme, host and port, as in `https://example.org:8443`."""
    return url[: url.index("/", 8)]


@_recent
def host_of(url: str) -> str:
    """The host without its port. An IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority if authority[-1] == "]" else authority.rsplit(":", 1)[0]


@_recent
def site_of(url: str) -> str:
    """The registered domain or IP address: the unit of queueing, politeness and scope."""
    return site_of_host(host_of(url))


@lru_cache(maxsize=16384)
def site_of_host(host: str) -> str:
    host = host.rstrip(".")
    if host.startswith("[") or host.rpartition(".")[2].isdigit():
        return host
    return _suffix_list(has_punycode="xn--" in host).privatesuffix(host) or host


@cache
def _suffix_list(*, has_punycode: bool) -> Any:
    """Spelling its names in Punycode is most of the time that it takes to load."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=has_punycode)


def is_onion(url: str) -> bool:
    return host_of(url).rstrip(".").endswith(".onion")


def canonical(url: str) -> str:
    """One spelling for all URLs of the same page. It is compared, never fetched."""
    if "#" in url:
        return canonical(without_route(url)) + _ESCAPE.sub(_respell, route_of(url))
    if "%" in url:
        url = _ESCAPE.sub(_respell, url)
    path, _, query = url.partition("?")
    if ";" in path:
        path = _PATH_SESSION.sub("", path)
    if not query:
        return path
    pairs = [
        pair
        for pair in query.replace("+", "%20").split("&")
        if pair and not _IGNORED_PARAMETER.match(pair)
    ]
    return f"{path}?{'&'.join(sorted(pairs))}" if pairs else path


def _respell(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in _EITHER_SPELLING else escape[0].upper()


def fingerprint(url: str) -> bytes:
    """The 64 bits under which the seen set knows a URL."""
    return xxh3_64_digest(canonical(url).encode())


@lru_cache(maxsize=4096)  # a page's links, its item and its log line all ask
def digest(url: str) -> bytes:
    """The URL's MD5, which items and logs show as its id."""
    return hashlib.md5(url.encode(), usedforsecurity=False).digest()


@_recent
def shown_id(url_digest: bytes) -> str | None:
    """A digest as items and logs spell it; None for the parent of a seed."""
    return binascii.b2a_base64(url_digest, newline=False).decode() if url_digest else None


def without_password(url: str) -> str:
    """The URL with any password masked, for messages. It may be a proxy's or Redis's."""
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=//).*@", "***@", url))
