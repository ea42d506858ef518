"""The process of a Python side. It loads one function, then calls it on batches of cases."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import pickle
import random
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from selparity.adapters.values.pickling import pickle_portably
from selparity.adapters.values.python_values import convert_python_value
from selparity.core.values import CallResult, match_parameter
from selparity.runtime.channel import open_channel, read_message, write_message

_PACKAGE = Path(__file__).parents[2]
# These are defects of the function, not rejections of a case.
_PROGRAMMING_ERRORS = (NameError, ImportError, AttributeError, SyntaxError, MemoryError)


class _Connection:
    def __init__(self) -> None:
        self._requests, self._replies = open_channel()

    def send(self, message: Any) -> None:
        sys.stdout.flush()
        write_message(self._replies, pickle_portably(message))

    def receive(self) -> Any:
        return pickle.loads(read_message(self._requests))


class _RemoteStream:
    """Forwards draws to the parent's RandomStream, since this interpreter may lack numba."""

    def __init__(self, connection: _Connection, seed: int) -> None:
        self._connection, self.seed = connection, seed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._draw, name)

    def _draw(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        self._connection.send((name, arguments, keywords))
        reply = self._connection.receive()
        if isinstance(reply, Exception):
            raise reply
        return reply


class _Runner:
    def __init__(self, source: dict[str, Any], connection: _Connection) -> None:
        self._source = source
        self._checked_modules = set(sys.modules)
        self._function = _load_function(source)
        self._require_own_imports()
        self._signature: inspect.Signature | None = None
        with suppress(ValueError):  # some compiled functions have no signature
            self._signature = inspect.signature(self._function)
        self._parameters = list(self._signature.parameters) if self._signature else []
        self._create_stream: Callable[[int], Any] = partial(_RemoteStream, connection)
        if "stream" in self._parameters and not source["is_foreign"]:
            from selparity.rng.stream import RandomStream

            self._create_stream = RandomStream
            RandomStream(0)  # loads its kernel outside any case's timeout

    def run_case(self, pickled_arguments: bytes, seed: int) -> CallResult:
        result = CallResult("failed")
        with warnings.catch_warnings(record=True) as caught:
            try:
                call = self._bind_arguments(pickle.loads(pickled_arguments), seed)
                random.seed(seed)
                np.random.seed(seed % 2**32)
                try:
                    value = call()
                except Exception as error:
                    if not isinstance(error, _PROGRAMMING_ERRORS):
                        result.status = "raised"
                    raise
                self._require_own_imports()
                result.value = value if "adapter" in self._source else convert_python_value(value)
                result.status = "returned"
            except BaseException as error:
                result.message = _format_traceback(error)
        result.warnings = [str(warning.message) for warning in caught]
        return result

    def _bind_arguments(self, case: dict[str, Any], seed: int) -> Callable[[], Any]:
        keywords = {match_parameter(name, self._parameters): each for name, each in case.items()}
        if len(keywords) < len(case):
            raise TypeError(f"two of the arguments {list(case)} denote the same parameter")
        if "stream" in self._parameters and "stream" not in keywords:
            keywords["stream"] = self._create_stream(seed)
        positional = []
        if self._signature:
            for name, parameter in self._signature.parameters.items():
                if parameter.kind is not parameter.POSITIONAL_ONLY or name not in keywords:
                    break
                positional.append(keywords.pop(name))
            self._signature.bind(*positional, **keywords)
        return partial(self._function, *positional, **keywords)

    def _require_own_imports(self) -> None:
        """Raise if a git revision has imported a module from the working tree."""
        if not (working_tree := self._source.get("working_tree")):
            return
        names = set(sys.modules) - self._checked_modules
        for name in names:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            path = Path(file).resolve() if file else None
            if path and path.is_relative_to(working_tree) and not _is_installed(path):
                raise ImportError(f"module {name!r} was imported from the working tree: {path}")
        self._checked_modules |= names


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or path.is_relative_to(_PACKAGE)


def _load_function(source: dict[str, Any]) -> Any:
    sys.dont_write_bytecode = True
    sys.path[:0] = source["search_path"]
    if "pickled" in source:
        return pickle.loads(source["pickled"]).target
    if "file" in source:
        module = _import_file(Path(source["file"]))
    else:
        module = importlib.import_module(source["module"])
    function = reduce(getattr, source["name"].split("."), module)
    if "adapter" in source:  # an engine of fits, which reads the return value itself
        return importlib.import_module(source["adapter"]).adapt_function(function)
    if not callable(function):
        raise TypeError(f"expected a function, got an object of type {type(function).__name__}")
    return function


def _import_file(path: Path) -> ModuleType:
    """Import a file as a member of its package, so that relative imports work."""
    if not path.is_file():
        raise FileNotFoundError(f"no file named {path}")
    root = path.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    sys.path.insert(0, str(root))
    if root == path.parent:  # its directory acts as a package, under a name that hides no library
        package = sys.modules["selparity_user"] = ModuleType("selparity_user")
        package.__path__ = [str(root)]
        spec: Any = importlib.util.spec_from_file_location(f"selparity_user.{path.stem}", path)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    module = importlib.import_module(name)
    if not path.samefile(module.__file__ or ""):
        raise ImportError(f"module {name!r} is already imported from {module.__file__}")
    return module


def _format_traceback(error: BaseException) -> str:
    """Format an error without selparity's frames."""
    hidden = (str(_PACKAGE), "<frozen", inspect.__file__, importlib.__file__)
    frames = traceback.extract_tb(error.__traceback__)
    lines = traceback.format_list([each for each in frames if not each.filename.startswith(hidden)])
    return "".join(lines + traceback.format_exception_only(type(error), error)).rstrip()


def _collect_versions() -> dict[str, str]:
    """Return Python's version, and that of each imported package outside the standard library."""
    versions = {"Python": sys.version.split()[0]}
    standard_names = getattr(sys, "stdlib_module_names", ())
    for name, module in sorted(sys.modules.items()):
        if "." in name or name.startswith("_") or name in standard_names:
            continue
        if isinstance(version := getattr(module, "__dict__", {}).get("__version__"), str):
            versions[name] = version
    return versions


def serve() -> None:
    connection = _Connection()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(EOFError, OSError, KeyboardInterrupt):
        connection.send(None)
        while True:
            action, payload = connection.receive()
            if action == "load":
                try:
                    runner = _Runner(payload, connection)
                except BaseException as error:
                    connection.send(_format_traceback(error))
                    return
                connection.send(None)
            elif action == "versions":
                connection.send(_collect_versions())
            else:
                cases, seed = payload
                for case in cases:
                    connection.send(runner.run_case(case, seed))
