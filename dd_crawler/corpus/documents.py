"""One item as a document: its main content, and what is known about it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from html import unescape
from typing import NamedTuple, Self

import msgspec
from xxhash import xxh3_128_hexdigest

from dd_crawler.corpus.items import NOT_HTML, Item
from dd_crawler.corpus.languages import language_of
from dd_crawler.corpus.templates import HostProfile
from dd_crawler.errors import Contained
from dd_crawler.extract.content.main import PageBlocks, classify
from dd_crawler.extract.content.metadata import Metadata, metadata_of
from dd_crawler.extract.junk import is_noindex, is_soft_404
from dd_crawler.extract.nodes import parse_html
from dd_crawler.urls import site_of

GROUP_BYTES = 2**18  # larger groups of pages are no faster
_TAG = re.compile(r"(?is)<(script|style)[\s>].*?(?:</\1>|\Z)|<[a-z/!][^<>]*>")
_HEADING = re.compile(r"\n#+ .*")  # with `^`, the search would try every character


class Row(msgspec.Struct, gc=False):
    """A row of the corpus. Its fields are the export's columns."""

    url: str
    title: str
    text: str
    markdown: str
    language: str | None
    published: str | None
    author: str | None
    score: float | None
    site: str
    content_type: str
    fetched_at: str
    content_hash: str
    copies: list[str]
    json_ld: str | None  # as JSON text, since each page's has a shape of its own


class Document(msgspec.Struct, gc=False):
    row: Row
    outline: str  # a hash of the title and the headings, which near copies share
    canonical: str | None = None
    junk: str | None = None  # soft_404, noindex or no_content
    is_whole_page: bool = False  # the extractor failed, so the row has all the page's text


def is_html(item: Item) -> bool:
    return item.media_type not in NOT_HTML


class _Parsed(NamedTuple):
    declared: Metadata
    page: PageBlocks

    @classmethod
    def of(cls, html: str, url: str) -> Self:
        tree = parse_html(html)
        return cls(metadata_of(tree, url), PageBlocks(tree))


def documents_of(tasks: Sequence[tuple[Item, HostProfile]]) -> list[Document]:
    """All the pages' trees are held at once, so give it about `GROUP_BYTES` of items."""
    parsed: dict[int, _Parsed] = {}
    for n, (item, _) in enumerate(tasks):
        if item.has_content and is_html(item):
            with suppress(Exception), Contained():
                parsed[n] = _Parsed.of(item.content, item.resolved_url)
    with suppress(Exception), Contained():  # each page then has a try by itself
        classify(each.page for each in parsed.values())
    return [_document_of(item, host, parsed.get(n)) for n, (item, host) in enumerate(tasks)]


def _document_of(item: Item, host: HostProfile, parsed: _Parsed | None) -> Document:
    if not (item.has_content and is_html(item)):
        return _document(item, host, plain_text=item.content or item.plain_text)
    if parsed:
        with suppress(Exception), Contained():  # one page must not end an export, nor lose its text
            return _document(item, host, html=parsed)
    text = unescape(_TAG.sub("\n", item.content))
    lines = (" ".join(line.split()) for line in text.splitlines())
    document = _document(item, host, plain_text="\n".join(filter(None, lines)))
    document.is_whole_page = True
    return document


def _document(
    item: Item, host: HostProfile, *, html: _Parsed | None = None, plain_text: str = ""
) -> Document:
    url = item.resolved_url
    declared, page = html or _Parsed.of("", url)
    if html:
        title, heading = page.title or page.heading, page.heading
        content = page.main_content(host.template)
        text, markdown = content.text, content.markdown(declared.base)
    else:
        title = heading = _given(item.title) or ""
        text = markdown = plain_text.replace("\0", "").strip()
    fetched_at = datetime.fromtimestamp(item.fetched_at, UTC).isoformat(timespec="microseconds")
    author = declared.author or _given(item.author)
    row = Row(
        url=item.url,
        title=title,
        text=text,
        markdown=markdown,
        language=language_of(
            text, declared.language or item.header("content-language"), host.language
        ),
        published=_date(declared.published or _given(item.published)),
        author=author and author.encode(errors="replace").decode(),
        score=item.score,
        site=site_of(url),
        content_type=item.media_type,
        fetched_at=fetched_at.replace("+00:00", "Z"),
        # With no text there is no telling whether two pages are the same.
        content_hash=_hash(heading or title, text or url),
        copies=[],
        json_ld=_json_text(declared.json_ld) if declared.json_ld else None,
    )
    junk = "noindex" if is_noindex(declared.robots, item.header("x-robots-tag")) else None
    junk = "soft_404" if is_soft_404(title, heading, text) else junk
    junk = junk or (None if html or text else "no_content")
    outline = _hash(title, heading, *_HEADING.findall(f"\n{markdown}"))
    return Document(row, outline, declared.canonical, junk)


def _json_text(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:  # half of a surrogate pair, which only an escape can spell
        return json.dumps(value)


def _date(text: str | None) -> str | None:
    """One impossible day would make DuckDB refuse a column that it has taken for dates."""
    try:
        return date.fromisoformat(text[:10]).isoformat() if text else None
    except ValueError:
        return None


def _given(field: object) -> str | None:
    return field if isinstance(field, str) else None


def _hash(*texts: str) -> str:
    return xxh3_128_hexdigest("\n".join(texts).encode(errors="replace"))
