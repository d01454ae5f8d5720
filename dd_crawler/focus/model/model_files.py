"""Models as plain data, in a joblib file or in Redis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgpack
import numpy as np

from dd_crawler.drafts import draft_of
from dd_crawler.errors import UserError
from dd_crawler.focus.model.words import Array

_NEWEST_FORMAT = 2
_LARGE = 2**16  # rows


@dataclass
class StoredModel:
    kind: str
    about: dict[str, Any]  # JSON values
    arrays: dict[str, Array]
    format: int = 1

    @staticmethod
    def is_ours(loaded: Any) -> bool:
        return isinstance(loaded, dict) and "dd_crawler_format" in loaded

    @classmethod
    def from_plain(cls, plain: dict[str, Any], kind: str, where: str) -> Self:
        if plain["dd_crawler_format"] not in range(1, _NEWEST_FORMAT + 1):
            raise UserError(
                f"{where} has model format {plain['dd_crawler_format']}, and this version reads "
                f"up to {_NEWEST_FORMAT}: upgrade dd-crawler"
            )
        if plain["kind"] != kind:
            raise UserError(
                f"{where} is a {plain['kind']}, not a {kind}: give a page classifier as page_clf "
                "and a link model as clf"
            )
        return cls(kind, plain["about"], plain["arrays"], plain["dd_crawler_format"])

    def _plain(self, arrays: Any) -> dict[str, Any]:
        return {
            "dd_crawler_format": self.format,
            "kind": self.kind,
            "about": self.about,
            "arrays": arrays,
        }

    def save(self, path: Path) -> None:
        import joblib

        with draft_of(path) as draft:
            joblib.dump(self._plain(self.arrays), draft, compress=("zlib", 1), protocol=4)

    def pack(self) -> bytes:
        arrays = {name: (a.dtype.str, a.shape, a.tobytes()) for name, a in self.arrays.items()}
        packed: bytes = msgpack.packb(self._plain(arrays))
        return packed

    @classmethod
    def unpack(cls, packed: bytes, kind: str) -> Self:
        stored = cls.from_plain(msgpack.unpackb(packed), kind, "The crawl in Redis")
        stored.arrays = {
            name: np.frombuffer(data, dtype).reshape(shape)
            for name, (dtype, shape, data) in stored.arrays.items()
        }
        return stored


def _as_numbers(array: Array) -> Array:
    return array.view(np.uint8) if array.dtype.names else array


def sparse(arrays: dict[str, Array]) -> dict[str, Array]:
    """Copies, with only the rows in use of a large table; `NAME.rows` says which they are."""
    kept = {}
    for name, array in arrays.items():
        if len(array) < _LARGE:
            kept[name] = _as_numbers(array).copy()
        else:
            rows = np.flatnonzero((array if array.ndim == 1 else array[:, 0]) != 0)
            kept[name], kept[f"{name}.rows"] = array.take(rows, axis=0), rows.astype("<u4")
    return kept


def dense(kept: dict[str, Array], arrays: dict[str, Array]) -> None:
    """Fill the arrays from what `sparse` made of them."""
    for name, array in arrays.items():
        if f"{name}.rows" in kept:
            array[:] = 0
        _as_numbers(array)[kept.get(f"{name}.rows", ...)] = kept[name]
