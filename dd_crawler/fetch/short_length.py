"""A Content-Length that is smaller than its page.

Chromium shows such a page cut short, with no error. libcurl too stops reading at the stated
length, so the only way to see the rest is to ask again and ignore that header.
"""

import contextlib
import re
import socket
from collections.abc import Container

import pycurl

_END_TAG = re.compile(rb"(?i)</(?:html|body)\s*>")
_START_TAG = re.compile(rb"(?i)<(?:html|body)[\s>]")
_HEAD_END_TAG = re.compile(rb"(?i)</head\s*>")
_TAIL = 256  # bytes


def has_end_tag(body: bytes) -> bool:
    return bool(_END_TAG.search(body[-_TAIL:]) or _END_TAG.search(body))


def looks_cut(body: bytes) -> bool:
    """For a page with no end tag. Some leave those out, but then `</head>` too, and end in `>`."""
    is_between_tags = body[-_TAIL:].rstrip().endswith(b">")
    return bool(_START_TAG.search(body) and (not is_between_tags or _HEAD_END_TAG.search(body)))


def saw_excess(
    curl: pycurl.Curl, connection_header: bytes, in_use: Container[int], *, is_tls: bool
) -> bool:
    """Whether a finished transfer's connection shows bytes after the body. Many do not."""
    descriptor = curl.getinfo(pycurl.ACTIVESOCKET)
    if not isinstance(descriptor, int) or descriptor < 0:  # libcurl closes one on which it read any
        is_persistent = curl.getinfo(pycurl.INFO_HTTP_VERSION) == pycurl.CURL_HTTP_VERSION_1_1
        return is_persistent and b"close" not in connection_header.lower()
    # TLS sends records of its own, and another request may be getting its reply by now.
    if not is_tls and descriptor not in in_use:
        with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(descriptor)) as copy:
            return bool(copy.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
    return False
