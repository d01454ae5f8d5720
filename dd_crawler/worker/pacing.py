"""Passes a burst of replies on to the parser a few at a time."""

import asyncio
from collections import deque
from collections.abc import Callable

_BYTES_PER_ROUND = 200_000
_BYTES_PER_PAUSE = 500_000
_LEAST_SIZE = 10_000  # the parser's own cost, as a page's size


class Pacer:
    """The event loop takes all that is ready through each stage together. Unpaced, a thousand
    replies would be a thousand parses alive at once, and a second with no heartbeat."""

    def __init__(self) -> None:
        # Whether enough parsed pages wait for a later stage that no more should join them.
        self.is_crowded: Callable[[], bool] = lambda: False
        self._passed = 0  # bytes, in this round of the event loop
        self._waiting: deque[tuple[asyncio.Future[None], int]] = deque()

    async def admit(self, size: int) -> None:
        loop = asyncio.get_running_loop()
        if not (self._passed or self._waiting):
            loop.call_soon(self._next_round)
        self._waiting.append((waiter := loop.create_future(), max(size, _LEAST_SIZE)))
        await waiter

    async def make_room(self) -> None:
        """Wait until the replies so far have gone on, before a large body is read into memory."""
        await self.admit(0)

    def _next_round(self) -> None:
        if self.is_crowded():
            asyncio.get_running_loop().call_later(0.001, self._next_round)
            return
        if self._passed > _BYTES_PER_PAUSE:
            # Between huge pages the worker's talk with Redis needs many rounds, and some time.
            self._passed -= _BYTES_PER_PAUSE
            asyncio.get_running_loop().call_later(0.001, self._next_round)
            return
        self._passed = 0
        while self._waiting and self._passed < _BYTES_PER_ROUND:
            waiter, size = self._waiting.popleft()
            if not waiter.cancelled():
                waiter.set_result(None)
                self._passed += size
        if self._passed:
            asyncio.get_running_loop().call_soon(self._next_round)
