"""The connection to Redis: a single server, a cluster, or a primary behind sentinels."""

import asyncio
import contextlib
import hashlib
import logging
import re
import time
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from redis import asyncio as aioredis
from redis import exceptions
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from dd_crawler.errors import UserError
from dd_crawler.frontier.private_server import PrivateServer
from dd_crawler.options.redis import RedisOptions
from dd_crawler.urls import without_password

logger = logging.getLogger(__name__)
T = TypeVar("T")

_LUA = Path(__file__).with_name("lua")
_START_TIMEOUT = 4
_REMINDER_INTERVAL = 60
_OUTAGES = (
    exceptions.ConnectionError,  # which includes a server that is still loading
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    exceptions.TryAgainError,
    OSError,
)


@cache
def _script(name: str, when_full: bool) -> tuple[str, str]:
    """A script's SHA-1 and source, with its `--include` line replaced by those libraries."""

    def libraries(line: re.Match[str]) -> str:
        return "".join((_LUA / "lib" / f"{part}.lua").read_text() for part in line[1].split())

    source = re.sub(r"(?m)^--include (.*)", libraries, (_LUA / f"{name}.lua").read_text())
    source = f"#!lua{' flags=allow-oom' if when_full else ''}\n{source}"
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest(), source


def is_named(options: RedisOptions) -> bool:
    """Whether the user named a server, as opposed to leaving it to a private one."""
    return options != RedisOptions(
        redis_partitions=options.redis_partitions, redis_start_urls_key=options.redis_start_urls_key
    )


class Connection:
    """A Redis client that has answered once. A `patient` one then waits out any outage."""

    def __init__(self, client: Any, where: str, private: PrivateServer | None) -> None:
        self.client = client
        self.where = where
        self.patient = False
        self.primaries = 0  # of a cluster
        self.back_since = 0.0  # time.monotonic at the end of the last outage
        self._private = private
        self._warned_at: float | None = None

    @classmethod
    async def open(cls, options: RedisOptions) -> Self:
        private = None if is_named(options) else PrivateServer(Path(".dd-crawler"))
        try:
            if private:
                params: dict[str, Any] = {"unix_socket_path": await private.join()}
            else:
                params = _params(options)
            params = {"socket_timeout": 10, "socket_connect_timeout": 3, **params}
            # Retries are ours, and replies are binary.
            params |= {"retry": Retry(NoBackoff(), 0), "decode_responses": False, "protocol": 2}
            connection = cls(_client(options, params), _describe(options, params), private)
        except (ValueError, TypeError) as error:
            problem = without_password(str(error))
            raise UserError(f"Check REDIS_URL and REDIS_PARAMS: {problem}") from None
        try:
            async with asyncio.timeout(_START_TIMEOUT):
                await connection._check_server(params)
        except BaseException as error:
            await connection.close()
            if isinstance(error, (*_OUTAGES, exceptions.RedisError)):
                raise connection._unreachable(error) from None
            raise
        return connection

    async def _check_server(self, params: dict[str, Any]) -> None:
        info = await self.client.info()
        if int(str(info["redis_version"]).partition(".")[0]) < 7:
            raise UserError(f"Redis at {self.where} is {info['redis_version']}: use 7.0 or later")
        policy = info.get("maxmemory_policy", "")
        if policy.startswith("allkeys") and info.get("maxmemory"):
            raise UserError(
                f"Redis at {self.where} may evict the crawl's keys under its policy {policy}: "
                "set maxmemory-policy to noeviction"
            )
        if info.get("cluster_enabled"):
            await self.client.aclose()
            self.client = aioredis.RedisCluster(**{k: v for k, v in params.items() if k != "db"})
            await self.client.initialize()
            self.primaries = len(self.client.get_primaries())

    def _unreachable(self, error: BaseException) -> UserError:
        cause = without_password(str(error)).rstrip(".") or "no answer"
        return UserError(
            f"Cannot use Redis at {self.where} ({cause}): start it, or check the REDIS_ settings"
        )

    async def ask(self, request: Callable[[], Awaitable[T]]) -> T:
        """Make a request that is harmless to repeat."""
        while True:
            try:
                answer = await _heeding_cancellation(request)
            except (*_OUTAGES, exceptions.ResponseError) as error:
                if str(error).startswith("CRAWLGONE"):
                    raise UserError(
                        f"The crawl is gone from Redis at {self.where}, which was emptied or "
                        "reset: start it again from its seeds, on a Redis that persists its data"
                    ) from None
                if not (isinstance(error, _OUTAGES) or str(error).startswith(("BUSY", "MISCONF"))):
                    raise
                if not self.patient:
                    raise self._unreachable(error) from None
                self._warn(error)
                await asyncio.sleep(0.25)
            else:
                if self._warned_at is not None:
                    logger.warning("Redis is back: carrying on")
                    self._warned_at, self.back_since = None, time.monotonic()
                return answer

    def _warn(self, error: BaseException) -> None:
        now = time.monotonic()
        if self._warned_at is None or now - self._warned_at > _REMINDER_INTERVAL:
            self._warned_at = now
            logger.warning("Paused until Redis at %s answers again (%s)", self.where, error)

    async def script(self, name: str, key: str, *argv: Any, when_full: bool = True) -> Any:
        """Run lua/`name`.lua. Unless `when_full`, Redis at maxmemory raises OutOfMemoryError."""
        sha, source = _script(name, when_full)

        async def request() -> Any:
            try:
                return await self.client.execute_command("EVALSHA", sha, 1, key, *argv)
            except exceptions.NoScriptError:
                return await self.client.execute_command("EVAL", source, 1, key, *argv)

        return await self.ask(request)

    async def read(self, *command: Any) -> Any:
        return await self.ask(lambda: self.client.execute_command(*command))

    async def write(self, command: str, key: str, *arguments: Any) -> Any:
        """One command on one key, which goes through even at maxmemory."""
        try:  # a script would take many times as long over a large value
            return await self.ask(lambda: self.client.execute_command(command, key, *arguments))
        except exceptions.OutOfMemoryError:
            return await self.script("command", key, command, *arguments)

    async def close(self) -> None:
        with contextlib.suppress(*_OUTAGES):
            await self.client.aclose()
        if self._private:
            await self._private.leave()


async def _heeding_cancellation(request: Callable[[], Awaitable[T]]) -> T:
    """redis-py sends under asyncio.wait_for, which in Python 3.11 can swallow a cancellation."""
    task = asyncio.current_task()
    assert task
    earlier = task.cancelling()
    try:
        return await request()
    finally:
        if task.cancelling() > earlier:
            raise asyncio.CancelledError


def _params(options: RedisOptions) -> dict[str, Any]:
    """As in scrapy-redis, the URL overrides the single settings, and they REDIS_PARAMS."""
    params = dict(options.redis_params)
    for obsolete in ("redis_cls", "retry_on_timeout"):
        params.pop(obsolete, None)
    named = {"host": options.redis_host, "port": options.redis_port}
    params |= {name: value for name, value in named.items() if value}
    if options.redis_db >= 0:
        params["db"] = options.redis_db
    if url := options.redis_url or params.pop("url", ""):
        params |= parse_url(url)
        if params.pop("connection_class", None) is aioredis.SSLConnection:
            params["ssl"] = True
        if "path" in params:
            params["unix_socket_path"] = params.pop("path")
    return params


def _client(options: RedisOptions, params: dict[str, Any]) -> Any:
    if not options.redis_sentinels:
        return aioredis.Redis(**{"max_connections": 4096, **params})
    addresses = [address.rpartition(":") for address in options.redis_sentinels]
    sentinel = aioredis.Sentinel(
        [(host, int(port)) for host, _, port in addresses],
        sentinel_kwargs={
            "socket_timeout": 1,
            "retry": params["retry"],
            **options.redis_sentinel_params,
        },
        **{name: value for name, value in params.items() if name not in ("host", "port")},
    )
    return sentinel.master_for(options.redis_sentinel_service, max_connections=4096)


def _describe(options: RedisOptions, params: dict[str, Any]) -> str:
    if options.redis_sentinels:
        return f"{options.redis_sentinel_service} of {', '.join(options.redis_sentinels)}"
    address = f"{params.get('host', 'localhost')}:{params.get('port', 6379)}"
    return str(params.get("unix_socket_path", address))
