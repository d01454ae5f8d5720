"""Sends a worker's requests under the right session, for each site that has an account."""

import asyncio
from collections import Counter

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.extract.page import Page
from dd_crawler.login.accounts import Account
from dd_crawler.login.client import ScrapyLoginClient, login_reply
from dd_crawler.login.credentials import has_pages_to_refetch, login_candidate
from dd_crawler.login.keys import ACCOUNTS_VERSION, requeue_list_of
from dd_crawler.login.logouts import logout_links
from dd_crawler.login.options import LoginOptions
from dd_crawler.login.redaction import redacted, without_parameters
from dd_crawler.login.replies import LoginReply
from dd_crawler.login.session import LOGOUT, Session
from dd_crawler.login.store import LoginStore
from dd_crawler.login.vault import Vault
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, FetchError, Lease, Outcome, Role
from dd_crawler.urls import site_of
from dd_crawler.worker.following import follow, links_in_scope
from dd_crawler.worker.outcomes import end_lease
from dd_crawler.worker.request_state import (
    RequestKind,
    lease_of,
    meta_with,
    state_of,
)
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services
from dd_crawler.worker.walls import wall_of

_FUTILE_RELOGINS = 3  # in a row; after these, the account is taken to lack access


class SessionManager:
    def __init__(self, services: Services, accounts: list[Account]) -> None:
        self._unstored = accounts
        self._services = services
        self._store = LoginStore(services.kv, Vault())
        self._sessions: dict[str, Session] = {}
        self._version: bytes | None = None
        self._loading = asyncio.Lock()
        self._sites_to_refetch: set[str] = set()  # their requeue lists may have pages
        self._sites_with_new_cookies: set[str] = set()
        self._relogins: Counter[str] = Counter()

    async def _load_accounts(self) -> None:
        services, http = self._services, self._services.http
        async with self._loading:
            if self._unstored:
                await self._store.add(self._unstored)
                self._unstored = []
            version = await services.kv.get(ACCOUNTS_VERSION)
            if version == self._version:
                return
            self._version, service = version, services.options(LoginOptions).autologin_url
            for site, account in (await self._store.accounts()).items():
                if site not in self._sessions or self._sessions[site].account != account:
                    session = Session(account, self._store, http.cookies, http.routes, service)
                    self._sessions[site] = session
                    self._sites_to_refetch.add(site)
                    http.cookies.keep_session(site, https_only=account.url.startswith("https"))
                self._sessions[site].next_login_at = 0

    def note_listed_pages(self, leases: list[Lease]) -> None:
        """A page that was fetched just before a login may be listed only after it."""
        self._sites_to_refetch.update(
            lease.site
            for lease in leases
            if lease.site in self._sessions
            and requeue_list_of(lease.site) in lease.result.requeue_lists
        )

    async def on_heartbeat(self) -> bool:
        """Says whether it queued pages that were fetched before their site's login."""
        from_file = self._unstored
        await self._load_accounts()
        worker, queued = self._services.worker, 0
        for account in from_file:  # an earlier run may have fetched the site without them
            if worker and await has_pages_to_refetch(worker.crawl, account.site):
                candidate = login_candidate(
                    account, self._services.options(CrawlOptions), Role.LINK
                )
                queued += len(await worker.intake.add([candidate]))
        while self._sites_with_new_cookies:
            await self._sessions[self._sites_with_new_cookies.pop()].share_cookies()
        while worker and self._sites_to_refetch:
            site = self._sites_to_refetch.pop()
            if await self._sessions[site].join():
                queued += await worker.crawl.requeue(requeue_list_of(site))
        return queued > 0

    async def run_login_lease(self, lease: Lease, request: Request) -> None:
        """The lease that the `login` command queues: log in, and go on from the account's URL."""
        await self._load_accounts()
        await self._prepare(self._sessions[lease.site], lease, request)
        self._queue(lease, lease.candidate.url)
        raise end_lease(lease, Outcome.REDIRECTED, "login")

    async def before_request(self, request: Request) -> None:
        if self._unstored:  # outside a crawl there is no heartbeat to load them
            await self._load_accounts()
        state, session = state_of(request), self._sessions.get(site_of(request.url))
        if not session or state.is_login:
            return
        if lease := state.deciding_lease:
            await self._prepare(session, lease, request)
        _attach_session(request, session)
        is_logout = session.stored and session.is_logout(request.url)
        if is_logout and not self._services.settings.link_filter.allows_action(request.url):
            raise FetchError(LOGOUT, outcome=Outcome.SKIPPED)
        if lease:
            session.in_flight.add(id(request))

    async def _prepare(self, session: Session, lease: Lease, request: Request) -> None:
        session_id = session.id
        await session.ready(
            ScrapyLoginClient(self._services, session.account, request), request.url
        )
        lease.result.facts["login_success"] = bool(session.stored and session.stored.proof)
        if session.id != session_id:
            self._sites_to_refetch.add(session.account.site)
        if session.stored and (landing := session.authenticator.landing):
            session.authenticator.landing = None
            cookies = self._services.http.cookies.export(lease.site)
            self._queue(lease, without_parameters(landing, session.account.password, cookies))

    def _queue(self, lease: Lease, url: str) -> None:
        """What a login leads to is as good as a seed: no public page need link to it."""
        services = self._services
        priority = services.options(CrawlOptions).seed_priority
        found = [Candidate(url, 0, priority) for url in links_in_scope(services, [url], 0)]
        follow(services, lease, found, lease.candidate.url)

    def on_download_ended(self, request: Request) -> None:
        if session := self._sessions.get(site_of(request.url)):
            session.in_flight.discard(id(request))

    async def after_response(self, request: Request, response: Response) -> Response:
        """The response as it is, or fetched again if it came to a session that had ended."""
        site, state = site_of(request.url), state_of(request)
        session = self._sessions.get(site)
        if not session:
            return response
        session_id, set_cookies = state.session_id, b"Set-Cookie" in response.headers
        if set_cookies and session_id != session.id:
            session.restore_cookies()
        elif set_cookies:
            self._sites_with_new_cookies.add(site)
        if session_id and (
            not session.stored
            or session.may_have_expired(login_reply(request, response), set_cookies=set_cookies)
        ):
            response = await self._confirm(session, request, response)
        lease_of(request).result.facts["login_success"] = bool(
            state.session_id and session.stored and session.stored.proof
        )
        if state.session_id and response.status < 300 and isinstance(response, TextResponse):
            self._note_logout_links(session, page_of(request, response))
            return self._without_secrets(session, request, response)
        return response

    async def _confirm(self, session: Session, request: Request, response: Response) -> Response:
        site, session_id = session.account.site, state_of(request).session_id
        client = ScrapyLoginClient(self._services, session.account, request)
        at_wall = bool(wall_of(request, response))
        if await session.is_live_for(client, session_id, at_wall=at_wall):
            insists = self._services.options(LoginOptions).auth_wall_policy == "relogin"
            if not (at_wall and insists and self._relogins[site] < _FUTILE_RELOGINS):
                return response
            self._relogins[site] += 1
            session.mark_expired(session_id)

        async def fetch() -> LoginReply:
            nonlocal response
            _attach_session(request, session)
            again = request.replace(meta=meta_with(request, kind=RequestKind.REFETCH))
            response = await self._services.crawler.engine.download_async(again)
            response.request = request
            state_of(request).parsed = None
            return login_reply(request, response)

        is_allowed = self._services.settings.link_filter.allows_action(request.url)
        await session.retry(client, request.url, fetch, is_allowed=is_allowed)
        if not wall_of(request, response):
            self._relogins.pop(site, None)
        return response

    def _note_logout_links(self, session: Session, page: Page) -> None:
        site = session.account.site
        for url in logout_links(page):
            if site_of(url) == site and url in page.links:
                page.logouts.add(url)
                session.labelled_logouts[url] = True

    def _without_secrets(
        self, session: Session, request: Request, response: TextResponse
    ) -> Response:
        """For a site that prints the password or the session's cookie in its pages."""
        secrets = session.account.password, self._services.http.cookies.export(session.account.site)
        text = redacted(response.text, *secrets)
        if text == response.text:
            return response
        shown = page_of(request, response)
        response = response.replace(body=text)
        page = page_of(request, response)
        page.links = {without_parameters(url, *secrets): node for url, node in shown.links.items()}
        page.logouts = {without_parameters(url, *secrets) for url in shown.logouts}
        return response


def _attach_session(request: Request, session: Session) -> None:
    """Record on a request which session it is sent under."""
    proof = session.stored and session.stored.proof
    # If the proof page says nofollow, it is meant for search engines, which have no account.
    state_of(request).ignores_nofollow = bool(proof and proof.nofollow)
    if session.stored:
        state_of(request).session_id = session.stored.id
        request.meta["proxy"] = session.stored.proxy
    else:
        state_of(request).session_id = None
