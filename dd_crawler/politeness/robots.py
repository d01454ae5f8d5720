"""robots.txt by RFC 9309, fetched once for all workers; and the `nofollow` directive.

It is the first request to a host, so this is also where a host that never answers is backed off
from and given up, at no cost to the other hosts of its site.
"""

import asyncio
import re
import time
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cachetools import LRUCache

from dd_crawler.once import local_lock, once
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.politeness.robots_rules import RobotsRules
from dd_crawler.records import (
    REQUEUE_KEY,
    FetchError,
    KeyValueStore,
    Outcome,
    PostponedError,
    Reply,
)
from dd_crawler.urls import site_of

MAX_SIZE = 512 * 1024  # what the RFC asks a crawler to read at least
_FAILURES_REMEMBERED = 600  # seconds
_CACHE_BYTES = 2_000_000  # of text; parsed rules take about twenty times that
_DIRECTIVE_WITH_VALUE = re.compile(r"(?:max-[a-z-]+|unavailable_after)\s*:\s*[^,\s]*")
# Gets a URL and follows its redirects, and raises FetchError if there is no reply.
Get = Callable[[str], Awaitable[Reply]]


@dataclass(frozen=True, slots=True)
class Rules:
    parsed: RobotsRules
    problem: str | None
    failures: int  # tries in a row that met a problem
    expires: float  # time.time
    size: int
    requeue: bytes  # the value of REQUEUE_KEY at the time of the problem


class Robots:
    def __init__(
        self,
        options: Callable[[], PolitenessOptions],
        kv: KeyValueStore,
        set_crawl_delay: Callable[[str, str, float], Awaitable[None]],  # site, origin, seconds
    ) -> None:
        self._options = options
        self._kv = kv
        self._set_crawl_delay = set_crawl_delay
        self._cache: LRUCache[str, Rules] = LRUCache(_CACHE_BYTES, lambda rules: rules.size + 100)

    async def rules_for(self, origin: str, get: Get) -> Rules:
        async with local_lock(id(self), origin):
            rules = self._cache.get(origin)
            if rules and rules.expires > time.time() and not await self._is_outdated(rules):
                return rules
            loaded = await self._load(origin, get)
            if loaded.problem and rules and not rules.problem:  # the RFC lets old rules stand
                loaded = replace(rules, expires=loaded.expires)
            self._cache[origin] = loaded
            return loaded

    async def check(self, origin: str, url: str, get: Get) -> float:
        """The origin's Crawl-delay. Raises a FetchError unless the URL may be fetched now."""
        rules = self._cache.get(origin)
        if not rules or rules.problem or rules.expires <= time.time():
            rules = await self.rules_for(origin, get)
        if rules.problem:
            may_recover = rules.failures <= self._options().site_failure_limit
            raise PostponedError(rules.problem, retry=may_recover)
        if not rules.parsed.allows(url):
            raise FetchError("robots_denied", outcome=Outcome.SKIPPED)
        return rules.parsed.crawl_delay

    async def _is_outdated(self, rules: Rules) -> bool:
        """URLs that are queued again get fresh tries, whatever came of earlier ones."""
        return bool(rules.problem) and rules.requeue != await self._latest_requeue()

    async def _latest_requeue(self) -> bytes:
        return await self._kv.get(REQUEUE_KEY) or b""

    async def _load(self, origin: str, get: Get) -> Rules:
        key = f"robots:{origin}"
        stored = await once(self._kv, key, partial(self._fetch, origin, get))
        expires, failures, trouble, packed = stored.split(b"\n", 3)
        problem, _, requeue = trouble.partition(b" ")
        body = zlib.decompress(packed)
        parse = partial(RobotsRules, body, self._options().robotstxt_user_agent)
        parsed = await asyncio.to_thread(parse) if len(body) > 5000 else parse()
        rules = Rules(
            parsed, problem.decode() or None, int(failures), float(expires), len(body), requeue
        )
        if await self._is_outdated(rules):
            await self._kv.delete(key)
            return await self._load(origin, get)
        if body.strip():
            await self._set_crawl_delay(site_of(f"{origin}/"), origin, parsed.crawl_delay)
        return rules

    async def _fetch(self, origin: str, get: Get) -> tuple[bytes, float]:
        problem, body = await _download(f"{origin}/robots.txt", get)
        if len(body) >= MAX_SIZE:  # a rule that is cut short would match more than it says
            body = body[: max(body.rfind(b"\n"), body.rfind(b"\r"), 0)]
        options = self._options()
        failures, ttl = 0, options.robotstxt_ttl
        if problem:
            requeue = (await self._latest_requeue()).decode()
            problem, key = f"{problem} {requeue}", f"robots-failures:{requeue}{origin}"
            failures = int(await self._kv.get(key) or 0) + 1
            await self._kv.put(key, b"%d" % failures, _FAILURES_REMEMBERED)
            # A little less than its pages wait, so that each of their tries asks afresh.
            ttl = max(options.retry_backoff * 0.9, 0.05) * 2 ** min(failures - 1, 4)
            if failures > options.site_failure_limit:
                ttl = max(ttl, options.site_cooldown)
        return f"{time.time() + ttl}\n{failures}\n{problem}\n".encode() + zlib.compress(body), ttl


async def _download(url: str, get: Get) -> tuple[str, bytes]:
    """Why the rules cannot be had, or "" and their text."""
    try:
        reply = await get(url)
    except FetchError as error:
        if not error.retry:
            raise
        return error.reason, b""
    if reply.status >= 500 or reply.status == 429:
        return "robots_unavailable", b""
    return "", reply.body if reply.status < 300 else b""


def forbids_following(agent: str, meta: dict[str, str], headers: Sequence[bytes]) -> bool:
    """Whether a page's meta tags or X-Robots-Tag headers say `nofollow` to this agent."""
    agent = agent.lower()
    if not (headers or "robots" in meta or agent in meta):
        return False
    directives = [_plain(meta.get("robots", "")), _plain(meta.get(agent, ""))]
    for header in headers:
        addressee = agent
        for part in _plain(header.decode("latin-1")).split(","):
            name, colon, rest = part.partition(":")
            if colon:
                addressee, part = name.strip(), rest
            if addressee == agent:
                directives.append(part)
    return not {"nofollow", "none"}.isdisjoint(re.split(r"[\s,;]+", ",".join(directives)))


def _plain(directives: str) -> str:
    """Without those that have a value: `max-image-preview: none` forbids nothing."""
    return _DIRECTIVE_WITH_VALUE.sub("", directives.lower())
