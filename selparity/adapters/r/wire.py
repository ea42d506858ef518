"""Python values to and from R's binary serialisation, version 2, in native byte order.

R reads and writes this format in C, numbers stay bit for bit, and NA stays NA. It is described in
the manual "R Internals". The rdata library knows it too, but is slower to import than R to start.
"""

import io
import struct
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats

_SYMBOL, _PAIR, _TEXT, _LOGICAL, _INTEGER, _DOUBLE, _CHARACTER, _LIST = 1, 2, 9, 10, 13, 14, 16, 19
_COMPLEX, _RAW, _S4, _NULL, _REFERENCE = 15, 24, 25, 254, 255
_LATIN1, _IS_S4 = 1 << 14, 1 << 16
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
NA_INTEGER = -(2**31)
_NA_PAYLOAD = 1954
NA_DOUBLE = np.array(0x7FF8 << 48 | _NA_PAYLOAD, np.uint64).view(np.float64)
_HEADER = b"B\n" + struct.pack("3i", 2, 0x040000, 0x020300)
_TYPE_CODES = {
    "logical": _LOGICAL,
    "integer": _INTEGER,
    "double": _DOUBLE,
    "complex": _COMPLEX,
    "character": _CHARACTER,
    "list": _LIST,
    "raw": _RAW,
    "S4": _S4,
}
_TYPE_NAMES = {code: name for name, code in _TYPE_CODES.items()}
_DTYPES: dict[int, Any] = {
    _LOGICAL: np.int32,
    _INTEGER: np.int32,
    _DOUBLE: np.float64,
    _COMPLEX: np.complex128,
    _RAW: np.uint8,
}


@dataclass(slots=True, eq=False)
class RObject:
    """An R object exactly as R stores it. `encode` accepts one wherever it accepts a value."""

    type: str  # as R's `typeof`
    data: Any  # a flat array; for "character" and "list", a list
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class EncodedValue:
    data: bytes  # from `encode_part`


def encode_value(value: Any) -> bytes:
    return _HEADER + _encode_item(value)


def encode_part(value: Any) -> bytes:
    """Encode a value for use inside a later message, as an EncodedValue."""
    return _encode_item(value)


def decode_value(data: bytes) -> Any:
    """Read what `portable` in bridge.R lets through: vectors, lists, factors and data frames."""
    return _convert_object(decode_object(data))


def decode_object(data: bytes) -> RObject | None:
    """Read vectors and lists with all their attributes. Arrays are read-only views of `data`."""
    result: RObject | None = _Reader(data).read_item()
    return result


def is_na(values: Floats) -> Flags:
    """Tell R's NA from the NaN of arithmetic gone wrong."""
    return np.isnan(values) & (values.view(np.uint64) & 0xFFFF_FFFF == _NA_PAYLOAD)


def _encode_item(value: Any) -> bytes:
    if value is None:
        return struct.pack("i", _NULL)
    if isinstance(value, EncodedValue):
        return value.data
    if isinstance(value, RObject):
        return _encode_object(value)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame):
        columns = [_encode_column(column) for _, column in value.items()]
        about = {"names": [str(name) for name in value.columns], "class": "data.frame"}
        return _encode_vector(_LIST, columns, {**about, "row.names": np.arange(1, len(value) + 1)})
    if pandas and isinstance(value, pandas.Series | pandas.Categorical):
        return _encode_column(pandas.Series(value))
    if isinstance(value, Mapping):
        return _encode_vector(
            _LIST, [_encode_item(part) for part in value.values()], {"names": _encode_names(value)}
        )
    if isinstance(value, str):
        return _encode_strings([value])
    if isinstance(value, list | tuple) and not _is_uniform(value):
        return _encode_vector(_LIST, [_encode_item(part) for part in value])
    return _encode_array(np.asarray(value))


def _encode_object(value: RObject) -> bytes:
    kind = _TYPE_CODES[value.type]
    if kind in _DTYPES:
        return _encode_vector(kind, np.asarray(value.data, _DTYPES[kind]), value.attributes)
    encode_item = _encode_string if kind == _CHARACTER else _encode_item
    return _encode_vector(kind, [encode_item(item) for item in value.data], value.attributes)


def _encode_names(keys: Mapping[Any, Any]) -> Any:
    return np.array([str(key) for key in keys], object)


def _is_uniform(values: Sequence[Any]) -> bool:
    kinds = (str, int | float | np.number | np.bool_)
    return bool(values) and any(all(isinstance(item, kind) for item in values) for kind in kinds)


def _encode_array(array: np.ndarray) -> bytes:
    shape = {"dim": array.shape} if array.ndim > 1 else {}
    flat = array.ravel("F")
    if array.dtype.kind in "UTO":
        return _encode_strings(flat.tolist(), shape)
    if array.dtype.kind == "b":
        return _encode_vector(_LOGICAL, flat.astype(np.int32), shape)
    if array.dtype.kind in "iu" and ((flat > NA_INTEGER) & (flat < 2**31)).all():
        return _encode_vector(_INTEGER, flat.astype(np.int32), shape)
    return _encode_vector(_DOUBLE, flat.astype(np.float64, copy=False), shape)


def _encode_column(column: Any) -> bytes:
    missing = column.isna().to_numpy()
    if column.dtype == "category":
        codes = np.where(missing, NA_INTEGER, column.cat.codes.to_numpy(np.int32) + 1)
        classes = ["ordered", "factor"] if column.cat.ordered else ["factor"]
        return _encode_vector(
            _INTEGER, codes, {"levels": _encode_names(column.cat.categories), "class": classes}
        )
    if column.dtype.kind not in "biuf":
        return _encode_strings(
            [
                None if is_missing else str(item)
                for item, is_missing in zip(column, missing, strict=True)
            ]
        )
    numbers = column.to_numpy(np.float64, na_value=0)
    if column.dtype.kind == "f" or (np.abs(numbers) >= 2**31).any():
        return _encode_vector(_DOUBLE, np.where(missing, NA_DOUBLE, numbers))
    kind = _LOGICAL if column.dtype.kind == "b" else _INTEGER
    return _encode_vector(kind, np.where(missing, NA_INTEGER, numbers.astype(np.int32)))


def _encode_strings(
    texts: Sequence[str | None], attributes: Mapping[str, Any] | None = None
) -> bytes:
    return _encode_vector(_CHARACTER, [_encode_string(text) for text in texts], attributes)


def _encode_string(text: str | None) -> bytes:
    if text is None:
        return struct.pack("2i", _TEXT, -1)
    data = text.encode(errors="surrogateescape")
    return struct.pack("2i", _TEXT | _UTF8, len(data)) + data


def _encode_vector(
    kind: int, items: list[bytes] | np.ndarray, attributes: Mapping[str, Any] | None = None
) -> bytes:
    parts = items if isinstance(items, list) else [items.tobytes()]
    if not attributes:
        return b"".join([struct.pack("2i", kind, len(items)), *parts])
    flags = kind | _HAS_ATTRIBUTES | (_IS_OBJECT if "class" in attributes else 0)
    pair = struct.pack("2i", _PAIR | _HAS_TAG, _SYMBOL)
    pairs = [
        pair + _encode_string(name) + _encode_item(value) for name, value in attributes.items()
    ]
    head = struct.pack("i", flags | _IS_S4) if kind == _S4 else struct.pack("2i", flags, len(items))
    return b"".join([head, *parts, *pairs, _encode_item(None)])


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._stream = io.BytesIO(data)
        self._stream.seek(len(_HEADER))
        self._read = self._stream.read
        self._symbols: list[str] = []

    def _read_integer(self) -> int:
        return int.from_bytes(self._read(4), sys.byteorder, signed=True)

    def read_item(self) -> Any:
        flags = self._read_integer()
        kind = flags & 0xFF
        if kind == _NULL:
            return None
        if kind == _REFERENCE:
            return self._symbols[(flags >> 8) - 1]
        if kind == _SYMBOL:
            self._symbols.append(self.read_item())
            return self._symbols[-1]
        if kind == _PAIR:
            return {self.read_item(): self.read_item(), **(self.read_item() or {})}
        length = self._read_integer()
        if kind == _TEXT:
            encoding = "latin1" if flags & _LATIN1 else "utf-8"
            return None if length < 0 else self._read(length).decode(encoding, "backslashreplace")
        data = self._read_elements(kind, length)
        return RObject(_TYPE_NAMES[kind], data, self.read_item() if flags & _HAS_ATTRIBUTES else {})

    def _read_elements(self, kind: int, length: int) -> Any:
        if kind in (_CHARACTER, _LIST):
            return [self.read_item() for _ in range(length)]
        elements = np.frombuffer(self._data, _DTYPES[kind], length, self._stream.tell())
        self._stream.seek(elements.nbytes, io.SEEK_CUR)
        return elements


def _convert_object(value: RObject | None) -> Any:
    """Return an R object as the nearest of numpy's, pandas' and Python's own types."""
    if value is None:
        return None
    data = value.data
    if value.type == "list":
        data = [_convert_object(item) for item in data]
    elif value.type == "double":
        data = data.copy()
    elif value.type != "character":
        dtype = np.bool_ if value.type == "logical" else np.int64
        missing = data == NA_INTEGER
        data = np.where(missing, np.nan, data) if missing.any() else data.astype(dtype)
    attributes = {name: _convert_object(each) for name, each in value.attributes.items()}
    return _apply_r_attributes(data, attributes) if attributes else data


def _apply_r_attributes(values: Any, attributes: dict[str, Any]) -> Any:
    classes = attributes.get("class", ())
    if "factor" in classes:
        import pandas as pd

        codes = np.nan_to_num(values).astype(np.int64) - 1
        return pd.Categorical.from_codes(codes, attributes["levels"], ordered="ordered" in classes)
    if "data.frame" in classes:
        import pandas as pd

        return pd.DataFrame(dict(enumerate(values))).set_axis(attributes["names"], axis=1)
    if "names" in attributes:
        return dict(zip(attributes["names"], values, strict=True))
    array = values if isinstance(values, np.ndarray) else np.fromiter(values, object)
    return np.ascontiguousarray(array.reshape(attributes["dim"], order="F"))
