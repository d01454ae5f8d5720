"""Accounts and sessions in a crawl's key-value store. Whatever is secret is encrypted."""

import secrets
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import astuple, dataclass, field
from typing import Any

import orjson

from dd_crawler.lock import Lock
from dd_crawler.login.accounts import Account
from dd_crawler.login.keys import ACCOUNTS_VERSION
from dd_crawler.login.vault import Vault
from dd_crawler.records import KeyValueStore

_LOCK_SECONDS = 15
_MOST_ACCOUNTS = 1_000_000


@dataclass(frozen=True)
class ProofPage:
    """A page that differs with a login, and so shows whether a session is live."""

    url: str
    rendered: bool
    anonymous: int  # its AuthState without a session
    nofollow: bool = False  # whether it says nofollow when logged in


@dataclass(frozen=True)
class StoredSession:
    """What a worker needs to use a session that another began."""

    id: str
    cookies: list[dict[str, Any]] = field(repr=False)
    proxy: str | None = field(repr=False)
    proof: ProofPage | None


class LoginStore:
    def __init__(self, kv: KeyValueStore, vault: Vault) -> None:
        self._kv = kv
        self._vault = vault

    async def add(self, accounts: list[Account], *, afresh: bool = False) -> None:
        """An account that is stored already keeps its count of failed tries, unless `afresh`."""
        kv, vault = self._kv, self._vault
        await kv.put_if_absent("login:key", vault.encrypt("key"))
        vault.decrypt(await kv.get("login:key") or b"")  # one wrong key must not stop all workers
        shared = await self.accounts()
        changed = [a for a in accounts if afresh or shared.get(a.site) != a]
        for account in accounts:
            await kv.delete(self._key("rest", account))
        for account in changed:
            await kv.put_field("accounts", account.site, vault.encrypt(astuple(account)))
            if afresh:
                await self.reset_tries(account)
            if not await self.session(account):
                await self.set_status(account, "pending")
        if changed:
            await kv.put(ACCOUNTS_VERSION, secrets.token_hex(8).encode())

    async def accounts(self) -> dict[str, Account]:
        fields = await self._kv.read_table("accounts", _MOST_ACCOUNTS)
        return {
            site: Account(*self._vault.decrypt(encrypted)) for site, encrypted in fields.items()
        }

    def _key(self, kind: str, account: Account) -> str:
        return f"login:{kind}:{self._vault.name_for(astuple(account))}"

    async def session(self, account: Account) -> StoredSession | None:
        encrypted = await self._kv.get(self._key("ticket", account))
        if not encrypted:
            return None
        session_id, cookies, proxy, proof = self._vault.decrypt(encrypted)
        return StoredSession(session_id, cookies, proxy, proof and ProofPage(*proof))

    async def put_session(self, account: Account, stored: StoredSession | None) -> None:
        if stored:
            await self._kv.put(self._key("ticket", account), self._vault.encrypt(astuple(stored)))
        else:
            await self._kv.delete(self._key("ticket", account))

    async def tries(self, account: Account, more: int = 0) -> int:
        """How often the credentials were sent since they last worked."""
        return await self._kv.add_to_field("login_tries", self._key("tries", account), more)

    async def reset_tries(self, account: Account) -> None:
        await self._kv.put_field("login_tries", self._key("tries", account), b"0")

    async def start_cooldown(self, account: Account, seconds: float) -> None:
        await self._kv.put(self._key("rest", account), b"1", seconds)

    async def is_cooling_down(self, account: Account) -> bool:
        return bool(await self._kv.get(self._key("rest", account)))

    async def set_status(self, account: Account, state: str, reason: str | None = None) -> None:
        """For `queue_stats` and the dashboard."""
        logins = await self._kv.add_to_field("login_counts", account.site, +(state == "logged_in"))
        status = {"state": state, "reason": reason, "url": account.url.partition("?")[0]}
        encoded = orjson.dumps({**status, "logins": logins, "time": time.time()})
        await self._kv.put_field("logins", account.site, encoded)

    async def set_out_of_tries(self, account: Account) -> str:
        """No tries are left. Returns the reason: that of the last failure, if there was one."""
        status = orjson.loads(await self._kv.get_field("logins", account.site) or b"{}")
        if status.get("state") == "failed":
            return str(status["reason"])
        await self.set_status(account, "failed", "tried_twice")
        return "tried_twice"

    async def logout_weights(self, site: str) -> dict[str, int]:
        fields = await self._kv.read_table(f"logout_links:{site}")
        return {name: int(weight) for name, weight in fields.items()}

    async def add_logout_weight(self, site: str, name: str, weight: int) -> None:
        await self._kv.add_to_field(f"logout_links:{site}", name, weight)

    def lock(self, site: str, *, wait: bool = True) -> AbstractAsyncContextManager[bool]:
        """One worker at a time changes a site's session."""
        return Lock(self._kv, f"login:lock:{site}", _LOCK_SECONDS).held(wait=wait)
