"""What became of a URL: the frontier has its outcome, and the response logs have the reason."""

import asyncio
import contextlib
import os
from pathlib import Path
from typing import Any

import orjson

from dd_crawler.errors import UserError
from dd_crawler.frontier.crawl import Crawl
from dd_crawler.frontier.kv_store import RedisKeyValueStore
from dd_crawler.frontier.overview import OUTPUT_KEY
from dd_crawler.frontier.steering import UrlState, url_state
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.records import Outcome
from dd_crawler.reports.explanations import in_words
from dd_crawler.reports.logs import blocks_of, find_logs
from dd_crawler.scope.bans import stored_bans
from dd_crawler.scope.links import LinkFilter
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import site_of

_FROM_LOG = ("reason", "status", "score", "strategy_used", "time")
_SUMMARIES = {
    "unknown": "The crawl has not queued it",
    "queued": "It is queued, or being fetched",
    "too_deep": "It lies beyond DEPTH_LIMIT, and is kept for a run with a higher one",
    "success": "It was fetched",
    "redirected": "It redirected to another URL",
    "not_modified": "It had not changed when it was last fetched",
    "skipped": "It was skipped",
    "auth_wall": "It is behind a login",
    "failed": "It failed",
}


async def fate_of(crawl: Crawl, text: str, logs: Path | None = None) -> dict[str, Any]:
    """`logs` is a folder of response logs; by default the one that `run` wrote, if it is here."""
    try:
        url = seed_url(text)
    except ValueError as problem:
        raise UserError(f"Cannot look that up, as {problem}: give a page's address") from None
    standing = await url_state(crawl, url)
    if standing.state is None and "://" not in text:
        secure = url.replace("http", "https", 1)
        if (other := await url_state(crawl, secure)).state:
            url, standing = secure, other
    state = standing.state or "unknown"
    fate: dict[str, Any] = {"url": url, "site": site_of(url), "state": state}
    fate |= {"depth": standing.depth, "has_item": standing.has_item, **dict.fromkeys(_FROM_LOG)}
    if state in tuple(Outcome):
        folder = await RedisKeyValueStore(crawl).get(OUTPUT_KEY)
        if logs := logs or (Path(os.fsdecode(folder)) if folder else None):
            line = await asyncio.to_thread(_last_line, logs, url)
            fate |= {name: line.get(name) for name in _FROM_LOG if line.get("outcome") == state}
        fate["reason"] = fate["reason"] or standing.why_missing  # one held back has no line
    else:
        fate["reason"] = await _obstacle(crawl, url, standing)
    return {**fate, "summary": _summary(fate)}


async def _obstacle(crawl: Crawl, url: str, standing: UrlState) -> str | None:
    """What keeps a URL from being queued or fetched, as far as today's rules tell."""
    settings = await crawl.shared_settings()
    options = ScopeOptions.read(settings)
    banned = stored_bans(settings.get("BANNED_URLS", ()))
    links = LinkFilter(options, reaches_onions=True, banned=banned)
    if refusal := standing.site_refusal or links.ban(url):
        return refusal
    if standing.state:
        return "site_resting" if standing.site_rests_for > 5 else None
    is_offsite = options.domain_limit and not standing.site_is_seeded
    return links.refusal(url) or ("offsite" if is_offsite else None)


def _last_line(folder: Path, url: str) -> dict[str, Any]:
    needle, lines = b'"url":' + orjson.dumps(url), []
    for path in find_logs(folder):
        with contextlib.suppress(UserError):  # the frontier's answer stands without the reason
            for block in blocks_of(path):
                if (position := block.rfind(needle)) >= 0:
                    line = block[block.rfind(b"\n", 0, position) + 1 :].partition(b"\n")[0]
                    with contextlib.suppress(orjson.JSONDecodeError):  # it is still being written
                        lines.append(orjson.loads(line))
    return max(lines, key=lambda line: line["time"], default={})


def _summary(fate: dict[str, Any]) -> str:
    details = [
        fate["reason"] and in_words(fate["reason"]),
        fate["status"] and fate["reason"] != f"http_{fate['status']}" and f"HTTP {fate['status']}",
        fate["depth"] is not None and f"depth {fate['depth']}",
        fate["score"] and f"score {fate['score']:.2f}",
        fate["has_item"] and "item written",
    ]
    advice = " `dd-crawler retry` queues it again." * (fate["state"] == "failed")
    listed = ", ".join(detail for detail in details if detail)
    return f"{_SUMMARIES[fate['state']]}{': ' * bool(listed)}{listed}.{advice}"
