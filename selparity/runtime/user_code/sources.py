"""A user's Python file together with the sibling files that it imports."""

from __future__ import annotations

import ast
import atexit
import importlib
import shutil
import site
import sys
import sysconfig
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from selparity.runtime.hashing import hash_code

PACKAGE = Path(__file__).parents[2]
_LIBRARIES = (
    *(Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib", "platlib")),
    *map(Path, (*site.getsitepackages(), site.getusersitepackages())),
    PACKAGE,
)


@cache
def is_user_file(file: str | None) -> bool:
    """Return whether a file is the user's: not Python's, selparity's or an installed library's."""
    path = Path(str(file)).resolve()
    is_library = "site-packages" in path.parts or any(map(path.is_relative_to, _LIBRARIES))
    return bool(file) and not is_library


@dataclass(frozen=True, slots=True)
class SourceBundle:
    directory: Path
    files: tuple[tuple[str, bytes], ...]  # by path from the directory; the first is the one named

    @classmethod
    def from_file(cls, path: Path, directory: Path) -> SourceBundle:
        paths = [path]
        if path.parent != directory:
            paths += _list_module_files(path.relative_to(directory).parts[0], directory)
        contents: dict[Path, bytes] = {}
        for found in paths:
            if found not in contents:
                contents[found] = found.read_bytes()
                for name in _list_imports(contents[found]):
                    paths += [] if _is_library(name) else _list_module_files(name, directory)
                for name in _list_relative_imports(contents[found]):
                    paths += (
                        _list_module_files(name, directory) if found.parent == directory else []
                    )
        return cls(
            directory, tuple((p.relative_to(directory).as_posix(), c) for p, c in contents.items())
        )

    @classmethod
    def from_script(cls, path: Path) -> SourceBundle:
        """Read a file that the user named, with its whole package if it imports from that."""
        root, content = path.parent, path.read_bytes()
        while (root / "__init__.py").is_file() and root != root.parent:
            root = root.parent
        package = path.relative_to(root).parts[0]
        uses_package = _list_relative_imports(content) or package in _list_imports(content)
        return cls.from_file(path, root if uses_package else path.parent)

    @property
    def digest(self) -> str:
        return hash_code([repr([content for _, content in self.files])])

    def run(self) -> ModuleType:
        """Run the first file as a module of its own, once for each content."""
        return _execute_module(self)

    def make_copy(self) -> SourceBundle:
        """Return these files in a temporary directory that holds nothing else."""
        return SourceBundle(_copy_of(self), self.files)

    def make_importable(self) -> None:
        """Let `import` find these files, in place of any others of the same names."""
        directory = str(self._get_source_directory())
        if directory in sys.path:
            sys.path.remove(directory)
        # After the libraries, which a sibling file must not shadow; before other bundles.
        sys.path.insert(
            min(map(sys.path.index, _added & set(sys.path)), default=len(sys.path)), directory
        )
        _added.add(directory)
        importlib.invalidate_caches()

    def _get_source_directory(self) -> Path:
        """Return the directory if it holds these files, as on a cluster it may not; else a copy."""
        with suppress(OSError):
            if all((self.directory / name).read_bytes() == content for name, content in self.files):
                return self.directory
        return _copy_of(self)


_added: set[str] = set()


@cache
def _execute_module(sources: SourceBundle) -> ModuleType:
    (name, content), *siblings = sources.files
    packages = {Path(path).parts[0].removesuffix(".py") for path, _ in siblings}
    packages |= set(Path(name).parent.parts[:1])
    for loaded in [module for module in sys.modules if module.partition(".")[0] in packages]:
        del sys.modules[loaded]
    sources.make_importable()
    directory = sources._get_source_directory()
    if "/" in name:
        return _import_package_member(directory, Path(name))
    module = ModuleType(f"selparity_user_{sources.digest[:12]}")
    module.__file__ = str(directory / name)
    if _list_relative_imports(content):  # the module then acts as its directory's package
        module.__package__, module.__path__ = module.__name__, [str(directory)]
    sys.modules[module.__name__] = module  # dataclasses and pickle look there
    exec(compile(content, module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def _import_package_member(directory: Path, path: Path) -> ModuleType:
    """Import from `directory`, even if a package of the same name is installed."""
    name = path.parts[0]
    spec: Any = spec_from_file_location(name, directory / name / "__init__.py")
    package = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(package)
    return importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))


@cache
def _copy_of(sources: SourceBundle) -> Path:
    directory = Path(tempfile.mkdtemp(prefix="selparity-code-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for name, content in sources.files:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def _list_nodes(content: bytes) -> list[ast.AST]:
    with suppress(SyntaxError, ValueError):  # running the file reports these, with their line
        return list(ast.walk(ast.parse(content)))
    return []


def _list_imports(content: bytes) -> list[str]:
    names = []
    for node in _list_nodes(content):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return sorted({name.partition(".")[0] for name in names})


def _list_relative_imports(content: bytes) -> list[str]:
    nodes = [
        each for each in _list_nodes(content) if isinstance(each, ast.ImportFrom) and each.level
    ]
    names = (node.module or alias.name for node in nodes for alias in node.names)
    return sorted({name.partition(".")[0] for name in names} - {"*"})


def _is_library(name: str) -> bool:
    if name in sys.stdlib_module_names:
        return True
    with suppress(ImportError, ValueError):
        spec = find_spec(name)
        return spec is not None and spec.origin is not None and not is_user_file(spec.origin)
    return False


def _list_module_files(name: str, directory: Path) -> list[Path]:
    module = directory / f"{name}.py"
    return [module] if module.is_file() else sorted((directory / name).rglob("*.py"))
