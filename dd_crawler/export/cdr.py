"""Items in the CDR 3.1 format."""

import hashlib
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from dd_crawler.options.output import OutputOptions
from dd_crawler.records import Lease
from dd_crawler.urls import digest, shown_id

RawHeaders = Iterable[tuple[bytes, list[bytes]]]
_IRREGULAR_WORDS = {
    word.lower(): word for word in ("ETag", "WWW", "XSS", "UA", "DNS", "MD5", "P3P", "CF")
}


def timestamp() -> str:
    second, microseconds = divmod(time.time_ns() // 1000, 10**6)
    return f"{_spelt(second)}.{microseconds:06}Z"


@lru_cache(1)
def _spelt(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def without_cookie_value(set_cookie: bytes) -> bytes:
    return b"".join(set_cookie.partition(b"=")[:2]) if b"=" in set_cookie else b""


@lru_cache(1000)
def _usual_spelling(name: bytes) -> str:
    """DuckDB, like most SQL, refuses two fields whose names differ only in case."""
    words = name.decode("latin-1").lower().split("-")
    return "-".join(_IRREGULAR_WORDS.get(word) or word.capitalize() for word in words)


def shown_headers(headers: RawHeaders) -> dict[str, str]:
    """Repeats are joined by commas, and cookies keep only their names."""
    shown = {}
    for name, values in headers:
        if (spelling := _usual_spelling(name)) == "Set-Cookie":
            values = [without_cookie_value(value) for value in values]
        shown[spelling] = b",".join(values).decode("utf-8", "replace")
    return shown


def cdr_object(stored_as: str, headers: RawHeaders) -> dict[str, Any]:
    """An entry of an item's `objects`, but for the `obj_original_url` that each page has for it."""
    shown = shown_headers(headers)
    return {
        "obj_stored_url": stored_as,
        "content_type": shown.get("Content-Type", ""),
        "response_headers": shown,
        "timestamp_crawl": timestamp(),
    }


def cdr_item(
    lease: Lease,
    url: str,
    content_type: str,
    headers: RawHeaders,
    content: str,
    options: OutputOptions,
) -> dict[str, Any]:
    crawled_at, candidate, result = timestamp(), lease.candidate, lease.result
    metadata = {
        "id": shown_id(digest(url)),
        "parent": shown_id(candidate.parent),
        "depth": candidate.depth,
        "priority": candidate.priority,
        "strategy_used": result.strategy_used,
        **result.facts,
    }
    if result.score is not None:
        metadata["page_score"] = result.score
    return {
        "_id": hashlib.sha256(f"{url}-{crawled_at}".encode()).hexdigest().upper(),
        "url": url,
        "timestamp_crawl": crawled_at,
        "version": 3.1,
        "crawler": options.cdr_crawler,
        "team": options.cdr_team,
        "content_type": content_type,
        "raw_content": content,
        "response_headers": shown_headers(headers),
        "objects": [],
        "metadata": metadata,
    }
