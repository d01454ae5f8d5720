"""Which links a crawl follows, as far as the URL alone can tell.

What depends on the whole crawl (its seeds' sites, depths and caps) is the frontier's to judge.
"""

from dd_crawler.options.declare import Patterns
from dd_crawler.options.scope import ScopeOptions
from dd_crawler.urls import is_onion


class LinkFilter:
    def __init__(
        self, options: ScopeOptions, *, reaches_onions: bool, banned: Patterns = ()
    ) -> None:
        self._options = options
        self._banned = banned
        self._reaches_onions = reaches_onions
        endings = (*options.omit_endings, *options.omit_endings_extra)
        # `pdf` means `.pdf`, and `index.html` a whole file name.
        self._endings = tuple(_ending(ending.lower().lstrip("*")) for ending in endings)

    def is_banned(self, url: str) -> bool:
        """Unlike the other rules, a ban holds for seeds too."""
        return bool(self._banned) and any(pattern.search(url) for pattern in self._banned)

    def refusal(self, url: str) -> str | None:
        """The reason to drop this link, or None to follow it."""
        options = self._options
        if len(url) > options.urllength_limit:
            return "too_long"
        location, _, query = url.partition("?")
        path = location[location.index("/", 8) :]
        if path.lower().endswith(self._endings):
            return "ending"
        if self._banned and self.is_banned(url):
            return "banned"
        if options.deny_urls and any(pattern.search(url) for pattern in options.deny_urls):
            return "denied"
        if options.allow_urls and not any(pattern.search(url) for pattern in options.allow_urls):
            return "not_allowed"
        if _repeats(path, "/", options.max_duplicate_path_segments):
            return "repeated_path"
        if query and _repeats(query, "&", options.max_duplicate_query_segments):
            return "repeated_query"
        if not self._reaches_onions and ".onion" in location and is_onion(url):
            return "onion_without_proxy"
        return None


def _ending(ending: str) -> str:
    if ending.startswith((".", "/")) or ending.endswith("/"):
        return ending
    return f"/{ending}" if "." in ending and not ending.startswith("tar.") else f".{ending}"


def _repeats(text: str, separator: str, most: int) -> bool:
    if not most or text.count(separator) < most:
        return False
    segments = [segment for segment in text.split(separator) if segment]
    return len(segments) - len(set(segments)) > most
