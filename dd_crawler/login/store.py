"""Accounts and sessions in a crawl's notes. Whatever is secret is sealed."""

import secrets
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import astuple, dataclass, field
from typing import Any

import orjson

from dd_crawler.lock import Lock
from dd_crawler.login.accounts import Account
from dd_crawler.login.names import ACCOUNTS_VERSION
from dd_crawler.login.vault import Vault
from dd_crawler.records import KeyValueStore

_LOCK_SECONDS = 15
_MOST_ACCOUNTS = 1_000_000


@dataclass(frozen=True)
class Proof:
    """A page that shows whether a session lives: without one, it has this `Standing`."""

    url: str
    rendered: bool
    anonymous: int
    nofollow: bool = False  # whether it says so to a member


@dataclass(frozen=True)
class Ticket:
    """What a worker needs to use a session that another began."""

    stamp: str
    cookies: list[dict[str, Any]] = field(repr=False)
    proxy: str | None = field(repr=False)
    proof: Proof | None


class Store:
    def __init__(self, kv: KeyValueStore, vault: Vault) -> None:
        self._kv = kv
        self._vault = vault

    async def add(self, accounts: list[Account], *, afresh: bool = False) -> None:
        """An account that is stored already keeps its count of failed tries, unless `afresh`."""
        kv, vault = self._kv, self._vault
        await kv.put_if_absent("login:key", vault.seal("key"))
        vault.open(await kv.get("login:key") or b"")  # one wrong key must not stop all workers
        stored = await self.accounts()
        changed = [a for a in accounts if afresh or stored.get(a.site) != a]
        for account in accounts:
            await kv.delete(self._key("rest", account))
        for account in changed:
            await kv.put_field("accounts", account.site, vault.seal(astuple(account)))
            if afresh:
                await self.forgive(account)
            if not await self.ticket(account):
                await self.report(account, "pending")
        if changed:
            await kv.put(ACCOUNTS_VERSION, secrets.token_hex(8).encode())

    async def accounts(self) -> dict[str, Account]:
        cells = await self._kv.read_table("accounts", _MOST_ACCOUNTS)
        return {site: Account(*self._vault.open(sealed)) for site, sealed in cells.items()}

    def _key(self, kind: str, account: Account) -> str:
        return f"login:{kind}:{self._vault.name_for(astuple(account))}"

    async def ticket(self, account: Account) -> Ticket | None:
        sealed = await self._kv.get(self._key("ticket", account))
        if not sealed:
            return None
        stamp, cookies, proxy, proof = self._vault.open(sealed)
        return Ticket(stamp, cookies, proxy, proof and Proof(*proof))

    async def put_ticket(self, account: Account, ticket: Ticket | None) -> None:
        if ticket:
            await self._kv.put(self._key("ticket", account), self._vault.seal(astuple(ticket)))
        else:
            await self._kv.delete(self._key("ticket", account))

    async def tries(self, account: Account, more: int = 0) -> int:
        """How often the credentials were sent since they last worked."""
        return await self._kv.add_to_field("login_tries", self._key("tries", account), more)

    async def forgive(self, account: Account) -> None:
        await self._kv.put_field("login_tries", self._key("tries", account), b"0")

    async def rest(self, account: Account, seconds: float) -> None:
        await self._kv.put(self._key("rest", account), b"1", seconds)

    async def is_resting(self, account: Account) -> bool:
        return bool(await self._kv.get(self._key("rest", account)))

    async def report(self, account: Account, state: str, reason: str | None = None) -> None:
        """For `queue_stats` and the dashboard."""
        logins = await self._kv.add_to_field("login_counts", account.site, +(state == "logged_in"))
        status = {"state": state, "reason": reason, "url": account.url.partition("?")[0]}
        cell = orjson.dumps({**status, "logins": logins, "time": time.time()})
        await self._kv.put_field("logins", account.site, cell)

    async def report_spent(self, account: Account) -> str:
        """No tries are left. Gives the reason, which is kept if one was given at the time."""
        status = orjson.loads(await self._kv.get_field("logins", account.site) or b"{}")
        if status.get("state") == "failed":
            return str(status["reason"])
        await self.report(account, "failed", "tried_twice")
        return "tried_twice"

    async def logout_marks(self, site: str) -> dict[str, int]:
        cells = await self._kv.read_table(f"logout_links:{site}")
        return {name: int(weight) for name, weight in cells.items()}

    async def mark_logout(self, site: str, name: str, weight: int) -> None:
        await self._kv.add_to_field(f"logout_links:{site}", name, weight)

    def lock(self, site: str, *, wait: bool = True) -> AbstractAsyncContextManager[bool]:
        """One worker at a time changes a site's session."""
        return Lock(self._kv, f"login:lock:{site}", _LOCK_SECONDS).held(wait=wait)
