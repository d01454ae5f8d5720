"""Puts a worker's requests under the sessions of the sites that have accounts."""

import asyncio
from collections import Counter
from functools import cached_property

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.extract.page import Page
from dd_crawler.login.accounts import read_accounts
from dd_crawler.login.logouts import logout_links
from dd_crawler.login.names import ACCOUNTS_VERSION, shelf_of
from dd_crawler.login.scrub import blanked, secrets_in, without_parameters
from dd_crawler.login.session import LOGOUT, Session
from dd_crawler.login.store import Store
from dd_crawler.login.vault import Vault
from dd_crawler.login.visits import Visit
from dd_crawler.middleware.outcome import Settled
from dd_crawler.middleware.visitor import SideVisitor, visit_from
from dd_crawler.middleware.walls import wall_of
from dd_crawler.options.crawl import CrawlOptions
from dd_crawler.options.login import LoginOptions
from dd_crawler.records import Candidate, FetchError, Lease, Outcome, Role
from dd_crawler.urls import site_of
from dd_crawler.worker.context import Context
from dd_crawler.worker.following import follow, links_in_scope
from dd_crawler.worker.logins import errand_for, has_shelved_pages
from dd_crawler.worker.requests import page_of

_FUTILE_RELOGINS = 3  # in a row, after which a site's walls are taken to be meant


class Sessions:
    def __init__(self, context: Context) -> None:
        path = context.options(LoginOptions).login_credentials
        self._unstored = read_accounts(path) if path else []
        self._context = context
        self._vault = Vault()
        self._sessions: dict[str, Session] = {}
        self._version: bytes | None = None
        self._loading = asyncio.Lock()
        self._shelved: set[str] = set()  # sites whose shelf may have pages to fetch again
        self._given_cookies: set[str] = set()
        self._relogins: Counter[str] = Counter()
        context.on_ended.append(self._note_shelved)

    @cached_property
    def _store(self) -> Store:
        return Store(self._context.notes, self._vault)  # the notes are not ready any earlier

    async def _load_accounts(self) -> None:
        context, http = self._context, self._context.http
        async with self._loading:
            if self._unstored:
                await self._store.add(self._unstored)
                self._unstored = []
            version = await context.notes.get(ACCOUNTS_VERSION)
            if version == self._version:
                return
            self._version, service = version, context.options(LoginOptions).autologin_url
            for site, account in (await self._store.accounts()).items():
                if site not in self._sessions or self._sessions[site].account != account:
                    session = Session(account, self._store, http.cookies, http.routes, service)
                    self._sessions[site] = session
                    self._shelved.add(site)
                    http.cookies.keep_session(site, https_only=account.url.startswith("https"))
                self._sessions[site].wake_at = 0

    def _note_shelved(self, leases: list[Lease]) -> None:
        """A page that was fetched just before a login may reach its shelf after it."""
        self._shelved.update(
            lease.site
            for lease in leases
            if lease.site in self._sessions and lease.report.shelf == shelf_of(lease.site)
        )

    async def keep_up(self) -> bool:
        """Says whether it queued pages that were fetched before their site's login."""
        from_file = self._unstored
        await self._load_accounts()
        worker, queued = self._context.worker, 0
        for account in from_file:  # an earlier run may have fetched the site without them
            if worker and await has_shelved_pages(worker.crawl, account.site):
                errand = errand_for(account, self._context.options(CrawlOptions), Role.LINK)
                queued += len(await worker.intake.add([errand]))
        while self._given_cookies:
            await self._sessions[self._given_cookies.pop()].share_cookies()
        while worker and self._shelved:
            site = self._shelved.pop()
            if await self._sessions[site].join():
                queued += await worker.crawl.requeue(shelf_of(site))
        return queued > 0

    async def run_errand(self, lease: Lease, request: Request) -> None:
        """The lease that the `login` command queues: log in, and go on from the account's URL."""
        await self._load_accounts()
        await self._prepare(self._sessions[lease.site], lease, request)
        self._queue(lease, lease.candidate.url)
        lease.report.end(Outcome.REDIRECTED, "login")
        raise Settled

    async def before(self, request: Request) -> None:
        if self._unstored:  # with no worker, nothing else keeps up
            await self._load_accounts()
        meta, session = request.meta, self._sessions.get(site_of(request.url))
        if not session or "logs_in" in meta:
            return
        if "lease" in meta and "leaves_outcome" not in meta:
            await self._prepare(session, meta["lease"], request)
        _mark(request, session)
        is_logout = session.ticket and session.is_logout(request.url)
        if is_logout and not self._context.link_filter.allows_action(request.url):
            raise FetchError(LOGOUT, outcome=Outcome.SKIPPED)
        if "lease" in meta and "leaves_outcome" not in meta:
            session.in_flight.add(id(request))

    async def _prepare(self, session: Session, lease: Lease, request: Request) -> None:
        stamp = session.stamp
        await session.ready(SideVisitor(self._context, request), request.url)
        lease.report.facts["login_success"] = bool(session.ticket and session.ticket.proof)
        if session.stamp != stamp:
            self._shelved.add(session.account.site)
        if session.ticket and (landing := session.entry.landing):
            session.entry.landing = None
            cookies = self._context.http.cookies.export(lease.site)
            secrets = secrets_in(landing, session.account.password, cookies)
            self._queue(lease, without_parameters(landing, secrets))

    def _queue(self, lease: Lease, url: str) -> None:
        """What a login leads to is as good as a seed: no public page need link to it."""
        context = self._context
        priority = context.options(CrawlOptions).seed_priority
        found = [Candidate(url, 0, priority) for url in links_in_scope(context, [url], 0)]
        follow(context, lease, found, lease.candidate.url)

    def landed(self, request: Request) -> None:
        if session := self._sessions.get(site_of(request.url)):
            session.in_flight.discard(id(request))

    async def after(self, request: Request, response: Response) -> Response:
        """The response as it is, or fetched again if it came to a session that had ended."""
        site, meta = site_of(request.url), request.meta
        session = self._sessions.get(site)
        if not session:
            return response
        stamp, set_cookies = meta.get("logged_in"), b"Set-Cookie" in response.headers
        if set_cookies and stamp != session.stamp:
            session.restore_cookies()
        elif set_cookies:
            self._given_cookies.add(site)
        if stamp and (
            not session.ticket
            or session.doubts(visit_from(request, response), set_cookies=set_cookies)
        ):
            response = await self._confirm(session, request, response)
        meta["lease"].report.facts["login_success"] = bool(
            "logged_in" in meta and session.ticket and session.ticket.proof
        )
        if "logged_in" in meta and response.status < 300 and isinstance(response, TextResponse):
            self._note_logout_links(session, page_of(request, response))
            return self._without_secrets(session, request, response)
        return response

    async def _confirm(self, session: Session, request: Request, response: Response) -> Response:
        site, stamp = session.account.site, request.meta["logged_in"]
        visitor, at_wall = SideVisitor(self._context, request), bool(wall_of(request, response))
        if await session.stands(visitor, stamp, at_wall=at_wall):
            insists = self._context.options(LoginOptions).auth_wall_policy == "relogin"
            if not (at_wall and insists and self._relogins[site] < _FUTILE_RELOGINS):
                return response
            self._relogins[site] += 1
            session.give_up(stamp)

        async def fetch() -> Visit:
            nonlocal response
            _mark(request, session)
            meta = {**request.meta, "leaves_outcome": True}
            meta.pop("page", None)
            again = request.replace(meta=meta)
            response = await self._context.crawler.engine.download_async(again)
            response.request = request
            request.meta.pop("page", None)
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
        cookies = self._context.http.cookies.export(session.account.site)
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
    """`logged_in` is the stamp of the session that a request is sent under."""
    proof = session.ticket and session.ticket.proof
    # A members' area that says nofollow at its door means search engines, which have no account.
    request.meta["ignores_nofollow"] = bool(proof and proof.nofollow)
    if session.ticket:
        request.meta["logged_in"] = session.ticket.stamp
        request.meta["proxy"] = session.ticket.proxy
    else:
        request.meta.pop("logged_in", None)
