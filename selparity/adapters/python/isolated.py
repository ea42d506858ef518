"""`py:...@PYTHON` and `py:...@git:REV`: an engine on the workers of `adapters.values`."""

from __future__ import annotations

import json
import time
import uuid
import weakref
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from selparity.adapters.external.function_result import FunctionResult
from selparity.adapters.external.results import FunctionFailure
from selparity.adapters.python import calling
from selparity.adapters.python.base import PythonEngine
from selparity.adapters.values.python_side import PythonSide
from selparity.adapters.values.specification import NAMED_FUNCTION, resolve_python_source
from selparity.core.errors import InputError
from selparity.core.fits import Status
from selparity.runtime.supervisor import START_TIMEOUT
from selparity.runtime.user_code.loader import UserCode
from selparity.runtime.user_code.sources import SourceBundle


class IsolatedEngine(PythonEngine):
    """The user's code is never imported into this process."""

    def __init__(self, name: str, base: Path) -> None:
        if not (parts := NAMED_FUNCTION.fullmatch(name)):
            raise InputError(f"expected py:FILE_OR_MODULE:NAME@PYTHON or ...@git:REV; got {name!r}")
        _, location, function, variant = parts.groups()
        self.name = name
        with ExitStack() as resources:
            source, interpreter = resolve_python_source(
                location, function, variant, base.absolute(), resources
            )
            self._source = {**source, "adapter": calling.__name__}
            self._worker = _Worker(name, json.dumps(self._source), interpreter, uuid.uuid4().hex)
            resources.callback(self._worker.side.close)
            self._versions = self._read_versions()
            weakref.finalize(self._worker, resources.pop_all().close)

    def get_versions(self) -> dict[str, str]:
        return self._versions

    @cached_property
    def _target(self) -> calling.TargetDescription:
        result = self._worker.call({}, 0, START_TIMEOUT)
        if result.status != "returned":
            raise InputError(f"cannot load {self.name}: {result.message}")
        description: calling.TargetDescription = result.value
        return description

    def _call_target(
        self, arguments: tuple[Any, ...], timeout: float
    ) -> tuple[FunctionResult | FunctionFailure, float]:
        self._worker.side.load()  # after a crash; importing does not count towards `timeout`
        started = time.monotonic()
        result = self._worker.call({"arguments": arguments}, arguments[-1], timeout)
        if result.status == "returned":
            value, seconds = result.value
            return FunctionFailure(value) if isinstance(value, str) else value, seconds
        if result.status == "failed" and time.monotonic() - started >= timeout:
            return FunctionFailure(f"the call {result.message}", Status.TIMED_OUT), timeout
        return FunctionFailure(f"\n{result.message}"), 0.0

    def _read_versions(self) -> dict[str, str]:
        file, versions = self._target.file, self._worker.side.get_versions()
        if "commit" in self._source:
            return versions | {"commit": self._source["commit"]}
        # Only a file's hash is named `code`: a baseline can check that one without the interpreter.
        key = "code" if "file" in self._source else "module code"
        path = Path(self._source.get("file") or file or "")
        if path.suffix == ".py":
            versions[key] = UserCode(
                "", self._source["name"], SourceBundle.from_script(path)
            ).digest
        return versions


class _Worker:
    """Shared by an engine's copies. In another process, a pickle starts a worker of its own."""

    def __init__(self, label: str, source: str, interpreter: str | None, engine_id: str) -> None:
        self._arguments = label, source, interpreter, engine_id
        self.side = PythonSide(label, json.loads(source), interpreter)

    def call(self, keywords: dict[str, Any], seed: int, timeout: float) -> Any:
        (result,) = self.side.run_cases({"fit": keywords}, seed=seed, timeout=timeout)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_worker, self._arguments


@cache
def _restore_worker(label: str, source: str, interpreter: str | None, engine_id: str) -> _Worker:
    worker = _Worker(label, source, interpreter, engine_id)
    weakref.finalize(worker, worker.side.close)
    return worker
