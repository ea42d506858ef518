"""A fingerprint of a user's function or estimator, which has no source file to hash."""

import inspect
import sys
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from selparity.runtime.hashing import hash_object
from selparity.runtime.user_code.sources import is_user_file


class CodeOutline:
    """What decides an object's behaviour, as plain values: its code, and what that refers to.

    The user's own functions and classes are followed; a library's are only named.
    """

    def __init__(self, target: Any) -> None:
        self.own_modules: set[str] = set()
        self._open: list[int] = []
        self.digest = hash_object(repr(self._describe_value(target)), "sha1")

    def _describe_value(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str | bytes):
            return value
        if id(value) in self._open:
            return "itself"
        self._open.append(id(value))
        parts = self._describe_members(value)
        self._open.pop()
        return parts

    def _describe_members(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._describe_value(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._describe_value(item)) for item in value)
        if isinstance(value, dict):
            return self._describe_value(list(value.items()))
        if isinstance(value, partial):
            return self._describe_value((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self._describe_value((value.__func__, value.__self__))
        if isinstance(value, CodeType):
            return self._describe_value(
                (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            )
        if isinstance(value, ModuleType):
            return (
                inspect.getsource(value) if self._is_user_module(value.__name__) else value.__name__
            )
        if isinstance(value, FunctionType | type):
            return self._describe_definition(value)
        if inspect.isroutine(wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return self._describe_value(wrapped)  # cached or compiled
        if isinstance(value, staticmethod | classmethod | property):
            return self._describe_value(
                value.fget if isinstance(value, property) else value.__func__
            )
        if self._is_user_module(type(value).__module__) and hasattr(value, "__dict__"):
            return self._describe_value((type(value), vars(value)))
        with suppress(Exception):
            return hash_object(value)
        return type(value).__qualname__  # such as a lock or an open file

    def _describe_definition(self, value: FunctionType | type) -> Any:
        if not self._is_user_module(value.__module__):
            return (
                value.__module__,
                value.__qualname__,
                self._describe_value(getattr(value, "__wrapped__", None)),
            )
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if callable(v) or k[:1] != "_"}
            return self._describe_value((value.__bases__, members))
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        named = {
            n: value.__globals__[n]
            for n in _list_code_names(value.__code__)
            if n in value.__globals__
        }
        return self._describe_value(
            (value.__code__, value.__defaults__, value.__kwdefaults__, cells, named)
        )

    def _is_user_module(self, module: str | None) -> bool:
        """Return whether a module is the user's; one that is not loaded is a notebook cell."""
        if module not in sys.modules or module == "__main__":
            return True
        if is_user_file(getattr(sys.modules[module], "__file__", None)):
            self.own_modules.add(module)
        return module in self.own_modules


def _list_code_names(code: CodeType) -> list[str]:
    inner = (
        name for c in code.co_consts if isinstance(c, CodeType) for name in _list_code_names(c)
    )
    return [*code.co_names, *inner]
