"""Scopes keep apart the entries of crawls that would not fetch the same pages below a URL."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dd_crawler.browser.options import RenderOptions
from dd_crawler.login.options import LoginOptions
from dd_crawler.options.declare import OptionGroup, Source
from dd_crawler.options.network import NetworkOptions
from dd_crawler.options.politeness import PolitenessOptions
from dd_crawler.options.scope import ScopeOptions

# These change what a page holds, or which of its links count as pages at all.
_VIEW: dict[type[OptionGroup], tuple[str, ...]] = {
    LoginOptions: ("autologin_enabled",),
    PolitenessOptions: ("robotstxt_obey", "robotstxt_user_agent"),
    RenderOptions: ("render", "render_urls", "render_recipes"),
    ScopeOptions: (
        "allow_actions",
        "omit_endings",
        "omit_endings_extra",
        "urllength_limit",
        "max_duplicate_path_segments",
        "max_duplicate_query_segments",
    ),
}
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


def scopes_of(settings: Source, crawl_name: str, seed_hosts: Iterable[str]) -> Scopes:
    view: list[Any] = []
    for topic, names in _VIEW.items():
        given, default = topic.read(settings), topic()
        view += [
            (n, _spelled(getattr(given, n)))
            for n in names
            if getattr(given, n) != getattr(default, n)
        ]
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
        limits.append(_spelled((scope.allow_urls, scope.deny_urls)))
    if scope.domain_limit:
        limits.append(sorted(seed_hosts))
    return Scopes(_label(view), _label(view + limits))


def _spelled(value: Any) -> Any:
    """The repr of a long pattern is cut short."""
    if isinstance(value, tuple):
        return [_spelled(part) for part in value]
    return getattr(value, "pattern", value)


def _label(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24] if parts else ""
