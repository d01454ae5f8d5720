"""Which links a crawl follows, as far as the URL alone can tell.

Rules that depend on the whole crawl, such as depth limits and page caps, are in the frontier.
"""

from functools import lru_cache

from dd_crawler.actions.urls import is_action_url
from dd_crawler.options.declare import Patterns
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.patterns import search_any
from dd_crawler.urls import is_onion, without_route

_REMEMBERED = 4096


class LinkFilter:
    def __init__(
        self, options: ScopeOptions, *, reaches_onions: bool, banned: Patterns = ()
    ) -> None:
        self._options = options
        self._banned = banned
        self._reaches_onions = reaches_onions
        # Pages in flight link to much the same, and a link is checked again when it is claimed.
        self.refusal = lru_cache(_REMEMBERED)(self._refusal)
        endings = (*options.omit_endings, *options.omit_endings_extra)
        # `pdf` means `.pdf`, and `index.html` a whole file name.
        self._endings = tuple(_ending(ending.lower().lstrip("*")) for ending in endings)

    def ban(self, url: str) -> str | None:
        """The reason to drop a banned URL, or None. Unlike other rules, bans apply to seeds."""
        return _reason_if(search_any(self._banned, url), "banned") if self._banned else None

    def allows_action(self, url: str) -> bool:
        return bool(search_any(self._options.allow_actions, url))

    def forbidden_reason(self, url: str) -> str | None:
        """The reason never to ask for this URL, whether as a page or as a page's file."""
        if self._banned and (reason := self.ban(url)):
            return reason
        denied = self._options.deny_urls
        if denied and (reason := _reason_if(search_any(denied, url), "denied")):
            return reason
        return "action" if is_action_url(url) and not self.allows_action(url) else None

    def _refusal(self, url: str) -> str | None:
        """The reason to drop this link, or None to follow it."""
        options = self._options
        if len(url) > options.urllength_limit:
            return "too_long"
        location, _, query = url.partition("?")
        path = location[location.index("/", 8) :]
        if without_route(path).lower().endswith(self._endings):
            return "ending"
        if reason := self.forbidden_reason(url):
            return reason
        if options.allow_urls and not (found := search_any(options.allow_urls, url)):
            return "slow_pattern" if found is None else "not_allowed"
        if _repeats(path, "/", options.max_duplicate_path_segments):
            return "repeated_path"
        if query and _repeats(query, "&", options.max_duplicate_query_segments):
            return "repeated_query"
        if not self._reaches_onions and ".onion" in location and is_onion(url):
            return "onion_without_proxy"
        return None


def _reason_if(found: bool | None, reason: str) -> str | None:
    """`found` is None if the pattern timed out. It might have matched, so the URL is dropped."""
    return reason if found else "slow_pattern" if found is None else None


def _ending(ending: str) -> str:
    if ending.startswith((".", "/")) or ending.endswith("/"):
        return ending
    return f"/{ending}" if "." in ending and not ending.startswith("tar.") else f".{ending}"


def _repeats(text: str, separator: str, most: int) -> bool:
    if not most or text.count(separator) < most:
        return False
    segments = [segment for segment in text.split(separator) if segment]
    return len(segments) - len(set(segments)) > most
