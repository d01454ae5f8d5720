"""What one worker has seen that may turn out to be the work of a gate."""

from collections.abc import Iterable
from dataclasses import dataclass

from cachetools import LRUCache

from dd_crawler.extract.page import Page
from dd_crawler.gates.passes import GatePass
from dd_crawler.records import Candidate
from dd_crawler.urls import fingerprint

MAX_GATE_LINKS = 25  # a gate offers few ways on
_MAX_VISITS_SIZE = 20_000  # visits and their links, in each of two generations
_MAX_COOKIE_NAMES = 30_000


@dataclass(slots=True)
class Visit:
    """A page with few links, or a temporary redirect within a site."""

    url: str
    candidate: Candidate
    links: tuple[str, ...] | None  # None for a redirect

    def may_have_met(self, gate_pass: GatePass) -> bool:
        """Whether the URL may give another page to a visitor who has these cookies."""
        if (own := fingerprint(self.url)) in gate_pass.settled:
            return False
        if self.links is None or own == fingerprint(gate_pass.target):
            return True
        return not gate_pass.is_automatic and any(map(gate_pass.is_entry, self.links))


class RecentVisits:
    def __init__(self) -> None:
        self._newer: dict[str, list[Visit]] = {}  # by site
        self._older: dict[str, list[Visit]] = {}
        self._size = 0

    def add(self, site: str, visit: Visit) -> None:
        if self._size >= _MAX_VISITS_SIZE:
            self._newer, self._older, self._size = {}, self._newer, 0
        self._newer.setdefault(site, []).append(visit)
        self._size += 1 + len(visit.links or ())

    def behind(self, gate_pass: GatePass) -> list[Visit]:
        """Those that may have met this gate."""
        visits = (*self._older.get(gate_pass.site, ()), *self._newer.get(gate_pass.site, ()))
        return [visit for visit in visits if visit.may_have_met(gate_pass)]


class CookieHistory:
    """Tells a gate's cookie from those that a site sends with every reply."""

    def __init__(self) -> None:
        self._values: LRUCache[tuple[str, str], set[int]] = LRUCache(_MAX_COOKIE_NAMES)

    def add(self, site: str, cookies: Iterable[tuple[str, str]]) -> list[str]:
        """Remember names with their values, and return the names of those that are new.

        One change counts, as from `adult=0` to `adult=1`. A cookie that keeps changing does not.
        """
        new = []
        for name, value in cookies:
            values = self._values.setdefault((site, name), set())
            if hash(value) not in values and len(values) < 2:
                values.add(hash(value))
                new.append(name)
        return new


def is_gate_of(before: Page, after: Page) -> bool:
    """Whether a URL's page without cookies is only a gate to its page with them.

    A banner that has gone brings no new word, and a change of language keeps most links.
    """
    if len(before.links) > max(MAX_GATE_LINKS, len(after.links) / 2):
        return False
    words = {word for word in after.text.split() if any(map(str.isalpha, word))}
    new_words = words - set(before.text.split())
    has_lost_entry = not set(map(fingerprint, before.links)) <= set(map(fingerprint, after.links))
    return len(new_words) > (0 if has_lost_entry else len(words) / 2)
