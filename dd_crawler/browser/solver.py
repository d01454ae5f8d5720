"""The challenge solver: CapSolver's API, for the hosts that the user has listed, within a cap."""

import asyncio
import logging
from typing import Any

import aiohttp

from dd_crawler.browser.devtools.job import SOLVE_SECONDS, Widget
from dd_crawler.browser.options import BlockOptions
from dd_crawler.records import FetchError, KeyValueStore

logger = logging.getLogger("dd_crawler")
_POLL = 1
_TASKS = {"turnstile": "AntiTurnstileTaskProxyLess", "recaptcha": "ReCaptchaV2TaskProxyLess"}


class CapSolver:
    def __init__(self, options: BlockOptions, kv: KeyValueStore, *, uses_proxies: bool) -> None:
        self._options = options
        self._uses_proxies = uses_proxies
        self._kv = kv

    async def solve(self, widget: Widget, url: str) -> str | None:
        """A token for a page's widget, or None. A try counts against the cap, solved or not."""
        if widget.kind not in _TASKS or not self._options.may_solve(url):
            return None
        over = await self._kv.add_to_field("solver", "solves") - self._options.solver_max_solves
        if over > 0:
            await self._kv.add_to_field("solver", "solves", -1)
            logger.warning("No challenge is solved on %s: SOLVER_MAX_SOLVES is reached", url)
            return None
        # The query may be private, and the service needs only the page.
        task: dict[str, Any] = {
            "type": _TASKS[widget.kind],
            "websiteURL": url.partition("?")[0],
            "websiteKey": widget.site_key,
        }
        # A site checks these against the token, so one that is made without them is refused.
        metadata = {k: v for k, v in (("action", widget.action), ("cdata", widget.cdata)) if v}
        if metadata and widget.kind == "turnstile":
            task["metadata"] = metadata
        try:
            async with asyncio.timeout(SOLVE_SECONDS):
                answer = await self._call("createTask", task=task)
                task_id = answer["taskId"]
                while answer.get("status") != "ready":
                    await asyncio.sleep(_POLL)
                    answer = await self._call("getTaskResult", taskId=task_id)
            return str(answer["solution"].get("token") or answer["solution"]["gRecaptchaResponse"])
        except (
            FetchError,
            aiohttp.ClientError,
            OSError,
            ValueError,
            KeyError,
            AttributeError,
        ) as error:
            cause = error.reason if isinstance(error, FetchError) else "no usable answer"
            logger.warning("CapSolver did not solve the challenge on %s: %s", url, cause)
            return None

    async def _call(self, name: str, **fields: Any) -> dict[str, Any]:
        key = self._options.capsolver_key
        url = f"{self._options.capsolver_url.rstrip('/')}/{name}"
        async with (
            aiohttp.ClientSession(trust_env=self._uses_proxies) as session,
            session.post(url, json={"clientKey": key, **fields}, allow_redirects=False) as reply,
        ):
            answer: dict[str, Any] = await reply.json(content_type=None)
        if answer.get("errorId") or answer.get("status") == "failed":
            raise FetchError(str(answer.get("errorCode")).replace(key, "***"))
        return answer
