"""Fetching again, with a gate's cookies, the URLs that were fetched without them.

Each worker has its own cookies. One that passes a gate publishes them, and each worker then queues
a *second visit* to the URLs on which it may have met that gate. A second visit has a fingerprint
of its own, so that the seen set lets it through once.
"""

from cachetools import LRUCache
from scrapy import Request
from scrapy.http import Response, TextResponse
from xxhash import xxh3_64_digest

from dd_crawler.extract.page import Page
from dd_crawler.fetch.headers import as_text, may_be_credential
from dd_crawler.frontier.steering import url_state
from dd_crawler.gates.evidence import (
    MAX_GATE_LINKS,
    CookieHistory,
    RecentVisits,
    Visit,
    is_gate_of,
)
from dd_crawler.gates.passes import GatePass, PassLog
from dd_crawler.records import Candidate, Lease, Outcome
from dd_crawler.urls import fingerprint, site_of
from dd_crawler.worker.following import redirect_chain, returns_to_chain
from dd_crawler.worker.request_state import RequestKind, meta_with
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services
from dd_crawler.worker.worker import Worker

_MAX_PASSES_PER_SITE = 4
_MAX_SHARED_COOKIES = 20
_EARLY_READS = 20  # of the log between two heartbeats, each for a page that may be a gate
_CLAIM_SECONDS = 86400


class GateHandler:
    def __init__(self, services: Services, worker: Worker) -> None:
        self._services = services
        self._worker = worker
        self._log = PassLog(services.kv)
        self._visits = RecentVisits()
        self._history = CookieHistory()
        self._applied: LRUCache[str, set[bytes]] = LRUCache(10_000)  # passes' keys, by site
        self._missed: dict[Lease, list[GatePass]] = {}  # passes learnt while a lease was under way
        self._early_reads = 0
        self._has_queued = False

    async def on_heartbeat(self) -> bool:
        """Says whether second visits were queued."""
        await self._read_log()
        held = self._worker.committer.held
        self._missed = {lease: passes for lease, passes in self._missed.items() if lease in held}
        has_queued, self._has_queued, self._early_reads = self._has_queued, False, 0
        return has_queued

    async def note_cookies(self, lease: Lease, response: Response, target: str | None) -> None:
        """For a reply that sets cookies. `target` is where it sends its visitor, if anywhere."""
        if not target or site_of(target) != lease.site or _is_tidying(response, target):
            self._history.add(lease.site, _cookies_set_by(response))
            return
        await self._read_log()  # another worker may have passed this gate already
        names = self._history.add(lease.site, _cookies_set_by(response))
        is_limited = len(self._applied.get(lease.site, ())) >= _MAX_PASSES_PER_SITE
        if is_limited or not (gate_pass := self._pass_for(lease, response, target, names)):
            return
        # Looked up first: once the pass is out, the target may be fetched with its cookies.
        standing = await url_state(self._worker.crawl, target)
        await self._log.add(gate_pass)
        lease.result.found += self._apply(gate_pass)
        self._missed.pop(lease, None)
        if not gate_pass.is_automatic and standing.state in (Outcome.SUCCESS, Outcome.REDIRECTED):
            # No worker need remember the target: the frontier knows that it was fetched.
            like = Candidate(target, standing.depth or 0, lease.candidate.priority)
            like.parent = lease.candidate.parent
            lease.result.found.append(
                _second_visit(gate_pass, target, like, has_item=standing.has_item)
            )

    def _pass_for(
        self, lease: Lease, response: Response, target: str, names: list[str]
    ) -> GatePass | None:
        jar = self._services.http.cookies.export(lease.site)
        new = sorted((c["name"], c["value"]) for c in jar if c["name"] in names)
        if not new:  # none was set, or cookies are off
            return None
        jar.sort(key=lambda cookie: cookie["name"] not in names)
        is_automatic = returns_to_chain(lease, target)
        settled = [fingerprint(response.url)]
        if is_automatic and response.status > 300:  # this lease goes on to fetch the target
            settled.append(fingerprint(target))
        return GatePass(
            site=lease.site,
            entry=response.url,
            target=target,
            chain=redirect_chain(lease),
            settled=settled,
            names=[name for name, _ in new],
            key=xxh3_64_digest(repr(new).encode()),
            cookies=[] if self._is_logged_in(lease) else jar[:_MAX_SHARED_COOKIES],
            is_automatic=is_automatic,
        )

    async def lacked_cookies(self, lease: Lease, url: str, page: Page | None) -> bool:
        """Whether a page, or with None a redirect, may be the work of a gate that is open by now.

        If not, the URL is remembered in case a gate opens later.
        """
        if page and len(page.links) > MAX_GATE_LINKS:
            return False
        if "second_visit" in (lease.candidate.extras or ()):
            await self._read_log()
        elif page and self._early_reads < _EARLY_READS:
            self._early_reads += 1
            await self._read_log()
        links = (*page.links, *(page.refresh or ())[1:]) if page else None
        visit = Visit(url, lease.candidate, links)
        if any(map(visit.may_have_met, self._missed.pop(lease, ()))):
            return True
        self._visits.add(lease.site, visit)
        return False

    async def is_stored_already(self, lease: Lease, request: Request, page: Page) -> bool:
        """For a page that bypassed the seen set, by a second visit or a redirect back to it."""
        candidate, own = lease.candidate, fingerprint(page.url)
        claimant = candidate.fingerprint or fingerprint(candidate.url)
        if claimant == own:
            return False
        key = f"gate_item:{own.hex()}"
        if names := (candidate.extras or {}).get("second_visit"):
            if not await self._differs_without(names, request, page):
                return True
            key += f":{xxh3_64_digest(page.text.encode()).hex()}"  # its item may be a second gate
        # Several leases may get here with one URL. The first stores it.
        kv = self._services.kv
        is_first = await kv.put_if_absent(key, claimant, _CLAIM_SECONDS)
        if not is_first and await kv.get(key) != claimant:
            return True
        lease.result.facts["behind_gate"] = True
        return False

    async def _differs_without(self, names: list[str], request: Request, page: Page) -> bool:
        """Fetch the page without these cookies, to see what its first visit has stored."""
        meta = meta_with(request, kind=RequestKind.REFETCH) | {"dont_merge_cookies": True}
        probe = request.replace(meta=meta)
        sent = self._services.http.cookies.header_for(request.url).split("; ")
        if others := "; ".join(pair for pair in sent if pair.partition("=")[0] not in names):
            probe.headers[b"Cookie"] = others.encode(errors="replace")
        response = await self._services.crawler.engine.download_async(probe)
        if response.status >= 300 or not isinstance(response, TextResponse):
            return True
        return is_gate_of(page_of(probe, response), page)

    async def _read_log(self) -> None:
        candidates = []
        for gate_pass in await self._log.read_new():
            cookies = self._services.http.cookies
            if not cookies.has_session(gate_pass.entry):
                cookies.adopt(gate_pass.cookies)
            self._history.add(gate_pass.site, ((c["name"], c["value"]) for c in gate_pass.cookies))
            candidates += self._apply(gate_pass)
        if candidates:
            verdicts = await self._worker.intake.add(candidates)
            self._has_queued |= any(verdict == "queued" for _, verdict in verdicts)

    def _apply(self, gate_pass: GatePass) -> list[Candidate]:
        """Record that this worker now has the cookies, and return the second visits to queue."""
        site = gate_pass.site
        applied = self._applied.setdefault(site, set())
        if gate_pass.key in applied:  # two workers passed the gate at once
            return []
        applied.add(gate_pass.key)
        for lease in self._worker.committer.held:
            if lease.site == site:
                self._missed.setdefault(lease, []).append(gate_pass)
        return [
            _second_visit(gate_pass, visit.url, visit.candidate, has_item=visit.links is not None)
            for visit in self._visits.behind(gate_pass)
        ]

    def _is_logged_in(self, lease: Lease) -> bool:
        """Its cookies may then be secrets, which must not go into Redis."""
        http, url = self._services.http, lease.candidate.url
        headers = http.headers.defaults_for(url, on_seed_host=lease.on_seed_host)
        return http.cookies.has_session(url) or any(map(may_be_credential, headers))


def _second_visit(gate_pass: GatePass, url: str, like: Candidate, *, has_item: bool) -> Candidate:
    second = Candidate(url, like.depth, like.priority, like.parent, no_referrer=like.no_referrer)
    second.fingerprint = xxh3_64_digest(fingerprint(url) + gate_pass.key)
    second.extras = {"second_visit": gate_pass.names if has_item else []}
    return second


def _cookies_set_by(response: Response) -> list[tuple[str, str]]:
    pairs = (as_text(line).partition(";")[0] for line in response.headers.getlist(b"Set-Cookie"))
    return [(name.strip(), value.strip()) for name, _, value in (p.partition("=") for p in pairs)]


def _is_tidying(response: Response, target: str) -> bool:
    """Whether a redirect only changes the scheme, the host or a final slash."""
    paths = {url.split("/", 3)[3].rstrip("/") for url in (response.url, target)}
    return len(paths) == 1 and target != response.url
