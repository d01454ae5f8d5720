"""Work that one of a crawl's workers does for them all."""

import asyncio
from collections.abc import Awaitable, Callable

from dd_crawler.records import Notes

_LOCK_SECONDS = 5
# Gives a note's value, and its lifetime in seconds or None.
Make = Callable[[], Awaitable[tuple[bytes, float | None]]]


async def once(notes: Notes, key: str, make: Make) -> bytes:
    """The note of that key, made first if there is none. If `make` raises, another may try."""
    lock, wait = f"lock:{key}", 0.01
    while (stored := await notes.get(key)) is None:
        if await notes.put_if_absent(lock, b"", _LOCK_SECONDS):
            # Another worker may have stored it and let go between our two questions.
            stored = await notes.get(key)
            if stored is None:
                stored, ttl = await _holding(notes, lock, make)
                await notes.put(key, stored, ttl)
                if ttl is None:  # nobody will want the lock again, so it may just lapse
                    break
            await notes.delete(lock)
            break
        await asyncio.sleep(wait := min(wait * 2, 0.25))
    return stored


async def _holding(notes: Notes, lock: str, make: Make) -> tuple[bytes, float | None]:
    making = asyncio.ensure_future(make())
    try:
        # The lock is short and renewed, so that a worker's death holds nobody up.
        while not (await asyncio.wait([making], timeout=_LOCK_SECONDS / 3))[0]:
            await notes.put(lock, b"", _LOCK_SECONDS)
        if making.exception():
            await notes.delete(lock)
        return making.result()
    finally:
        making.cancel()
