"""Tries the strategies that strategies.py chooses for a page, and judges each result."""

from dataclasses import dataclass, field
from typing import Any, cast

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.browser.backends import NO_BROWSER, Backends
from dd_crawler.browser.blocks import Fallback, summary_from_queue
from dd_crawler.browser.detection import REFUSALS, gained, detect_obstacle
from dd_crawler.browser.devtools.backend import UnusableError
from dd_crawler.browser.devtools.recipes import RecipeStep
from dd_crawler.browser.devtools.job import Missing
from dd_crawler.browser.history import SiteHistory, RenderHistory
from dd_crawler.browser.options import BlockOptions, RenderOptions
from dd_crawler.browser.proxy_pool import ProxyPool
from dd_crawler.browser.rendering import Rendered, Renderer, send
from dd_crawler.browser.solver import may_solve
from dd_crawler.browser.strategies import Advice, Available, Strategy, Verdict, next_strategy
from dd_crawler.browser.unrendered import mark_unrendered
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import is_login_wall
from dd_crawler.handlers.downloader import Downloader
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.records import FetchError, Lease
from dd_crawler.urls import is_onion, site_of
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

_MOST_MOVES = 3  # between proxies, for one page
_INCOMPLETE = "render_incomplete"
_BLANK_TEXT = 40  # characters, as in "Loading, please wait"
_VERDICTS = {"shell": Verdict.SHELL, "challenge": Verdict.CHALLENGE, "block": Verdict.BLOCKED}


@dataclass(slots=True)
class Escalation:
    """The state of one request while strategies are tried for it."""

    request: Request
    mode: str
    steps: tuple[RecipeStep, ...]
    site: str
    lease: Lease | None
    history: SiteHistory
    tried: list[tuple[Strategy, Verdict]] = field(default_factory=list)
    moves: int = 0
    response: Response | None = None  # from the latest strategy that got one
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

    def use_summary(self, summary: Response) -> Response:
        """What a sitemap or feed says of the page stands in for it."""
        assert self.lease
        self.lease.result.strategy_used = summary.flags[0]
        return summary


class Escalator:
    def __init__(self, services: Services, histories: RenderHistory, pool: ProxyPool) -> None:
        self._services = services
        self._histories = histories
        self._pool = pool
        self._backends = Backends(self._services)
        self._renderer = Renderer(services)
        self._fallback = Fallback(services)

    async def escalate(
        self, request: Request, mode: str, steps: tuple[RecipeStep, ...], fetched: Response | None
    ) -> Response:
        """`fetched` is the reply over HTTP, if that has been tried. Raises FetchError."""
        site = site_of(request.url)
        history = await self._histories.of(site)
        escalation = Escalation(request, mode, steps, site, state_of(request).lease, history)
        if escalation.is_pinned:
            self._backends.require(request, mode, has_steps=bool(steps))
        advice = history.advice()
        is_asked_again = advice.gains_nothing and bool(escalation.lease and escalation.lease.has_item)
        is_recheck = is_asked_again or (advice != Advice() and history.is_due_for_recheck())
        if advice.is_blocking and not is_recheck and (listed := summary_from_queue(escalation.lease)):
            if self._services.worker:  # no request is sent, so the site's next URL need not wait
                self._services.worker.permits.drop_one_spare(site)
            return escalation.use_summary(listed)
        if is_recheck or escalation.is_pinned:
            advice = Advice(is_blocking=advice.is_blocking)
        if fetched or next_strategy((), self._available(escalation), advice) is Strategy.HTTP:
            self._judge(escalation, Strategy.HTTP, fetched or await send(self._services, request))
        if escalation.shell and not is_recheck:
            async with self._histories.trial(site):
                return await self._try_strategies(escalation, history.advice())
        return await self._try_strategies(escalation, advice)

    async def _try_strategies(self, escalation: Escalation, advice: Advice) -> Response:
        while True:
            strategy = next_strategy(escalation.tried, self._available(escalation), advice)
            if strategy is Strategy.DONE:
                return await self._finish(escalation)
            if strategy is Strategy.KEEP:
                return await self._keep_shell(escalation)
            if strategy in (Strategy.SITEMAPS, Strategy.GIVE_UP):
                return await self._give_up(escalation, advice, reads_sitemaps=strategy is Strategy.SITEMAPS)
            if strategy is Strategy.HTTP:
                self._judge(escalation, strategy, await send(self._services, escalation.request))
            elif strategy is Strategy.NEXT_PROXY:
                meta = escalation.request.meta
                await self._fallback.cool_down(escalation.site)
                meta["proxy"] = await self._pool.move_on(escalation.site, meta["proxy"])
                escalation.moves, escalation.tried = escalation.moves + 1, []
            else:
                await self._render(escalation, strategy)

    def _usable(self, escalation: Escalation) -> dict[Strategy, str]:
        return self._backends.usable_for(escalation.request, escalation.mode, has_steps=bool(escalation.steps))

    def _available(self, escalation: Escalation) -> Available:
        options, usable = self._services.options(BlockOptions), self._usable(escalation)
        url, meta = escalation.request.url, escalation.request.meta
        may_move = (
            meta.get("proxy") in self._pool.proxies and not state_of(escalation.request).session_id
        )
        has_spare = escalation.moves < min(len(self._pool.proxies) - 1, _MOST_MOVES)
        return Available(
            http=not escalation.is_pinned,
            light=Strategy.LIGHT in usable,
            browser=Strategy.BROWSER in usable,
            solver=may_solve(options, url),
            spare_proxy=may_move and has_spare and not is_onion(url),
            sitemaps=options.sitemap_fallback and state_of(escalation.request).expects_page,
        )

    async def _render(self, escalation: Escalation, strategy: Strategy) -> None:
        backend = self._usable(escalation)[strategy if strategy is Strategy.LIGHT else Strategy.BROWSER]
        if not escalation.is_pinned:
            await self._services.kv.add_to_field("escalations", escalation.site)
        try:
            rendered = await self._renderer.render(
                escalation.request, backend, strategy, escalation.steps, is_challenge=escalation.was_challenged
            )
        except UnusableError as error:
            self._backends.rule_out(backend, str(error), is_pinned=escalation.is_pinned)
            if escalation.is_pinned:
                self._backends.require(escalation.request, escalation.mode, has_steps=bool(escalation.steps))
            escalation.tried.append((strategy, Verdict.BROKEN))
        except FetchError as error:
            escalation.error = error
            escalation.tried.append((strategy, Verdict.BROKEN))
        else:
            self._judge_render(escalation, strategy, rendered)

    def _judge_render(
        self, escalation: Escalation, strategy: Strategy, rendered: Rendered
    ) -> None:
        """A render has failed if a request to the page's own site failed, or if it is still a shell and
        anything at all was missing."""
        response, facts, missing = rendered.response, rendered.facts, rendered.missing
        verdict = self._verdict(escalation, response)
        is_shell, unrendered = verdict is Verdict.SHELL, None
        if (is_shell and missing) or (verdict is Verdict.PAGE and missing is Missing.OWN):
            is_short_page = missing is Missing.MINOR and (
                len(page_of(escalation.request, response).text) >= _BLANK_TEXT
            )
            if self._has_another_try(escalation, strategy) or (is_shell and not is_short_page):
                escalation.error = FetchError(_INCOMPLETE, retry=True)
                escalation.tried.append((strategy, Verdict.BROKEN))
                return
            unrendered = _INCOMPLETE
        elif is_shell:
            unrendered = next((n for n in ("writes_refused", "robots_refused") if n in facts), None)
        self._judge(escalation, strategy, response, verdict)
        escalation.facts, escalation.unrendered = facts, unrendered

    def _has_another_try(self, escalation: Escalation, strategy: Strategy) -> bool:
        if strategy is Strategy.LIGHT and Strategy.BROWSER in self._usable(escalation):
            return True
        meta, options = escalation.request.meta, self._services.options(PolitenessOptions)
        if not (escalation.lease and self._services.has_our_downloader) or "actions" in meta:
            return False
        return backoff(options, escalation.lease.attempts) is not None

    def _judge(
        self, escalation: Escalation, strategy: Strategy, response: Response, verdict: Verdict | None = None
    ) -> None:
        escalation.response, escalation.facts, escalation.unrendered = response, {}, None
        verdict = verdict or self._verdict(escalation, response)
        if verdict is Verdict.SHELL:
            page = page_of(escalation.request, response)
            if strategy is Strategy.HTTP:
                escalation.shell, escalation.shell_response = page, response
            elif page.links.keys() - (escalation.shell.links if escalation.shell else ()):
                verdict = Verdict.PAGE  # small, but its scripts have done their work
        escalation.tried.append((strategy, verdict))

    def _verdict(self, escalation: Escalation, response: Response) -> Verdict:
        status, lease = response.status, escalation.lease
        is_refusal = status in REFUSALS and b"Retry-After" not in response.headers
        is_page = status < 300 and status not in (204, 205)
        # A side request's steps, such as a login, are never taken twice.
        is_once = escalation.steps and not lease
        if is_once or not (isinstance(response, TextResponse) and (is_page or is_refusal)):
            return Verdict.FINAL
        page, options = page_of(escalation.request, response), self._services.options(RenderOptions)
        obstacle = detect_obstacle(page, status, options.render_shell_text, options.render_shell_links)
        if is_page and not obstacle:
            return Verdict.PAGE
        may_have_expired = bool(state_of(escalation.request).session_id) and not obstacle
        if may_have_expired or is_login_wall(status, page):
            return Verdict.FINAL
        if obstacle == "challenge" and is_page and not self._usable(escalation):
            return Verdict.SHELL  # only a browser could tell it from an app's waiting screen
        if obstacle:
            return _VERDICTS[obstacle]
        # A plain 403 is about one page, unless that page is the way in, or all pages get one.
        if status == 403 and lease:
            extras = lease.candidate.extras or {}
            is_entrance = "seed" in extras or "listed" in extras
            escalation.is_plain_refusal = not escalation.history.forbids_all(escalation.request.url)
            if is_entrance or not escalation.is_plain_refusal:
                return Verdict.BLOCKED
        return Verdict.FINAL

    async def _finish(self, escalation: Escalation) -> Response:
        response, (_, verdict) = escalation.response, escalation.tried[-1]
        assert response
        if verdict is not Verdict.FINAL and not escalation.unrendered:  # a failure teaches nothing
            await self._learn(escalation, response)
        return await self._end(escalation, response, escalation.unrendered)

    async def _learn(self, escalation: Escalation, response: Response) -> None:
        if not escalation.facts:
            await self._histories.served_plainly(escalation.site)
        elif escalation.shell or escalation.was_challenged:
            has_gained = not escalation.shell or gained(escalation.shell, page_of(escalation.request, response))
            await self._histories.rendered(escalation.site, gained=has_gained)
        else:
            await self._histories.unblocked(escalation.site)

    async def _keep_shell(self, escalation: Escalation) -> Response:
        assert escalation.response
        if escalation.error:
            raise self._failure(escalation)
        reason = None
        if escalation.mode == "auto":
            self._backends.advise_once(escalation.request.url)
            reason = "render_skipped" if self._usable(escalation) else NO_BROWSER
        return await self._end(escalation, escalation.response, reason)

    async def _end(self, escalation: Escalation, response: Response, unrendered: str | None) -> Response:
        escalation.report()
        if escalation.lease and unrendered:
            await mark_unrendered(self._services, escalation.lease, unrendered)
        return response

    def _failure(self, escalation: Escalation) -> FetchError:
        if escalation.lease:
            escalation.lease.result.strategy_used = "browser"
        return escalation.error or FetchError(NO_BROWSER)

    async def _give_up(self, escalation: Escalation, advice: Advice, *, reads_sitemaps: bool) -> Response:
        if not any(verdict in (Verdict.CHALLENGE, Verdict.BLOCKED) for _, verdict in escalation.tried):
            raise self._failure(escalation)
        if escalation.error and escalation.error.reason == "browser_crashed":
            raise self._failure(escalation)  # which does not show that the site blocks a browser
        refusal = escalation.response
        assert refusal
        if escalation.was_challenged and not self._usable(escalation) and escalation.mode == "auto":
            self._backends.advise_once(escalation.request.url)
        await self._histories.blocked(escalation.site)
        summary = await self._fallback.summary(escalation.request, refusal) if reads_sitemaps else None
        if not (advice.is_blocking or escalation.is_plain_refusal):
            await self._fallback.cool_down(escalation.site)
        if escalation.shell and escalation.shell_response and escalation.lease:
            said = page_of(escalation.request, summary).text if summary else ""
            if len(escalation.shell.text) >= len(said):  # it may be a whole page that is only short
                escalation.facts = {}  # they are the refusal's
                return await self._end(escalation, escalation.shell_response, "blocked")
        if summary:
            return escalation.use_summary(summary)
        escalation.report()
        if escalation.is_plain_refusal:
            return refusal
        raise FetchError("blocked", status=refusal.status)
