"""Rendering a Scrapy request: making its RenderJob, and saving what the browser gives."""

import asyncio
import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import orjson
from scrapy import Request
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import Response

from dd_crawler.actions.urls import is_action_url
from dd_crawler.browser.detection import detect_obstacle
from dd_crawler.browser.devtools.job import Missing, RenderJob, RenderResult
from dd_crawler.browser.devtools.recipes import RecipeStep
from dd_crawler.browser.devtools.upstream import ProxyRoute
from dd_crawler.browser.options import BlockOptions, RenderOptions
from dd_crawler.browser.pools import ContextPools
from dd_crawler.browser.strategies import Strategy
from dd_crawler.errors import UserError
from dd_crawler.extract.page import Page
from dd_crawler.extract.walls import redirects_to_login
from dd_crawler.fetch.headers import may_be_credential
from dd_crawler.handlers.downloader import Downloader
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.records import FetchError, Lease, Reply
from dd_crawler.urls import digest, host_of, is_onion, resolve
from dd_crawler.worker.request_state import state_of
from dd_crawler.worker.requests import response_from
from dd_crawler.worker.services import Services

_Refused = defaultdict[str, set[str]]  # URLs by cause, which may be why a page stays blank
_FILES = (".js", ".mjs", ".css", ".wasm")
_BROWSERS_OWN = re.compile(r"accept(-language|-encoding)?|user-agent|if-.*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Rendered:
    response: Response
    facts: dict[str, Any]  # for the item's metadata and the response log
    missing: Missing
    source: bytes  # the page before its scripts ran, if that was asked for

    def report(self, lease: Lease) -> None:
        lease.result.strategy_used = "browser"
        lease.result.facts |= self.facts


async def send(services: Services, request: Request) -> Response:
    """Download a request that has already passed the downloader middlewares."""
    return await cast("Downloader", services.crawler.engine.downloader).send(request)


class Renderer:
    def __init__(self, services: Services) -> None:
        self._pools = ContextPools(services)
        self._services = services

    async def render(
        self,
        request: Request,
        backend: str,
        strategy: Strategy,
        steps: tuple[RecipeStep, ...],
        *,
        is_challenge: bool = False,
        renders_404: bool = False,
        keeps_source: bool = False,
    ) -> Rendered:
        """Raises FetchError or UnusableError."""
        refused: _Refused = defaultdict(set)
        state, job = state_of(request), self._job(request, steps, refused)
        if is_challenge or steps or strategy in (Strategy.FRESH, Strategy.SOLVE):
            self._expect_challenge(job, strategy)
        job.may_navigate = is_challenge or job.is_fresh
        job.renders_404, job.keeps_source = renders_404, keeps_source
        results: list[RenderResult] = []

        async def download() -> Response:
            job.on_sent = state.on_sent
            pool = await self._pools.of(backend)
            results.append(await pool.render(job))
            return response_from(results[-1].reply, is_page=True)

        state.render = download
        try:
            # Another project's downloader is not ours to call. Its requests already have permits.
            is_ours = self._services.has_our_downloader
            response = await (send(self._services, request) if is_ours else download())
        finally:
            state.render = None
        result = results[-1]
        kept = await self._keep(request.url, result) if state.lease else {}
        counts = Counter({name: len(urls) for name, urls in refused.items()})
        kept |= counts + Counter(writes_refused=result.writes_refused)
        return Rendered(response, {"backend": backend, **kept}, result.missing, result.source)

    def _job(self, request: Request, steps: tuple[RecipeStep, ...], refused: _Refused) -> RenderJob:
        meta, client = request.meta, self._services.http
        if not (url := resolve(request.url)):
            raise FetchError("bad_request")
        seed_host = host_of(url) if state_of(request).seed_host == host_of(url) else None
        route = ProxyRoute(
            seed_host, client.routes.proxy_for(url, meta.get("proxy")), is_onion(url)
        )
        headers = client.headers.defaults_for(url, on_seed_host=bool(seed_host)).copy()
        headers.update(request.headers.to_tuple_list())
        sent = {k: v for k, v in headers.items() if not _BROWSERS_OWN.fullmatch(k)}
        options = self._services.options(RenderOptions)
        has_account = client.cookies.has_session(url) and not state_of(request).is_login
        return RenderJob(
            url,
            route,
            partial(self._allows, request, route, refused),
            partial(redirects_to_login, url),
            partial(self._address_slot, route),
            timeout=max(options.render_timeout, client.options.onion_timeout * route.is_onion),
            max_size=meta.get("download_maxsize", client.options.download_maxsize),
            headers=sent,
            steps=steps,
            follows=not state_of(request).lease,
            delay=self._services.options(PolitenessOptions).download_delay,
            uses_cookies=not meta.get("dont_merge_cookies"),
            is_logged_in=has_account
            or any(may_be_credential(name) for name in sent if name != "Referer"),
            allows_write=self._services.settings.link_filter.allows_action,
            repeats_steps="actions" not in meta,  # unlike a recipe's, they may submit a form
            posts_to_own_site_only=bool(steps) and not state_of(request).lease,
        )

    @contextlib.asynccontextmanager
    async def _address_slot(self, route: ProxyRoute, url: str) -> AsyncIterator[None]:
        services, address = self._services, host_of(url)
        if not route.is_onion:  # whose page has no name looked up
            with contextlib.suppress(FetchError):  # the egress proxy then fails the request
                address = await services.http.server_address(url, route.proxy, route.seed_host)
        async with services.permits.address_slot(address, services.options(PolitenessOptions)):
            yield

    def _expect_challenge(self, job: RenderJob, strategy: Strategy) -> None:
        options = self._services.options(RenderOptions)

        def is_challenge(reply: Reply) -> bool:
            page = Page(reply.url, reply.body.decode())
            limits = options.render_shell_text, options.render_shell_links
            return detect_obstacle(page, reply.status, *limits) == "challenge"

        job.is_challenge = is_challenge
        job.is_fresh = strategy in (Strategy.FRESH, Strategy.SOLVE)
        if job.is_fresh or job.steps:
            job.challenge_wait = options.render_challenge_wait
        if strategy is Strategy.SOLVE:
            from dd_crawler.browser.solver import CapSolver  # its HTTP client is slow to load

            job.solve = CapSolver(
                self._services.options(BlockOptions),
                self._services.kv,
                uses_proxies=self._services.http.options.httpproxy_enabled,
            ).solve

    async def _allows(
        self,
        page: Request,
        route: ProxyRoute,
        refused: _Refused,
        url: str,
        *,
        is_navigation: bool,
        may_act: bool,
    ) -> bool:
        """For a URL on the page's own site. A side request, such as a login, has no scope."""
        services = self._services
        refusal = (
            is_navigation
            and bool(state_of(page).lease)
            and services.settings.link_filter.refusal(url)
        )
        if refusal and not (may_act and refusal == "action"):
            return False
        # A login's own requests carry tokens, and an application's files have names like logout.js.
        may_act = may_act or state_of(page).is_login or url.partition("?")[0].endswith(_FILES)
        if (
            not may_act
            and is_action_url(url)
            and not services.settings.link_filter.allows_action(url)
        ):
            refused["writes_refused"].add(url)
            return False
        obeys = services.options(PolitenessOptions).robotstxt_obey
        if not obeys or page.meta.get("dont_obey_robotstxt"):
            return True

        try:
            await services.robots.check_within_permit(url, page, route.proxy)
        except FetchError:
            refused["robots_refused"].add(url)
            return False
        return True

    async def _keep(self, url: str, result: RenderResult) -> dict[str, Any]:
        """Save the screenshots and the network log, and give the facts that name them."""
        base = Path(self._services.options(RenderOptions).render_folder) / digest(url).hex()
        shots = {f"{base}-{n}.png": png for n, png in enumerate(result.screenshots, 1)}
        log = {f"{base}.network.json": orjson.dumps(result.requests)} if result.requests else {}
        if shots or log:
            try:
                await asyncio.to_thread(_write, shots | log)
            except OSError as error:
                message = f"Cannot write to {base.parent} ({error.strerror}): set RENDER_FOLDER"
                self._services.fail(UserError(message))
                raise DownloadCancelledError(message) from None
        facts: dict[str, Any] = {"screenshots": list(shots), "network_log": next(iter(log), None)}
        facts["eval_results"] = result.results
        return {name: value for name, value in facts.items() if value}


def _write(files: dict[str, bytes]) -> None:
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
