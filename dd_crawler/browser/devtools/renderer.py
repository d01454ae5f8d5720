"""A bounded pool of one back end's windows. Each serves one site, by one route."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from dd_crawler.browser.capabilities import Capabilities
from dd_crawler.browser.devtools.actions import SETTLING
from dd_crawler.browser.devtools.backend import Browser, CommandError, UnusableError
from dd_crawler.browser.devtools.gateway import Gateway
from dd_crawler.browser.devtools.upstream import Route
from dd_crawler.browser.devtools.visit import Rendering, Visit
from dd_crawler.browser.devtools.window import Window
from dd_crawler.browser.options import RenderOptions
from dd_crawler.browser.solver import SOLVE_SECONDS
from dd_crawler.fetch.http import HttpClient
from dd_crawler.records import FetchError
from dd_crawler.urls import site_of

_START_SECONDS = 90
_CLOSE_SECONDS = 10
_LAST_WORD = 5  # seconds for a browser to show that it is alive
_NEWS_OF_CRASH = 0.1
_CRASHES_AMONG_OTHERS = 2  # after which a page is rendered with no other, to see whose fault it is
_CRASHES_ALONE = 4
_FIRST_STARTS, _RESTARTS = 3, 8  # tries to open a window, before and after one has ever opened
_START_PAUSE = 0.3  # seconds, times the tries so far
T = TypeVar("T")
Key = tuple[str, Route]


class Renderer:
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
        self._gateway = Gateway(client, options.render_gateway_host)
        self._size = 1 if capabilities.concurrency == 1 else options.render_contexts
        self._busy = 0
        self._has_started = False
        self._emptying = asyncio.Lock()  # held by the page that is gathering every place
        self._idle: list[tuple[Key, Window]] = []  # the longest idle first
        self._waiting: list[tuple[Key, asyncio.Future[None]]] = []

    async def render(self, visit: Visit) -> Rendering:
        """Raises FetchError, or UnusableError if the back end can render nothing."""
        key = site_of(visit.url), visit.route
        for crashes in range(_CRASHES_AMONG_OTHERS + _CRASHES_ALONE):
            async with self._places(key, 1 if crashes < _CRASHES_AMONG_OTHERS else self._size):
                window = await self._window_for(key, visit)
                with contextlib.suppress(CommandError):
                    return await self._render_in(window, key, visit)
            if window.has_acted and not visit.repeats_steps:
                break
        raise FetchError("browser_crashed")

    @contextlib.asynccontextmanager
    async def _places(self, key: Key, count: int) -> AsyncIterator[None]:
        taken = 0
        try:
            # Two pages that each held some of the places would wait for ever for the rest.
            async with self._emptying if count > 1 else contextlib.nullcontext():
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
        """A page of the same site goes first while its window lasts, since a new one is dear."""
        self._waiting = [entry for entry in self._waiting if not entry[1].done()]
        if not self._waiting:
            self._busy -= 1
            return
        has_window = any(own == key for own, _ in self._idle)
        same = (place for wanted, place in self._waiting if has_window and wanted == key)
        next(same, self._waiting[0][1]).set_result(None)

    async def _render_in(self, window: Window, key: Key, visit: Visit) -> Rendering:
        """Raises CommandError if the tab or the browser crashed."""
        is_kept = False
        try:
            try:
                rendering = await _within(_time_for(visit), window, window.render(visit))
            except (
                TimeoutError,
                FetchError,
                CommandError,
                KeyError,
                TypeError,
                ValueError,
            ) as error:
                if await _has_crashed(window):
                    raise CommandError("the browser crashed") from None
                if isinstance(error, FetchError):
                    raise
                # Unless it hangs, the page has replaced or broken what page.js gave it.
                reason = "render_timeout" if isinstance(error, TimeoutError) else "render_failed"
                raise FetchError(reason, retry=True) from None
            if window.pages < self._options.render_context_pages and not visit.is_private:
                with contextlib.suppress(TimeoutError, CommandError):
                    await _within(_CLOSE_SECONDS, window, window.clear())
                    self._idle.append((key, window))
                    is_kept = True
            return rendering
        finally:
            if not is_kept:
                await self._discard(window)

    async def _window_for(self, key: Key, visit: Visit) -> Window:
        wants_new = visit.is_fresh or visit.is_private
        for entry in reversed(self._idle):
            if entry[0] == key and not (wants_new or entry[1].tab.gone.is_set()):
                self._idle.remove(entry)
                return entry[1]
        while self._idle and len(self._idle) + self._busy > self._size:
            await self._discard(self._idle.pop(0)[1])
        tries = 0
        while True:  # a browser may be killed as it starts, which says nothing of the page
            try:
                window = await self._open_window(visit)
            except (CommandError, UnusableError) as error:
                tries += 1
                if tries >= (_RESTARTS if self._has_started else _FIRST_STARTS):
                    raise UnusableError(str(error)) from None
                await asyncio.sleep(_START_PAUSE * tries)
            else:
                self._has_started = True
                return window

    async def _open_window(self, visit: Visit) -> Window:
        try:
            passage = await self._gateway.admit(visit.route)
        except OSError:
            raise UnusableError("RENDER_GATEWAY_HOST is no address of this machine") from None
        window = None
        try:
            async with asyncio.timeout(_START_SECONDS):
                tab = await self._browser.open_tab(passage)
                window = Window(tab, passage, self._client, self._options, self._capabilities)
                preparing = window.prepare(is_trusted=self._browser.is_trusted)
                await _within(_START_SECONDS, window, preparing)
                return window
        except BaseException as error:
            self._gateway.dismiss(passage)
            if window:
                await self._discard(window)
            if isinstance(error, TimeoutError):
                raise CommandError("the browser does not answer") from None
            raise

    async def _discard(self, window: Window) -> None:
        self._gateway.dismiss(window.passage)
        with contextlib.suppress(TimeoutError, CommandError):
            await asyncio.wait_for(window.tab.close(), _CLOSE_SECONDS)

    async def close(self) -> None:
        while self._idle:
            await self._discard(self._idle.pop()[1])
        self._gateway.close()
        await self._browser.close()


def _time_for(visit: Visit) -> float:
    steps = sum(step.timeout + SETTLING for step in visit.steps)
    return visit.timeout + steps + visit.challenge_wait + SOLVE_SECONDS * bool(visit.solve)


async def _has_crashed(window: Window) -> bool:
    """A dying browser fails its page's requests first, and reports its end a moment later."""
    with contextlib.suppress(TimeoutError, CommandError):
        await _within(_LAST_WORD, window, window.tab.send("Page.getNavigationHistory"))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(window.tab.gone.wait(), _NEWS_OF_CRASH)
    return window.tab.gone.is_set()


async def _within(seconds: float, window: Window, work: Coroutine[Any, Any, T]) -> T:
    """A crashed page leaves its commands unanswered, so its crash must end the wait."""
    task, crash = asyncio.ensure_future(work), asyncio.ensure_future(window.tab.gone.wait())
    try:
        await asyncio.wait((task, crash), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        raise CommandError("the browser crashed") if crash.done() else TimeoutError
    finally:
        task.cancel()
        crash.cancel()
