"""Which settings a crawl keeps, and how.

Redis holds the value of a *followed* setting, and each worker takes it from there. Whoever can
write to Redis must not choose a worker's code, files or servers, nor read its secrets. So of a
*needed* setting Redis holds only the name, and a worker that lacks it stops.
"""

import json
from collections.abc import Container, Mapping
from dataclasses import Field, dataclass, fields
from functools import cache
from typing import Any, Literal, get_origin

from dd_crawler.options import option_groups
from dd_crawler.options.declare import OptionGroup, Patterns, option, words

PIPELINES = ("PIPELINE_FILE", "ITEM_PIPELINES")
NEEDED = (
    *PIPELINES,
    *("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "RENDER_RECIPES"),
    *("WARC_FILE", "FILES_STORE", "GRPC_ADDR"),
    *("HEADERS_FILE", "DEFAULT_REQUEST_HEADERS", "HTTPAUTH_USER", "AUTOLOGIN_URL"),
    *("HTTP_PROXY", "HTTPS_PROXY", "PROXY_POOL", "CAPSOLVER_KEY", "SOLVER_HOSTS"),
    *("ALLOWED_NETWORKS", "DOWNLOAD_VERIFY_CERTIFICATES"),
)
# Prefixes of the settings that apply to one command, and are never kept.
_PER_COMMAND = ("REDIS_", "LOG_", "CRAWL_NAME", "PROGRESS_", "PROFILE", "SCHEDULER_IDLE_", "UNSET")
# Prefixes of those that describe a machine. The folder keeps them, and Redis does not.
_PER_MACHINE = (
    *("STALLED_REQUESTS", "QUEUE_BATCH_SIZE", "RENDER_CONTEXT", "BROWSER_SANDBOX"),
    *("HTTPPROXY_ENABLED", "STATSD_", "GRPC_", "SCRAPE_", "API_"),
)
# Text may name a file, a program or a server, so it is followed only if it is known not to.
_SHARED_TEXT = (
    *("USER_AGENT", "ROBOTSTXT_USER_AGENT", "CDR_CRAWLER", "CDR_TEAM"),
    *("RENDER_LOCALE", "RENDER_TIMEZONE", "FILES_ENDINGS"),
)
_MAX_SHOWN = 100


def _names(given: Any) -> tuple[str, ...]:
    return tuple(str(name).upper() for name in words(given))


@dataclass(frozen=True)
class PersistenceOptions(OptionGroup):
    """What a crawl keeps"""

    order = 15

    unset: tuple[str, ...] = option(
        (),
        "Settings that the crawl has kept and is now to forget, separated by commas.",
        parse=_names,
    )


@cache
def declarations() -> dict[str, Field[Any]]:
    return {field.name.upper(): field for group in option_groups() for field in fields(group)}


def is_per_command(name: str) -> bool:
    return name.startswith(_PER_COMMAND)


def is_followed(name: str) -> bool:
    declared = declarations().get(name)
    if not declared or declared.metadata["secret"]:
        return False
    if declared.metadata["shared"] or name in _SHARED_TEXT:
        return True
    if name in (*NEEDED, "CONCURRENT_REQUESTS") or name.startswith(_PER_COMMAND + _PER_MACHINE):
        return False
    kind = declared.type
    return kind in (bool, int, float, Patterns, tuple[int, ...]) or get_origin(kind) is Literal


def as_text(value: Any) -> str:
    """As it is given after `-s NAME=`. Settings from Python may hold sets and expressions."""
    value = getattr(value, "pattern", value)
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(int(value))
    return json.dumps(
        value,
        ensure_ascii=False,
        default=lambda part: part.pattern if hasattr(part, "pattern") else list(part),
    )


def differences(
    before: Mapping[str, Any], after: Mapping[str, Any], given: Container[str]
) -> list[str]:
    """A line on what has changed, and one on what is kept though not `given`. Pass no secret."""
    changed, kept = [], []
    for name in sorted({*before, *after}):
        old, new = (as_text(side[name]) if name in side else None for side in (before, after))
        if old != new:
            changed.append(f"{name} from {_shown(old)} to {_shown(new)}")
        elif name not in given:
            kept.append(f"{name}={_shown(new)}")
    lists = (("Changed", changed), ("Kept", kept))
    return [f"{title}: {', '.join(parts)}" for title, parts in lists if parts]


def _shown(text: str | None) -> str:
    if text is None:
        return "the default"
    text = text if len(text) <= _MAX_SHOWN else f"{text[:45]}...{text[-45:]}"
    return text if text and text.isprintable() and " " not in text else repr(text)
