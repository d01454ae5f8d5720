"""Parses sitemaps (XML, index or plain text) and feeds (RSS, Atom or JSON Feed)."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import Any, Literal

import orjson
from lxml import etree

from dd_crawler.extract.nodes import parse_html, text_of
from dd_crawler.extract.page import Page
from dd_crawler.sitemaps.sniffing import DECLARATION, MAX_SIZE, is_url, root_of, unpacked
from dd_crawler.urls import resolve

_LONGEST_TITLE, _LONGEST_SUMMARY = 300, 2000
_LONGEST_MARKUP = 20_000
_PIECE, _LONGEST_RECORD = 2**16, 2 * 2**20  # bytes
_FEED_TYPES = (
    "application/rss+xml",
    "application/atom+xml",
    "application/rdf+xml",
    "application/feed+json",
)
_RECORDS = ("{*}url", "{*}sitemap", "{*}item", "{*}entry")
_DATES = (
    "publication_date",
    "pubDate",
    "published",
    "updated",
    "date",
    "lastmod",
    "date_published",
)
_SUMMARIES = ("description", "summary", "encoded", "content", "content_text", "content_html")
# A CDATA section, or an & that starts no entity of XML's own.
_CDATA_OR_AMPERSAND = re.compile(
    rb"(?s)<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)"
)


@dataclass(frozen=True, slots=True)
class Entry:
    url: str
    source: Literal["sitemap", "sitemap_news", "rss"]
    title: str = ""
    summary: str = ""
    date: str = ""

    def as_html(self) -> str:
        """The summary that is stored in place of a blocked page."""
        title, date = escape(self.title), escape(self.date)
        return (
            f"<!DOCTYPE html><html><head><title>{title}</title></head><body><h1>{title}</h1>"
            f"<p>{escape(self.summary)}</p><time>{date}</time></body></html>"
        )


@dataclass(slots=True)
class UrlList:
    """What one sitemap or feed lists."""

    entries: list[Entry] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)  # those that an index names
    is_cut: bool = False  # whether it lists more than was asked for


def feeds_named_by(page: Page) -> list[str]:
    links = (n for n in page.tree.select("link") if (n.attr("type") or "").lower() in _FEED_TYPES)
    hrefs = (link.attr("href") for link in links)
    return [url for href in hrefs if href and (url := page.resolve(href))]


def page_linking_to(url: str, entries: Iterable[Entry]) -> Page:
    """Titles become anchor texts, so that a spider can rank the URLs as it ranks any links."""
    page = Page(url, "".join(f'<a href="{escape(e.url)}">{escape(e.title)}</a> ' for e in entries))
    _ = page.links  # parsed now, as the caller is in a thread
    return page


def parse(url: str, body: bytes, most: int) -> UrlList:
    """Up to `most` URLs. A broken file gives what came before the break, and any other nothing."""
    listed = UrlList()
    for is_sitemap, entry in islice(_entries(url, body), 2 * most + 1000):  # some have no URL
        if not entry:
            continue
        if len(listed.entries) + len(listed.sitemaps) >= most:
            listed.is_cut = True
            break
        if is_sitemap:
            listed.sitemaps.append(entry.url)
        else:
            listed.entries.append(entry)
    return listed


def _entries(url: str, body: bytes) -> Iterator[tuple[bool, Entry | None]]:
    """For each record: whether it names another list, and its entry if it has a usable URL."""
    body = unpacked(body, MAX_SIZE)
    if body.startswith(b"{"):
        yield from _json_entries(url, body)
    elif (root := root_of(body)) is not None or body.startswith(b"<"):
        root = root or 0  # under a root of another name, the records still count
        declaration = DECLARATION.search(body, 0, root)  # it names the encoding
        for kind, record in _records((declaration[0] if declaration else b"") + body[root:]):
            read = _sitemap_entry if kind in ("url", "sitemap") else _feed_entry
            yield kind == "sitemap", read(url, record)
    else:
        for line in map(bytes.strip, io.BytesIO(body.replace(b"\r", b"\n"))):
            if line:
                page = is_url(line) and resolve(line.decode(errors="replace"))
                yield False, Entry(page, "sitemap") if page else None


def _json_entries(base: str, body: bytes) -> Iterator[tuple[bool, Entry | None]]:
    try:
        feed = orjson.loads(body)
    except orjson.JSONDecodeError:
        return
    items = feed.get("items")
    for item in items if isinstance(items, list) else ():
        pairs = item.items() if isinstance(item, dict) else ()
        texts = {key: value for key, value in pairs if isinstance(value, str)}
        permalink = texts["id"] if texts.get("id", "").startswith("http") else ""
        href = texts.get("url") or permalink or texts.get("external_url")
        url = href and resolve(href, base)
        yield False, _described(url, "rss", texts) if url else None


def _records(body: bytes) -> Iterator[tuple[str, Any]]:
    """It reads a piece at a time and keeps no record, so that memory stays small."""
    safe = {"resolve_entities": False, "no_network": True, "load_dtd": False}
    parser = etree.XMLPullParser(tag=_RECORDS, recover=True, **safe)
    # A bare & is the commonest fault in a sitemap, and the parser's own recovery would drop it.
    body = _CDATA_OR_AMPERSAND.sub(lambda found: b"&amp;" if found[0] == b"&" else found[0], body)
    start = last_record = 0
    while start < len(body) and start - last_record < _LONGEST_RECORD:
        end = body.rfind(b">", start, start + _PIECE) + 1 or start + _PIECE
        piece, start = body[start:end], end
        try:
            parser.feed(piece)
        except etree.XMLSyntaxError:
            start = len(body)
        for _, record in parser.read_events():
            parent = record.getparent()
            # A <url> deeper down is not a record: RSS has one for its logo.
            if len(record) or (parent is not None and parent.getparent() is None):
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
    location = texts.get("loc") or (record.text or "").strip()  # some leave <loc> out
    if not (url := location and resolve(location, base)):
        return None
    if "news" not in texts:
        return Entry(url, "sitemap", date=_first(texts, _DATES)[:_LONGEST_TITLE])
    news = _texts(next(node for node in record if _name(node) == "news"))
    return _described(url, "sitemap_news", texts | news)


def _feed_entry(base: str, record: Any) -> Entry | None:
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
        return text_of(parse_html(text[:_LONGEST_MARKUP]).remove("script, style"))
    return " ".join(text.split())
