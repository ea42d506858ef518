"""Users' own Python: `py:FILE_OR_MODULE:NAME`, or an object handed to the Python interface."""

from __future__ import annotations

import pickle
import sys
import traceback
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.runtime.hashing import hash_code
from selparity.runtime.user_code.sources import PACKAGE, SourceBundle, is_user_file

if TYPE_CHECKING:
    from selparity.runtime.user_code.digest import CodeOutline


@dataclass(frozen=True, eq=False)
class UserCode:
    """The code is read once, and travels with the pickle to workers that lack its files."""

    label: str  # as typed
    name: str
    sources: SourceBundle | None = None  # of a file, or of a module that is not installed
    module: str = ""
    given: Any = None

    @classmethod
    def from_reference(cls, code: Any, base: Path | None = None) -> UserCode:
        """Load the code, so that what is wrong with it shows now. Paths start from `base`."""
        if isinstance(code, UserCode):
            return code
        if not isinstance(code, str):
            name = getattr(getattr(code, "func", code), "__name__", type(code).__name__)
            return cls(f"py:{name}", name, given=code)
        location, name = split_code_label(code)
        if is_file_location(location):
            path = ((base or Path()) / Path(location).expanduser()).resolve()
            loaded = cls(code, name, _read_sources(path))
        else:
            loaded = cls(code, name, module=location)
            loaded = replace(loaded, sources=_find_module_sources(loaded._home))
        _ = loaded.target
        return loaded

    @cached_property
    def target(self) -> Any:
        if self.given is not None:
            return self.given
        if not hasattr(self._home, self.name):
            public = [name for name in vars(self._home) if not name.startswith("_")]
            raise InputError(f"{self.label}: {make_unknown_name_error('name', self.name, public)}")
        return getattr(self._home, self.name)

    @cached_property
    def digest(self) -> str:
        """A hash that changes when the code does."""
        if self.given is not None:
            return self._outline.digest
        if self.sources is not None:
            return hash_code([f"{self.name} {self.sources.digest}"])
        file = getattr(self._home, "__file__", None)
        return hash_code([self.name, Path(file) if file else self.module])

    @cached_property
    def _home(self) -> ModuleType:
        try:
            if self.sources is not None and not self.module:
                return self.sources.run()
            if self.sources is not None and self.module not in sys.modules:
                self.sources.make_importable()
            return import_module(self.module)
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load {self.label}: {format_user_error(error)}") from error

    @cached_property
    def _outline(self) -> CodeOutline:
        from selparity.runtime.user_code.digest import CodeOutline

        return CodeOutline(self.given)

    @cached_property
    def _pickled(self) -> bytes:
        from selparity.runtime.user_code.pickling import serialise_by_value

        try:
            return serialise_by_value(self.given, self._outline.own_modules)
        except Exception as error:
            raise InputError(f"{self.label} cannot be sent to another process: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.given is None:
            return UserCode, (self.label, self.name, self.sources, self.module)
        return _restore_user_code, (self.label, self.name, self._pickled), {"digest": self.digest}


def split_code_label(label: str) -> tuple[str, str]:
    """Return the file or module, and the name, of `py:FILE_OR_MODULE:NAME`."""
    location, _, name = label.removeprefix("py:").rpartition(":")
    if not (label.startswith("py:") and location and name):
        raise InputError(f"write Python code as py:FILE:NAME or py:MODULE:NAME, not {label!r}")
    return location, name


def is_file_location(location: str) -> bool:
    return location.endswith(".py") or "/" in location


def _restore_user_code(label: str, name: str, pickled: bytes) -> UserCode:
    return UserCode(label, name, given=pickle.loads(pickled))


def describe_failure(error: BaseException) -> str:
    """Return an error's traceback without our own frames."""
    lines = traceback.format_list(_list_user_frames(error)) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()


def format_user_error(error: BaseException) -> str:
    """Name an error, and the last line of the user's own code that it passed through."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    own = [frame for frame in _list_user_frames(error) if is_user_file(frame.filename)]
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else text


def _list_user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith((str(PACKAGE), "<frozen"))]


def _read_sources(path: Path, directory: Path | None = None) -> SourceBundle:
    try:
        return (
            SourceBundle.from_file(path, directory) if directory else SourceBundle.from_script(path)
        )
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _find_module_sources(module: ModuleType) -> SourceBundle | None:
    file = getattr(module, "__file__", None) or ""
    if not (file.endswith(".py") and is_user_file(file)):
        return None
    depth = module.__name__.count(".") + hasattr(module, "__path__")
    return _read_sources(Path(file), Path(file).parents[depth])
