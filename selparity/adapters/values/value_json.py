"""Values as JSON, without loss. Reading one runs no code."""

from __future__ import annotations

import base64
import math
from dataclasses import fields
from typing import Any

import numpy as np

from selparity.core.values import (
    Array,
    CallResult,
    Frame,
    Null,
    Opaque,
    Record,
    SparseMatrix,
    Value,
)

_NODE_TYPES: dict[str, Any] = {
    each.__name__: each for each in (Array, CallResult, Frame, Null, Opaque, Record, SparseMatrix)
}
_MAX_LISTED_SIZE = 1000  # a larger array is stored in base64, which is smaller and faster


def encode_node(node: Any) -> Any:
    """Return a CallResult, a Value or a part of one, in types that JSON can hold."""
    if isinstance(node, np.ndarray):
        return {"type": "ndarray", **_encode_array(node)}
    if isinstance(node, list | tuple):
        items = [encode_node(item) for item in node]
        return items if isinstance(node, list) else {"type": "tuple", "items": items}
    if isinstance(node, dict):
        return {"type": "dict", "items": [[key, encode_node(item)] for key, item in node.items()]}
    if type(node) not in _NODE_TYPES.values():
        return node.item() if isinstance(node, np.generic) else node
    content = {each.name: getattr(node, each.name) for each in fields(node)}
    content = {name: item for name, item in content.items() if item is not None}
    if isinstance(node, Value) and node.attributes:
        content["attributes"] = node.attributes
    encoded = {name: encode_node(item) for name, item in content.items() if not _is_empty(item)}
    return {"type": type(node).__name__, **encoded}


def decode_node(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return [decode_node(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    node_type = encoded["type"]
    if node_type == "ndarray":
        return _decode_array(encoded)
    if node_type == "tuple":
        return tuple(decode_node(encoded["items"]))
    if node_type == "dict":
        return dict(decode_node(encoded["items"]))
    content = {name: decode_node(item) for name, item in encoded.items() if name != "type"}
    attributes = content.pop("attributes", None)
    node = _NODE_TYPES[node_type](**content)
    if attributes:
        node.attributes = attributes
    return node


def _is_empty(item: Any) -> bool:
    return isinstance(item, dict) and not item


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    header = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if array.dtype != object and (array.size > _MAX_LISTED_SIZE or array.dtype.kind == "c"):
        data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        return {**header, "base64": base64.b64encode(data).decode()}
    items = array.ravel().tolist()
    if array.dtype.kind == "f":
        items = [item if math.isfinite(item) else str(item) for item in items]
    return {**header, "items": items}


def _decode_array(encoded: dict[str, Any]) -> np.ndarray:
    dtype = np.dtype(encoded["dtype"])
    if "base64" in encoded:
        array = np.frombuffer(base64.b64decode(encoded["base64"]), dtype.newbyteorder("<"))
    else:
        array = np.array(encoded["items"], dtype)
    return array.reshape(encoded["shape"])
