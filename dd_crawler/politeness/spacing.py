"""Keeps one process's requests to a server address apart."""

import asyncio
import time

from cachetools import FIFOCache

_ADDRESSES = 2000
_CATCH_UP = 0.04  # seconds of lateness that may be made up for: less than the gap's own margin


class Spacing:
    def __init__(self) -> None:
        self._next: FIFOCache[str, float] = FIFOCache(_ADDRESSES)

    async def wait(self, address: str, gap: float, not_before: float = 0) -> None:
        """Return when a request may leave. Those that a busy process held up do not burst out."""
        while (wait := max(not_before, self._next.get(address, 0)) - time.monotonic()) > 0:
            await asyncio.sleep(max(wait, 0.001))
        self._next[address] = max(self._next.get(address, 0), time.monotonic() - _CATCH_UP) + gap
