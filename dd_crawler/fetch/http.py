"""The HTTP client: one request, no redirects, within the limits on address, size and time."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import replace

from cachetools import LRUCache

from dd_crawler.fetch import failures, short_length
from dd_crawler.fetch.addresses import REFUSED, Resolver, is_allowed
from dd_crawler.fetch.connectivity import ConnectivityMonitor
from dd_crawler.fetch.cookies import Cookies
from dd_crawler.fetch.failures import no_answer, own_trouble
from dd_crawler.fetch.headers import as_text, read_headers
from dd_crawler.fetch.onion import (
    is_onion_address,
    is_proxy_page,
    says_tor_is_down,
)
from dd_crawler.fetch.request import Fetch
from dd_crawler.fetch.request_headers import RequestHeaders
from dd_crawler.fetch.routes import Routes, proxy_address
from dd_crawler.fetch.sender import PreparedRequest, Sender
from dd_crawler.fetch.transfer import Transfer
from dd_crawler.options.network import NetworkOptions
from dd_crawler.records import FetchError, Outcome, Reply
from dd_crawler.urls import host_of, is_onion, resolve, site_of

__all__ = ["Fetch", "HttpClient"]

_AUTHORITY = re.compile(r"(https?)://(?:[^/?#]*@)?(\[[^/\]]+\]|[^:/?#]+)(?::(\d*))?(?:[/?#]|$)")
_MOST_ADDRESSES = 4  # that one request tries
_CERTIFICATE_SIZE = 65536


class HttpClient:
    def __init__(self, options: NetworkOptions, default_headers: Mapping[str, str]) -> None:
        self.routes = Routes(options)
        self.cookies = Cookies()
        self.connectivity = ConnectivityMonitor()
        self._resolver = Resolver()
        self._sender = Sender(self._download_certificate)
        self._files = asyncio.Semaphore(self._sender.most_requests)
        self._large_bodies = asyncio.Lock()
        self._working_proxies: set[str] = set()
        extra = read_headers(options.headers_file) if options.headers_file else {}
        self.headers = RequestHeaders(default_headers, extra)
        self.obey(options)
        # Hosts whose pages only looked cut short, so that they are not all fetched twice.
        self._true_lengths: LRUCache[str, bool] = LRUCache(10_000)

    def obey(self, options: NetworkOptions) -> None:
        """A worker learns its crawl's user agent and limits only when it joins."""
        self.options = options
        self._sender.verify_certificates(options.download_verify_certificates)
        self.headers.set_user_agent(options.user_agent)

    @property
    def transfers(self) -> int:
        """How many bodies are coming in."""
        return self._sender.incoming.count

    @property
    def received(self) -> int:
        """The bytes of all bodies so far, counted as they arrive."""
        return self._sender.incoming.received

    async def addresses(self, host: str) -> list[str]:
        """A host's IP addresses, cached. A direct request connects to the first usable one.

        Raises FetchError("dns") if it has none, as an onion host never has.
        """
        try:
            return await self._resolver.addresses(host)
        except FetchError:
            if failures.is_out_of_files():
                raise self.connectivity.troubled(own_trouble(failures.NO_FILES)) from None
            self.connectivity.unanswered(host)
            raise

    async def fetch(self, request: Fetch) -> Reply:
        """Any reply, whatever its status. Raises FetchError, and nothing else, if there is none."""
        async with self._files:  # the time limit starts once there is room
            reply = await self._fetch(request)
            if reply.may_be_cut and request.method == "GET":
                return await self._read_past_length(request, reply)
            return reply

    async def _read_past_length(self, request: Fetch, first: Reply) -> Reply:
        """The longer page if its end tag proves it whole, and else the first, as a browser has."""
        headers = [*(request.headers or ()), ("Connection", "close")]
        try:
            again = await self._fetch(replace(request, headers=headers, ignores_length=True))
        except FetchError:
            return first
        if again.status != first.status:
            return first
        if short_length.has_end_tag(again.body):
            return again
        stated = [value for name, value in again.headers if name.lower() == b"content-length"]
        if stated[:1] == [b"%d" % len(again.body)]:
            self._true_lengths[host_of(request.url)] = True
            first.may_be_cut = False
        return first

    async def _fetch(self, request: Fetch) -> Reply:
        if not (parts := _AUTHORITY.match(request.url)):
            raise FetchError("bad_request")
        scheme, host, port = parts.groups()
        proxy = self.routes.proxy_for(request.url, request.proxy)
        try:
            keeps_cookies = request.uses_cookies and (
                self.options.cookies_enabled or self.cookies.has_session(request.url)
            )
            prepared = await self._prepare(request, host, proxy, keeps_cookies)
            transfer = await self._sender.send(prepared)
            try:
                if transfer.status and not proxy:
                    number = int(port or (443 if scheme == "https" else 80))
                    self.connectivity.answered(host, prepared.address, number)
                    if prepared.address is not prepared.addresses[0]:
                        self._resolver.prefer(host, prepared.address)
                if keeps_cookies and b"set-cookie" in transfer.values:
                    given = (v for name, v in transfer.headers if name.lower() == b"set-cookie")
                    self.cookies.store(request.url, map(as_text, given))
                body = await transfer.body(self._large_bodies)
                if proxy:
                    await self._refuse_proxys_page(proxy, transfer, body)
                reply = Reply(request.url, transfer.status, transfer.headers, body)
                reply.may_be_cut = transfer.lacks_end and (
                    transfer.saw_excess
                    or (
                        host_of(request.url) not in self._true_lengths
                        and short_length.looks_cut(body)
                    )
                )
                return reply
            finally:
                self._sender.release(transfer)
        except FetchError as error:
            raise await self.blame(error, host, proxy, is_tunnel=scheme == "https") from None
        except Exception as error:  # its message may quote a header or a proxy's password
            if isinstance(error, OSError):
                raise self.connectivity.troubled(own_trouble(failures.NO_FILES)) from None
            raise FetchError("bad_request") from None

    async def _prepare(
        self, request: Fetch, host: str, proxy: str | None, keeps_cookies: bool
    ) -> PreparedRequest:
        options = self.options
        to_onion = bool(proxy) and is_onion(request.url)
        seconds = request.timeout or (
            options.onion_timeout if to_onion else options.download_timeout
        )
        deadline = asyncio.get_running_loop().time() + seconds
        if proxy or not (addresses := self._resolver.known(host)):
            try:
                async with asyncio.timeout_at(deadline):
                    if proxy and not (to_onion or request.on_seed_host):
                        await self._check_host(host)
                    addresses = await self.addresses(proxy_address(proxy)[0] if proxy else host)
            except TimeoutError:
                raise no_answer("timeout") from None
        if not (proxy or request.on_seed_host):
            allowed = options.allowed_networks
            if not (addresses := [one for one in addresses if is_allowed(one, allowed)]):
                raise FetchError(REFUSED, outcome=Outcome.SKIPPED)
            seconds /= 4  # the site's other hosts wait while a request has yet to leave
        limit = options.download_maxsize if request.max_size is None else request.max_size
        cookies = self.cookies.header_for(request.url) if keeps_cookies else ""
        lines = self.headers.lines_for(request, host, cookies)
        addresses = addresses[:_MOST_ADDRESSES]
        return PreparedRequest(request, host, lines, proxy, addresses, limit, deadline, seconds)

    async def server_address(self, url: str, proxy: str | None, seed_host: str | None) -> str:
        """Behind a proxy, only names that are looked up anyway go to DNS, which leaves out onions
        and the seeds' hosts. A name then stands for its address."""
        host = host_of(url)
        proxy = self.routes.proxy_for(url, proxy)
        if proxy and is_onion(url):
            return site_of(url)
        if proxy and seed_host == host and not host.endswith(".localhost"):
            return host.strip("[]")
        try:
            return (self._resolver.known(host) or await self.addresses(host))[0]
        except FetchError:
            if not proxy:
                raise
            return host

    async def check_behind_proxy(self, url: str) -> None:
        """The proxy makes the connection, so only what the name means here can be judged."""
        await self._check_host(host_of(url))

    async def _check_host(self, host: str) -> None:
        try:
            addresses = await self._resolver.addresses(host)
        except FetchError:
            return  # a name that only the proxy can resolve is let through
        if not all(is_allowed(address, self.options.allowed_networks) for address in addresses):
            raise FetchError(REFUSED, outcome=Outcome.SKIPPED)

    async def _refuse_proxys_page(self, proxy: str, transfer: Transfer, body: bytes) -> None:
        status = transfer.status
        # A site can answer 407 too, so it is the proxy's word only until the proxy has worked.
        if status == 407 and proxy.startswith("http") and proxy not in self._working_proxies:
            raise own_trouble(failures.PROXY_LOGIN)
        self._working_proxies.add(proxy)
        names = ["X-Squid-Error"] * (b"x-squid-error" in transfer.values)
        if proxy.startswith("http") and is_proxy_page(status, names, body):
            if says_tor_is_down(body) and await self.connectivity.is_proxy_down(
                proxy, with_tor=True
            ):
                raise own_trouble(failures.PROXY_DOWN)
            raise no_answer("proxy")

    async def blame(
        self, error: FetchError, host: str, proxy: str | None, *, is_tunnel: bool = False
    ) -> FetchError:
        """The error to report for a request that failed: its site may not be at fault."""
        if not error.retry:
            return error
        if not proxy:
            self.connectivity.unanswered(host)
        elif error.reason not in failures.OWN_TROUBLES:
            onion_failed = error.reason == "proxy" and host.rstrip(".").endswith(".onion")
            # A refused tunnel comes with no page that would say why.
            with_tor = onion_failed and is_tunnel and proxy.startswith("http:")
            if await self.connectivity.is_proxy_down(proxy, with_tor=with_tor):
                error = own_trouble(failures.PROXY_DOWN)
            elif onion_failed and not is_onion_address(host):
                return FetchError("bad_onion_address")
        return self.connectivity.troubled(error, proxy)

    async def _download_certificate(self, prepared: PreparedRequest, url: str) -> bytes:
        """By the same route as the page, and with no more right to a private address."""
        if not (target := resolve(url)):
            return b""
        request = Fetch(
            target, proxy=prepared.proxy, max_size=_CERTIFICATE_SIZE, uses_cookies=False
        )
        request.is_for_certificate = True
        request.on_seed_host = prepared.request.on_seed_host and host_of(target) == prepared.host
        request.timeout = max(0.01, prepared.deadline - asyncio.get_running_loop().time())
        if (
            is_onion(prepared.request.url)
            and self.routes.proxy_for(target, prepared.proxy) != prepared.proxy
        ):
            return b""  # to fetch it directly would tell the site our address
        try:
            reply = await self._fetch(request)
        except FetchError as error:
            if error.retry:
                raise
            return b""
        return reply.body if reply.status == 200 else b""

    async def close(self) -> None:
        self.connectivity.close()
        self._sender.close()
