"""Detecting crawler traps, which generate pages without end, while sparing large real sites.

The shape of a URL cannot prove a trap, so it only puts a link into a *family* of suspect URLs: a
calendar, the filter combinations of one listing, a site's many subdomains, or the links of a text
that is served under many URLs. Suspect links get a lower priority. The frontier stops a family once
too many of its pages were *unproductive*: they showed nothing new, and linked to no new page
outside the families. A real archive or catalogue keeps showing new words, numbers or media.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from cachetools import LRUCache
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from dd_crawler.urls import host_of, origin_of, site_of, site_of_host

if TYPE_CHECKING:
    from dd_crawler.scope.novelty import Novelty

_DATE = re.compile(
    r"(?<!\d)(?:[12]\d{3}[-/_.](?:0?[1-9]|1[0-2])|(?:19|2\d)\d\d[01]\d[0-3]\d)(?!\d)"
    r"|[?&](?:year|month|week|day|date)="
    # The word for a calendar, unless the path ends in an item's id, as /calendars/item-17 does.
    r"|[ck]alend(?![^?]*/(?!(?:year|month|week|day|page|offset)\b)[a-z][a-z-]*[-_]\d+[^/?]*/?$)",
    re.IGNORECASE,
)
_SECTION = re.compile(r"/[^\d/?]*")
_PAGING = re.compile(r"(?:p|pg|page|paged|start|offset|from|skip)=", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?:\w*id|sku|product|item|article|topic|t|n|no)=\d", re.IGNORECASE)
_USUAL_HOSTS = 20
_USUAL_PATH_SEGMENTS = 5
_USUAL_COPIES = 3
_MIN_CONTENT_LENGTH = 50
_MAX_CACHED_FEATURES = 300_000


def family_id(name: str) -> int:
    return xxh32_intdigest(name.encode()) or 1


_SUBDOMAINS = family_id("subdomains")


class TrapDetector:
    """Puts links into families, and judges their pages. It keeps bounded caches for one worker."""

    def __init__(self) -> None:
        self._novelty_by_family: LRUCache[tuple[str, int], Novelty] = LRUCache(
            _MAX_CACHED_FEATURES, _size
        )
        self._hosts: LRUCache[str, set[str]] = LRUCache(5000)
        self._counts: dict[int, int] = {}

    def families(
        self, url: str, own_family: int, links: list[str], title: str, content: Callable[[], str]
    ) -> list[int]:
        """The family of each of a page's new links, or 0 for an ordinary one."""
        site, origin = site_of(url), f"{origin_of(url)}/"
        duplicate_family = self._duplicate_text_family(site, title, content)
        is_dated = _DATE.search(url, len(origin) - 1)
        families = []
        for link in links:
            family = 0
            if link.startswith(origin) and own_family != _SUBDOMAINS:
                if is_dated and (date := _DATE.search(link, len(origin) - 1)):
                    # One family for each section, so that a calendar cannot stop a dated blog.
                    section = _SECTION.findall(link, len(origin) - 1, date.start() + 1)[0]
                    family = family_id(f"calendar {section}")
                else:
                    family = _facet_family(url, own_family, link) or duplicate_family
            elif site_of_host(host := host_of(link)) == site:
                family = _SUBDOMAINS if self._is_extra_host(site, host) else duplicate_family
            families.append(family)
        return families

    def is_unproductive(
        self, url: str, family: int, text: str, media: list[str], ordinary_links: list[str]
    ) -> bool:
        from dd_crawler.scope.novelty import Novelty  # slow to load, and many crawls never ask

        key, origin = (site_of(url), family), origin_of(url)
        is_dated = bool(_DATE.search(url, len(origin)))
        # Without the host, a logo that each subdomain serves counts only once.
        sources = [source.replace(host_of(url), "") for source in media]
        novelty = self._novelty_by_family.get(key, Novelty())
        is_new = novelty.is_new(url, text, sources, is_dated=is_dated)
        self._novelty_by_family[key] = novelty  # stored again, so that the cache sees its size
        leads_on = any(link.startswith(origin) and "?" not in link for link in ordinary_links)
        return not (is_new or leads_on)

    def _duplicate_text_family(self, site: str, title: str, content: Callable[[], str]) -> int:
        """A family for the page's links if its text has been seen several times, or else 0."""
        if self._count(f"{site} {title}") < _USUAL_COPIES:  # most pages stop here, unread
            return 0
        text = content()
        if len(text) < _MIN_CONTENT_LENGTH or self._count(f"{site}\n{text}") < _USUAL_COPIES:
            return 0
        return family_id(text)

    def _count(self, what: str) -> int:
        if len(self._counts) > 50_000:
            self._counts.clear()
        key = xxh3_64_intdigest(what.encode())
        count = self._counts[key] = self._counts.get(key, 0) + 1
        return count

    def _is_extra_host(self, site: str, host: str) -> bool:
        hosts = self._hosts.setdefault(site, {site, f"www.{site}"})
        if len(hosts) < _USUAL_HOSTS:
            hosts.add(host)
        return host not in hosts


def _size(novelty: "Novelty") -> int:
    return min(len(novelty) + 50, _MAX_CACHED_FEATURES)


def _facet_family(url: str, own_family: int, link: str) -> int:
    """The listing's family, if the link shows it again with one more filter, or one changed."""
    path, _, query = url.partition("?")
    link_path, _, link_query = link.partition("?")
    if link_path != path:
        # /screws/10 is not below /screws/1.
        is_below = link_path.startswith(path) and not link_path[len(path) - 1 :][:2].isalnum()
        narrows = is_below and path.count("/") - 2 >= _USUAL_PATH_SEGMENTS
        return family_id("/".join(path.split("/")[:4])) if narrows else 0
    filters, link_filters = (
        {pair for pair in text.split("&") if pair and not _PAGING.match(pair)}
        for text in (query, link_query)
    )
    added = link_filters - filters
    if link_filters == filters:
        return own_family  # the next page of the same listing
    if len(link_filters) < 2 or len(added) > 1 or any(map(_IDENTIFIER.match, added)):
        return 0
    return family_id(path)
