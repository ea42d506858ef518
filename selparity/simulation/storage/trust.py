"""Loads the hooks and designs that a manifest names, if this user has run them.

A manifest is untrusted input. `run` records hashes of the code that it executes in the user's
cache, and readers of a result directory compare those before they import or evaluate anything.
"""

import json
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from selparity.core.errors import InputError
from selparity.runtime.cache import get_cache_root
from selparity.runtime.files import replace_file
from selparity.runtime.hashing import hash_code
from selparity.runtime.user_code.loader import UserCode, is_file_location, split_code_label
from selparity.runtime.user_code.sources import SourceBundle, is_user_file
from selparity.simulation.storage.manifest import PACKAGE, as_json

DesignTable = Mapping[str, Any]

_HOOK_ROLE = "report hook"
_MAX_PROJECT_DEPTH = 3  # from a moved project's root to its result directory


class UntrustedCodeError(InputError):
    def __init__(self, label: str) -> None:
        super().__init__(
            f"the manifest names {label}, which you have not run in its current form, or which "
            "is missing; if you trust its source, run `selparity report DIR --trust` (trust=True)"
        )


@dataclass(frozen=True, slots=True)
class ProjectPaths:
    """Finds a study's files, also after its project directory has moved."""

    base: Path  # the study file's directory at the time of the run
    output_directory: Path | None = None
    relative_base: str | None = None  # `base`, relative to the output directory of that run

    def locate_file(self, name: str) -> Path:
        original = self.base / Path(name).expanduser()
        if self.output_directory is None:
            return original.resolve()
        candidates = [original]
        if self.relative_base is not None and original.is_relative_to(self.base):
            moved_base = self.output_directory / self.relative_base
            candidates.insert(0, moved_base / original.relative_to(self.base))
        # For manifests without `relative_base`, and absolute paths: the longest common suffix.
        roots = [self.output_directory, *self.output_directory.parents[:_MAX_PROJECT_DEPTH]]
        starts = range(1, len(original.parts))
        candidates += [root.joinpath(*original.parts[i:]) for i in starts for root in roots]
        return next((path for path in candidates if path.is_file()), original).resolve()


class CodeLoader:
    """With `trust=True`, loads any code and records that this user has run it."""

    def __init__(self, paths: ProjectPaths, tables: Sequence[DesignTable], *, trust: bool) -> None:
        self._paths = paths
        self._tables = tables
        self._trust = trust
        self._design_sources: dict[str, Any] = {}

    def load_hook(self, label: str) -> UserCode:
        if any(label in study.get("report", ()) for study in _read_bundled_studies()):
            return UserCode.from_reference(label)
        return self._load_code(label, _HOOK_ROLE)

    def authorize_design(self, table: DesignTable) -> DesignTable:
        """Return `table` with its generator or data file located, or raise UntrustedCodeError."""
        kind, data = table.get("kind"), table.get("data")
        if isinstance(kind, str) and kind.startswith("py:"):
            if kind not in self._design_sources:
                self._design_sources[kind] = self._load_code(kind, self._describe_designs())
            return {**table, "kind": self._design_sources[kind]}
        if kind == "table" and isinstance(data, str) and not _is_bundled_table(table):
            if data not in self._design_sources:
                self._design_sources[data] = self._authorize_data(data)
            return {**table, "data": self._design_sources[data]}
        return table

    def authorize_designs(self) -> None:
        for table in self._tables:
            self.authorize_design(table)

    def _describe_designs(self) -> str:
        """Parameters and formulas are part of what runs, so they are part of what is trusted."""
        return json.dumps(as_json(list(self._tables)), sort_keys=True)

    def _authorize_data(self, data: str) -> str:
        """Loading an R package or an R file, and evaluating a formula, can all execute R code."""
        path = None if data.startswith("r:") else self._paths.locate_file(data)
        content = path if path and path.is_file() else b""
        if not self._is_trusted(hash_code([self._describe_designs(), content])):
            raise UntrustedCodeError(f"a design on the table {data}")
        return str(path or data)

    def _load_code(self, label: str, role: str) -> UserCode:
        location, name = split_code_label(label)
        is_file = is_file_location(location)
        try:
            sources = self._read_file(location) if is_file else _read_module(location)
        except (OSError, ValueError):
            if not self._trust:
                raise UntrustedCodeError(label) from None
            return UserCode.from_reference(
                label, self._paths.base
            )  # raises the error that names the cause
        key = hash_code([repr((role, label, sources and sources.files))])
        if not self._is_trusted(key):
            raise UntrustedCodeError(label)
        if sources is None:
            return UserCode.from_reference(label)
        # The path survives a restore from backup, and the inode survives a rename.
        status = sources.directory.stat()
        locations = (sources.directory, (status.st_dev, status.st_ino))
        known_locations = [self._is_trusted(hash_code([key, str(each)])) for each in locations]
        if is_file:
            # Elsewhere, its bytecode, extension modules and pickles could be another person's.
            return UserCode(label, name, sources if any(known_locations) else sources.make_copy())
        if not any(known_locations):
            raise UntrustedCodeError(label)
        return UserCode.from_reference(label)

    def _read_file(self, location: str) -> SourceBundle:
        path = self._paths.locate_file(location)
        if not path.is_file():  # reading a device or a pipe might never end
            raise FileNotFoundError(path)
        return SourceBundle.from_script(path)

    def _is_trusted(self, key: str) -> bool:
        record = get_cache_root() / "trusted" / key
        with suppress(OSError):  # with a read-only cache, `trust=True` is needed each time
            if record.exists():
                return True
            if self._trust:
                replace_file(record, b"")
        return self._trust


def _read_module(module: str) -> SourceBundle | None:
    """Return a module's sources without importing it; None if it is an installed library's."""
    spec = find_spec(module.partition(".")[0])
    if spec is None:
        raise FileNotFoundError(module)
    if spec.submodule_search_locations:
        package = Path(next(iter(spec.submodule_search_locations)))
        path, directory = min(package.rglob("*.py"), default=package), package.parent
    elif spec.has_location and spec.origin:
        path, directory = Path(spec.origin), Path(spec.origin).parent
    else:
        return None
    return SourceBundle.from_file(path, directory) if is_user_file(str(path)) else None


def _is_bundled_table(table: DesignTable) -> bool:
    designs = (study["design"] for study in _read_bundled_studies())
    return any(
        all(table.get(key) == design.get(key) for key in ("data", "formula", "y"))
        for design in designs
    )


@cache
def _read_bundled_studies() -> list[dict[str, Any]]:
    paths = (PACKAGE / "studies").glob("*.toml")
    return [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]
