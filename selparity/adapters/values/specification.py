"""From a side as the user writes it to a Side."""

from __future__ import annotations

import pickle
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from selparity.adapters.r.setups import RSetup
from selparity.adapters.values.python_side import PythonSide
from selparity.adapters.values.r_side import RSide
from selparity.adapters.values.side import Side
from selparity.core.errors import InputError
from selparity.runtime.git_checkout import check_out_revision
from selparity.runtime.user_code.loader import UserCode, is_file_location

NAMED_FUNCTION = re.compile(
    r"(?P<language>py|rfile):(?P<location>.+?):(?P<name>[\w.]+)(?:@(?P<variant>.+))?"
)


@contextmanager
def open_side(side: Any, *, r: str | None = None, base: Path | None = None) -> Iterator[Side]:
    """Give the Side for a callable or a string; relative paths start from `base`."""
    with ExitStack() as resources:
        created = _create_side(side, r or "", (base or Path()).absolute(), resources)
        yield resources.enter_context(closing(created))


class SideCache:
    """Keeps the last side open, so that consecutive functions of one file share its imports."""

    def __init__(self, base: Path | None = None) -> None:
        self._base = base
        self._resources = ExitStack()
        self._sides: dict[Any, Side] = {}

    def get_side(self, side: Any, r: str | None) -> Side:
        parts = NAMED_FUNCTION.fullmatch(side) if isinstance(side, str) else None
        r = None if parts and parts["language"] == "py" else r
        key = parts and (*parts.group("language", "location", "variant"), r)
        if parts and key in self._sides:
            self._sides[key].select_function(side, parts["name"])
        else:
            self.close()
            self._sides[key] = self._resources.enter_context(open_side(side, r=r, base=self._base))
        return self._sides[key]

    def close(self) -> None:
        self._sides.clear()
        self._resources.close()


def _create_side(side: Any, r: str, base: Path, resources: ExitStack) -> Side:
    if callable(side):
        code = UserCode.from_reference(side)
        return PythonSide(code.label, {"pickled": pickle.dumps(code), "search_path": []})
    if isinstance(side, str) and side.startswith("rfunc:"):
        source = {"code": side.removeprefix("rfunc:"), "file": None, "name": None}
        return RSide(" ".join(side.split()), source, RSetup.from_choice(r, base))
    if not (isinstance(side, str) and (parts := NAMED_FUNCTION.fullmatch(side))):
        raise InputError(
            "a side must be a callable, py:FILE_OR_MODULE:NAME (optionally with @PYTHON or "
            f"@git:REV), rfile:FILE:NAME or rfunc:CODE; got {side!r}"
        )
    language, location, name, variant = parts.groups("")
    if language == "py":
        return PythonSide(side, *resolve_python_source(location, name, variant, base, resources))
    path = (base / Path(location).expanduser()).resolve()
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return RSide(
        side,
        {"code": text, "file": str(path), "name": name},
        RSetup.from_choice(variant or r, base),
    )


def resolve_python_source(
    location: str, name: str, variant: str, base: Path, resources: ExitStack
) -> tuple[dict[str, Any], str | None]:
    """Return a PythonSide's `source` and `interpreter`; `resources` gets a revision's checkout."""
    is_file = is_file_location(location)
    path = (base / Path(location).expanduser()).resolve() if is_file else None
    search_path = [] if is_file else [base]
    source: dict[str, Any] = {"name": name}
    interpreter = None
    if variant.startswith("git:"):
        root = path.parent if path else _find_import_root(location, base)
        checkout = resources.enter_context(check_out_revision(root, variant.removeprefix("git:")))
        # An editable install puts directories of the working tree on the search path.
        entries = [*search_path, root, *map(Path, sys.path)][is_file:]
        search_path = [checkout.translate_path(entry) for entry in entries]
        search_path = [entry for entry in search_path if entry.is_relative_to(checkout.directory)]
        path = path and checkout.translate_path(path)
        source |= {"working_tree": str(checkout.repository), "commit": checkout.commit}
    elif variant:
        interpreter = _find_interpreter(variant, base)
    source |= {"file": str(path)} if path else {"module": location}
    return {**source, "search_path": list(map(str, search_path))}, interpreter


def _find_import_root(module: str, base: Path) -> Path:
    """Return the directory from which `module` is imported, without importing it."""
    package = module.partition(".")[0]
    spec = PathFinder.find_spec(package, [str(base)]) or find_spec(package)
    locations = spec and (spec.submodule_search_locations or [spec.origin or ""])
    if not locations:
        raise InputError(f"no module named {package!r}; for @git:REV, give its file instead")
    root = Path(next(iter(locations))).resolve().parent
    if "site-packages" in root.parts:
        raise InputError(f"module {package!r} is installed in {root}, not in a git working tree")
    return root


def _find_interpreter(choice: str, base: Path) -> str:
    """Accept a Python's path, its environment's directory, or a program name."""
    path = base / Path(choice).expanduser()  # not resolved: a venv's python is a symbolic link
    if path.is_dir():
        path = path / "bin" / "python"
    if not (found := shutil.which(path) or shutil.which(choice)):
        raise InputError(f"cannot find the Python interpreter {choice!r}")
    return found
