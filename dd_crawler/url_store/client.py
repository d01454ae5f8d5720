"""A worker's calls to the store. A call that fails raises UserError; none guesses."""

import asyncio
import logging
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from dd_crawler.errors import UserError
from dd_crawler.url_store.options import UrlStoreOptions
from dd_crawler.url_store.protocol import SERVICE, methods, read_pem

# isort: split
import grpc  # after `protocol`, which sets it up

logger = logging.getLogger(__name__)
_BATCH = 500  # of URLs at their usual limit, this stays under gRPC's 4 MB
_CALL_TIMEOUT = 15
_TRANSIENT = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
)
_CHANNEL = [
    ("grpc.enable_http_proxy", 0),  # the environment's proxies are for crawled sites
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
UNKNOWN = -1


class Client:
    def __init__(self, options: UrlStoreOptions) -> None:
        self._options = options
        self._is_down = False
        self._pending: list[tuple[str, str, asyncio.Future[int]]] = []
        self._sender: asyncio.Task[None] | None = None
        authority = read_pem(options.grpc_ca_file, "CERTIFICATE")
        certificate = read_pem(options.grpc_cert_file or options.grpc_key_file, "CERTIFICATE")
        key = read_pem(options.grpc_key_file or options.grpc_cert_file, "PRIVATE KEY")
        if options.grpc_tls or authority or certificate:
            credentials = grpc.ssl_channel_credentials(authority, key, certificate)
            self._channel = grpc.aio.secure_channel(options.grpc_addr, credentials, _CHANNEL)
        else:
            self._channel = grpc.aio.insecure_channel(options.grpc_addr, _CHANNEL)

    def depth_of(self, url: str, scope: str) -> asyncio.Future[int]:
        """The depth to which a URL is covered, or UNKNOWN. Lookups are batched."""
        answer: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._pending.append((url, scope, answer))
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_pending())
        return answer

    async def _send_pending(self) -> None:
        while batch := self._pending[:_BATCH]:
            try:
                asked = [{"url": url, "scope": scope} for url, scope, _ in batch]
                replies = (await self._call("GetBatch", asked)).replies
                if len(replies) != len(batch):
                    raise self._failure("its reply does not fit the request")
            except UserError as error:
                for *_, answer in self._pending:
                    if not answer.done():
                        answer.set_exception(error)
                self._pending.clear()
                return
            del self._pending[: len(batch)]
            for (*_, answer), reply in zip(batch, replies, strict=True):
                if not answer.done():
                    answer.set_result(reply.depth if reply.exists else UNKNOWN)

    async def save(self, entries: Iterable[tuple[str, str, int]]) -> None:
        """Each entry is a URL, a scope and a depth."""
        rest = ({"url": url, "scope": scope, "depth": depth} for url, scope, depth in entries)
        while batch := list(islice(rest, _BATCH)):
            await self._call("SaveBatch", batch)

    async def _call(self, name: str, requests: list[Any]) -> Any:
        request, reply = methods()[name]
        method: Any = self._channel.unary_unary(
            f"/{SERVICE}/{name}", request.SerializeToString, reply.FromString
        )
        address, timeout = self._options.grpc_addr, self._options.grpc_timeout
        deadline = time.monotonic() + timeout
        while True:
            try:
                answer = await method(
                    request(requests=requests), timeout=min(timeout, _CALL_TIMEOUT)
                )
            except grpc.aio.AioRpcError as error:
                cause = " ".join((error.details() or error.code().name).split())
                cause = cause.rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
                if error.code() not in _TRANSIENT or time.monotonic() > deadline:
                    raise self._failure(cause) from None
                if not self._is_down:
                    self._is_down = True
                    logger.warning(
                        "Waiting up to %g s for the URL store at %s (%s)", timeout, address, cause
                    )
                await asyncio.sleep(0.2)
            else:
                if self._is_down:
                    self._is_down = False
                    logger.warning("The URL store is back: carrying on")
                return answer

    def _failure(self, cause: str) -> UserError:
        return UserError(
            f"Cannot use the URL store at {self._options.grpc_addr} ({cause}): start it with "
            "`dd-crawler url_store`, or check the GRPC_ settings; the same command resumes"
        )

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
        await self._channel.close()
