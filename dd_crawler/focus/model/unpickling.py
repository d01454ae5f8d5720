"""Reading the data in a joblib file without running any of its code."""

import io
import math
import pickle
import zlib
from typing import Any, ClassVar

import numpy as np

_LARGEST = 2**30  # bytes once unpacked; deep-deep's largest is a twentieth of it
_NUMBERS = "biuf"  # kinds of dtype


class Placeholder:
    """Stands in for every class and function that a file names, and only keeps the state."""

    module: ClassVar[str]
    name: ClassVar[str]
    state: Any = None

    def __new__(cls, *_: Any, **__: Any) -> "Placeholder":
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _number_type(code: str, *_: Any) -> Placeholder:
    """A file's own state is never given to a real dtype, which would trust it."""
    stand_in = Placeholder()
    vars(stand_in)["code"] = code
    return stand_in


def _dtype(stand_in: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(stand_in.code).newbyteorder(stand_in.state[1])
    return dtype


def _scalar(stand_in: Any, data: Any) -> Any:
    dtype = _dtype(stand_in)
    is_number = dtype.kind in _NUMBERS and isinstance(data, bytes)
    return np.frombuffer(data, dtype).item() if is_number else Placeholder()


class _Reader(pickle._Unpickler):
    dispatch = pickle._Unpickler.dispatch.copy()
    stack: list[Any]

    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)
        super().__init__(self._file)

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("numpy", "dtype"):
            return _number_type
        if module.startswith("numpy.") and name == "scalar":
            return _scalar
        return type(name, (Placeholder,), {"module": module, "name": name})

    def _build(self) -> None:
        """joblib puts an array's bytes straight after the object that describes it."""
        self.load_build()  # type: ignore[attr-defined]
        if getattr(self.stack[-1], "name", None) != "NumpyArrayWrapper":
            return
        about = self.stack[-1].state
        dtype = _dtype(about["dtype"])
        if dtype.kind not in _NUMBERS:
            raise ValueError("it holds an array of objects")
        if about.get("numpy_array_alignment_bytes"):
            self._file.read(self._file.read(1)[0])
        data = self._file.read(math.prod(about["shape"]) * dtype.itemsize)
        self.stack[-1] = np.frombuffer(data, dtype).reshape(about["shape"], order=about["order"])

    dispatch[pickle.BUILD[0]] = _build  # type: ignore[assignment]


def load_data_only(data: bytes) -> Any:
    """Raises almost anything if the data is damaged."""
    if data[:1] != pickle.PROTO:
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # zlib or gzip
        data = inflater.decompress(data, _LARGEST)
        if not inflater.eof:
            raise ValueError("it is cut short, or unpacks to over 1 GB")
    return _Reader(data).load()
