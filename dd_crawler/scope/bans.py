"""Turning the text of a ban into a site's name or a URL pattern."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from dd_crawler.errors import UserError
from dd_crawler.patterns import Pattern
from dd_crawler.scope.seeds import seed_url
from dd_crawler.urls import host_of, site_of

_MAX_LENGTH = 2000


@dataclass(frozen=True)
class Ban:
    name: str
    pattern: Pattern | None = None  # None if `name` is a site that is banned whole


def ban_of_address(text: str) -> Ban:
    """Ban a site, a host with its subdomains, or the URLs that start with a prefix."""
    try:
        url = seed_url(text.strip().removeprefix("*.").removesuffix("*"))
    except ValueError as problem:
        raise UserError(
            f"Cannot ban that, as {problem}: give a site or a URL, or mark it as a pattern"
        ) from None
    host, rest = host_of(url), url.split("/", 3)[3]
    if "*" in url or len(url) > _MAX_LENGTH:
        raise UserError(
            f"Cannot ban {text[:80]!r}, which has a * or is over {_MAX_LENGTH} characters: write a "
            "regular expression, and mark it as a pattern"
        )
    site = site_of(url)
    host = site if host == f"www.{site}" else host
    if not rest and host == site:
        return Ban(site)
    hosts = r"(?:www\.)?" if rest else r"(?:[^/]*\.)?"
    pattern = rf"^https?://{hosts}{re.escape(host)}\.?(?::\d+)?/{re.escape(rest)}"
    return Ban(f"{host}/{rest}" if rest else host, Pattern(pattern))


def ban_of_pattern(text: str) -> Ban:
    """Ban the URLs in which a regular expression finds a match."""
    if len(text) > _MAX_LENGTH:
        raise UserError(f"The pattern is over {_MAX_LENGTH} characters: ban its parts one by one")
    try:
        pattern = Pattern(text)
    except ValueError as error:
        raise UserError(f"{text[:80]!r} is not a regular expression ({error}): mend it") from None
    if pattern.search("") or (pattern.search("http://a.b/") and pattern.search("https://c.d/")):
        raise UserError(f"The pattern {text!r} matches every URL: narrow it, or pause the crawl")
    return Ban(f"pattern:{text}", pattern)


def stored_bans(texts: Iterable[str]) -> tuple[Pattern, ...]:
    """The patterns that a crawl has banned. An earlier version stored them with fewer checks."""
    patterns = []
    for text in texts:
        try:
            patterns.append(Pattern(text))
        except ValueError as error:
            raise UserError(
                f"The ban on {text!r} cannot be kept, as {error}: lift it with "
                "`dd-crawler ban --lift --pattern`"
            ) from None
    return tuple(patterns)
