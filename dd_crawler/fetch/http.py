"""The HTTP client: one request, no redirects, within the limits on address, size and time."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from dd_crawler.fetch.addresses import REFUSED, Resolver, allowed_addresses
from dd_crawler.fetch.connections import AddressRefusedError, Departure, departure, open_session
from dd_crawler.fetch.cookies import Cookies
from dd_crawler.fetch.headers import may_be_credential, read_headers
from dd_crawler.fetch.onion import drop_onion_referrers, is_proxy_page
from dd_crawler.fetch.routes import Routes
from dd_crawler.fetch.uplink import Uplink
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError, Health, Outcome, Reply
from dd_crawler.urls import host_of, is_onion

_PAGE_TYPES = ("text/html", "application/xhtml+xml")
_ERROR_BODY = 256 * 1024


@dataclass(slots=True)
class Fetch:
    """One request."""

    url: str
    method: str = "GET"
    headers: list[tuple[str, str]] | None = None
    body: bytes | None = None
    on_seed_host: bool = False  # so its address may be non-public, and it gets the user's headers
    proxy: str | None = None
    pages_only: bool = False  # drop anything but HTML at its headers
    max_size: int | None = None
    truncates: bool = False  # keep the start of a body that is too large
    timeout: float | None = None
    uses_cookies: bool = True
    on_sent: Callable[[], None] | None = None


class HttpClient:
    def __init__(self, options: NetworkOptions, default_headers: Mapping[str, str]) -> None:
        self.routes = Routes(options)
        self.cookies = Cookies()
        self.uplink = Uplink()
        self._resolver = Resolver()
        self.transfers = 0  # bodies that are coming in
        extra = read_headers(options.headers_file) if options.headers_file else {}
        self._given_headers = default_headers, extra
        self.obey(options)
        self._has_credentials = any(map(may_be_credential, extra))
        self._secure_hosts: set[str] = set()
        self._sessions: dict[tuple[bool, str], aiohttp.ClientSession] = {}

    def obey(self, options: NetworkOptions) -> None:
        """A worker learns its crawl's user agent and limits only when it joins."""
        self.options = options
        default_headers, extra = self._given_headers
        self._public_headers = CIMultiDict({"User-Agent": options.user_agent})
        self._public_headers.update(default_headers)
        self._public_headers.update({k: v for k, v in extra.items() if not may_be_credential(k)})
        self._seed_headers = self._public_headers.copy()
        self._seed_headers.update(extra)

    def default_headers(self, url: str, *, on_seed_host: bool) -> CIMultiDict[str]:
        is_trusted = on_seed_host and self._is_trusted(url)
        return (self._seed_headers if is_trusted else self._public_headers).copy()

    async def addresses(self, host: str) -> list[str]:
        """A host's IP addresses, cached. A direct request connects to the first usable one.

        Raises FetchError("dns") if it has none, as an onion host never has.
        """
        return await self._resolver.addresses(host)

    async def fetch(self, request: Fetch) -> Reply:
        """Any reply, whatever its status. Raises FetchError, and nothing else, if there is none."""
        proxy = self.routes.proxy_for(request.url, request.proxy)
        to_onion = bool(proxy) and is_onion(request.url)
        limit = self.options.onion_timeout if to_onion else self.options.download_timeout
        leaving = Departure(request.on_sent)
        departure.set(leaving)
        try:
            async with asyncio.timeout(request.timeout or limit):
                if proxy and not (to_onion or request.on_seed_host):
                    await self.check_behind_proxy(request.url)
                try:
                    return await self._exchange(request, proxy)
                except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                    # A kept-alive connection may be closed just as it is used again.
                    stale = leaving.reused_connection and request.method == "GET"
                    if not stale or isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    return await self._exchange(request, proxy)
        except FetchError:
            raise
        except Exception as error:
            raise _explain(error) from None

    async def check_behind_proxy(self, url: str) -> None:
        """The proxy makes the connection, so only what the name means here can be judged."""
        try:
            await allowed_addresses(host_of(url), self.options.allowed_networks)
        except FetchError as error:
            if error.reason == REFUSED:  # a name that only the proxy can resolve is let through
                raise

    async def _exchange(self, request: Fetch, proxy: str | None) -> Reply:
        socks = proxy if proxy and proxy.startswith("socks") else ""
        kind = not (proxy or request.on_seed_host), socks
        if kind not in self._sessions:
            self._sessions[kind] = open_session(self.options, guarded=kind[0], socks=socks)
        keeps_cookies = request.uses_cookies and (
            self.options.cookies_enabled or self.cookies.has_session(request.url)
        )
        async with self._sessions[kind].request(
            request.method,
            URL(request.url, encoded=True),
            headers=self._headers(request, keeps_cookies),
            data=request.body or None,
            allow_redirects=False,
            proxy=None if socks else proxy,
        ) as response:
            if not proxy and (peer := departure.get().peer):
                self.uplink.answered(host_of(request.url), *peer)
            if keeps_cookies and "Set-Cookie" in response.headers:
                self.cookies.store(request.url, response.headers.getall("Set-Cookie"))
            self.transfers += 1
            try:
                body = await self._read(request, response)
            finally:
                self.transfers -= 1
            if proxy and not socks and is_proxy_page(response.status, response.headers, body):
                raise FetchError("proxy", retry=True, health=Health.DOWN)
            return Reply(request.url, response.status, list(response.raw_headers), body)

    def _is_trusted(self, url: str) -> bool:
        """The user's keys go to a seed's host, but not in the clear once it has had https."""
        if not self._has_credentials:
            return False
        if url.startswith("https"):
            self._secure_hosts.add(host_of(url))
            return True
        return host_of(url) not in self._secure_hosts

    def _headers(self, request: Fetch, keeps_cookies: bool) -> CIMultiDict[str]:
        headers = self.default_headers(request.url, on_seed_host=request.on_seed_host)
        if request.headers:
            headers.update(request.headers)
        if "Referer" in headers or "Origin" in headers:
            drop_onion_referrers(headers, request.url)
        if keeps_cookies and (cookies := self.cookies.header_for(request.url)):
            given = headers.get("Cookie")
            headers["Cookie"] = f"{given}; {cookies}" if given else cookies
        return headers

    async def _read(self, request: Fetch, response: aiohttp.ClientResponse) -> bytes:
        status = response.status
        limit = self.options.download_maxsize if request.max_size is None else request.max_size
        truncates, sniffs = request.truncates, False
        if status >= 300:
            limit, truncates = _ERROR_BODY, True
        elif request.pages_only:
            kind = response.headers.get("Content-Type", "").lstrip().lower()
            sniffs = not kind
            if kind and not kind.startswith(_PAGE_TYPES):
                raise _unwanted("not_a_page", status)
        if limit and not truncates and (response.content_length or 0) > limit:
            raise _unwanted("too_large", status)
        chunks, size = [], 0
        while not response.content.at_eof():
            chunks.append(await response.content.readany())  # aiohttp inflates a piece at a time
            size += len(chunks[-1])
            if sniffs and not chunks[0].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                raise _unwanted("not_a_page", status)
            if limit and size > limit:
                if not truncates:
                    raise _unwanted("too_large", status)
                return b"".join(chunks)[:limit]
        if error := response.content.exception():
            raise error
        return b"".join(chunks)

    async def close(self) -> None:
        self.uplink.close()
        for session in self._sessions.values():
            await session.close()
        self._sessions.clear()


def _unwanted(reason: str, status: int) -> FetchError:
    return FetchError(reason, outcome=Outcome.SKIPPED, health=Health.WELL, status=status)


def _explain(error: Exception) -> FetchError:
    """Only a reason is kept: a library's message may quote a header or a proxy's password."""
    if isinstance(error, aiohttp.ClientConnectorError):
        if isinstance(error.__cause__, AddressRefusedError):
            return FetchError(REFUSED, outcome=Outcome.SKIPPED)
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return FetchError("bad_certificate")
    if type(error).__module__.startswith(("aiohttp_socks", "python_socks")):
        return FetchError("proxy", retry=True, health=Health.DOWN)
    for kind, reason, health in (
        (TimeoutError, "timeout", Health.DOWN),
        (aiohttp.ClientConnectorDNSError, "dns", Health.DOWN),
        (aiohttp.ClientSSLError, "tls", Health.DOWN),
        ((aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError), "proxy", Health.DOWN),
        (aiohttp.ClientConnectorError, "cannot_connect", Health.DOWN),
        ((aiohttp.ClientPayloadError, aiohttp.ClientResponseError), "broken_reply", Health.UNKNOWN),
        ((aiohttp.ClientConnectionError, OSError), "connection_lost", Health.DOWN),
    ):
        if isinstance(error, kind):
            return FetchError(reason, retry=True, health=health)
    return FetchError("bad_request" if isinstance(error, ValueError) else "broken_reply")
