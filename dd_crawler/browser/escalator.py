"""Tries the strategies that strategies.py chooses for a page, until one gives the page."""

from scrapy import Request
from scrapy.http import Response, TextResponse

from dd_crawler.browser.backends import NO_BROWSER, Backends
from dd_crawler.browser.detection import BLANK_TEXT, REFUSALS, gained, may_be_scripted
from dd_crawler.browser.devtools.backend import UnusableError
from dd_crawler.browser.devtools.job import Missing
from dd_crawler.browser.devtools.recipes import RecipeStep
from dd_crawler.browser.escalation import Escalation
from dd_crawler.browser.history import RenderHistory
from dd_crawler.browser.options import BlockOptions, RenderOptions
from dd_crawler.browser.proxy_pool import ProxyPool
from dd_crawler.browser.rendering import Rendered, Renderer, send
from dd_crawler.browser.scripts import application_key
from dd_crawler.browser.strategies import Advice, Available, Strategy, Verdict, next_strategy
from dd_crawler.browser.unrendered import mark_unrendered
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.health import backoff
from dd_crawler.records import FetchError
from dd_crawler.urls import is_onion, route_of, site_of
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services

_MOST_PROXY_CHANGES = 3  # for one page
_INCOMPLETE = "render_incomplete"


class Escalator:
    def __init__(self, services: Services, history: RenderHistory, pool: ProxyPool) -> None:
        self._services = services
        self._history = history
        self._pool = pool
        self._backends = Backends(services)
        self._renderer = Renderer(services)
        self._fallback = services.page_fallback

    async def escalate(
        self, request: Request, mode: str, steps: tuple[RecipeStep, ...], fetched: Response | None
    ) -> Response:
        """`fetched` is the reply over HTTP, if that has been tried. Raises FetchError."""
        site, lease = site_of(request.url), state_of(request).lease
        history = await self._history.of(site)
        state = Escalation(request, mode, steps, site, lease, history)
        if state.is_pinned:
            self._backends.require(request, mode, has_steps=bool(steps))
        elif route_of(request.url) and not history.has_gained:  # it may only look like a route
            fetched = fetched or await send(self._services, request)
            page = page_of(request, fetched) if isinstance(fetched, TextResponse) else None
            if fetched.status == 200 and not (page and may_be_scripted(page)):
                return fetched
            fetched = None if self._usable(state) else fetched
        advice = history.advice()
        is_asked_again = advice.gains_nothing and bool(lease and lease.has_item)
        is_recheck = is_asked_again or (advice != Advice() and history.is_due_for_recheck())
        fallback = self._fallback if advice.is_blocking and not is_recheck else None
        if lease and fallback and (summary := fallback.queued_summary(lease)):
            if self._services.worker:  # no request is sent, so the site's next URL need not wait
                self._services.worker.permits.drop_one_spare(site)
            return state.use_summary(summary)
        if is_recheck or state.is_pinned or route_of(request.url):
            advice = Advice(is_blocking=advice.is_blocking)
        if fetched or next_strategy((), self._available(state), advice) is Strategy.HTTP:
            await self._try_http(state, fetched)
        if state.shell and not is_recheck:
            async with self._history.trial(site):
                return await self._try_strategies(state, history.advice())
        return await self._try_strategies(state, advice)

    async def render_once(
        self,
        request: Request,
        mode: str = "auto",
        *,
        renders_404: bool = False,
        keeps_source: bool = False,
    ) -> Rendered:
        """One try in the fullest back end, with no other strategy. Raises FetchError."""
        backends = self._backends.usable_for(request, mode, has_steps=False)
        if not backends:
            raise FetchError(NO_BROWSER)
        strategy, backend = list(backends.items())[-1]
        await self._services.kv.add_to_field("escalations", site_of(request.url))
        try:
            rendered = await self._renderer.render(
                request, backend, strategy, (), renders_404=renders_404, keeps_source=keeps_source
            )
        except UnusableError as error:
            self._backends.rule_out(backend, str(error), is_pinned=False)
            raise FetchError(NO_BROWSER) from None
        if rendered.missing is Missing.OWN:
            raise FetchError(_INCOMPLETE, retry=True)
        return rendered

    async def render_page(self, request: Request) -> Rendered:
        """As `render_once`, for a page that HTTP has brought: any other status is an error."""
        rendered = await self.render_once(request, keeps_source=True)
        status = rendered.response.status
        if status != 200:
            raise FetchError("blocked" if status in REFUSALS else "render_failed")
        return rendered

    def may_retry(self, request: Request) -> bool:
        lease = state_of(request).lease
        if not (lease and self._services.has_our_downloader) or "actions" in request.meta:
            return False
        return backoff(self._services.options(PolitenessOptions), lease.attempts) is not None

    async def _try_strategies(self, state: Escalation, advice: Advice) -> Response:
        while True:
            match strategy := next_strategy(state.tried, self._available(state), advice):
                case Strategy.DONE:
                    return await self._finish(state)
                case Strategy.KEEP:
                    return await self._keep_shell(state)
                case Strategy.SITEMAPS | Strategy.GIVE_UP:
                    return await self._give_up(state, advice, strategy)
                case Strategy.HTTP:
                    await self._try_http(state)
                case Strategy.NEXT_PROXY:
                    meta = state.request.meta
                    await self._cool_down(state.site)
                    meta["proxy"] = await self._pool.move_on(state.site, meta["proxy"])
                    state.proxy_changes, state.tried = state.proxy_changes + 1, []
                case _:
                    await self._try_render(state, strategy)

    def _usable(self, state: Escalation) -> dict[Strategy, str]:
        return self._backends.usable_for(state.request, state.mode, has_steps=bool(state.steps))

    def _available(self, state: Escalation) -> Available:
        usable, url, asked = self._usable(state), state.request.url, state_of(state.request)
        may_change = state.request.meta.get("proxy") in self._pool.proxies and not asked.session_id
        has_spare = state.proxy_changes < min(len(self._pool.proxies) - 1, _MOST_PROXY_CHANGES)
        return Available(
            # The server gives the same shell for every route after `#`.
            http=not (state.is_pinned or (usable and route_of(url))),
            light=Strategy.LIGHT in usable,
            browser=Strategy.BROWSER in usable,
            solver=self._services.options(BlockOptions).may_solve(url),
            spare_proxy=may_change and has_spare and not is_onion(url),
            sitemaps=bool(self._fallback and self._fallback.is_enabled) and asked.expects_page,
        )

    def _judge(self, state: Escalation, response: Response) -> Verdict:
        options = self._services.options(RenderOptions)
        return state.judge(response, options, can_render=bool(self._usable(state)))

    async def _try_http(self, state: Escalation, fetched: Response | None = None) -> None:
        response = fetched or await send(self._services, state.request)
        state.record(Strategy.HTTP, response, self._judge(state, response))

    async def _try_render(self, state: Escalation, strategy: Strategy) -> None:
        backend = self._usable(state)[strategy if strategy is Strategy.LIGHT else Strategy.BROWSER]
        if not state.is_pinned:
            await self._services.kv.add_to_field("escalations", state.site)
        try:
            rendered = await self._renderer.render(
                state.request, backend, strategy, state.steps, is_challenge=state.was_challenged
            )
        except UnusableError as error:
            self._backends.rule_out(backend, str(error), is_pinned=state.is_pinned)
            if state.is_pinned:
                self._backends.require(state.request, state.mode, has_steps=bool(state.steps))
            state.tried.append((strategy, Verdict.BROKEN))
        except FetchError as error:
            state.error = error
            state.tried.append((strategy, Verdict.BROKEN))
        else:
            self._record_render(state, strategy, rendered)

    def _record_render(self, state: Escalation, strategy: Strategy, rendered: Rendered) -> None:
        """A render has failed if a request to the page's own site failed, or if the page is still
        a shell and any request failed."""
        response, facts, missing = rendered.response, rendered.facts, rendered.missing
        verdict = self._judge(state, response)
        is_shell, unrendered = verdict is Verdict.SHELL, None
        if (is_shell and missing) or (verdict is Verdict.PAGE and missing is Missing.OWN):
            is_short_page = missing is Missing.MINOR and (
                len(page_of(state.request, response).text) >= BLANK_TEXT
            )
            if self._has_another_try(state, strategy) or (is_shell and not is_short_page):
                state.error = FetchError(_INCOMPLETE, retry=True)
                state.tried.append((strategy, Verdict.BROKEN))
                return
            unrendered = _INCOMPLETE
        elif is_shell:
            unrendered = next((n for n in ("writes_refused", "robots_refused") if n in facts), None)
        state.record(strategy, response, verdict)
        state.facts, state.unrendered = facts, unrendered

    def _has_another_try(self, state: Escalation, strategy: Strategy) -> bool:
        has_fuller = strategy is Strategy.LIGHT and Strategy.BROWSER in self._usable(state)
        return has_fuller or self.may_retry(state.request)

    async def _finish(self, state: Escalation) -> Response:
        response, (_, verdict) = state.response, state.tried[-1]
        assert response
        if verdict is not Verdict.FINAL and not state.unrendered:  # a failure teaches nothing
            await self._learn(state, response)
        return await self._end(state, response, state.unrendered)

    async def _learn(self, state: Escalation, response: Response) -> None:
        if not state.facts:
            await self._history.served_plainly(state.site)
        elif state.shell or state.was_challenged:
            has_gained = not state.shell or gained(state.shell, page_of(state.request, response))
            await self._history.rendered(state.site, gained=has_gained)
            if has_gained and state.shell:
                await self._services.kv.put(application_key(state.shell), b"1")
        else:
            await self._history.unblocked(state.site)

    async def _keep_shell(self, state: Escalation) -> Response:
        assert state.response
        if state.error:
            raise self._failure(state)
        reason = None
        if state.mode == "auto":
            self._backends.advise_once(state.request.url)
            reason = "render_skipped" if self._usable(state) else NO_BROWSER
        return await self._end(state, state.response, reason)

    async def _end(self, state: Escalation, response: Response, unrendered: str | None) -> Response:
        state.report()
        if state.lease and unrendered:
            await mark_unrendered(self._services, state.lease, unrendered)
        return response

    def _failure(self, state: Escalation) -> FetchError:
        if state.lease:
            state.lease.result.strategy_used = "browser"
        return state.error or FetchError(NO_BROWSER)

    async def _cool_down(self, site: str) -> None:
        seconds = self._services.options(PolitenessOptions).site_cooldown
        await self._services.permits.pause(site, seconds)

    async def _give_up(self, state: Escalation, advice: Advice, strategy: Strategy) -> Response:
        if not any(verdict in (Verdict.CHALLENGE, Verdict.BLOCKED) for _, verdict in state.tried):
            raise self._failure(state)
        if state.error and state.error.reason == "browser_crashed":
            raise self._failure(state)  # which does not show that the site blocks a browser
        refusal, summary = state.response, None
        assert refusal
        if state.was_challenged and not self._usable(state) and state.mode == "auto":
            self._backends.advise_once(state.request.url)
        await self._history.blocked(state.site)
        if strategy is Strategy.SITEMAPS and self._fallback:
            summary = await self._fallback.summary(state.request, refusal)
        if not (advice.is_blocking or state.is_plain_refusal):
            await self._cool_down(state.site)
        if state.shell and state.shell_response and state.lease:
            said = page_of(state.request, summary).text if summary else ""
            if len(state.shell.text) >= len(said):  # it may be a whole page that is only short
                state.facts = {}  # they are the refusal's
                return await self._end(state, state.shell_response, "blocked")
        if summary:
            return state.use_summary(summary)
        state.report()
        if state.is_plain_refusal:
            return refusal
        raise FetchError("blocked", status=refusal.status)
