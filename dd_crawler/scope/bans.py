"""What someone means to ban."""

import re
from dataclasses import dataclass

from dd_crawler.errors import UserError
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import host_of, site_of

_LONGEST = 2000


@dataclass(frozen=True)
class Ban:
    name: str
    pattern: re.Pattern[str] | None = None  # without one, the name is a whole site's


def ban_of_place(text: str) -> Ban:
    """A site, one of its hosts with those below it, or the URLs that start with an address."""
    try:
        url = seed_url(text.strip().removeprefix("*.").removesuffix("*"))
    except ValueError as problem:
        raise UserError(
            f"Cannot ban that, as {problem}: give a site or a URL, or mark it as a pattern"
        ) from None
    host, rest = host_of(url).rstrip("."), url.split("/", 3)[3]
    if "*" in url or len(url) > _LONGEST:
        raise UserError(
            f"Cannot ban {text[:80]!r}, which has a * or is over {_LONGEST} characters: write a "
            "regular expression, and mark it as a pattern"
        )
    site = site_of(url)
    host = site if host == f"www.{site}" else host
    if not rest and host == site:
        return Ban(site)
    hosts = r"(?:www\.)?" if rest else r"(?:[^/]*\.)?"
    pattern = rf"^https?://{hosts}{re.escape(host)}\.?(?::\d+)?/{re.escape(rest)}"
    return Ban(f"{host}/{rest}" if rest else host, re.compile(pattern))


def ban_of_pattern(text: str) -> Ban:
    """The URLs in which a regular expression finds a match."""
    if len(text) > _LONGEST:
        raise UserError(f"The pattern is over {_LONGEST} characters: ban its parts one by one")
    try:
        pattern = re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise UserError(f"{text[:80]!r} is not a regular expression ({error}): mend it") from None
    if pattern.search("") or (pattern.search("http://a.b/") and pattern.search("https://c.d/")):
        raise UserError(f"The pattern {text!r} matches every URL: narrow it, or pause the crawl")
    return Ban(f"pattern:{text}", pattern)
