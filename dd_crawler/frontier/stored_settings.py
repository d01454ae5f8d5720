"""Changing the settings that a crawl keeps in Redis. `Crawl.shared_settings` reads them."""

from collections.abc import Callable, Mapping
from typing import Any

import orjson

from dd_crawler.frontier.crawl import Crawl
from dd_crawler.options.persistence import is_followed

Stored = dict[str, Any]
# Among the settings: each one that a worker must bring itself, with a label that is no secret.
NEEDS = "NEEDS"


def followed_in(stored: Mapping[str, Any]) -> Stored:
    return {name: value for name, value in stored.items() if is_followed(name)}


def needs_in(stored: Mapping[str, Any]) -> dict[str, str]:
    return dict(stored.get(NEEDS, {}))


async def change_settings(
    crawl: Crawl, change: Callable[[Stored], Stored]
) -> tuple[Stored, Stored]:
    """Gives the settings before and after. Of workers that start together, none undoes another."""
    key = crawl.key(0, "state")
    while True:
        read = await crawl.connection.read("HGET", key, "settings") or b"{}"
        before = orjson.loads(read)
        after = change(before)
        if after == before or await crawl.connection.script(
            "swap_settings", key, read, orjson.dumps(after)
        ):
            return before, after
