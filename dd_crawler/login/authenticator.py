"""Getting a new session, without ever sending wrong credentials more than twice."""

import asyncio
import logging
import secrets
from typing import Any, Protocol
from urllib.parse import quote_plus

from dd_crawler.login.accounts import Account
from dd_crawler.login.attempt import FoundForm, LoginAttempt, LoginError
from dd_crawler.login.autologin import ServiceDownError, ask_service
from dd_crawler.login.replies import LoginClient, LoginReply, LoginRequest
from dd_crawler.login.store import LoginStore, ProofPage, StoredSession
from dd_crawler.records import FetchError
from dd_crawler.urls import resolve, site_of

logger = logging.getLogger("dd_crawler")

MOST_TRIES = 2
COOLDOWN_SECONDS = 60
_RETRY_DELAYS = (0, 1, 2)  # seconds before each try, if the site or the service is down
_ADVICE = {
    "wrong_credentials": "the site refused the credentials; give the right ones with `login`",
    "tried_twice": "two tries showed no success; `login` allows two more",
    "no_login_form": "no login form was found; give the URL of the page that has it",
    "needs_browser": "its form needs a browser; install Chromium",
    "form_on_other_site": "its form is on another site, where credentials are never sent",
    "unsafe_form": "its form would send the password to another site, or from https to http",
    "service_failed": "the service at AUTOLOGIN_URL could not log in",
    "service_unreachable": "the service at AUTOLOGIN_URL does not answer",
}


class CookieJar(Protocol):
    def export(self, site: str) -> list[dict[str, Any]]: ...

    def replace(self, site: str, cookies: list[dict[str, Any]]) -> None: ...


class Authenticator:
    """Logs in to one site. The caller holds the site's lock."""

    def __init__(self, account: Account, store: LoginStore, jar: CookieJar, service: str) -> None:
        self.landing: str | None = None  # the page that the latest login led to
        self._account = account
        self._store = store
        self._jar = jar
        self._service = service
        self._warned_of = ""

    async def log_in(self, client: LoginClient, wanted: str) -> StoredSession | None:
        """`wanted` is the URL that needs the login. A failure is logged and stored."""
        account, store = self._account, self._store
        if await store.tries(account) >= MOST_TRIES:
            self._warn(await store.set_out_of_tries(account))
            return None
        if await store.is_cooling_down(account):
            return None
        reason, waits = "", iter(_RETRY_DELAYS)
        while await store.tries(account) < MOST_TRIES and (wait := next(waits, None)) is not None:
            await asyncio.sleep(wait)
            try:
                return await self._succeed(client, await self._try(client, wanted))
            except LoginError as error:
                reason = error.reason
                if reason != "wrong_credentials":
                    break
            except ServiceDownError:
                reason = "service_unreachable"
                await store.tries(account, -1)
            except FetchError as error:
                reason = error.reason
                if not error.retry:
                    break
        self._jar.replace(account.site, [])
        await store.start_cooldown(account, COOLDOWN_SECONDS)
        await store.set_status(account, "failed", reason)
        self._warn(reason)
        return None

    def _warn(self, reason: str) -> None:
        if reason != self._warned_of:
            self._warned_of = reason
            advice = _ADVICE.get(reason, "a request failed; `login` starts afresh")
            logger.warning("Cannot log in to %s (%s): %s", self._account.site, reason, advice)

    async def _try(self, client: LoginClient, wanted: str) -> ProofPage | None:
        account, attempt = self._account, LoginAttempt(client, self._account)
        self._jar.replace(account.site, [])
        found: FoundForm | None = None if self._service else await attempt.find_form()
        # Counted first, so that neither a crash nor a lock that lapsed earns another try.
        if await self._store.tries(account, 1) > MOST_TRIES:
            raise LoginError("tried_twice")
        landing = await (attempt.submit(found) if found else self._through_service(client))
        url = landing.page.url
        is_form_itself = (
            found and url.partition("?")[0] == (found.form.action or "").partition("?")[0]
        )
        shows_password = quote_plus(account.password) in url.partition("?")[2]
        self.landing = None if is_form_itself or shows_password else url
        return await attempt.prove(found, landing, wanted)

    async def _through_service(self, client: LoginClient) -> LoginReply:
        account = self._account
        await client.fetch(LoginRequest(account.url))  # picks the session's proxy
        cookies, start = await ask_service(self._service, account, client.proxy)
        self._jar.replace(account.site, cookies)
        url = resolve(str(start or ""), account.url)
        url = url if url and site_of(url) == account.site else account.url
        return await client.fetch(LoginRequest(url))

    async def _succeed(self, client: LoginClient, proof: ProofPage | None) -> StoredSession:
        account = self._account
        if proof:
            await self._store.reset_tries(account)
            logger.info("Logged in to %s", account.site)
        else:
            logger.warning("Sent the login to %s, but no page shows that it worked", account.site)
        await self._store.set_status(account, "logged_in" if proof else "unconfirmed")
        return StoredSession(
            secrets.token_hex(8), self._jar.export(account.site), client.proxy, proof
        )
