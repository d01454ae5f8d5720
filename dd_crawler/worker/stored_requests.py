"""A Request that a user's spider yields, as data in the queue. It is never a pickle."""

import datetime
import decimal
import sys
import uuid
from typing import Any

import msgpack
from itemadapter import ItemAdapter, is_item
from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

from dd_crawler.worker.request_state import STATE_KEY

# Meta that describes one trip through one worker.
_TRANSIENT = (
    STATE_KEY,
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


def pack_request(request: Request, spider: Spider) -> bytes:
    """Raises ValueError or TypeError if the request holds more than data."""
    stored = request.to_dict(spider=spider)
    stored["meta"] = {key: value for key, value in request.meta.items() if key not in _TRANSIENT}
    return _pack(stored)


def unpack_request(packed: bytes, spider: Spider) -> Request:
    stored = _unpack(packed)
    # An id is unique only in the process that gave it, and the scheduler finds a lease by it.
    stored.pop("id", None)
    if "_class" in stored:
        _loaded_class(stored["_class"], lambda kind: issubclass(kind, Request))
    return request_from_dict(stored, spider=spider)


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
