"""How many more leases a worker can start now."""

import time
from collections import deque

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.records import Lease
from dd_crawler.worker.permits import Permits
from dd_crawler.worker.runtime import Runtime

_STALLED_AFTER = 0.5
_BUSY_SHARE = 0.8
_RATES_KEPT = 3  # so that one poor reading is not taken for a drop
_GROWTH = 1.5  # the number of bodies at once is multiplied by this...
_GAIN = 1.15  # ...for as long as that multiplies the rate by this
_LEAST_RATE = (
    200  # bytes a second for each body; a link that slow would bring no page in time anyway
)


class Bandwidth:
    """Tells a full network link from sites that send slowly: on a full one, more bodies at once
    bring no more bytes a second, and would only make them all time out."""

    def __init__(self, limit: int) -> None:
        self.most_transfers = 0
        self._limit = limit  # this many are let in whatever the link does
        self._rate = 0.0  # bytes a second at the last gain
        self._rates: deque[float] = deque(maxlen=_RATES_KEPT)
        self._proven = 0  # `most_transfers` before any second trial
        self._level_for = 0  # readings in a row with all the room used, and no gain

    def observe(self, rate: float, transfers: int) -> None:
        self._rates.append(rate)
        recent, more = max(self._rates), int(transfers * _GROWTH)
        if rate > self._rate * _GAIN or recent < max(self._rate / 2, _LEAST_RATE * transfers):
            self.most_transfers = self._proven = more
            self._rate, self._level_for = rate, 0
        elif transfers >= 0.9 * max(self._proven, self._limit):
            self._level_for += 1
            # A passing burst may have set the rate to beat, so there is one more trial.
            if self._level_for == _RATES_KEPT:
                self.most_transfers, self._rate = more, sum(self._rates) / _RATES_KEPT
            elif self._level_for == 4 * _RATES_KEPT:
                self.most_transfers = self._proven


class Capacity:
    """A request that waits on a slow site or a busy address costs nothing, so it makes way for a
    fast site's. One whose body is coming in does so only while the link can carry more."""

    def __init__(self, runtime: Runtime, permits: Permits) -> None:
        self.in_progress: dict[Lease, float] = {}  # since when, oldest first
        options = runtime.settings.options(PolitenessOptions)
        defaults = PolitenessOptions()
        is_given = runtime.settings.is_given("CONCURRENT_REQUESTS", defaults.concurrent_requests)
        is_lowered = is_given and options.concurrent_requests < defaults.concurrent_requests
        is_hard_cap = is_lowered and not runtime.settings.is_given(
            "STALLED_REQUESTS", defaults.stalled_requests
        )
        self._limit = options.concurrent_requests
        self._extra = (
            0 if is_hard_cap or not runtime.has_our_downloader else options.stalled_requests
        )
        self._sampled = time.monotonic(), time.process_time(), 0
        self._is_busy = False
        self._bandwidth = Bandwidth(self._limit)
        self._runtime = runtime
        self._permits = permits

    def enter(self, lease: Lease) -> None:
        self.in_progress[lease] = time.monotonic()

    def leave(self, lease: Lease) -> None:
        del self.in_progress[lease]

    def room(self) -> int:
        return max(0, self._limit + self._stalled() - len(self.in_progress))

    def _stalled(self) -> int:
        if not self._extra:
            return 0
        now, http = time.monotonic(), self._runtime.http
        then, used, received = self._sampled
        if now - then > _STALLED_AFTER:
            self._sampled = now, time.process_time(), http.received
            self._is_busy = self._sampled[1] - used > _BUSY_SHARE * (now - then)
            self._bandwidth.observe((http.received - received) / (now - then), http.transfers)
        # On a busy processor every request looks slow, and more of them would only queue up.
        age = _STALLED_AFTER * (10 if self._is_busy else 1)
        stalled = 0
        for since in self.in_progress.values():
            if now - since < age:
                break
            stalled += 1
        making_way = max(0, self._bandwidth.most_transfers - self._limit)
        stalled -= max(0, http.transfers - making_way)
        return min(max(stalled, self._permits.awaiting_addresses), self._extra)
