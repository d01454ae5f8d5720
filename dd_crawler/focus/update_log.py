"""The crawl's log of model updates in Redis, which every worker appends to and applies."""

from typing import Any

from dd_crawler.frontier.crawl import Crawl

KEPT_UPDATES = 3000
_UPDATES_PER_CALL = 32


class UpdateLog:
    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl

    async def exchange(self, updates: list[bytes], after: int) -> dict[str, Any]:
        """Appends updates, and reads some that follow the first `after`. See lua/lessons.lua."""
        result: dict[str, Any] = await self._crawl.run(
            "lessons", 0, lessons=updates, after=after, most=_UPDATES_PER_CALL, kept=KEPT_UPDATES
        )
        return result
