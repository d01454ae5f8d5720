"""What one site's pages have shown about its URLs.

Workers append observations to the site's log and each of them replays it, so all have the same
rules. A *junk rule* says that a template's URLs give only noindex pages or 404s, soft or
not. A *copy rule* says that a rewrite leaves the page the same, so only one of the URLs that it
joins need be fetched.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from xxhash import xxh32_intdigest

from dd_crawler.dedup.url_patterns import Rewrite, Template, Url, local_rewrites, rewrites_between

# Evidence from a new source has this weight, and other evidence has 1. A source is the page that
# had the link, or for a copy rule the page that was copied.
_NEW_SOURCE = 4
_ENOUGH = 20
_REFUTATION = 60  # a page against a copy rule cancels all evidence for it, and this much more
_MOST_REFUTATIONS = 20
_FEW_VALUES, _MANY_VALUES = 4, 10
_MOSTLY_DISTINCT = 0.7
_MOST_EVIDENCE = 1000  # observations in a log; later ones can only overturn rules


class Kind(StrEnum):
    """Stored in the log."""

    JUNK = "junk"  # a 404, or a noindex page or a soft 404 that led nowhere
    USEFUL = "useful"  # any other page that is no copy
    COPY = "copy"
    DISTINCT = "distinct"  # a page that a copy rule would have taken for a copy


class Observation(NamedTuple):
    kind: str
    url: str
    source: str = ""  # for junk, an id of the page that linked to it; for a copy, the original


@dataclass(slots=True)
class Evidence:
    weight: int = 0
    surplus: int = 0  # observations since it was enough
    urls: set[Url] = field(default_factory=set)
    sources: set[object] = field(default_factory=set)
    # By rewritten URL, the page that was no copy and the weight that it took away.
    refuted_by: dict[Url, tuple[Url, int]] = field(default_factory=dict)
    values: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))

    @property
    def is_enough(self) -> bool:
        return self.weight >= _ENOUGH

    def add(self, url: Url, source: object, values: tuple[str, ...]) -> None:
        if url in self.urls:
            return
        self.surplus += self.is_enough
        self.weight += 1 if source in self.sources or not source else _NEW_SOURCE
        self.urls.add(url)
        self.sources.add(source)
        for position, value in enumerate(values):
            self.values[position].add(value)

    def covers(self, values: tuple[str, ...]) -> bool:
        """Each value must have been seen, unless that part has had many, or mostly new ones."""
        many = min(max(_FEW_VALUES, _MOSTLY_DISTINCT * len(self.urls)), _MANY_VALUES)
        return all(
            value in self.values[position] or len(self.values[position]) >= many
            for position, value in enumerate(values)
        )

    def is_check(self, url: Url) -> bool:
        """Whether to fetch the URL all the same. Checks get rarer as they confirm the rule."""
        gap = 8 + 4 * self.surplus + self.surplus**2 // 4
        return xxh32_intdigest("/".join(url.parts).encode()) * gap < 2**32


class SiteRules:
    def __init__(self) -> None:
        self.read = 0  # observations so far
        self.overturned = 0  # how often a rule that was in force has ceased to be
        self.is_in_force = False  # whether any rule has ever been
        self._junk: dict[Template, Evidence] = {}
        self._useful: set[Template] = set()
        self._copies: dict[Rewrite, Evidence] = {}
        self._twins: dict[str, Rewrite] = {}  # by the origin that has the copies

    def learn(self, seen: Observation) -> None:
        self.read += 1
        url = Url.parse(seen.url)
        if seen.kind == Kind.JUNK:
            for template in self.open_templates(url):
                evidence = self._junk.setdefault(template, Evidence())
                evidence.add(url, seen.source, url.parts)
                self.is_in_force |= evidence.is_enough
        elif seen.kind == Kind.USEFUL:
            for template in url.templates():
                self._useful.add(template)
                self.overturned += self._junk.pop(template, Evidence()).is_enough
        elif seen.kind == Kind.COPY:
            self._learn_copy(url, Url.parse(seen.source))
        else:
            for evidence, rewritten in self._rewriting(url, in_force=False):
                # One page may change at every request, so each counts once.
                if rewritten not in evidence.refuted_by and url not in evidence.urls:
                    self.overturned += evidence.is_enough
                    loss = max(evidence.weight, 0) + _REFUTATION
                    evidence.refuted_by[rewritten] = url, loss
                    evidence.weight, evidence.surplus = evidence.weight - loss, 0

    def _learn_copy(self, copy: Url, original: Url) -> None:
        # Which of two origins has the copies is settled by the first pair.
        if (twin := self._twins.get(original.origin)) and twin.name == copy.origin:
            copy, original = original, copy
        for rewrite, url in rewrites_between(copy, original):
            if rewrite.kind == "origin":
                self._twins.setdefault(rewrite.scope, rewrite)
            evidence = self._copies.setdefault(rewrite, Evidence())
            rewritten = rewrite.apply(url)
            evidence.add(url, rewritten, (rewrite.value_in(url),))
            # A check that is fetched before its original looks like no copy, until that comes.
            if evidence.refuted_by.get(rewritten, (None, 0))[0] in (copy, original):
                evidence.weight += evidence.refuted_by.pop(rewritten)[1]
            self.is_in_force |= evidence.is_enough

    @property
    def takes_evidence(self) -> bool:
        return self.read < _MOST_EVIDENCE

    def can_refute(self, url: Url) -> bool:
        return any(
            rewritten not in evidence.refuted_by and len(evidence.refuted_by) < _MOST_REFUTATIONS
            for evidence, rewritten in self._rewriting(url, in_force=False)
        )

    def open_templates(self, url: Url) -> list[Template]:
        """Those of the URL's templates that have had no useful page."""
        return [template for template in url.templates() if template not in self._useful]

    def has_junk_like(self, url: Url) -> bool:
        return bool(self._junk) and any(template in self._junk for template in url.templates())

    def is_junk(self, url: Url) -> bool:
        """Whether a junk rule says to skip the URL."""
        found = (self._junk.get(template) for template in url.templates())
        rules = [each for each in found if each and each.is_enough and each.covers(url.parts)]
        return any(not evidence.is_check(url) for evidence in rules)

    def rewritten(self, url: Url, *, in_force: bool = True) -> tuple[Url, bool]:
        """The URL after the copy rules, or after all that have some evidence; and whether it is
        to be fetched as a check even if that page is known."""
        steps = list(self._rewriting(url, in_force))
        is_check = any(evidence.is_check(url) for evidence, _ in steps)
        return steps[-1][1] if steps else url, is_check

    def _rewriting(self, url: Url, in_force: bool) -> Iterator[tuple[Evidence, Url]]:
        if not self._copies:
            return
        twin = self._twins.get(url.origin)
        for rewrite in (*local_rewrites(url), *([twin] if twin else ())):
            evidence = self._copies.get(rewrite)
            if not evidence or (rewrite.kind == "segment" and rewrite.name not in url.segments):
                continue
            # With one source, it may be that many ids give the same error page.
            holds = evidence.is_enough and (len(evidence.sources) > 1 or rewrite.is_sorting)
            if not in_force or (holds and evidence.covers((rewrite.value_in(url),))):
                url = rewrite.apply(url)
                yield evidence, url
