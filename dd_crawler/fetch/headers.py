"""Extra request headers from a user's file."""

import re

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


def may_be_credential(name: str) -> bool:
    """Any header that is not known to be harmless may carry a key."""
    return not _HARMLESS.fullmatch(name.lower())
