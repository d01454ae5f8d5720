"""Puts a worker's requests under the sessions of the sites that have accounts."""

import asyncio
from collections import Counter

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.extract.page import Page
from dd_crawler.login.accounts import Account
from dd_crawler.login.credentials import errand_for, has_shelved_pages
from dd_crawler.login.logouts import logout_links
from dd_crawler.login.names import ACCOUNTS_VERSION, requeue_list_of
from dd_crawler.login.options import LoginOptions
from dd_crawler.login.scrub import blanked, secrets_in, without_parameters
from dd_crawler.login.session import LOGOUT, Session
from dd_crawler.login.store import Store
from dd_crawler.login.vault import Vault
from dd_crawler.login.visitor import SideVisitor, visit_from
from dd_crawler.login.visits import Visit
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.records import Candidate, FetchError, Lease, Outcome, Role
from dd_crawler.urls import site_of
from dd_crawler.worker.following import follow, links_in_scope
from dd_crawler.worker.outcomes import LeaseDone
from dd_crawler.worker.request_state import (
    RequestKind,
    lease_of,
    meta_with,
    state_of,
)
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services
from dd_crawler.worker.walls import wall_of

_FUTILE_RELOGINS = 3  # in a row, after which a site's walls are taken to be meant


class Sessions:
    def __init__(self, services: Services, accounts: list[Account]) -> None:
        self._unstored = accounts
        self._services = services
        self._store = Store(services.kv, Vault())
        self._sessions: dict[str, Session] = {}
        self._version: bytes | None = None
        self._loading = asyncio.Lock()
        self._shelved: set[str] = set()  # sites whose shelf may have pages to fetch again
        self._given_cookies: set[str] = set()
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
                    self._shelved.add(site)
                    http.cookies.keep_session(site, https_only=account.url.startswith("https"))
                self._sessions[site].wake_at = 0

    def note_shelved(self, leases: list[Lease]) -> None:
        """A page that was fetched just before a login may reach its shelf after it."""
        self._shelved.update(
            lease.site
            for lease in leases
            if lease.site in self._sessions
            and lease.result.requeue_list == requeue_list_of(lease.site)
        )

    async def keep_up(self) -> bool:
        """Says whether it queued pages that were fetched before their site's login."""
        from_file = self._unstored
        await self._load_accounts()
        worker, queued = self._services.worker, 0
        for account in from_file:  # an earlier run may have fetched the site without them
            if worker and await has_shelved_pages(worker.crawl, account.site):
                errand = errand_for(account, self._services.options(CrawlOptions), Role.LINK)
                queued += len(await worker.intake.add([errand]))
        while self._given_cookies:
            await self._sessions[self._given_cookies.pop()].share_cookies()
        while worker and self._shelved:
            site = self._shelved.pop()
            if await self._sessions[site].join():
                queued += await worker.crawl.requeue(requeue_list_of(site))
        return queued > 0

    async def run_errand(self, lease: Lease, request: Request) -> None:
        """The lease that the `login` command queues: log in, and go on from the account's URL."""
        await self._load_accounts()
        await self._prepare(self._sessions[lease.site], lease, request)
        self._queue(lease, lease.candidate.url)
        lease.result.end(Outcome.REDIRECTED, "login")
        raise LeaseDone

    async def before(self, request: Request) -> None:
        if self._unstored:  # with no worker, nothing else keeps up
            await self._load_accounts()
        state, session = state_of(request), self._sessions.get(site_of(request.url))
        if not session or state.is_login:
            return
        if lease := state.deciding_lease:
            await self._prepare(session, lease, request)
        _mark(request, session)
        is_logout = session.ticket and session.is_logout(request.url)
        if is_logout and not self._services.settings.link_filter.allows_action(request.url):
            raise FetchError(LOGOUT, outcome=Outcome.SKIPPED)
        if lease:
            session.in_flight.add(id(request))

    async def _prepare(self, session: Session, lease: Lease, request: Request) -> None:
        stamp = session.stamp
        await session.ready(SideVisitor(self._services, request), request.url)
        lease.result.facts["login_success"] = bool(session.ticket and session.ticket.proof)
        if session.stamp != stamp:
            self._shelved.add(session.account.site)
        if session.ticket and (landing := session.entry.landing):
            session.entry.landing = None
            cookies = self._services.http.cookies.export(lease.site)
            secrets = secrets_in(landing, session.account.password, cookies)
            self._queue(lease, without_parameters(landing, secrets))

    def _queue(self, lease: Lease, url: str) -> None:
        """What a login leads to is as good as a seed: no public page need link to it."""
        services = self._services
        priority = services.options(CrawlOptions).seed_priority
        found = [Candidate(url, 0, priority) for url in links_in_scope(services, [url], 0)]
        follow(services, lease, found, lease.candidate.url)

    def landed(self, request: Request) -> None:
        if session := self._sessions.get(site_of(request.url)):
            session.in_flight.discard(id(request))

    async def after(self, request: Request, response: Response) -> Response:
        """The response as it is, or fetched again if it came to a session that had ended."""
        site, state = site_of(request.url), state_of(request)
        session = self._sessions.get(site)
        if not session:
            return response
        stamp, set_cookies = state.session_id, b"Set-Cookie" in response.headers
        if set_cookies and stamp != session.stamp:
            session.restore_cookies()
        elif set_cookies:
            self._given_cookies.add(site)
        if stamp and (
            not session.ticket
            or session.doubts(visit_from(request, response), set_cookies=set_cookies)
        ):
            response = await self._confirm(session, request, response)
        lease_of(request).result.facts["login_success"] = bool(
            state.session_id and session.ticket and session.ticket.proof
        )
        if state.session_id and response.status < 300 and isinstance(response, TextResponse):
            self._note_logout_links(session, page_of(request, response))
            return self._without_secrets(session, request, response)
        return response

    async def _confirm(self, session: Session, request: Request, response: Response) -> Response:
        site, stamp = session.account.site, state_of(request).session_id
        visitor, at_wall = SideVisitor(self._services, request), bool(wall_of(request, response))
        if await session.stands(visitor, stamp, at_wall=at_wall):
            insists = self._services.options(LoginOptions).auth_wall_policy == "relogin"
            if not (at_wall and insists and self._relogins[site] < _FUTILE_RELOGINS):
                return response
            self._relogins[site] += 1
            session.give_up(stamp)

        async def fetch() -> Visit:
            nonlocal response
            _mark(request, session)
            again = request.replace(meta=meta_with(request, kind=RequestKind.REFETCH))
            response = await self._services.crawler.engine.download_async(again)
            response.request = request
            state_of(request).parsed = None
            return visit_from(request, response)

        await session.retry(visitor, request.url, fetch)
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
        cookies = self._services.http.cookies.export(session.account.site)
        secrets = secrets_in(response.text, session.account.password, cookies)
        if not secrets:
            return response
        shown = page_of(request, response)
        response = response.replace(body=blanked(response.text, secrets))
        page = page_of(request, response)
        page.links = {without_parameters(url, secrets): node for url, node in shown.links.items()}
        page.logouts = {without_parameters(url, secrets) for url in shown.logouts}
        return response


def _mark(request: Request, session: Session) -> None:
    """Record on a request which session it is sent under."""
    proof = session.ticket and session.ticket.proof
    # A members' area that says nofollow at its door means search engines, which have no account.
    state_of(request).ignores_nofollow = bool(proof and proof.nofollow)
    if session.ticket:
        state_of(request).session_id = session.ticket.stamp
        request.meta["proxy"] = session.ticket.proxy
    else:
        state_of(request).session_id = None
