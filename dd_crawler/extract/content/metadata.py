"""What a page declares about itself, in its head and its JSON-LD."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import turbohtml

from dd_crawler.urls import resolve

_DATE = re.compile(r"((?:19|20)\d\d)[-/]?(0[1-9]|1[0-2])[-/]?(0[1-9]|[12]\d|3[01])")
_DATE_NAMES = """article:published_time datepublished citation_publication_date citation_date
    dcterms.issued dc.date.issued dcterms.created pubdate publishdate date dc.date"""
_AUTHOR_NAMES = "author citation_author dc.creator dcterms.creator article:author"


@dataclass(frozen=True, slots=True)
class Metadata:
    base: str  # against which its links are resolved
    canonical: str | None
    language: str | None
    published: str | None  # as in 2024-01-31
    author: str | None
    robots: str
    json_ld: list[Any]


def metadata_of(document: turbohtml.Document, url: str) -> Metadata:
    meta: dict[str, str] = {}
    base, canonical = url, None
    for element in document.iter_elements(("meta", "link", "base", "time")):
        attr, tag = element.attr, element.tag
        if tag == "link":
            if (attr("rel") or "").lower() == "canonical":
                canonical = canonical or attr("href")
        elif tag == "base":
            base = resolve(attr("href") or "", url) or url
        elif name := (attr("name") or attr("property") or attr("itemprop") or "").lower():
            content = attr("content") or attr("datetime") or ""
            meta[name] = f"{meta[name]},{content}" if name == "robots" and name in meta else content
    json_ld = document.json_ld()
    things = list(_things(json_ld))
    dates = [thing.get("datePublished") for thing in things]
    dates += map(meta.get, _DATE_NAMES.split())
    date = next(filter(None, (_DATE.match(d.strip()) for d in dates if isinstance(d, str))), None)
    authors = [_names(thing.get("author")) for thing in things]
    authors += (_names(meta.get(name)) for name in _AUTHOR_NAMES.split())
    return Metadata(
        base,
        resolve(canonical, base) if canonical else None,
        document.root.attr("lang") if document.root else None,
        "-".join(date.groups()) if date else None,
        next(filter(None, authors), None),
        meta.get("robots", ""),
        json_ld,
    )


def _things(json_ld: Any) -> Iterator[dict[str, Any]]:
    """The top-level objects: those within them are about something else, such as a comment."""
    for thing in json_ld if isinstance(json_ld, list) else [json_ld]:
        if isinstance(thing, list):
            yield from _things(thing)
        elif isinstance(thing, dict):
            yield thing
            yield from _things(thing.get("@graph"))


def _names(author: Any) -> str:
    if isinstance(author, list):
        return ", ".join(filter(None, map(_names, author)))
    if isinstance(author, dict):
        return _names(author.get("name"))
    return " ".join(author.split()) if isinstance(author, str) and "://" not in author else ""
