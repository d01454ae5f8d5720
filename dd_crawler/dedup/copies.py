"""Recognising a page that any worker has had under another URL.

Copies share their title, and most titles occur once. So a page usually costs only a hash of its
HTML, stored under its title. Its signature, which allows for stamps and session ids and takes
far longer, is worked out once the title has come up again.
"""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from cachetools import FIFOCache
from xxhash import xxh3_64_digest

from dd_crawler.dedup.content import is_hinted_copy, signature
from dd_crawler.dedup.rules import SiteRules
from dd_crawler.dedup.store import DedupStore, Query
from dd_crawler.dedup.url_patterns import Rewrite, Url, local_rewrites, spellings
from dd_crawler.extract.page import Page
from dd_crawler.urls import fingerprint

_ID = 4  # bytes of a URL's fingerprint that are stored
_KEPT_CHARACTERS = 8_000_000
_HINTED_TRIES = 3  # that may fail for one title, as some sites name one canonical URL everywhere


@dataclass(slots=True)
class Sighting:
    """A page, without its parse."""

    site: str
    url: str
    html: str
    encoding: str
    title_key: bytes
    html_hash: bytes
    signature: bytes | None = None
    first: "Sighting | None" = None  # this worker's first page with the same title
    hinted_tries: int = 0
    is_copy: bool = False
    original: str | None = None  # if it is a copy, and the URL is known
    is_distinct: bool = False  # it is known to be no copy

    @property
    def id(self) -> bytes:
        return fingerprint(self.url)[:_ID]

    def parse(self) -> Page:
        return Page(self.url, self.html, self.encoding)


class CopyFinder:
    def __init__(self, store: DedupStore) -> None:
        self._store = store
        self._by_title: OrderedDict[bytes, Sighting] = OrderedDict()
        self._kept = 0
        # By an original's title key and id, its URL; or failing that, a copy's.
        self._originals: FIFOCache[tuple[bytes, bytes], str] = FIFOCache(10_000)
        self._copies: FIFOCache[tuple[bytes, bytes], str] = FIFOCache(10_000)

    def sight(self, site: str, page: Page, body: bytes, *, is_suspect: bool) -> Sighting:
        """The part of the work that needs the parse."""
        title_key = xxh3_64_digest(f"title {site} {page.title}".encode(errors="replace"))
        html_hash = xxh3_64_digest(body)[:4]
        seen = Sighting(site, page.url, page.html, page.encoding, title_key, html_hash)
        first = seen.first = self._by_title.get(title_key)
        if not first:
            self._keep(seen)
        elif first.html_hash == html_hash:
            seen.original = first.url if first.id != seen.id else None
            return seen
        if first or is_suspect:
            seen.signature = signature(site, page)
        if first and first.id != seen.id:
            self._compare(seen, page, first)
        return seen

    def _keep(self, seen: Sighting) -> None:
        self._by_title[seen.title_key] = seen
        self._kept += len(seen.html) + 500
        while self._kept > _KEPT_CHARACTERS:
            self._kept -= len(self._by_title.popitem(last=False)[1].html) + 500

    def _compare(self, seen: Sighting, page: Page, first: Sighting) -> None:
        first.signature = first.signature or signature(first.site, first.parse())
        is_copy = seen.signature == first.signature
        if not is_copy and first.hinted_tries < _HINTED_TRIES and "canonical" in page.html:
            is_copy = is_hinted_copy(page, first.parse())
            first.hinted_tries += not is_copy
        seen.original = first.url if is_copy else None

    async def look_up(self, seen: Sighting, rules: SiteRules, origins: Iterable[str]) -> str | None:
        """Settle whether it is a copy. Gives another URL with the same page, if one is known.

        `origins` are those of the site at which the original may be.
        """
        own, title = seen.id, seen.title_key
        entries = [(title, own + seen.html_hash)]
        is_signed = bool(seen.signature)  # a later page may sign this one during the wait
        if seen.signature:
            if seen.first and seen.first.signature:
                entries.append((seen.first.signature, seen.first.id))
                self._originals[title, seen.first.id] = seen.first.url
            entries.append((seen.signature, own))
        answers = await self._store.ask_soon(Query(seen.site, rules, entries))
        if seen.original or answers is None:
            seen.is_copy = bool(seen.original)
            return seen.original
        titled, original = answers[0], answers[-1] if is_signed else b""
        is_title_taken = titled[:_ID] not in (b"", own)
        if is_title_taken and titled[_ID:] == seen.html_hash:
            original = titled[:_ID]
        elif is_title_taken and not is_signed:
            seen.signature = seen.signature or signature(seen.site, seen.parse())
            query = Query(seen.site, rules, [(seen.signature, own)])
            original = (await self._store.ask_soon(query) or [b""])[0]
        if original in (b"", own):
            # Another worker's page with this title may have no signature to compare with.
            seen.is_distinct = not is_title_taken or seen.first is not None
            if seen.signature:
                self._originals[title, own] = seen.url
            return None
        seen.is_copy = True
        seen.original = self._originals.get((title, original)) or _guess(
            seen.url, original, origins
        )
        other = seen.original or self._copies.setdefault((title, original), seen.url)
        return other if other != seen.url else None


def _guess(copy: str, original: bytes, origins: Iterable[str]) -> str | None:
    """Redis has only a hash of the original's URL, so try the likely ones."""
    url = Url.parse(copy)
    rewrites = [*local_rewrites(url), *(Rewrite("origin", url.origin, each) for each in origins)]
    guesses = [url._replace(pairs=()), *(rewrite.apply(url) for rewrite in rewrites)]
    spelled = (spelling for guess in guesses for spelling in spellings(guess))
    return next((each for each in spelled if fingerprint(each)[:_ID] == original), None)
