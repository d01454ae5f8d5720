"""Whether a reply is a sitemap or a feed. Every seed is asked this, so it imports no parser."""

import codecs
import re
import zlib
from itertools import islice

from dd_crawler.fetch.content_types import PAGE_TYPES

MAX_SIZE = 50 * 2**20  # the sitemap protocol's own limit, after decompression
_SNIFFED = 2**16  # bytes in which the root must start, after such junk as a PHP warning
_SNIFFED_LINES = 20
_ROOT = re.compile(rb"<(?:[\w.-]{1,40}:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>/]")
_HTML = re.compile(rb"(?i)<(?:!doctype\s+html|html|head|body|title|script)[\s>]")
_JSON_FEED = re.compile(rb"jsonfeed\.org\\?/version")
_TYPE = re.compile(rb"xml|json|rss|atom|gzip|^text/plain$|^$")
_PATH = re.compile(r"(?i)sitemap|feed|\.(?:xml|rss|atom|json|txt)(?:\.gz)?(?:$|\?)")
DECLARATION = re.compile(rb"<\?xml\s[^<>]{0,200}\?>")


class SitemapOrFeed:
    """The OtherContent that the request for a seed accepts."""

    max_size = MAX_SIZE

    def __init__(self, url: str) -> None:
        self._url = url

    def may_have_type(self, content_type: bytes) -> bool:
        if content_type in PAGE_TYPES:  # it is let through anyway, within a page's limits
            return False
        return bool(_TYPE.search(content_type) or _PATH.search(self._url, self._url.find("/", 8)))

    def matches(self, body: bytes) -> bool:
        start = unpacked(body, _SNIFFED)[:_SNIFFED]
        if start.startswith(b"{"):  # its keys come in any order
            return bool(_JSON_FEED.search(start) or _JSON_FEED.search(body))
        if root_of(start) is not None:
            return True
        if b"<" in start:
            return False
        lines = filter(None, map(bytes.strip, start.splitlines()))
        first = list(islice((line for line in lines if line[:1] != b"#"), _SNIFFED_LINES))
        return 2 * sum(map(is_url, first)) > len(first)


def root_of(body: bytes) -> int | None:
    """Where the root element of a sitemap or feed starts, unless a page only contains one."""
    html = _HTML.search(body, 0, _SNIFFED)
    root = _ROOT.search(body, 0, html.start() if html else _SNIFFED)
    return root.start() if root else None


def is_url(line: bytes) -> bool:
    return line[:8].lower().startswith((b"http://", b"https://")) and b"<" not in line


def unpacked(body: bytes, most: int) -> bytes:
    """Not gzipped, and not UTF-16. Of a body that was either, at most that many bytes."""
    if body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(31).decompress(body, most)
        except zlib.error:
            return b""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return DECLARATION.sub(b"", body[:most].decode("utf-16", "replace").encode(), 1).lstrip()
    return body.removeprefix(codecs.BOM_UTF8).lstrip()
