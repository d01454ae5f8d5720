"""Scopes keep apart the entries of crawls that would not fetch the same pages below a URL."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dd_crawler.options import option_groups
from dd_crawler.options.declare import Source
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.scope import ScopeOptions

# These change what a page holds, or which of its links count as pages at all. Their order is part
# of a scope's stored name.
_VIEW = (
    *("AUTOLOGIN_ENABLED", "ROBOTSTXT_OBEY", "ROBOTSTXT_USER_AGENT"),
    *("RENDER", "RENDER_URLS", "RENDER_RECIPES", "ALLOW_ACTIONS"),
    *("OMIT_ENDINGS", "OMIT_ENDINGS_EXTRA", "URLLENGTH_LIMIT"),
    *("MAX_DUPLICATE_PATH_SEGMENTS", "MAX_DUPLICATE_QUERY_SEGMENTS"),
)
# The link filter's refusals that every crawl of a wide scope makes, and of a narrow one.
WIDE_REFUSALS = (
    "action",
    "too_long",
    "ending",
    "repeated_path",
    "repeated_query",
    "onion_without_proxy",
)
NARROW_REFUSALS = ("denied", "not_allowed")


@dataclass(frozen=True)
class Scopes:
    """What is true in the wide scope is true in the narrow one. For most crawls they are equal."""

    wide: str  # empty under default settings
    narrow: str  # adds DOMAIN_LIMIT and the patterns


def changed_settings(settings: Source, names: Iterable[str]) -> list[tuple[str, Any]]:
    """Those that are not at their defaults. They go by name, as other features declare them."""
    return [
        (name, _with_pattern_sources(value))
        for name in map(str.lower, names)
        for group in option_groups()
        if name in group.__dataclass_fields__
        and (value := getattr(group.read(settings), name)) != getattr(group(), name)
    ]


def scopes_of(settings: Source, crawl_name: str, seed_hosts: Iterable[str]) -> Scopes:
    view: list[Any] = [*changed_settings(settings, _VIEW)]
    network = NetworkOptions.read(settings)
    if network.http_proxy or network.https_proxy:
        view.append("onions")
    if settings.get("FILES_STORE"):
        view.append("media")
    if network.headers_file:  # its credentials may show what no other crawl sees
        view.append(("crawl", crawl_name))
    scope = ScopeOptions.read(settings)
    limits: list[Any] = []
    if scope.allow_urls or scope.deny_urls:
        limits.append(_with_pattern_sources((scope.allow_urls, scope.deny_urls)))
    if scope.domain_limit:
        limits.append(sorted(seed_hosts))
    return Scopes(_label(view), _label(view + limits))


def _with_pattern_sources(value: Any) -> Any:
    """The repr of a long pattern is cut short."""
    if isinstance(value, tuple):
        return [_with_pattern_sources(part) for part in value]
    return getattr(value, "pattern", value)


def _label(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24] if parts else ""
