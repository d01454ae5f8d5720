"""A corpus's sites, ranked as domain discovery ranks them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec


class SiteRow(msgspec.Struct, gc=False):
    """Its fields are the columns of `export --sites`."""

    site: str
    weight: float = 0  # the sum of the squares of its relevant pages' scores
    relevant_pages: int = 0
    pages: int = 0
    label: str | None = None
    score: float | None = None  # this and the next two are of its best page
    url: str = ""
    title: str = ""


def ranked_sites(
    rows: Iterable[dict[str, Any]], threshold: float, labels: Mapping[str, str]
) -> Iterator[SiteRow]:
    """Every site of the rows, the best first. A page with no score counts as relevant."""
    sites: dict[str, SiteRow] = {}
    for row in rows:
        name, score = row["site"], row["score"]
        site = sites.get(name) or sites.setdefault(name, SiteRow(name, label=labels.get(name)))
        site.pages += 1
        if score is None or score >= threshold:
            site.relevant_pages += 1
            site.weight += (score or 0) ** 2
        if not site.url or (score or 0) > (site.score or 0):
            site.score, site.url, site.title = score, row["url"], row["title"]
    yield from sorted(sites.values(), key=lambda site: (-site.weight, -site.pages, site.site))
