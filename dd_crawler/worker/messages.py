"""Scrapy's request and response for a page, with less work for each use.

Their properties are read some fifty times a page, so these have no Python code behind them. Nor
are they listed for `scrapy.utils.trackref`. A copy is of Scrapy's own class.
"""

from operator import attrgetter
from typing import Any, TypeVar

from frostwork.encoding import codec_name, decode, detect_encoding
from propcache.api import cached_property
from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response

Message = TypeVar("Message")


def _reader(name: str) -> Any:
    return property(attrgetter(name))


def _untracked(cls: type[Message], *_: Any, **__: Any) -> Message:
    return object.__new__(cls)


class PageRequest(Request):
    """It must be given `meta`."""

    __slots__ = ()
    __new__ = _untracked
    id, url, meta = _reader("_id"), _reader("_url"), _reader("_meta")

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Any:
        return super().replace(*args, cls=cls or Request, **kwargs)


class PageResponse(HtmlResponse):
    """Scrapy's would look for the encoding once more as it decodes the body."""

    __new__ = _untracked
    url, body, encoding = _reader("_url"), _reader("_body"), _reader("_encoding")
    headers = _reader("_headers").setter(vars(Response)["headers"].fset)

    def __init__(
        self, url: str, status: int, headers: Headers, body: bytes, charset: bytes
    ) -> None:
        super().__init__(url, status, None, body)
        self._headers = headers
        self._label = encoding_label(url, body, charset)
        self._encoding = codec_name(self._label)

    @cached_property
    def text(self) -> str:
        return decode(self.body, self._label).removeprefix("\ufeff")

    def replace(self, *args: Any, cls: Any = None, **kwargs: Any) -> Any:
        return super().replace(*args, cls=cls or HtmlResponse, **kwargs)


def encoding_label(url: str, body: bytes, charset: bytes) -> str:
    """The encoding that a browser would choose. `charset` is that of the Content-Type headers."""
    if body[-5:].lower() == b"<meta":  # the search would panic there
        body += b" "
    return detect_encoding(body, charset.decode() or None, url=url)
