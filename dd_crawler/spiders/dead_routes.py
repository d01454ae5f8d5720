"""Links such as `#!menu` that look like routes, but show the page that they are on."""

from cachetools import LRUCache
from xxhash import xxh3_64_intdigest

from dd_crawler.extract.page import Page
from dd_crawler.records import Candidate, Lease
from dd_crawler.scope.traps import family_id
from dd_crawler.urls import route_of


class DeadRoutes:
    """Such a page is not stored. Further links with its route become a suspect family, so a site
    that has one on every page does not have every page rendered twice."""

    def __init__(self) -> None:
        self._dead: LRUCache[tuple[str, str], bool] = LRUCache(10_000)

    def mark_links(self, lease: Lease, page: Page, candidates: list[Candidate]) -> None:
        """Let the page's links to its own routes carry a hash of its text."""
        start = f"{page.url}#"
        for candidate in candidates:
            if candidate.url.startswith(start):
                candidate.extras = candidate.extras or {}
                candidate.extras["parent_text"] = _text_hash(page)
                route = route_of(candidate.url)
                if (lease.site, route) in self._dead:
                    candidate.family = family_id(f"route {route}")

    def check(self, lease: Lease, page: Page) -> None:
        if shows_its_parent(lease, page):
            self._dead[lease.site, route_of(lease.candidate.url)] = True
            lease.has_item = lease.result.unproductive = True


def shows_its_parent(lease: Lease, page: Page) -> bool:
    """Whether a route has the same text as the page on which it was found."""
    parent_text = (lease.candidate.extras or {}).get("parent_text")
    return parent_text is not None and parent_text == _text_hash(page)


def _text_hash(page: Page) -> int:
    return xxh3_64_intdigest(page.text.encode())
