"""A case as Python code and as R code, to paste into a session."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from selparity.adapters.r.wire import NA_INTEGER, RObject, decode_object, encode_value, is_na
from selparity.adapters.values.python_values import convert_python_value
from selparity.adapters.values.r_values import build_r_object
from selparity.adapters.values.side import Case
from selparity.core.values import match_parameter


def format_python_value(value: Any) -> str:
    """Return an expression for `value`; it may use `np`, `pd`, `sparse` and `datetime`."""
    if isinstance(value, np.generic) and value.dtype.kind == "f":
        return f"np.{value.dtype}({format_python_value(float(value))})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, dict):
        pairs = (": ".join(map(format_python_value, pair)) for pair in value.items())
        return f"{{{', '.join(pairs)}}}"
    if type(value) in (list, tuple):
        items = ", ".join(map(format_python_value, value))
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, np.ndarray):
        reshape = f".reshape({value.shape})" if value.ndim > 1 and not value.size else ""
        return f"np.array({format_python_value(value.tolist())}, {str(value.dtype)!r}){reshape}"
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
        return f"sparse.{type(value).__name__}({format_python_value(value.toarray())})"
    if (pandas := sys.modules.get("pandas")) and type(value).__module__.startswith("pandas"):
        return _format_pandas_value(value, pandas)
    return repr(value)


def _format_pandas_value(value: Any, pandas: Any) -> str:
    if isinstance(value, pandas.DataFrame | pandas.Series):
        if isinstance(value, pandas.DataFrame):
            data = format_python_value({name: column.array for name, column in value.items()})
        else:
            data = format_python_value(value.array)
        is_default = isinstance(value.index, pandas.RangeIndex) and value.index.equals(
            pandas.RangeIndex(len(value))
        )
        index = "" if is_default else f", index={format_python_value(value.index.tolist())}"
        return f"pd.{type(value).__name__}({data}{index})"
    if isinstance(value, pandas.Categorical):
        parts = format_python_value([value.tolist(), value.categories.tolist(), value.ordered])
        return f"pd.Categorical({parts[1:-1]})"
    if isinstance(value, pandas.arrays.NumpyExtensionArray):
        return format_python_value(value.to_numpy())
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return f"pd.array({format_python_value(value.tolist())}, {str(value.dtype)!r})"
    if value is pandas.NA:
        return "pd.NA"
    return f"pd.{value!r}"  # NaT, a Timestamp or a Timedelta


def format_r_arguments(case: Case, parameters: Iterable[str] = ()) -> str:
    """Return the list to give to `do.call`, under the names of the function's `parameters`."""
    arguments = []
    for name, value in case.items():
        r_object = build_r_object(convert_python_value(value), name)
        parameter = match_parameter(name, list(parameters))
        arguments.append(f"{_format_r_name(parameter)} = {_format_r_object(r_object)}")
    return f"list({', '.join(arguments)})"


def _format_r_name(name: str) -> str:
    is_reserved = name in (
        "if",
        "else",
        "for",
        "in",
        "while",
        "repeat",
        "next",
        "break",
        "function",
    )
    is_plain = name.isascii() and name[0].islower() and name.replace(".", "_").isidentifier()
    return name if is_plain and not is_reserved else _format_r_string(name)


def _format_r_string(text: str | None) -> str:
    return "NA_character_" if text is None else json.dumps(text, ensure_ascii=False)


def _format_r_object(value: Any) -> str:
    if value is None:
        return "NULL"
    if not isinstance(value, RObject):  # an attribute that is still a Python value
        return _format_r_object(decode_object(encode_value(value)))
    if value.type == "S4":
        slots = {name: _format_r_object(each) for name, each in value.attributes.items()}
        class_name = slots.pop("class")
        arguments = ", ".join(f"{name} = {code}" for name, code in slots.items())
        return f'{{loadNamespace("Matrix"); new({class_name}, {arguments})}}'
    elements = _format_r_elements(value)
    if value.type == "list":
        code = f"list({', '.join(elements)})"
    elif len(elements) == 1:
        code = elements[0]
    else:
        code = f"c({', '.join(elements)})" if elements else f"{value.type}(0)"
    attributes = [
        f"{_format_r_name(name)} = {_format_r_object(attribute)}"
        for name, attribute in value.attributes.items()
    ]
    return f"structure({code}, {', '.join(attributes)})" if attributes else code


def _format_r_elements(value: RObject) -> list[str]:
    if value.type == "list":
        return [_format_r_object(item) for item in value.data]
    if value.type == "character":
        return [_format_r_string(item) for item in value.data]
    items = value.data.tolist()
    if value.type == "logical":
        return ["NA" if item == NA_INTEGER else str(bool(item)).upper() for item in items]
    if value.type == "integer":
        return ["NA_integer_" if item == NA_INTEGER else f"{item}L" for item in items]
    if value.type == "raw":
        return [f"as.raw({item})" for item in items]
    if value.type == "complex":
        parts = ((_format_r_double(item.real), _format_r_double(item.imag)) for item in items)
        return [f"complex(real = {real}, imaginary = {imaginary})" for real, imaginary in parts]
    pairs = zip(items, is_na(value.data.astype(float)), strict=True)
    return ["NA_real_" if is_missing else _format_r_double(item) for item, is_missing in pairs]


def _format_r_double(number: float) -> str:
    if not math.isfinite(number):
        return repr(number).replace("inf", "Inf").replace("nan", "NaN")
    # R's parser can round the shortest decimal form to a neighbouring double, but not 17 digits.
    return f"{number:.17g}"
