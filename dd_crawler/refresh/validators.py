"""The headers that ask a server for a page only if it has changed."""

from collections.abc import Mapping
from typing import Any

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def conditional_headers(response_headers: Mapping[Any, Any]) -> dict[str, str]:
    """A value that was not stored exactly, or is not safe to send, is left out."""
    return {
        condition: value
        for name, value in response_headers.items()
        if (condition := _CONDITIONS.get(name.lower()))
        and isinstance(value, str)
        and value.isascii()
        and value.isprintable()
    }
