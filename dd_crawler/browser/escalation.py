"""Carries out the rungs that browser/strategies.py chooses, and judges what each came to."""

from dataclasses import dataclass, field
from typing import Any, cast

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.browser.backends import NO_BROWSER, Backends
from dd_crawler.browser.blocks import Fallback, summary_from_queue
from dd_crawler.browser.detection import REFUSALS, gained, sign_on
from dd_crawler.browser.devtools.backend import UnusableError
from dd_crawler.browser.devtools.recipes import Step
from dd_crawler.browser.devtools.visit import Missing
from dd_crawler.browser.history import Habit, Habits
from dd_crawler.browser.options import BlockOptions, RenderOptions
from dd_crawler.browser.proxy_pool import ProxyPool
from dd_crawler.browser.rendering import Renders
from dd_crawler.browser.solver import may_solve
from dd_crawler.browser.strategies import Advice, Means, Rung, Verdict, next_rung
from dd_crawler.browser.unrendered import mark_unrendered
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import is_login_wall
from dd_crawler.handlers.downloader import Downloader
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.records import FetchError, Lease
from dd_crawler.urls import is_onion, site_of
from dd_crawler.worker.request_state import (
    state_of,
)
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

_MOST_MOVES = 3  # between proxies, for one page
_INCOMPLETE = "render_incomplete"
_BLANK_TEXT = 40  # characters, as in "Loading, please wait"
_SIGNS = {"shell": Verdict.SHELL, "challenge": Verdict.CHALLENGE, "block": Verdict.BLOCKED}


@dataclass(slots=True)
class Climb:
    """One request's way up."""

    request: Request
    mode: str
    steps: tuple[Step, ...]
    site: str
    lease: Lease | None
    habit: Habit
    tried: list[tuple[Rung, Verdict]] = field(default_factory=list)
    moves: int = 0
    response: Response | None = None  # the latest that any rung brought
    facts: dict[str, Any] = field(default_factory=dict)  # of that response, if it was rendered
    shell: Page | None = None  # as it came over HTTP
    shell_response: Response | None = None
    error: FetchError | None = None  # of the latest render that failed
    unrendered: str | None = None  # why that response, if it is stored, may lack its content
    is_plain_refusal: bool = False  # a 403 with no sign that it is meant for robots

    @property
    def is_pinned(self) -> bool:
        return bool(self.steps) or self.mode not in ("auto", "http")

    @property
    def was_challenged(self) -> bool:
        return any(verdict is Verdict.CHALLENGE for _, verdict in self.tried)

    def report(self) -> None:
        if self.lease and self.facts:
            self.lease.result.strategy_used = "browser"
            self.lease.result.facts |= self.facts

    def summed_up(self, summary: Response) -> Response:
        """What a sitemap or feed says of the page stands in for it."""
        assert self.lease
        self.lease.result.strategy_used = summary.flags[0]
        return summary


class Climbs:
    def __init__(self, services: Services, habits: Habits, pool: ProxyPool) -> None:
        self._crawler = services.crawler
        self._services = services
        self._habits = habits
        self._pool = pool
        self._backends = Backends(self._services)
        self._renders = Renders(services)
        self._fallback = Fallback(services)

    async def climb(
        self, request: Request, mode: str, steps: tuple[Step, ...], fetched: Response | None
    ) -> Response:
        """`fetched` is the reply over HTTP, if that has been tried. Raises FetchError."""
        site = site_of(request.url)
        habit = await self._habits.of(site)
        climb = Climb(request, mode, steps, site, state_of(request).lease, habit)
        if climb.is_pinned:
            self._backends.require(request, mode, has_steps=bool(steps))
        advice = habit.advice()
        is_asked_again = advice.gains_nothing and bool(climb.lease and climb.lease.has_item)
        is_recheck = is_asked_again or (advice != Advice() and habit.is_due_for_recheck())
        if advice.is_walled and not is_recheck and (listed := summary_from_queue(climb.lease)):
            if self._services.worker:  # no request is sent, so the site's next URL need not wait
                self._services.worker.permits.drop_one_spare(site)
            return climb.summed_up(listed)
        if is_recheck or climb.is_pinned:
            advice = Advice(is_walled=advice.is_walled)
        if fetched or next_rung((), self._means(climb), advice) is Rung.HTTP:
            self._judge(climb, Rung.HTTP, fetched or await self._send(request))
        if climb.shell and not is_recheck:
            async with self._habits.trial(site):
                return await self._go_on(climb, habit.advice())
        return await self._go_on(climb, advice)

    async def _go_on(self, climb: Climb, advice: Advice) -> Response:
        while True:
            rung = next_rung(climb.tried, self._means(climb), advice)
            if rung is Rung.DONE:
                return await self._finish(climb)
            if rung is Rung.KEEP:
                return await self._keep_shell(climb)
            if rung in (Rung.LISTINGS, Rung.GIVE_UP):
                return await self._give_up(climb, advice, reads_listings=rung is Rung.LISTINGS)
            if rung is Rung.HTTP:
                self._judge(climb, rung, await self._send(climb.request))
            elif rung is Rung.NEXT_PROXY:
                meta = climb.request.meta
                await self._fallback.cool_down(climb.site)
                meta["proxy"] = await self._pool.move_on(climb.site, meta["proxy"])
                climb.moves, climb.tried = climb.moves + 1, []
            else:
                await self._render(climb, rung)

    def _fit(self, climb: Climb) -> dict[Rung, str]:
        return self._backends.fit_for(climb.request, climb.mode, has_steps=bool(climb.steps))

    def _means(self, climb: Climb) -> Means:
        options, fit = self._services.options(BlockOptions), self._fit(climb)
        url, meta = climb.request.url, climb.request.meta
        may_move = (
            meta.get("proxy") in self._pool.proxies and not state_of(climb.request).session_id
        )
        has_spare = climb.moves < min(len(self._pool.proxies) - 1, _MOST_MOVES)
        return Means(
            http=not climb.is_pinned,
            light=Rung.LIGHT in fit,
            browser=Rung.BROWSER in fit,
            solver=may_solve(options, url),
            spare_proxy=may_move and has_spare and not is_onion(url),
            listings=options.sitemap_fallback and state_of(climb.request).expects_page,
        )

    async def _send(self, request: Request) -> Response:
        return await cast("Downloader", self._crawler.engine.downloader).send(request)

    async def _render(self, climb: Climb, rung: Rung) -> None:
        backend = self._fit(climb)[rung if rung is Rung.LIGHT else Rung.BROWSER]
        if not climb.is_pinned:
            await self._services.kv.add_to_field("escalations", climb.site)
        try:
            response, facts, missing = await self._renders.render(
                climb.request, backend, rung, climb.steps, is_challenge=climb.was_challenged
            )
        except UnusableError as error:
            self._backends.rule_out(backend, str(error), is_pinned=climb.is_pinned)
            if climb.is_pinned:
                self._backends.require(climb.request, climb.mode, has_steps=bool(climb.steps))
            climb.tried.append((rung, Verdict.BROKEN))
        except FetchError as error:
            climb.error = error
            climb.tried.append((rung, Verdict.BROKEN))
        else:
            self._judge_render(climb, rung, response, facts, missing)

    def _judge_render(
        self, climb: Climb, rung: Rung, response: Response, facts: dict[str, Any], missing: Missing
    ) -> None:
        """A render has failed if the page's own site let it down, or if it is still a shell and
        anything at all was missing."""
        verdict = self._verdict(climb, response)
        is_shell, unrendered = verdict is Verdict.SHELL, None
        if (is_shell and missing) or (verdict is Verdict.PAGE and missing is Missing.OWN):
            is_short_page = missing is Missing.MINOR and (
                len(page_of(climb.request, response).text) >= _BLANK_TEXT
            )
            if self._has_another_try(climb, rung) or (is_shell and not is_short_page):
                climb.error = FetchError(_INCOMPLETE, retry=True)
                climb.tried.append((rung, Verdict.BROKEN))
                return
            unrendered = _INCOMPLETE
        elif is_shell:
            unrendered = next((n for n in ("writes_refused", "robots_refused") if n in facts), None)
        self._judge(climb, rung, response, verdict)
        climb.facts, climb.unrendered = facts, unrendered

    def _has_another_try(self, climb: Climb, rung: Rung) -> bool:
        if rung is Rung.LIGHT and Rung.BROWSER in self._fit(climb):
            return True
        meta, options = climb.request.meta, self._services.options(PolitenessOptions)
        if not (climb.lease and self._services.has_our_downloader) or "actions" in meta:
            return False
        return backoff(options, climb.lease.attempts) is not None

    def _judge(
        self, climb: Climb, rung: Rung, response: Response, verdict: Verdict | None = None
    ) -> None:
        climb.response, climb.facts, climb.unrendered = response, {}, None
        verdict = verdict or self._verdict(climb, response)
        if verdict is Verdict.SHELL:
            page = page_of(climb.request, response)
            if rung is Rung.HTTP:
                climb.shell, climb.shell_response = page, response
            elif page.links.keys() - (climb.shell.links if climb.shell else ()):
                verdict = Verdict.PAGE  # small, but its scripts have done their work
        climb.tried.append((rung, verdict))

    def _verdict(self, climb: Climb, response: Response) -> Verdict:
        status, lease = response.status, climb.lease
        is_refusal = status in REFUSALS and b"Retry-After" not in response.headers
        is_page = status < 300 and status not in (204, 205)
        # A side request's steps, such as a login, are never taken twice.
        is_once = climb.steps and not lease
        if is_once or not (isinstance(response, TextResponse) and (is_page or is_refusal)):
            return Verdict.FINAL
        page, options = page_of(climb.request, response), self._services.options(RenderOptions)
        sign = sign_on(page, status, options.render_shell_text, options.render_shell_links)
        if is_page and not sign:
            return Verdict.PAGE
        may_have_expired = bool(state_of(climb.request).session_id) and not sign
        if may_have_expired or is_login_wall(status, page):
            return Verdict.FINAL
        if sign == "challenge" and is_page and not self._fit(climb):
            return Verdict.SHELL  # only a browser could tell it from an app's waiting screen
        if sign:
            return _SIGNS[sign]
        # A plain 403 is about one page, unless that page is the way in, or all pages get one.
        if status == 403 and lease:
            extras = lease.candidate.extras or {}
            is_entrance = "seed" in extras or "listed" in extras
            climb.is_plain_refusal = not climb.habit.forbids_all(climb.request.url)
            if is_entrance or not climb.is_plain_refusal:
                return Verdict.BLOCKED
        return Verdict.FINAL

    async def _finish(self, climb: Climb) -> Response:
        response, (_, verdict) = climb.response, climb.tried[-1]
        assert response
        if verdict is not Verdict.FINAL and not climb.unrendered:  # a failure teaches nothing
            await self._learn(climb, response)
        return await self._end(climb, response, climb.unrendered)

    async def _learn(self, climb: Climb, response: Response) -> None:
        if not climb.facts:
            await self._habits.served_plainly(climb.site)
        elif climb.shell or climb.was_challenged:
            has_gained = not climb.shell or gained(climb.shell, page_of(climb.request, response))
            await self._habits.rendered(climb.site, gained=has_gained)
        else:
            await self._habits.unblocked(climb.site)

    async def _keep_shell(self, climb: Climb) -> Response:
        assert climb.response
        if climb.error:
            raise self._failure(climb)
        reason = None
        if climb.mode == "auto":
            self._backends.advise_once(climb.request.url)
            reason = "render_skipped" if self._fit(climb) else NO_BROWSER
        return await self._end(climb, climb.response, reason)

    async def _end(self, climb: Climb, response: Response, unrendered: str | None) -> Response:
        climb.report()
        if climb.lease and unrendered:
            await mark_unrendered(self._services, climb.lease, unrendered)
        return response

    def _failure(self, climb: Climb) -> FetchError:
        if climb.lease:
            climb.lease.result.strategy_used = "browser"
        return climb.error or FetchError(NO_BROWSER)

    async def _give_up(self, climb: Climb, advice: Advice, *, reads_listings: bool) -> Response:
        if not any(verdict in (Verdict.CHALLENGE, Verdict.BLOCKED) for _, verdict in climb.tried):
            raise self._failure(climb)
        if climb.error and climb.error.reason == "browser_crashed":
            raise self._failure(climb)  # which does not show that the site blocks a browser
        refusal = climb.response
        assert refusal
        if climb.was_challenged and not self._fit(climb) and climb.mode == "auto":
            self._backends.advise_once(climb.request.url)
        await self._habits.blocked(climb.site)
        summary = await self._fallback.summary(climb.request, refusal) if reads_listings else None
        if not (advice.is_walled or climb.is_plain_refusal):
            await self._fallback.cool_down(climb.site)
        if climb.shell and climb.shell_response and climb.lease:
            said = page_of(climb.request, summary).text if summary else ""
            if len(climb.shell.text) >= len(said):  # it may be a whole page that is only short
                climb.facts = {}  # they are the refusal's
                return await self._end(climb, climb.shell_response, "blocked")
        if summary:
            return climb.summed_up(summary)
        climb.report()
        if climb.is_plain_refusal:
            return refusal
        raise FetchError("blocked", status=refusal.status)
