"""Which headers a request gets: the defaults, its own, and the user's keys where they may go."""

from collections.abc import Mapping
from functools import lru_cache

from multidict import CIMultiDict

from dd_crawler.fetch import codings
from dd_crawler.fetch.headers import header_lines, may_be_credential
from dd_crawler.fetch.onion import drop_onion_referrers
from dd_crawler.fetch.request import Fetch
from dd_crawler.urls import host_of

_HEADER_SETS = 256  # that are kept ready: most requests to a host have the same


class RequestHeaders:
    def __init__(self, defaults: Mapping[str, str], extra: Mapping[str, str]) -> None:
        """`extra` are those of the user's file, which may hold keys."""
        self._defaults, self._extra = defaults, extra
        self._has_credentials = any(map(may_be_credential, extra))
        self._secure_hosts: set[str] = set()
        self._lines = lru_cache(_HEADER_SETS)(self._make_lines)

    def set_user_agent(self, user_agent: str) -> None:
        self._public = CIMultiDict({"User-Agent": user_agent})
        self._public.update(self._defaults)
        self._public.update({k: v for k, v in self._extra.items() if not may_be_credential(k)})
        self._with_keys = self._public.copy()
        self._with_keys.update(self._extra)
        self._lines.cache_clear()

    def defaults_for(self, url: str, *, on_seed_host: bool) -> CIMultiDict[str]:
        """They are shared, so copy them before any change."""
        is_trusted = on_seed_host and self._has_credentials and self._is_trusted(url)
        return self._with_keys if is_trusted else self._public

    def lines_for(self, request: Fetch, host: str, cookies: str) -> list[bytes]:
        gets_keys = self._has_credentials and request.on_seed_host
        is_trusted = gets_keys and not request.is_for_certificate and self._is_trusted(request.url)
        given = tuple(request.headers or ())
        return self._lines(host, is_trusted, given, cookies, bool(request.body))

    def _is_trusted(self, url: str) -> bool:
        """The user's keys go to a seed's host, but not in the clear once it has had https."""
        if url.startswith("https"):
            self._secure_hosts.add(host_of(url))
            return True
        return host_of(url) not in self._secure_hosts

    def _make_lines(
        self,
        host: str,
        is_trusted: bool,
        given: tuple[tuple[str, str], ...],
        cookies: str,
        has_body: bool,
    ) -> list[bytes]:
        headers = (self._with_keys if is_trusted else self._public).copy()
        headers.update(given)
        headers.setdefault("Accept-Encoding", codings.ACCEPTED)
        if has_body:
            headers.setdefault("Content-Type", "application/octet-stream")
        drop_onion_referrers(headers, f"http://{host}/")
        if cookies:
            own = headers.get("Cookie")
            headers["Cookie"] = f"{own}; {cookies}" if own else cookies
        return header_lines(headers)
