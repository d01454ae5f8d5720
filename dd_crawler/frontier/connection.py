"""The connection to Redis: a single server, a cluster, or a primary behind sentinels."""

import asyncio
import contextlib
import itertools
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Self, TypeVar

from redis import asyncio as aioredis
from redis import exceptions
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from dd_crawler.errors import RedisUnusableError, UserError
from dd_crawler.frontier.clients import client_for, describe, params_of
from dd_crawler.frontier.private_server import PrivateServer
from dd_crawler.frontier.scripts import HARMLESS_TO_REPEAT, commands, load
from dd_crawler.options.redis import PRIVATE_REDIS, RedisOptions
from dd_crawler.urls import without_password

logger = logging.getLogger(__name__)
T = TypeVar("T")

_START_TIMEOUT = 4
_REMINDER_INTERVAL = 60
_RETRY_INTERVAL = 0.25
_MOST_AT_ONCE = 64  # requests, each of which takes a connection
_DENIAL = re.compile(r"(?:has no permissions? to|executing the script can't) .*?(?= script:|$)")
_PASSING_ERRORS = ("BUSY", "MISCONF", "NOREPLICAS", "UNBLOCKED")
_CLUSTER_CHANGES = (exceptions.ClusterError, exceptions.TryAgainError)
_OUTAGES = (
    exceptions.ConnectionError,  # which includes a server that is still loading
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.RedisClusterException,
    *_CLUSTER_CHANGES,
    OSError,
)


def is_named(options: RedisOptions) -> bool:
    """Whether the user named a server, as opposed to leaving it to a private one."""
    return options != RedisOptions(
        redis_maxmemory_mb=options.redis_maxmemory_mb,
        redis_partitions=options.redis_partitions,
        redis_start_urls_key=options.redis_start_urls_key,
    )


class Connection:
    """A Redis client that has answered once. A `patient` one then waits out any outage."""

    def __init__(
        self, options: RedisOptions, params: dict[str, Any], private: PrivateServer | None
    ) -> None:
        self.client = client_for(options, params)
        self.where = describe(options, params)
        self.waits_out_outages = False
        self.primaries = 0  # of a cluster
        self.back_since = 0.0  # time.monotonic at the end of the last outage
        self._private = private
        self._warned_at: float | None = None
        self.stopped_by: str | None = None
        # redis-py raises a ConnectionError when its pool is used up, so requests queue here.
        self._at_once = asyncio.Semaphore(min(_MOST_AT_ONCE, params["max_connections"]))
        self._free_receipts: list[str] = []  # each serves one call at a time
        self._serials = itertools.count(1)

    @classmethod
    async def open(cls, options: RedisOptions) -> Self:
        private = None
        if not is_named(options):
            private = PrivateServer(Path(PRIVATE_REDIS), options.redis_maxmemory_mb)
        try:
            if private:
                params: dict[str, Any] = {"unix_socket_path": await private.join()}
            else:
                params = params_of(options)
            params = {"socket_timeout": 10, "socket_connect_timeout": 3, **params}
            params.setdefault("max_connections", 4096)
            # Retries are ours, and replies are binary.
            params |= {"retry": Retry(NoBackoff(), 0), "decode_responses": False, "protocol": 2}
            connection = cls(options, params, private)
        except (ValueError, TypeError) as error:
            problem = without_password(str(error))
            raise UserError(f"Check REDIS_URL and REDIS_PARAMS: {problem}") from None
        try:
            async with asyncio.timeout(_START_TIMEOUT):
                await connection._check_server(params)
        except BaseException as error:
            await connection.close()
            if isinstance(error, (*_OUTAGES, exceptions.RedisError)):
                raise connection._refusal(error) or connection._unreachable(error) from None
            raise
        return connection

    async def _check_server(self, params: dict[str, Any]) -> None:
        try:
            info = await self.client.info()
        except exceptions.NoPermissionError:  # INFO is @dangerous, and anyone may say HELLO
            reply = await self.client.execute_command("HELLO", 2)
            hello = dict(zip(reply[::2], reply[1::2], strict=True))
            is_cluster = hello[b"mode"] == b"cluster"
            info = {"redis_version": hello[b"version"].decode(), "cluster_enabled": is_cluster}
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
        tries = 0
        while True:
            if self.stopped_by:
                raise RedisUnusableError(self.stopped_by)
            try:
                async with self._at_once:
                    answer = await _heeding_cancellation(request)
            except (*_OUTAGES, exceptions.ResponseError) as error:
                tries += 1
                try:
                    await self._recover(error, tries)
                except UserError as problem:
                    if not self.waits_out_outages:
                        raise problem from None
                    # A page that met this error must not be written off when Redis is mended.
                    self.stopped_by = str(problem)
            else:
                if self._warned_at is not None:
                    logger.warning("Redis is back: carrying on")
                    self._warned_at, self.back_since = None, time.monotonic()
                return answer

    async def _recover(self, error: Exception, tries: int) -> None:
        """Return when the request is worth another try, and otherwise raise."""
        if refusal := self._refusal(error):
            raise refusal
        if not (isinstance(error, _OUTAGES) or str(error).startswith(_PASSING_ERRORS)):
            raise error
        if self.waits_out_outages:
            self._warn(error)
        elif tries >= self._most_tries(error):
            raise self._unreachable(error)
        if self._private:
            await self._private.ensure_running()
        await asyncio.sleep(_RETRY_INTERVAL)

    def _most_tries(self, error: Exception) -> int:
        """For a command: enough for a slot to move, or to replace a connection that broke."""
        if isinstance(error, _CLUSTER_CHANGES):
            return 40
        return 3 if isinstance(error, exceptions.ConnectionError) else 1

    def _refusal(self, error: BaseException) -> UserError | None:
        """The error in the user's terms, if waiting will not mend it."""
        text = str(error).rstrip(".")
        if text.startswith("CRAWLGONE"):
            return UserError(
                f"The crawl is gone from Redis at {self.where}, which was emptied or "
                "reset: start it again from its seeds, on a Redis that persists its data"
            )
        if denial := _DENIAL.search(text):
            return self._forbidden(f"the user {denial[0]}")
        if text.startswith("MISCONF") and self._private:
            return self._private.cannot_write(text.rpartition(": ")[2])
        return None

    def _forbidden(self, cause: str) -> UserError:
        return UserError(
            f"A permission is missing in Redis at {self.where} ({cause}): give its user "
            "+@all -@dangerous, on the keys ~dd:* and ~*:start_urls"
        )

    async def check_permissions(self, key: str) -> None:
        """Redis does not undo a script that it stops at a forbidden command, so ask beforehand."""
        if not self._private and (names := await self.script("forbidden", key, *commands())):
            raise self._forbidden(f"it may not run {b', '.join(names).decode()}")

    def _warn(self, error: BaseException) -> None:
        now = time.monotonic()
        if self._warned_at is None or now - self._warned_at > _REMINDER_INTERVAL:
            self._warned_at = now
            awaited = "can write to its disk" if str(error).startswith("MISCONF") else "answers"
            logger.warning("Paused until Redis at %s %s again (%s)", self.where, awaited, error)

    async def script(self, name: str, key: str, *argv: Any, when_full: bool = True) -> Any:
        """Run lua/`name`.lua. It takes effect once, however often the request has to be sent.

        Unless `when_full`, Redis at maxmemory raises OutOfMemoryError.
        """
        sha, source = load(name, when_full)
        tag = key[: key.find("}") + 1] or f"dd:{{{key}}}"  # keys that start so share its slot
        # Scripts use keys that they cannot declare, which is safe only while all of a slot's keys
        # are on one node. While a slot moves, a cluster refuses any call with several keys of which
        # one is missing. So each call declares a key that never exists.
        keys = [key, f"{tag}:absent"]
        receipt = None
        if name not in HARMLESS_TO_REPEAT:
            receipt = self._free_receipts.pop() if self._free_receipts else secrets.token_hex(8)
            keys.append(f"{tag}:receipt:{receipt}")
            argv = (*argv, next(self._serials))

        async def request() -> Any:
            try:
                return await self.client.execute_command("EVALSHA", sha, len(keys), *keys, *argv)
            except exceptions.NoScriptError:
                return await self.client.execute_command("EVAL", source, len(keys), *keys, *argv)

        try:
            return await self.ask(request)
        finally:
            if receipt:
                self._free_receipts.append(receipt)

    async def read(self, *command: Any) -> Any:
        return await self.ask(lambda: self.client.execute_command(*command))

    async def write(self, command: str, key: str, *arguments: Any) -> Any:
        """One command on one key, harmless to repeat, which goes through even at maxmemory."""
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
