"""A bounded pool of one back end's contexts. Each serves one site, by one route."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from dd_crawler.browser.capabilities import Capabilities
from dd_crawler.browser.devtools.actions import SETTLING
from dd_crawler.browser.devtools.backend import Browser, CommandError, UnusableError
from dd_crawler.browser.devtools.context import Context
from dd_crawler.browser.devtools.egress_proxy import EgressProxy
from dd_crawler.browser.devtools.job import SOLVE_SECONDS, RenderJob, RenderResult
from dd_crawler.browser.devtools.upstream import ProxyRoute
from dd_crawler.browser.options import RenderOptions
from dd_crawler.fetch.http import HttpClient
from dd_crawler.records import FetchError
from dd_crawler.urls import site_of

_START_SECONDS = 90
_CLOSE_SECONDS = 10
_PING_SECONDS = 5  # seconds for a browser to show that it is alive
_CRASH_EVENT_SECONDS = 0.1
_CRASHES_AMONG_OTHERS = 2  # after which a page is rendered with no other, to see whose fault it is
_CRASHES_ALONE = 4
_FIRST_STARTS, _RESTARTS = 3, 8  # tries to open a context, before and after one has ever opened
_START_PAUSE = 0.3  # seconds, times the tries so far
T = TypeVar("T")
Key = tuple[str, ProxyRoute]


class ContextPool:
    def __init__(
        self,
        browser: Browser,
        capabilities: Capabilities,
        client: HttpClient,
        options: RenderOptions,
    ) -> None:
        self._browser = browser
        self._capabilities = capabilities
        self._client = client
        self._options = options
        self._egress = EgressProxy(client, options.render_gateway_host)
        self._size = 1 if capabilities.concurrency == 1 else options.render_contexts
        self._busy = 0
        self._has_started = False
        self._taking_all = asyncio.Lock()  # held by a page that is taking every slot, to run alone
        self._idle: list[tuple[Key, Context]] = []  # the longest idle first
        self._waiting: list[tuple[Key, asyncio.Future[None]]] = []

    async def render(self, job: RenderJob) -> RenderResult:
        """Raises FetchError, or UnusableError if the back end can render nothing."""
        key = site_of(job.url), job.route
        for crashes in range(_CRASHES_AMONG_OTHERS + _CRASHES_ALONE):
            async with self._slots(key, 1 if crashes < _CRASHES_AMONG_OTHERS else self._size):
                context = await self._context_for(key, job)
                with contextlib.suppress(CommandError):
                    return await self._render_in(context, key, job)
            if context.has_acted and not job.repeats_steps:
                break
        raise FetchError("browser_crashed")

    @contextlib.asynccontextmanager
    async def _slots(self, key: Key, count: int) -> AsyncIterator[None]:
        taken = 0
        try:
            # Two pages that each held some of the slots would wait for ever for the rest.
            async with self._taking_all if count > 1 else contextlib.nullcontext():
                while taken < count:
                    await self._enter(key)
                    taken += 1
            yield
        finally:
            for _ in range(taken):
                self._leave(key)

    async def _enter(self, key: Key) -> None:
        if self._busy < self._size:
            self._busy += 1
            return
        place = asyncio.get_running_loop().create_future()
        self._waiting.append((key, place))
        try:
            await place
        except asyncio.CancelledError:
            if not place.cancelled():
                self._leave(key)
            raise

    def _leave(self, key: Key) -> None:
        """A page of the same site goes first, to reuse the context: opening one is slow."""
        self._waiting = [entry for entry in self._waiting if not entry[1].done()]
        if not self._waiting:
            self._busy -= 1
            return
        has_context = any(own == key for own, _ in self._idle)
        same = (place for wanted, place in self._waiting if has_context and wanted == key)
        next(same, self._waiting[0][1]).set_result(None)

    async def _render_in(self, context: Context, key: Key, job: RenderJob) -> RenderResult:
        """Raises CommandError if the tab or the browser crashed."""
        is_kept = False
        try:
            try:
                result = await _within(_time_for(job), context, context.render(job))
            except (
                TimeoutError,
                FetchError,
                CommandError,
                KeyError,
                TypeError,
                ValueError,
            ) as error:
                if await _has_crashed(context):
                    raise CommandError("the browser crashed") from None
                if isinstance(error, FetchError):
                    raise
                # Unless it hangs, the page has replaced or broken what page.js gave it.
                reason = "render_timeout" if isinstance(error, TimeoutError) else "render_failed"
                raise FetchError(reason, retry=True) from None
            if context.pages < self._options.render_context_pages and not job.is_private:
                with contextlib.suppress(TimeoutError, CommandError):
                    await _within(_CLOSE_SECONDS, context, context.clear())
                    self._idle.append((key, context))
                    is_kept = True
            return result
        finally:
            if not is_kept:
                await self._discard(context)

    async def _context_for(self, key: Key, job: RenderJob) -> Context:
        wants_new = job.is_fresh or job.is_private
        for entry in reversed(self._idle):
            if entry[0] == key and not (wants_new or entry[1].tab.gone.is_set()):
                self._idle.remove(entry)
                return entry[1]
        while self._idle and len(self._idle) + self._busy > self._size:
            await self._discard(self._idle.pop(0)[1])
        tries = 0
        while True:  # a browser may be killed as it starts, which says nothing of the page
            try:
                context = await self._open_context(job)
            except (CommandError, UnusableError) as error:
                tries += 1
                if tries >= (_RESTARTS if self._has_started else _FIRST_STARTS):
                    raise UnusableError(str(error)) from None
                await asyncio.sleep(_START_PAUSE * tries)
            else:
                self._has_started = True
                return context

    async def _open_context(self, job: RenderJob) -> Context:
        try:
            proxy_session = await self._egress.open_session(job.route)
        except OSError:
            raise UnusableError("RENDER_GATEWAY_HOST is no address of this machine") from None
        context = None
        try:
            async with asyncio.timeout(_START_SECONDS):
                tab = await self._browser.open_tab(proxy_session)
                context = Context(
                    tab, proxy_session, self._client, self._options, self._capabilities
                )
                preparing = context.prepare(is_trusted=self._browser.is_trusted)
                await _within(_START_SECONDS, context, preparing)
                return context
        except BaseException as error:
            self._egress.close_session(proxy_session)
            if context:
                await self._discard(context)
            if isinstance(error, TimeoutError):
                raise CommandError("the browser does not answer") from None
            raise

    async def _discard(self, context: Context) -> None:
        self._egress.close_session(context.proxy_session)
        with contextlib.suppress(TimeoutError, CommandError):
            await asyncio.wait_for(context.tab.close(), _CLOSE_SECONDS)

    async def close(self) -> None:
        while self._idle:
            await self._discard(self._idle.pop()[1])
        self._egress.close()
        await self._browser.close()


def _time_for(job: RenderJob) -> float:
    steps = sum(step.timeout + SETTLING for step in job.steps)
    return job.timeout + steps + job.challenge_wait + SOLVE_SECONDS * bool(job.solve)


async def _has_crashed(context: Context) -> bool:
    """A dying browser fails its page's requests first, and reports its end a moment later."""
    with contextlib.suppress(TimeoutError, CommandError):
        await _within(_PING_SECONDS, context, context.tab.send("Page.getNavigationHistory"))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(context.tab.gone.wait(), _CRASH_EVENT_SECONDS)
    return context.tab.gone.is_set()


async def _within(seconds: float, context: Context, work: Coroutine[Any, Any, T]) -> T:
    """A crashed page leaves its commands unanswered, so its crash must end the wait."""
    task, crash = asyncio.ensure_future(work), asyncio.ensure_future(context.tab.gone.wait())
    try:
        await asyncio.wait((task, crash), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        raise CommandError("the browser crashed") if crash.done() else TimeoutError
    finally:
        task.cancel()
        crash.cancel()
