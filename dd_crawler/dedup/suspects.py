"""Whether a site's rules say to skip a URL. A copy rule needs Redis to say if its page is known."""

from dataclasses import dataclass

from xxhash import xxh3_64_digest

from dd_crawler.dedup.rules import SiteRules
from dd_crawler.dedup.store import Query
from dd_crawler.dedup.url_patterns import Url, spellings
from dd_crawler.records import Candidate
from dd_crawler.urls import fingerprint


@dataclass(slots=True)
class Suspect:
    """Send its query first, which may also bring new rules."""

    candidate: Candidate
    url: Url
    rewritten: Url
    query: Query

    def is_variant(self) -> bool:
        """Whether another URL that should have the same page is stored or on its way."""
        is_known = any(self.query.answers or ())
        return is_known and self.query.rules.rewritten(self.url)[0] == self.rewritten

    def is_skipped(self) -> bool:
        rules = self.query.rules
        return rules.is_junk(self.url) or (self.is_variant() and not rules.rewritten(self.url)[1])


def suspect(site: str, rules: SiteRules, candidate: Candidate) -> Suspect | None:
    """None if no rule applies."""
    url = Url.parse(candidate.url)
    rewritten, entries = rules.rewritten(url)[0], []
    if rewritten != url:
        key = xxh3_64_digest(f"variant {rewritten}".encode())
        entries = [(key, fingerprint(candidate.url), [*map(fingerprint, spellings(rewritten))])]
    elif not rules.is_junk(url):
        return None
    return Suspect(candidate, url, rewritten, Query(site, rules, entries))
