"""Scrapy's request and response for a page, with less work for each use.

Their properties are read some fifty times a page, so these have no Python code behind them. Nor
are they listed for `scrapy.utils.trackref`. Only `of` makes one: calling the class, as `replace`
does, gives Scrapy's own.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Self

from frostwork.encoding import codec_name, decode, detect_encoding
from propcache.api import cached_property
from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response


def _reader(name: str) -> Any:
    return property(attrgetter(name))


class _GivesScrapys:
    __slots__ = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """`copy` and `pickle` give no arguments."""
        scrapys: Callable[..., Self] = cls.__bases__[-1]
        return scrapys(*args, **kwargs) if args or kwargs else object.__new__(cls)


class PageRequest(_GivesScrapys, Request):
    __slots__ = ()
    id, url, meta = _reader("_id"), _reader("_url"), _reader("_meta")
    body, encoding = _reader("_body"), _reader("_encoding")

    @classmethod
    def of(cls, url: str, meta: dict[str, Any], priority: int) -> Self:
        request = object.__new__(cls)
        Request.__init__(request, url, meta=meta, priority=priority)
        return request


class PageResponse(_GivesScrapys, HtmlResponse):
    """Scrapy's would look for the encoding once more as it decodes the body."""

    url, body, encoding = _reader("_url"), _reader("_body"), _reader("_encoding")
    headers = _reader("_headers").setter(vars(Response)["headers"].fset)
    _label: str

    @classmethod
    def of(cls, url: str, status: int, headers: Headers, body: bytes, charset: bytes) -> Self:
        response = object.__new__(cls)
        HtmlResponse.__init__(response, url, status, None, body)
        response._headers = headers
        response._label = encoding_label(url, body, charset)
        response._encoding = codec_name(response._label)
        return response

    @cached_property
    def text(self) -> str:
        return decode(self.body, self._label).removeprefix("\ufeff")


def encoding_label(url: str, body: bytes, charset: bytes) -> str:
    """The encoding that a browser would choose. `charset` is that of the Content-Type headers."""
    if body[-5:].lower() == b"<meta":  # the search would panic there
        body += b" "
    return detect_encoding(body, charset.decode() or None, url=url)
