"""One worker's memory of a site, and what it tells the others about each of the site's pages."""

from collections import deque
from collections.abc import Iterable

from dd_crawler.dedup.content import listed_by
from dd_crawler.dedup.rules import Kind, Observation, SiteRules
from dd_crawler.dedup.url_patterns import (
    Rewrite,
    Template,
    Url,
    is_paged,
    is_sorted,
    local_rewrites,
    rewrites_between,
)
from dd_crawler.extract.page import Page
from dd_crawler.urls import digest, origin_of

_RECENT = 30
_MOST_REMEMBERED = 5000
_MOST_ORIGINS = 10
_LEAST_INDEXABLE = 3
_SHORTEST_LIST = 3


class Site:
    def __init__(self) -> None:
        self.rules = SiteRules()
        self.origins: set[str] = set()
        self._indexable = 0
        # Useful pages. They are only listed until the site shows junk, which most never do.
        self._recent: deque[str] = deque(maxlen=_RECENT)
        self._useful: dict[Template, str] = {}
        self._distinct: deque[str] = deque(maxlen=_RECENT)  # pages known to be no copies
        self._rewrites: set[Rewrite] = set()  # that this worker has had evidence for
        self._rewritten: set[int] = set()
        self._junk_templates: set[int] = set()
        self._junk_links: set[int] = set()
        self._dead_links: set[int] = set()
        self._listed: set[int] = set()

    @property
    def means_noindex(self) -> bool:
        """Where every page says noindex, as on a staging site, that tells nothing."""
        return self._indexable >= _LEAST_INDEXABLE

    def add_origin(self, url: str) -> None:
        if len(self.origins) < _MOST_ORIGINS:
            self.origins.add(origin_of(url))

    def is_list(self, url: str, parent: bytes, links: Iterable[str]) -> bool | None:
        """Whether a junk page has links of its own, beyond the menus that such pages share.

        Then others like it may lead to new pages. None for the first, which only shows the menus.
        """
        is_first = not self._junk_links
        links = [link for link in links if hash(link) not in self._junk_links]
        if len(self._junk_links) < _MOST_REMEMBERED:
            self._junk_links.update(map(hash, (url, *links)))
        own = sum(digest(link) != parent for link in links)
        if own < (1 if is_paged(url) else _SHORTEST_LIST):
            return False
        return None if is_first else True

    def is_reordering(self, page: Page) -> bool | None:
        """Whether a sorted listing shows only what it has shown before. None for other pages."""
        path, has_order = hash(page.url.partition("?")[0]), is_sorted(page.url)
        if not has_order and path not in self._listed:
            return None
        new = {path, *(path ^ each for each in listed_by(page))} - self._listed
        if len(self._listed) > 10 * _MOST_REMEMBERED:
            self._listed.clear()
        self._listed |= new
        return not new if has_order else None

    def saw_useful(self, url: str, *, is_indexable: bool = False) -> list[Observation]:
        self._indexable += is_indexable
        self._recent.append(url)
        is_news = self.rules.read and self.rules.has_junk_like(Url.parse(url))
        return [Observation(Kind.USEFUL, url)] if is_news else []

    def saw_not_found(self, url: str, parent: bytes) -> list[Observation]:
        """A 404 counts once for each page that has such links, as when a menu leads nowhere."""
        key = hash((parent, url.count("/"), url.count("=")))
        if key in self._dead_links or len(self._dead_links) >= _MOST_REMEMBERED:
            return []
        self._dead_links.add(key)
        return self.saw_junk(url, "")

    def saw_junk(self, url: str, source: str) -> list[Observation]:
        """Junk that is like no other junk stays out of the log."""
        self._index_recent()
        parsed = Url.parse(url)
        templates = self.rules.open_templates(parsed)
        keys = {hash(template) for template in templates if template not in self._useful}
        is_repeated = not keys.isdisjoint(self._junk_templates) or self.rules.has_junk_like(parsed)
        if len(self._junk_templates) < _MOST_REMEMBERED:
            self._junk_templates |= keys
        if not (keys and is_repeated and self.rules.takes_evidence):
            return []
        useful = {self._useful[template] for template in templates if template in self._useful}
        told = [Observation(Kind.USEFUL, each) for each in sorted(useful)]
        return [*told, Observation(Kind.JUNK, url, source)]

    def saw_copy(self, url: str, original: str) -> list[Observation]:
        rewrites = {each for each, _ in rewrites_between(Url.parse(url), Url.parse(original))}
        if not (rewrites and self.rules.takes_evidence):
            return []
        found = [Observation(Kind.COPY, url, original)]
        if new := rewrites - self._rewrites:  # pages that came before may speak against these
            self._rewrites |= new
            pages = {Url.parse(each): each for each in self._distinct}
            for parsed, page in pages.items():
                changed = {each.apply(parsed) for each in new & {*local_rewrites(parsed)}}
                if not changed.isdisjoint(pages):
                    found.append(Observation(Kind.DISTINCT, page))
        return found

    def saw_distinct(self, url: str, *, is_check: bool) -> list[Observation]:
        """A page that is no copy refutes a rewrite that joins it to another such page."""
        self._distinct.append(url)
        if not self.rules.read:
            return []
        self._index_recent()
        parsed = Url.parse(url)
        rewritten, _ = self.rules.rewritten(parsed, in_force=False)
        refutes = rewritten != parsed and (is_check or hash(rewritten) in self._rewritten)
        if len(self._rewritten) < _MOST_REMEMBERED:
            self._rewritten.add(hash(rewritten))
        is_news = refutes and self.rules.can_refute(parsed)
        return [Observation(Kind.DISTINCT, url)] if is_news else []

    def _index_recent(self) -> None:
        while self._recent and len(self._useful) < _MOST_REMEMBERED:
            url = self._recent.popleft()
            parsed = Url.parse(url)
            self._rewritten.add(hash(parsed))
            self._useful.update(dict.fromkeys(parsed.templates(), url))
