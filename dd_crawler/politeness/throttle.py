"""How fast one site may be asked, given how it has answered.

frontier/lua/lib/permits.lua keeps the same rules inside Redis for a crawl's workers, and
tests/test_pace.py holds the two to the same answers. Times are seconds.
"""

import random
from dataclasses import dataclass

from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.records import Health

_LEAST_GROWN_DELAY = 0.05
_FORGIVEN_PER_SUCCESS = 0.1
_COOLDOWNS = 3  # cool-downs for a site that has answered before; one that never has gets one
_REFUSAL_ROUNDS = 20


@dataclass(slots=True)
class Throttle:
    options: PolitenessOptions
    flight: int = 0  # permits in use
    next_at: float = 0
    grown_delay: float = 0
    crawl_delay: float = 0  # the longest that any of its hosts asks for
    crawl_delay_of: str = ""
    strikes: float = 0
    failures: int = 0
    refusals: int = 0
    has_answered: bool = False

    @property
    def delay(self) -> float:
        return max(self.options.download_delay, self.grown_delay, self.crawl_delay)

    @property
    def has_room(self) -> bool:
        is_failing = self.failures >= self.options.site_failure_limit
        return self.flight < (1 if is_failing else self.options.concurrent_requests_per_domain)

    @property
    def is_dead(self) -> bool:
        limit = self.options.site_failure_limit
        return (
            self.failures > limit * (_COOLDOWNS if self.has_answered else 1)
            or self.refusals > limit * _REFUSAL_ROUNDS
        )

    def pause(self, now: float, seconds: float) -> None:
        self._rest_until(now + min(seconds, self.options.site_pause_max))

    def set_crawl_delay(self, now: float, origin: str, seconds: float) -> None:
        seconds = min(seconds, self.options.site_pause_max)
        if seconds > self.crawl_delay:
            self._rest_until(now + seconds)
        if seconds > self.crawl_delay or origin == self.crawl_delay_of:
            self.crawl_delay, self.crawl_delay_of = seconds, origin

    def start(self, now: float, crawl_delay: float | None) -> None:
        """A host's Crawl-delay rests the whole site, but only after a request to that host."""
        options = self.options
        asked = self.crawl_delay if crawl_delay is None else crawl_delay
        delay = max(options.download_delay, self.grown_delay, min(asked, options.site_pause_max))
        self._rest_until(now + delay * (1 + options.download_delay_jitter * random.random()))

    def end(self, now: float, health: Health, pause: float) -> None:
        self.flight -= 1
        if health is Health.WELL:
            self._record_success()
        elif health is not Health.UNKNOWN:
            self._record_trouble(now, is_down=health is Health.DOWN)
        if pause:
            self.pause(now, pause)

    def _record_success(self) -> None:
        self.has_answered, self.failures, self.refusals = True, 0, 0
        self.strikes = max(0, self.strikes - _FORGIVEN_PER_SUCCESS)
        self.grown_delay *= self.options.download_delay_decay
        if self.grown_delay < max(self.options.download_delay, _LEAST_GROWN_DELAY):
            self.grown_delay = 0

    def _record_trouble(self, now: float, *, is_down: bool) -> None:
        options = self.options
        self.strikes = min(self.strikes + 1, 2)
        if self.strikes > 1:  # one stray error changes nothing
            grown = max(self.delay, _LEAST_GROWN_DELAY) * options.download_delay_growth
            self.grown_delay = min(grown, options.download_delay_max)
            self._rest_until(now + self.delay)
        if is_down:
            self.failures += 1
        elif not self.flight:  # requests that were out together count once
            self.refusals += 1
        # A crawl gives a dead site up. A scrape has a caller, who may ask again after a cool-down.
        if self.is_dead or (is_down and self.failures % options.site_failure_limit == 0):
            self._rest_until(now + options.site_cooldown)

    def _rest_until(self, time: float) -> None:
        self.next_at = max(self.next_at, time)
