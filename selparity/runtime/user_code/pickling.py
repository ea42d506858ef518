"""A user's object as bytes, for a process that lacks the user's files."""

import io
import marshal
import sys
from collections.abc import Set
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file name that tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def serialise_by_value(value: Any, module_names: Set[str]) -> bytes:
    """Pickle the code of these modules, and not just their names."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in module_names - already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
