"""Scrapy's requests and responses on one side, the crawl's records on the other."""

import datetime
import decimal
import sys
import uuid
from typing import Any

import msgpack
from itemadapter import ItemAdapter, is_item
from scrapy import Request, Spider
from scrapy.http import Headers, HtmlResponse, Response, TextResponse
from scrapy.responsetypes import responsetypes
from scrapy.utils.request import request_from_dict

from dd_crawler.extract.page import Page
from dd_crawler.records import Lease, Reply
from dd_crawler.urls import host_of

# Meta that describes one trip through one worker.
_TRANSIENT = (
    "lease",
    "page",
    "seed_host",
    "pages_only",
    "download_latency",
    "skip_dupefilter_once",
)
_FROM_TEXT: dict[int, Any] = {
    1: datetime.datetime,
    2: datetime.date,
    3: decimal.Decimal,
    4: uuid.UUID,
    5: int,  # beyond 64 bits
}
_COLLECTIONS = {6: tuple, 7: set, 8: frozenset}
_ITEM = 9
_PLAIN: tuple[Any, ...] = (dict, list, float, str)


def request_for(lease: Lease, spider: Spider) -> Request:
    candidate = lease.candidate
    extras = candidate.extras or {}
    meta: dict[str, Any] = {"lease": lease}
    if lease.on_seed_host:
        meta["seed_host"] = host_of(candidate.url)
    if "request" in extras:
        stored = _unpack(extras["request"])
        if "_class" in stored:
            _loaded_class(stored["_class"], lambda kind: issubclass(kind, Request))
        request = request_from_dict(stored, spider=spider)
        request.meta.update(meta)
        return request
    meta |= {"depth": candidate.depth, "verbatim_url": True, "pages_only": True}
    # A page that is read again for its links needs its body.
    headers = None if lease.has_item else extras.get("validators")
    return Request(candidate.url, headers=headers, meta=meta, priority=candidate.priority)


def side_request(url: str, beside: Request, **meta: Any) -> Request:
    """A request that serves another, such as for its robots.txt, and has no lease of its own.

    Send it with `engine.download_async`. It takes its turn and keeps the address rules like any
    other; it is neither redirected nor retried, and its failure is a FetchError.
    """
    inherited: dict[str, Any] = {
        key: beside.meta[key] for key in ("seed_host", "proxy") if key in beside.meta
    }
    return Request(url, meta={**inherited, "verbatim_url": True, **meta})


def page_of(request: Request, response: Response) -> Page:
    """The response's one parse, shared by all who ask."""
    parsed: tuple[int, Page] | None = request.meta.get("page")
    if parsed is None or parsed[0] != id(response.body):
        assert isinstance(response, TextResponse)
        page = Page(response.url, response.text, response.encoding)
        parsed = request.meta["page"] = id(response.body), page
    return parsed[1]


def response_from(reply: Reply, *, is_page: bool) -> Response:
    grouped: dict[bytes, list[bytes]] = {}
    spellings: dict[bytes, bytes] = {}
    for name, value in reply.headers:
        grouped.setdefault(spellings.setdefault(name.lower(), name), []).append(value)
    headers = Headers()
    dict.update(headers, grouped)  # Headers.update takes time quadratic in their number
    kind = HtmlResponse if is_page else responsetypes.from_args(headers, reply.url, body=reply.body)
    response = kind(reply.url, status=reply.status, body=reply.body)
    response.headers = headers
    return response


def reply_from(response: Response) -> Reply:
    headers = [(name, value) for name, values in dict.items(response.headers) for value in values]
    return Reply(response.url, response.status, headers, response.body)


def pack_request(request: Request, spider: Spider) -> bytes:
    """The request as data, never as a pickle. Raises ValueError or TypeError if it has more."""
    stored = request.to_dict(spider=spider)
    stored["meta"] = {key: value for key, value in request.meta.items() if key not in _TRANSIENT}
    return _pack(stored)


def _pack(value: Any) -> bytes:
    packed: bytes = msgpack.packb(value, default=_encode, strict_types=True)
    return packed


def _unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_decode, strict_map_key=False)


def _encode(value: Any) -> Any:
    for code, kind in _FROM_TEXT.items():
        if type(value) is kind:
            return msgpack.ExtType(code, str(value).encode())
    for code, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return msgpack.ExtType(code, _pack(list(value)))
    for kind in _PLAIN:
        if isinstance(value, kind):
            return kind(value)
    if is_item(value):
        path = f"{type(value).__module__}.{type(value).__qualname__}"
        _loaded_class(path, ItemAdapter.is_item_class)
        return msgpack.ExtType(_ITEM, _pack([path, dict(ItemAdapter(value))]))
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _decode(code: int, data: bytes) -> Any:
    if kind := _FROM_TEXT.get(code):
        return getattr(kind, "fromisoformat", kind)(data.decode())
    if code in _COLLECTIONS:
        return _COLLECTIONS[code](_unpack(data))
    path, values = _unpack(data)
    return _loaded_class(path, ItemAdapter.is_item_class)(**values)


def _loaded_class(path: str, is_fit: Any) -> Any:
    """Redis may name a class that this process has, but cannot make it import or call anything."""
    module, _, name = path.rpartition(".")
    kind = getattr(sys.modules.get(module), name, None)
    if not (isinstance(kind, type) and is_fit(kind)):
        raise TypeError(f"{path} is not a top-level request or item class")
    return kind
