"""The user's code that a baseline was recorded from. Nothing here runs that code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from selparity.adapters.engine import get_engine
from selparity.harness.baseline.file import Baseline
from selparity.runtime.hashing import hash_code
from selparity.runtime.user_code.loader import UserCode
from selparity.runtime.user_code.sources import SourceBundle, is_user_file

_ENGINE_NAME = re.compile(r"(?P<kind>py|rfile):(?P<location>.+?):(?P<function>[\w.]+)(?:@.+)?")


@dataclass(frozen=True, slots=True)
class Original:
    kind: str
    path: Path
    function: str
    root_depth: int = 0  # the number of packages around a Python module; -1 if it is installed

    def compute_code_hashes(self) -> dict[str, str]:
        """Return the hashes that the engine's `versions` would report."""
        if self.kind == "rfile":
            name = f"rfile:{self.path}:{self.function}"
            return get_engine(name).compute_code_hashes()
        if self.root_depth < 0:  # an installed module
            return {"code": hash_code([self.function, self.path])}
        sources = SourceBundle.from_script(self.path)
        if self.root_depth:
            sources = SourceBundle.from_file(self.path, self.path.parents[self.root_depth])
        return {"code": UserCode("", self.function, sources).digest}


def find_original(engine_name: str, *candidates: Path) -> Original | None:
    """Return the file that an engine's name refers to, trying `candidates` first."""
    if not (parts := _ENGINE_NAME.fullmatch(engine_name)):
        return None
    kind, location, function = parts.groups()
    if kind == "py" and not (location.endswith(".py") or "/" in location):
        return _find_module(location, function)
    paths = (path.resolve() for path in (*candidates, Path(location).expanduser()))
    return next((Original(kind, path, function) for path in paths if path.is_file()), None)


def find_recorded_original(baseline: Baseline, baseline_path: Path) -> Original | None:
    if baseline.original_file is None:
        return find_original(baseline.engine)
    return find_original(baseline.engine, baseline_path.resolve().parent / baseline.original_file)


def has_code_changed(baseline: Baseline, hashes: dict[str, str]) -> bool:
    """Compare the hashes that the baseline has: version 0.1.0 stored only `code`."""
    names = baseline.versions.keys() & {"code", "sourced_code"}
    return any(hashes.get(name) != baseline.versions[name] for name in names)


def _find_module(module: str, function: str) -> Original | None:
    search_path, spec = None, None
    for name in module.split("."):
        if (spec := PathFinder.find_spec(name, search_path)) is None:
            return None
        search_path = list(spec.submodule_search_locations or ())
    if spec is None or spec.origin is None:
        return None
    own = spec.origin.endswith(".py") and is_user_file(spec.origin)
    depth = module.count(".") + bool(search_path) if own else -1
    return Original("py", Path(spec.origin).resolve(), function, depth)
