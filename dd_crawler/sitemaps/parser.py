"""Sitemaps and feeds: the lists of its pages that a site gives out."""

import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import Any, Literal

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from dd_crawler.extract.page import Page
from dd_crawler.urls import resolve

MAX_SIZE = 50 * 2**20  # the sitemap protocol's own limit, after decompression
_LONGEST_TITLE, _LONGEST_SUMMARY = 300, 2000
_LONGEST_MARKUP = 20_000
_PIECE, _LONGEST_RECORD = 2**16, 2 * 2**20  # bytes
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_RECORDS = ("{*}url", "{*}sitemap", "{*}item", "{*}entry")
_DATES = ("publication_date", "pubDate", "published", "updated", "date", "lastmod")
_SUMMARIES = ("description", "summary", "encoded", "content")
_BARE_AMPERSAND = re.compile(rb"&(?!#?\w{1,10};)")


@dataclass(frozen=True, slots=True)
class Entry:
    url: str
    source: Literal["sitemap", "sitemap_news", "rss"]
    title: str = ""
    summary: str = ""
    date: str = ""

    def as_html(self) -> str:
        """What stands for a page that cannot be had."""
        title, date = escape(self.title), escape(self.date)
        return (
            f"<!DOCTYPE html><html><head><title>{title}</title></head><body><h1>{title}</h1>"
            f"<p>{escape(self.summary)}</p><time>{date}</time></body></html>"
        )


@dataclass(slots=True)
class Listing:
    entries: list[Entry] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)  # those that an index names


def feeds_named_by(page: Page) -> list[str]:
    links = (node.attributes for node in page.tree.tags("link"))
    hrefs = (link.get("href") for link in links if (link.get("type") or "").lower() in _FEED_TYPES)
    return [url for href in hrefs if href and (url := page.resolve(href))]


def read_listing(url: str, body: bytes, most: int) -> Listing:
    """A sitemap (XML, an index, or plain text) or a feed (RSS or Atom), gzipped or not.

    A broken one gives what came before the break, and anything else gives nothing.
    """
    if body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(31).decompress(body, MAX_SIZE)
        except zlib.error:
            return Listing()
    body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    listing = Listing()
    if body.startswith(b"http"):
        lines = zip(range(most), io.BytesIO(body), strict=False)
        found = (resolve(line.decode(errors="replace")) for _, line in lines)
        listing.entries = [Entry(page, "sitemap") for page in found if page]
        return listing
    for kind, record in islice(_records(body), 2 * most + 1000):  # some may have no usable URL
        if len(listing.entries) + len(listing.sitemaps) >= most:
            break
        entry = _sitemap_entry(url, record) if kind in ("url", "sitemap") else _story(url, record)
        if entry and kind == "sitemap":
            listing.sitemaps.append(entry.url)
        elif entry:
            listing.entries.append(entry)
    return listing


def _records(body: bytes) -> Iterator[tuple[str, Any]]:
    """It reads a piece at a time and keeps no record, so that memory stays small."""
    safe = {"resolve_entities": False, "no_network": True, "load_dtd": False}
    parser = etree.XMLPullParser(tag=_RECORDS, recover=True, **safe)
    # A bare & is the commonest fault in a sitemap, and the parser's own mending would drop it.
    mends = b"<![CDATA[" not in body
    start = last_record = 0
    while start < len(body) and start - last_record < _LONGEST_RECORD:
        end = body.rfind(b">", start, start + _PIECE) + 1 or start + _PIECE
        piece, start = body[start:end], end
        try:
            parser.feed(_BARE_AMPERSAND.sub(b"&amp;", piece) if mends else piece)
        except etree.XMLSyntaxError:
            start = len(body)
        for _, record in parser.read_events():
            if len(record):  # RSS has a <url> too, which is its logo's
                last_record = start
                yield _name(record), record
                record.clear()
                while record.getprevious() is not None and record.getparent() is not None:
                    del record.getparent()[0]


def _name(node: Any) -> str:
    return node.tag.rpartition("}")[2].rpartition(":")[2] if isinstance(node.tag, str) else ""


def _texts(parent: Any) -> dict[str, str]:
    """The first text that each child's name has."""
    texts: dict[str, str] = {}
    for node in parent:
        if (name := _name(node)) and not texts.get(name):
            texts[name] = (" ".join(node.itertext()) if len(node) else node.text or "").strip()
    return texts


def _sitemap_entry(base: str, record: Any) -> Entry | None:
    texts = _texts(record)
    if not (url := texts.get("loc") and resolve(texts["loc"], base)):
        return None
    if "news" not in texts:
        return Entry(url, "sitemap", date=_first(texts, _DATES)[:_LONGEST_TITLE])
    news = _texts(next(node for node in record if _name(node) == "news"))
    return _described(url, "sitemap_news", texts | news)


def _story(base: str, record: Any) -> Entry | None:
    texts = _texts(record)
    links = (n for n in record if _name(n) == "link" and n.get("rel", "alternate") == "alternate")
    href = next(filter(None, (node.get("href") or (node.text or "").strip() for node in links)), "")
    if not href and texts.get("guid", "").startswith("http"):
        href = texts["guid"]
    url = href and resolve(href, base)
    return _described(url, "rss", texts) if url else None


def _described(url: str, source: Any, texts: dict[str, str]) -> Entry:
    title, summary = _plain(texts.get("title", "")), _plain(_first(texts, _SUMMARIES))
    date = _first(texts, _DATES)[:_LONGEST_TITLE]
    return Entry(url, source, title[:_LONGEST_TITLE], summary[:_LONGEST_SUMMARY], date)


def _first(texts: dict[str, str], names: tuple[str, ...]) -> str:
    return next(filter(None, map(texts.get, names)), "")


def _plain(text: str) -> str:
    if "<" in text or "&" in text:
        tree = LexborHTMLParser(text[:_LONGEST_MARKUP])
        tree.strip_tags(["script", "style"])
        text = tree.text(separator=" ")
    return " ".join(text.split())
