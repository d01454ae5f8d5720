"""Request headers: extra ones from a user's file, and their lines as they are sent."""

import re
from collections.abc import Mapping

from dd_crawler.errors import UserError
from dd_crawler.textfiles import open_text

_LINE = re.compile(r"(:?[\w!#$%&'*+.^`|~-]+)\s*(?::\s*(.*))?", re.ASCII)
_REQUEST_LINE = re.compile(r"[A-Z]+ \S+ HTTP/[\d.]+")
# Headers copied from a browser describe that one request, or a connection that is ours to manage.
_OURS = (
    "host",
    "content-length",
    "connection",
    "accept-encoding",
    "if-none-match",
    "if-modified-since",
)
_HARMLESS = re.compile(
    r"accept.*|user-agent|from|dnt|cache-control|pragma|sec-.*|upgrade-insecure-requests"
)


def read_headers(path: str) -> dict[str, str]:
    """Lines of `Name: value`, or names and values on alternate lines."""
    with open_text(path, "headers file") as file:
        lines = iter([(n, line.strip()) for n, line in enumerate(file, 1) if line.strip()])
    headers = {}
    for number, line in lines:
        if line.startswith("#") or _REQUEST_LINE.fullmatch(line):
            continue
        header = _LINE.fullmatch(line)
        value = header and (header[2] or next(lines, (0, ""))[1])
        if (
            not header
            or not value
            or "\ufffd" in value
            or not value.replace("\t", "").isprintable()
        ):
            raise UserError(
                f"Line {number} of {path} is not a header: write `Name: value`, or the name on one "
                "line and the value on the next, in UTF-8"
            )
        if header[1].lower() not in _OURS and not header[1].startswith(":"):
            headers[header[1]] = value
    return headers


def as_text(value: bytes) -> str:
    """A header's value, which `header_lines` turns back into the same bytes."""
    return value.decode(errors="surrogateescape")


def location_text(value: bytes) -> str:
    """A browser asks for the very bytes of a Location, whatever their encoding."""
    return re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % byte[0][0], value).decode()


def header_lines(headers: Mapping[str, str]) -> list[bytes]:
    """Raises ValueError for a header with a line break, which libcurl would send as it is."""
    text = "\n".join([f"{k}: {v}" if v else f"{k};" for k, v in headers.items()])
    lines = text.encode(errors="surrogateescape").split(b"\n")
    if len(lines) != len(headers) or "\r" in text or "\0" in text:
        raise ValueError("a header has a line break")
    return lines


def may_be_credential(name: str) -> bool:
    """Any header that is not known to be harmless may carry a key."""
    return not _HARMLESS.fullmatch(name.lower())
