"""The unique-URL store's gRPC server, on Redis."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import Any

from redis.exceptions import RedisError

from dd_crawler.errors import UserError
from dd_crawler.frontier.connection import Connection
from dd_crawler.url_store.protocol import LARGEST_BATCH, SERVICE, methods, read_pem
from dd_crawler.urls import canonical, resolve

# isort: split
import grpc  # after `protocol`, which sets it up

_PREFIX = "dd-url-store:1:"  # with the format's version
_STEP = 500  # entries in one round trip, so that a large batch holds no other call up
_SERVER = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 32 * 2**20)]


class _DepthStore:
    """Sorted sets, small enough for Redis to pack, from a URL's 128-bit hash to its depth."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def get(self, requests: Sequence[Any]) -> list[dict[str, Any]]:
        depths = await self._run([("ZSCORE", *_key_and_member(request)) for request in requests])
        return [{"depth": int(depth or 0), "exists": depth is not None} for depth in depths]

    async def save(self, requests: Sequence[Any]) -> None:
        if any(request.depth < 0 for request in requests):
            raise ValueError("A depth is negative: give 0 or more")
        places = [(*_key_and_member(request), request.depth) for request in requests]
        await self._run([("ZADD", key, "GT", depth, member) for key, member, depth in places])

    async def _run(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        async def send() -> list[Any]:
            results = []
            for start in range(0, len(commands), _STEP):
                pipeline = self._connection.client.pipeline(transaction=False)
                for command in commands[start : start + _STEP]:
                    pipeline.execute_command(*command)
                results += await pipeline.execute()
            return results

        return await self._connection.ask(send)


def _key_and_member(request: Any) -> tuple[str, bytes]:
    url = resolve(request.url)
    if not url:
        raise ValueError(f"{request.url[:80]!r} is not an absolute http(s) URL")
    digest = hashlib.blake2b(f"{canonical(url)}\n{request.scope}".encode(), digest_size=16).digest()
    return _PREFIX + digest[:2].hex(), digest[2:]


def _handler(store: _DepthStore, name: str) -> Any:
    request_class, reply_class = methods()[name]

    async def handle(message: Any, call: Any) -> Any:
        requests = message.requests if name.endswith("Batch") else [message]
        try:
            if len(requests) > LARGEST_BATCH:
                raise ValueError(f"The batch is too large: send at most {LARGEST_BATCH} entries")
            if name.startswith("Save"):
                await store.save(requests)
                return reply_class()
            replies = await store.get(requests)
            return reply_class(replies=replies) if name == "GetBatch" else reply_class(**replies[0])
        except ValueError as error:
            await call.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except (UserError, RedisError) as error:
            await call.abort(grpc.StatusCode.UNAVAILABLE, str(error))

    return grpc.unary_unary_rpc_method_handler(
        handle, request_class.FromString, reply_class.SerializeToString
    )


def credentials_from(cert: str | None, key: str | None, client_ca: str | None) -> Any:
    """None for no TLS. The key may be in the certificate's file."""
    if not cert:
        if key or client_ca:
            raise UserError("TLS needs the server's certificate: add --cert FILE")
        return None
    pair: Any = read_pem(key or cert, "PRIVATE KEY"), read_pem(cert, "CERTIFICATE")
    authority = read_pem(client_ca, "CERTIFICATE")
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))


async def serve(
    connection: Connection, host: str, port: int, credentials: Any, stop: asyncio.Event
) -> None:
    store, server = _DepthStore(connection), grpc.aio.server(options=_SERVER)
    handlers = {name: _handler(store, name) for name in methods()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
    host = f"[{host.strip('[]')}]" if ":" in host else host
    address = f"{host}:{port}"
    try:
        port = (
            server.add_secure_port(address, credentials)
            if credentials
            else server.add_insecure_port(address)
        )
    except RuntimeError:
        fix = ", and check that the key belongs to the certificate" if credentials else ""
        raise UserError(
            f"Cannot listen on {address}: choose another --host or --port{fix}"
        ) from None
    await server.start()
    try:
        print(f"The URL store is at GRPC_ADDR={host}:{port}", flush=True)
        await stop.wait()
    finally:
        await server.stop(grace=2)
