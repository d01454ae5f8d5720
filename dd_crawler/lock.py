"""A lock that a crawl's workers share."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

from dd_crawler.errors import UserError
from dd_crawler.records import KeyValueStore

_LONGEST_POLL = 0.1
_RELEASE_TIMEOUT = 1


class Lock:
    """A key that holds its owner's token. It is renewed while held, and lapses if the owner dies.

    An owner that stalls for `seconds` may lose it to another, and then cannot disturb that one.
    """

    def __init__(self, kv: KeyValueStore, key: str, seconds: float = 5) -> None:
        self.lapsed = False  # after `held`: whether another may have had the lock meanwhile
        self._kv = kv
        self._key = key
        self._seconds = seconds
        self._token = secrets.token_bytes(12)

    @contextlib.asynccontextmanager
    async def held(self, *, wait: bool = True) -> AsyncIterator[bool]:
        """Says whether the lock was had, which it always is with `wait`."""
        poll = 0.005
        while not await self._take():
            if not wait:
                yield False
                return
            await asyncio.sleep(poll := min(poll * 2, _LONGEST_POLL))
        renewing = asyncio.create_task(self._keep_renewing())
        try:
            yield True
        except (Exception, asyncio.CancelledError):
            renewing.cancel()
            # Redis may be away, which must neither hold up a stop nor hide the first error.
            with contextlib.suppress(TimeoutError, UserError):
                async with asyncio.timeout(_RELEASE_TIMEOUT):
                    await self._expire(0)
            raise
        finally:
            renewing.cancel()
        await self._expire(0)

    async def _take(self) -> bool:
        return await self._kv.put_if_absent(self._key, self._token, self._seconds)

    async def _expire(self, seconds: float) -> bool:
        is_ours = await self._kv.expire_if(self._key, self._token, seconds)
        self.lapsed |= not is_ours
        return is_ours

    async def _keep_renewing(self) -> None:
        with contextlib.suppress(UserError):  # the owner meets it too, at the release
            while True:
                await asyncio.sleep(self._seconds / 3)
                if not await self._expire(self._seconds):
                    await self._take()  # after an outage it is usually free
