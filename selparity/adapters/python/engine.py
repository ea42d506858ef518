"""The `py:` engine: a user's function or scikit-learn estimator."""

from __future__ import annotations

import pickle
import platform
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from selparity.adapters.external.results import (
    FunctionFailure,
    FunctionResult,
    UnsupportedModelError,
)
from selparity.adapters.python.base import PythonEngine
from selparity.adapters.python.calling import (
    TargetDescription,
    describe_target,
    fit_target,
    is_estimator,
)
from selparity.adapters.python.process import get_user_process
from selparity.core.errors import InputError
from selparity.core.fits import Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.runtime.user_code.loader import UserCode
from selparity.runtime.user_code.sources import SourceBundle, is_user_file

_ISOLATED_NAME = re.compile(r"py:.+?:[\w.]+@.+")


def create(engine: Any, base: Path | None = None) -> PythonEngine:
    """Make an engine; relative paths start from `base`."""
    if isinstance(engine, str) and _ISOLATED_NAME.fullmatch(engine):
        from selparity.adapters.python.isolated import IsolatedEngine

        return IsolatedEngine(engine, base or Path())
    code = UserCode.from_reference(engine, base)
    if not (is_estimator(code.target) or callable(code.target)):
        raise InputError(f"{code.label} is neither a function nor an estimator with a fit method")
    return PythonFunctionEngine(code)


class PythonFunctionEngine(PythonEngine):
    """`modules` are imported before any call is timed; `extra` keywords join every call."""

    def __init__(self, code: UserCode, modules: tuple[str, ...] = ()) -> None:
        self.code, self.name, self.modules = code, code.label, modules
        self.extra: dict[str, Any] = {}

    @property
    def identity(self) -> Any:
        return id(self.code.target)

    def get_versions(self) -> dict[str, str]:
        return {"python": platform.python_version(), "code": self.code.digest}

    def _build_keywords(self, spec: MethodSpec, problem: Problem, seed: int) -> dict[str, Any]:
        return super()._build_keywords(spec, problem, seed) | self.extra

    def _call_target(
        self, arguments: tuple[Any, ...], timeout: float
    ) -> tuple[FunctionResult | FunctionFailure, float]:
        return get_user_process().call(self._pickled, arguments, timeout)

    @cached_property
    def _target(self) -> TargetDescription:
        return describe_target(self.code.target)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(_FunctionCall(self.code, self.modules))


@dataclass(frozen=True, slots=True)
class _FunctionCall:
    """What runs in the user's process."""

    code: UserCode
    modules: tuple[str, ...]

    def load_code(self) -> None:
        for module in self.modules:
            import_module(module)
        if self.code.sources is not None:
            _demote_shadowing_directories(self.code.sources.directory)
        _ = self.code.target

    def __call__(self, *arguments: Any) -> FunctionResult | FunctionFailure:
        try:
            result = fit_target(self.code.target, *arguments)
        except UnsupportedModelError as reason:
            return FunctionFailure(str(reason), Status.UNSUPPORTED)
        return FunctionFailure(result) if isinstance(result, str) else result


def _demote_shadowing_directories(own_directory: Path) -> None:
    """Let a file's sibling modules shadow modules of the same names elsewhere on `sys.path`."""
    names = [path.name for path in own_directory.glob("*") if path.suffix in ("", ".py")]
    for entry in reversed(sys.path.copy()):
        directory = Path(entry).resolve()
        shadows = any((directory / name).exists() for name in names)
        if shadows and directory != own_directory and is_user_file(str(directory)):
            sys.path[:] = [other for other in sys.path if other != entry]
            SourceBundle(directory, ()).make_importable()
