"""Taking a recipe's steps, and waiting out a challenge."""

import asyncio
import contextlib
import json
import logging
import time
from typing import Any

from dd_crawler.browser.devtools.backend import CommandError
from dd_crawler.browser.devtools.driver import POLL, Driver
from dd_crawler.browser.devtools.job import Widget
from dd_crawler.browser.devtools.recipes import KEYS, RecipeStep
from dd_crawler.records import FetchError
from dd_crawler.urls import resolve

logger = logging.getLogger("dd_crawler")
_LARGEST_RESULT = 1_000_000
_SUBMITTING = ("click", "fill", "press", "eval_js", "load_more")
SETTLING = 10  # the most seconds for which a page is left to settle, each time


class Actions:
    """A step waits up to its time-out for what it needs, acts, and lets the page settle."""

    def __init__(self, driver: Driver) -> None:
        self.screenshots: list[bytes] = []
        self.results: list[Any] = []
        self._driver = driver
        self._send = driver.tab.send

    async def run(self, steps: tuple[RecipeStep, ...]) -> None:
        driver = self._driver
        driver.guard.is_acting = True
        for number, step in enumerate(steps, 1):
            if driver.guard.end:
                return
            if step.action in _SUBMITTING:
                driver.guard.allow_writes()
            try:
                async with asyncio.timeout(step.timeout):
                    await getattr(self, f"_{step.action}")(step)
            except (TimeoutError, CommandError) as error:
                is_late = isinstance(error, TimeoutError)
                repeats = step.action in ("load_more", "scroll_to_bottom")
                if not (step.optional or driver.guard.end or (is_late and repeats)):
                    problem = "ran out of time" if is_late else f"failed ({error})"
                    logger.warning(
                        "Step %d (%s) %s on %s", number, step.action, problem, driver.job.url
                    )
                    raise FetchError("recipe_failed", retry=bool(driver.missing())) from None
            if step.action in ("click", "press", "eval_js") or (
                step.action == "fill" and number == len(steps)
            ):
                await driver.settle(SETTLING)

    async def _until(self, function: str, *arguments: Any) -> Any:
        while not (found := await self._try(function, *arguments)):
            if self._driver.guard.end:
                raise CommandError("the page is gone")
            await asyncio.sleep(POLL)
        return found

    async def _target(self, function: str, *arguments: Any) -> Any:
        """The element to act on, which may be on a page that has come since the step began."""
        found = await self._until(function, *arguments)
        self._driver.guard.allow_writes()
        return found

    async def _try(self, function: str, *arguments: Any) -> Any:
        with contextlib.suppress(CommandError):  # it may be between two documents
            return await self._driver.call(function, *arguments)

    async def _goto(self, step: RecipeStep) -> None:
        url = resolve(step.url, self._driver.job.url)
        if not url or await self._driver.open(url, step.timeout / 2):
            raise CommandError("the URL is out of reach or out of scope")

    async def _click(self, step: RecipeStep) -> None:
        await self._click_at(await self._target("clickPoint", step.selector))

    async def _click_at(self, point: Any) -> None:
        if isinstance(point, dict):
            mouse = {"x": point["x"], "y": point["y"], "button": "left", "clickCount": 1}
            for kind in ("mousePressed", "mouseReleased"):
                await self._send("Input.dispatchMouseEvent", type=kind, **mouse)

    async def _fill(self, step: RecipeStep) -> None:
        await self._target("focus", step.selector, True)
        await self._send("Input.insertText", text=step.value)

    async def _press(self, step: RecipeStep) -> None:
        if step.selector:
            await self._target("focus", step.selector, False)
        name = " " if step.key == "Space" else step.key
        text = "\r" if name == "Enter" else name if len(name) == 1 else ""
        code = KEYS.get(step.key) or (ord(name.upper()) if name.isascii() and name.isalnum() else 0)
        key = {"key": name, "windowsVirtualKeyCode": code}
        await self._send("Input.dispatchKeyEvent", type="keyDown", text=text, **key)
        await self._send("Input.dispatchKeyEvent", type="keyUp", **key)

    async def _wait_for_selector(self, step: RecipeStep) -> None:
        await self._until("shows", step.selector)

    async def _eval_js(self, step: RecipeStep) -> None:
        value = await self._driver.evaluate(step.script)
        # A script's string may hold half a character, which no item could.
        encoded = json.dumps(value, ensure_ascii=False).encode(errors="replace")
        if len(encoded) > _LARGEST_RESULT:
            raise CommandError("its result is over 1 MB")
        self.results.append(json.loads(encoded))

    async def _screenshot(self, step: RecipeStep) -> None:
        self.screenshots.append(await self._driver.screenshot(full_page=step.full_page))

    async def _load_more(self, step: RecipeStep) -> None:
        for _ in range(step.times):
            if not (point := await self._driver.call("clickPoint", step.selector)):
                return
            self._driver.guard.allow_writes()
            await self._click_at(point)
            await self._driver.settle(SETTLING)

    async def _scroll_to_bottom(self, step: RecipeStep) -> None:
        height = None
        for _ in range(step.times):
            if height == (height := await self._driver.call("scroll")):
                return
            await self._driver.settle(SETTLING)

    async def pass_challenge(self) -> bool:
        """Whether the page is no challenge by the end of the job's wait."""
        driver, job = self._driver, self._driver.job
        if job.solve and await self._is_challenge() and (found := await self._try("widget")):
            widget = Widget(*map(str, found))
            if not (token := await job.solve(widget, job.url)):
                return False
            driver.guard.allow_writes()
            await self._try("answer", widget.kind, token)
            await driver.settle(SETTLING)
        deadline, has_waited = time.monotonic() + job.challenge_wait, False
        while await self._is_challenge():
            if time.monotonic() >= deadline:
                return False
            has_waited = True
            await asyncio.sleep(POLL * 3)
        if has_waited:
            await driver.settle(SETTLING)
        return True

    async def _is_challenge(self) -> bool:
        judge = self._driver.job.is_challenge
        try:
            return judge is not None and judge(await self._driver.read())
        except CommandError:
            return True
