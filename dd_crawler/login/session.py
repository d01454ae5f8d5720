"""One site's session, as one worker holds it: sharing it, doubting it and renewing it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from cachetools import LRUCache

from dd_crawler.login.accounts import Account
from dd_crawler.login.authenticator import REST_SECONDS, Entry, Jar
from dd_crawler.login.logouts import CERTAIN, is_logout_url, marks_of
from dd_crawler.login.store import Store, Ticket
from dd_crawler.login.visits import Standing, Step, Visit, Visitor, standing_of, visit
from dd_crawler.records import FetchError, Outcome
from dd_crawler.urls import host_of

logger = logging.getLogger("dd_crawler")

LOGOUT = "logout_link"
_WATCHED_PAGES = 20  # after a login, so many pages are checked for merely showing no logout link
_STRIKES = 2  # once could be another worker's doing
_MOST_ROUNDS = 5
_DRAIN_SECONDS = 30


class Pins(Protocol):
    def pin(self, site: str, proxy: str | None) -> None: ...

    def unpin(self, site: str) -> None: ...


class Session:
    def __init__(self, account: Account, store: Store, jar: Jar, pins: Pins, service: str) -> None:
        self.account = account
        self.ticket: Ticket | None = None
        self.entry = Entry(account, store, jar, service)
        self.in_flight: set[int] = set()  # their replies may still set cookies
        self.labelled_logouts: LRUCache[str, bool] = LRUCache(1000)
        self.wake_at = 0.0  # no login is tried before this time
        self._site = account.site
        self._store = store
        self._jar = jar
        self._pins = pins
        self._busy = asyncio.Lock()
        self._is_dead = False
        self._alive_at = 0.0
        self._watched = 0
        self._cookie_names: set[str] = set()
        self._logout_marks: dict[str, int] = {}

    @property
    def stamp(self) -> str | None:
        return self.ticket.stamp if self.ticket else None

    def is_logout(self, url: str) -> bool:
        marks = self._logout_marks
        return (
            is_logout_url(url)
            or url in self.labelled_logouts
            or bool(marks and any(marks.get(name, 0) >= CERTAIN for name in marks_of(url)))
        )

    async def ready(self, visitor: Visitor, wanted: str) -> None:
        """Wait for a login that is under way, or make the first."""
        async with self._busy:
            if not self.ticket and time.monotonic() >= self.wake_at:
                async with self._store.lock(self._site):
                    await self._renew(visitor, wanted)

    async def join(self) -> bool:
        """Take up the session if another worker has begun it. Says whether there is one."""
        if not self.ticket and not self._busy.locked():
            async with self._busy:
                await self._adopt(await self._store.ticket(self.account))
        return self.ticket is not None

    def restore_cookies(self) -> None:
        """After a reply to a request from before this session, which may have replaced them."""
        if self.ticket and not self._busy.locked():
            self._jar.replace(self._site, self.ticket.cookies)

    async def share_cookies(self) -> None:
        """Some sites replace the session's cookie as it is used."""
        ticket, cookies = self.ticket, self._jar.export(self._site)
        if not ticket or self._busy.locked() or cookies == ticket.cookies:
            return
        async with self._busy, self._store.lock(self._site, wait=False) as is_ours:
            stored = await self._store.ticket(self.account) if is_ours else None
            if stored and stored.stamp == ticket.stamp:
                self.ticket = replace(ticket, cookies=cookies)
                await self._store.put_ticket(self.account, self.ticket)

    def doubts(self, seen: Visit, *, set_cookies: bool) -> bool:
        """Whether a reply gives cause to ask if the session still lives."""
        if not self.ticket or seen.status >= 500 or seen.status in (304, 408, 429):
            return False
        if seen.location or (set_cookies and not self._cookie_names <= self._names_in_jar()):
            return True
        standing, proof = standing_of(seen), self.ticket.proof
        if standing is Standing.INVITED and proof:  # other hosts may invite members too
            return host_of(seen.page.url) == host_of(proof.url)
        if standing is Standing.UNKNOWN:
            self._watched -= 1
            return self._watched >= 0
        return standing is Standing.REFUSED

    async def stands(self, visitor: Visitor, stamp: str | None, *, at_wall: bool) -> bool:
        """Whether a reply that has just come was given to a live session, that of `stamp`."""
        came_at = time.monotonic()
        async with self._busy:
            if stamp != self.stamp or self._is_dead:
                return False
            return self._alive_at > came_at or await self._is_alive(visitor, at_wall=at_wall)

    def give_up(self, stamp: str | None) -> None:
        """Have the next `retry` log in anew, whatever the site says of this session."""
        self._is_dead = self._is_dead or stamp == self.stamp

    async def retry(
        self, visitor: Visitor, url: str, fetch: Callable[[], Awaitable[Visit]]
    ) -> None:
        """Fetch a page again with a live session, and alone, which shows if it ends sessions."""
        async with self._busy:
            await self._drain()
            async with self._store.lock(self._site):
                strikes = 0
                for _ in range(_MOST_ROUNDS):
                    is_new = self._is_dead and await self._renew(visitor, url)
                    if strikes == _STRIKES or self.is_logout(url):
                        raise FetchError(LOGOUT, outcome=Outcome.SKIPPED)
                    standing = standing_of(await fetch())
                    if not self.ticket or standing is Standing.MEMBER:
                        return
                    if await self._is_alive(visitor, at_wall=standing is Standing.REFUSED):
                        return
                    strikes += is_new and self.ticket.proof is not None
                    if strikes == _STRIKES:
                        await self._remember_logout(url)
        raise FetchError("session_lost", retry=True)

    async def _drain(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while self.in_flight:
                    await asyncio.sleep(0.01)
        self.in_flight.clear()

    async def _is_alive(self, visitor: Visitor, *, at_wall: bool) -> bool:
        began, proof = time.monotonic(), self.ticket and self.ticket.proof
        if not proof:
            self._is_dead = at_wall and self.ticket is not None
            return not self._is_dead
        seen = await visit(visitor, self.account, Step(proof.url, rendered=proof.rendered))
        self._is_dead = standing_of(seen) <= proof.anonymous
        if not self._is_dead:
            self._alive_at, self._cookie_names = began, self._names_in_jar()
        return not self._is_dead

    async def _renew(self, visitor: Visitor, wanted: str) -> bool:
        """Take another worker's newer session, or log in. True only for the latter."""
        stored = await self._store.ticket(self.account)
        if stored and stored != self.ticket:
            await self._adopt(stored)
            return False
        await self._store.put_ticket(self.account, None)
        await self._adopt(None)
        ticket = await self.entry.log_in(visitor, wanted)
        await self._store.put_ticket(self.account, ticket)
        await self._adopt(ticket)
        self.wake_at = 0 if ticket else time.monotonic() + REST_SECONDS
        return ticket is not None

    async def _adopt(self, ticket: Ticket | None) -> None:
        self.ticket, self._is_dead, self._watched = ticket, False, _WATCHED_PAGES
        if not ticket:
            self._pins.unpin(self._site)
            return
        self._jar.replace(self._site, ticket.cookies)
        self._pins.pin(self._site, ticket.proxy)
        self._cookie_names = self._names_in_jar()
        self._logout_marks = await self._store.logout_marks(self._site)

    def _names_in_jar(self) -> set[str]:
        return {cookie["name"] for cookie in self._jar.export(self._site)}

    async def _remember_logout(self, url: str) -> None:
        logger.info("%s ends the session, and is left alone from now on", url.partition("?")[0])
        for name, weight in marks_of(url).items():
            await self._store.mark_logout(self._site, name, weight)
