"""Pickles that load under other versions of numpy, pandas and scipy than wrote them."""

from __future__ import annotations

import io
import pickle
import sys
from typing import Any

import numpy as np


def pickle_portably(value: Any) -> bytes:
    buffer = io.BytesIO()
    _PortablePickler(buffer, protocol=5).dump(value)
    return buffer.getvalue()


class _PortablePickler(pickle.Pickler):
    """Rebuilds these libraries' objects through their public constructors."""

    def reducer_override(self, value: Any) -> Any:
        library = type(value).__module__.partition(".")[0]
        reducer = _REDUCERS.get(library)
        return reducer(value) if reducer else NotImplemented


def _reduce_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return _build_scalar, (np.asarray(value),)
    if isinstance(value, np.ma.MaskedArray):
        return _build_masked_array, (value.data, np.ma.getmaskarray(value))
    if not isinstance(value, np.ndarray):
        return NotImplemented
    if value.dtype.kind in "OT":
        return _build_object_array, (value.ravel().tolist(), value.shape)
    if value.dtype.hasobject:
        return NotImplemented
    dtype = value.dtype.descr if value.dtype.names else value.dtype.str
    order: Any = "F" if value.flags.f_contiguous else "C"
    data: Any = np.require(np.asarray(value).ravel(order), requirements="W").view(np.uint8)
    return _build_array, (pickle.PickleBuffer(data), dtype, value.shape, order)


def _reduce_pandas(value: Any) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame):
        columns = [_get_storage(column) for _, column in value.items()]
        return _build_frame, (columns, value.index, value.columns)
    if isinstance(value, pandas.Series):
        return _call_pandas, ("Series", _get_storage(value), value.index, None, value.name)
    if isinstance(value, pandas.RangeIndex):
        return _build_index, (range(value.start, value.stop, value.step), value.name)
    if isinstance(value, pandas.MultiIndex):
        return _build_index, (value.tolist(), tuple(value.names))
    if isinstance(value, pandas.Index):
        return _build_index, (_get_storage(value), value.name)
    if isinstance(value, pandas.Categorical):
        return _build_categorical, (value.codes, value.categories, value.ordered)
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        if timezone := getattr(value.dtype, "tz", None):
            return _build_zoned_times, (value.tz_convert(None).to_numpy(), str(timezone))
        objects = value.to_numpy(object, na_value=None)
        if str(value.dtype) == "str":  # before pandas 3, the default for text is `object`
            return _build_object_array, (objects.tolist(), objects.shape)
        return _call_pandas, ("array", objects, str(value.dtype))
    return NotImplemented


def _reduce_scipy(value: Any) -> Any:
    sparse = sys.modules.get("scipy.sparse")
    if not (sparse and sparse.issparse(value)):
        return NotImplemented
    triplets = value.tocoo()
    parts = triplets.data, (triplets.row, triplets.col)
    return _build_sparse, (type(value).__name__, parts, value.shape)


_REDUCERS = {"numpy": _reduce_numpy, "pandas": _reduce_pandas, "scipy": _reduce_scipy}


def _get_storage(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _build_scalar(array: np.ndarray) -> Any:
    return array[()]


def _build_array(data: bytearray, dtype: Any, shape: tuple[int, ...], order: Any) -> Any:
    return np.ndarray(shape, np.dtype(dtype), data, order=order)


def _build_masked_array(data: np.ndarray, mask: np.ndarray) -> Any:
    return np.ma.array(data, mask=mask)


def _build_object_array(items: list[Any], shape: tuple[int, ...]) -> Any:
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array.reshape(shape)


def _call_pandas(name: str, *arguments: Any) -> Any:
    import pandas

    return getattr(pandas, name)(*arguments)


def _build_index(labels: Any, name: Any) -> Any:
    import pandas

    return pandas.Index(labels, name=name)


def _build_frame(columns: list[Any], index: Any, names: Any) -> Any:
    return _call_pandas("DataFrame", dict(enumerate(columns)), index).set_axis(names, axis=1)


def _build_categorical(codes: np.ndarray, categories: Any, ordered: bool) -> Any:
    import pandas

    return pandas.Categorical.from_codes(codes, categories, ordered)


def _build_zoned_times(instants: np.ndarray, timezone: str) -> Any:
    return _call_pandas("DatetimeIndex", instants).tz_localize("UTC").tz_convert(timezone).array


def _build_sparse(class_name: str, parts: Any, shape: tuple[int, int]) -> Any:
    from scipy import sparse

    return getattr(sparse, class_name)(sparse.coo_matrix(parts, shape))
