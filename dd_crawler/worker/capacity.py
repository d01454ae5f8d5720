"""How many more leases a worker can start now."""

import time

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.records import Lease
from dd_crawler.worker.context import Context

_STALLED_AFTER = 0.5
_BUSY_SHARE = 0.8


class Capacity:
    """A request that waits on a slow site costs nothing, so it makes way for a fast site's.

    One whose body is coming in does not: on a slow link, more of them would all time out.
    """

    def __init__(self, context: Context) -> None:
        self.in_progress: dict[Lease, float] = {}  # since when, oldest first
        options = context.options(PolitenessOptions)
        defaults = PolitenessOptions()
        is_hard_cap = context.is_given(
            "CONCURRENT_REQUESTS", defaults.concurrent_requests
        ) and not context.is_given("STALLED_REQUESTS", defaults.stalled_requests)
        self._limit = options.concurrent_requests
        self._extra = 0 if is_hard_cap or not context.takes_turns else options.stalled_requests
        self._sampled = time.monotonic(), time.process_time()
        self._is_busy = False
        self._context = context

    def enter(self, lease: Lease) -> None:
        self.in_progress[lease] = time.monotonic()

    def leave(self, lease: Lease) -> None:
        del self.in_progress[lease]

    def room(self) -> int:
        return max(0, self._limit + self._stalled() - len(self.in_progress))

    def _stalled(self) -> int:
        if not self._extra:
            return 0
        now = time.monotonic()
        if now - self._sampled[0] > _STALLED_AFTER:
            used = time.process_time()
            self._is_busy = used - self._sampled[1] > _BUSY_SHARE * (now - self._sampled[0])
            self._sampled = now, used
        # On a busy processor every request looks slow, and more of them would only queue up.
        age = _STALLED_AFTER * (10 if self._is_busy else 1)
        stalled = 0
        for since in self.in_progress.values():
            if now - since < age:
                break
            stalled += 1
        return max(0, min(stalled - self._context.http.transfers, self._extra))
