"""Work that is done once, while others who want its result wait."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from weakref import WeakValueDictionary

from dd_crawler.lock import Lock
from dd_crawler.records import KeyValueStore

# Gives the value, and its lifetime in seconds or None.
Make = Callable[[], Awaitable[tuple[bytes, float | None]]]

_local_locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def local_lock(*key: Hashable) -> asyncio.Lock:
    """This process's lock for a key. It takes memory only while it is held or awaited."""
    return _local_locks.setdefault(key, asyncio.Lock())


async def once(kv: KeyValueStore, key: str, make: Make) -> bytes:
    """The value of that key, made first if there is none. If `make` raises, another may try."""
    async with local_lock(id(kv), key):  # so that one task in each worker asks Redis
        poll = 0.01
        while (stored := await kv.get(key)) is None:
            async with Lock(kv, f"lock:{key}").held(wait=False) as is_ours:
                if is_ours:
                    return await _made(kv, key, make)
            await asyncio.sleep(poll := min(poll * 2, 0.25))
        return stored


async def _made(kv: KeyValueStore, key: str, make: Make) -> bytes:
    # Another worker may have stored it and released the lock since our first read.
    if (stored := await kv.get(key)) is not None:
        return stored
    made, ttl = await make()
    # If the lock lapsed and another worker was quicker, all must still agree on one value.
    if await kv.put_if_absent(key, made, ttl) or (stored := await kv.get(key)) is None:
        return made
    return stored
