"""One site's session, as one worker holds it: sharing it, checking it and renewing it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from cachetools import LRUCache

from dd_crawler.login.accounts import Account
from dd_crawler.login.authenticator import COOLDOWN_SECONDS, Authenticator, CookieJar
from dd_crawler.login.logouts import CERTAIN, is_logout_url, logout_keys
from dd_crawler.login.replies import (
    AuthState,
    LoginClient,
    LoginReply,
    LoginRequest,
    auth_state_of,
)
from dd_crawler.login.store import LoginStore, StoredSession
from dd_crawler.records import FetchError, Outcome
from dd_crawler.urls import host_of

logger = logging.getLogger("dd_crawler")

LOGOUT = "logout_link"
_WATCHED_PAGES = 20  # after a login, this many pages with no logout link cause a session check
_LOGOUTS_TO_CONFIRM = 2  # one could have been caused by another worker
_MOST_ROUNDS = 5
_DRAIN_SECONDS = 30


class ProxyPins(Protocol):
    def pin(self, site: str, proxy: str | None) -> None: ...

    def unpin(self, site: str) -> None: ...


class Session:
    def __init__(
        self, account: Account, store: LoginStore, jar: CookieJar, pins: ProxyPins, service: str
    ) -> None:
        self.account = account
        self.stored: StoredSession | None = None
        self.authenticator = Authenticator(account, store, jar, service)
        self.in_flight: set[int] = set()  # their replies may still set cookies
        self.labelled_logouts: LRUCache[str, bool] = LRUCache(1000)
        self.next_login_at = 0.0  # no login is tried before this time
        self._site = account.site
        self._store = store
        self._jar = jar
        self._pins = pins
        self._lock = asyncio.Lock()
        self._is_expired = False
        self._alive_at = 0.0
        self._watched = 0
        self._cookie_names: set[str] = set()
        self._logout_weights: dict[str, int] = {}

    @property
    def id(self) -> str | None:
        return self.stored.id if self.stored else None

    def is_logout(self, url: str) -> bool:
        weights = self._logout_weights
        return (
            is_logout_url(url)
            or url in self.labelled_logouts
            or bool(weights and any(weights.get(name, 0) >= CERTAIN for name in logout_keys(url)))
        )

    async def ready(self, client: LoginClient, wanted: str) -> None:
        """Wait for a login that is under way, or make the first."""
        async with self._lock:
            if not self.stored and time.monotonic() >= self.next_login_at:
                async with self._store.lock(self._site):
                    await self._renew(client, wanted)

    async def join(self) -> bool:
        """Take up the session if another worker has begun it. Says whether there is one."""
        if not self.stored and not self._lock.locked():
            async with self._lock:
                await self._adopt(await self._store.session(self.account))
        return self.stored is not None

    def restore_cookies(self) -> None:
        """After a reply to a request from before this session, which may have replaced them."""
        if self.stored and not self._lock.locked():
            self._jar.replace(self._site, self.stored.cookies)

    async def share_cookies(self) -> None:
        """Some sites replace the session's cookie as it is used."""
        stored, cookies = self.stored, self._jar.export(self._site)
        if not stored or self._lock.locked() or cookies == stored.cookies:
            return
        async with self._lock, self._store.lock(self._site, wait=False) as is_ours:
            shared = await self._store.session(self.account) if is_ours else None
            if shared and shared.id == stored.id:
                self.stored = replace(stored, cookies=cookies)
                await self._store.put_session(self.account, self.stored)

    def may_have_expired(self, reply: LoginReply, *, set_cookies: bool) -> bool:
        """Whether a reply suggests that the session has ended."""
        if not self.stored or reply.status >= 500 or reply.status in (304, 408, 429):
            return False
        if reply.location or (set_cookies and not self._cookie_names <= self._names_in_jar()):
            return True
        auth_state, proof = auth_state_of(reply), self.stored.proof
        if auth_state is AuthState.LOGGED_OUT and proof:  # other hosts may never know us
            return host_of(reply.page.url) == host_of(proof.url)
        if auth_state is AuthState.UNKNOWN:
            self._watched -= 1
            return self._watched >= 0
        return auth_state is AuthState.REFUSED

    async def is_live_for(
        self, client: LoginClient, session_id: str | None, *, at_wall: bool
    ) -> bool:
        """Whether the session of a reply that has just come is still the current one, and live."""
        came_at = time.monotonic()
        async with self._lock:
            if session_id != self.id or self._is_expired:
                return False
            return self._alive_at > came_at or await self._is_alive(client, at_wall=at_wall)

    def mark_expired(self, session_id: str | None) -> None:
        """Have the next `retry` log in anew, whatever the site says of this session."""
        self._is_expired = self._is_expired or session_id == self.id

    async def retry(
        self,
        client: LoginClient,
        url: str,
        fetch: Callable[[], Awaitable[LoginReply]],
        *,
        is_allowed: bool,
    ) -> None:
        """Fetch a page again with a live session, and alone, which shows if it ends sessions.

        With `is_allowed` the user wants the page even if it does, so its reply is kept.
        """
        async with self._lock:
            await self._drain()
            async with self._store.lock(self._site):
                logouts = 0
                for _ in range(_MOST_ROUNDS):
                    is_new = self._is_expired and await self._renew(client, url)
                    if not is_allowed and (logouts == _LOGOUTS_TO_CONFIRM or self.is_logout(url)):
                        raise FetchError(LOGOUT, outcome=Outcome.SKIPPED)
                    auth_state = auth_state_of(await fetch())
                    if not self.stored or auth_state is AuthState.LOGGED_IN:
                        return
                    if await self._is_alive(client, at_wall=auth_state is AuthState.REFUSED):
                        return
                    logouts += is_new and self.stored.proof is not None
                    if logouts and is_allowed:
                        return
                    if logouts == _LOGOUTS_TO_CONFIRM:
                        await self._remember_logout(url)
        raise FetchError("session_lost", retry=True)

    async def _drain(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while self.in_flight:
                    await asyncio.sleep(0.01)
        self.in_flight.clear()

    async def _is_alive(self, client: LoginClient, *, at_wall: bool) -> bool:
        began, proof = time.monotonic(), self.stored and self.stored.proof
        if not proof:
            self._is_expired = at_wall and self.stored is not None
            return not self._is_expired
        reply = await client.fetch(LoginRequest(proof.url, rendered=proof.rendered))
        self._is_expired = auth_state_of(reply) <= proof.anonymous
        if not self._is_expired:
            self._alive_at, self._cookie_names = began, self._names_in_jar()
        return not self._is_expired

    async def _renew(self, client: LoginClient, wanted: str) -> bool:
        """Take another worker's newer session, or log in. True only for the latter."""
        shared = await self._store.session(self.account)
        if shared and shared != self.stored:
            await self._adopt(shared)
            return False
        await self._store.put_session(self.account, None)
        await self._adopt(None)
        stored = await self.authenticator.log_in(client, wanted)
        await self._store.put_session(self.account, stored)
        await self._adopt(stored)
        self.next_login_at = 0 if stored else time.monotonic() + COOLDOWN_SECONDS
        return stored is not None

    async def _adopt(self, stored: StoredSession | None) -> None:
        self.stored, self._is_expired, self._watched = stored, False, _WATCHED_PAGES
        if not stored:
            self._pins.unpin(self._site)
            return
        self._jar.replace(self._site, stored.cookies)
        self._pins.pin(self._site, stored.proxy)
        self._cookie_names = self._names_in_jar()
        self._logout_weights = await self._store.logout_weights(self._site)

    def _names_in_jar(self) -> set[str]:
        return {cookie["name"] for cookie in self._jar.export(self._site)}

    async def _remember_logout(self, url: str) -> None:
        logger.info("%s ends the session, and is left alone from now on", url.partition("?")[0])
        for name, weight in logout_keys(url).items():
            await self._store.add_logout_weight(self._site, name, weight)
