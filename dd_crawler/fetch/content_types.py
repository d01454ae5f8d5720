"""Whether a reply is a page, by its Content-Type headers and its first bytes."""

import re
from functools import lru_cache

_VALUE = re.compile(rb'(?:[^,"]|"[^"]*"?)+')
_TYPE = re.compile(rb"\s*([\w!#$%&'*+.^`|~-]+/[\w!#$%&'*+.^`|~-]+)")
_CHARSET = re.compile(rb"""charset\s*=\s*["']?([\w.:-]+)""")
_NO_TYPES = (b"*/*", b"unknown/unknown", b"application/unknown")
PAGE_TYPES = (b"text/html", b"application/xhtml+xml")
# Only the body tells whether these are pages.
OPEN_TYPES = (b"", b"application/xml", b"text/xml")
PDF, PLAIN_TEXT = b"application/pdf", b"text/plain"
_PDF_TYPES = (PDF, b"application/x-pdf", b"text/pdf")
# Servers give these to any download, so only the body tells whether one is a PDF.
DOWNLOAD_TYPES = frozenset(
    b"application/octet-stream binary/octet-stream application/binary application/download "
    b"application/x-download application/force-download".split()
)
DOCUMENT_TYPES = frozenset((*_PDF_TYPES, PLAIN_TEXT, *DOWNLOAD_TYPES))

SNIFFED = 1024  # bytes
_XHTML = re.compile(rb"""<html\s[^>]*xmlns\s*=\s*["']http://www\.w3\.org/1999/xhtml""")
_FILE_STARTS = (b"%PDF-", b"\x89PNG\r\n", b"GIF87a", b"GIF89a", b"\xff\xd8\xff", b"PK\x03\x04")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_BLANK = b"\xef\xbb\xbf \t\r\n\f"
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


@lru_cache(maxsize=128)
def type_and_charset(header: bytes) -> tuple[bytes, bytes]:
    """Of several values the last valid one counts, with an earlier charset if it has none."""
    kind = charset = b""
    for value in _VALUE.findall(header.lower()):
        if (found := _TYPE.match(value)) and found[1] not in _NO_TYPES:
            named = _CHARSET.search(value)
            charset = named[1] if named else charset if found[1] == kind else b""
            kind = found[1]
    return kind, charset


def is_page(kind: bytes, body: bytes) -> bool:
    """For a page type, an open type or a document type. The start of the body is enough."""
    if kind in DOCUMENT_TYPES:
        return False
    if kind in PAGE_TYPES:
        return not body.startswith(_FILE_STARTS)
    start = body[:SNIFFED]
    if kind:
        return bool(_XHTML.search(start))
    if start.startswith(_UTF16_MARKS):
        start = start[2:].replace(b"\0", b"")
    return start.lstrip(_BLANK)[:1] in (b"<", b"")


def document_type(kind: bytes, body: bytes) -> bytes | None:
    """PDF or PLAIN_TEXT, if a reply that is not HTML is one. The start of the body is enough."""
    if kind in _PDF_TYPES or body[:SNIFFED].lstrip(_BLANK).startswith(b"%PDF-"):
        return PDF
    return PLAIN_TEXT if kind in (PLAIN_TEXT, b"") and not is_binary(body) else None


def is_binary(body: bytes) -> bool:
    return not body.startswith(_UTF16_MARKS) and bool(_BINARY.search(body, 0, SNIFFED))


def ends_as_a_page(body: bytes) -> bool:
    return body[-256:].rstrip().lower().endswith(b"</html>")
