"""Versions and code hashes of the installed plug-in packages."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from selparity.core.registry import list_plugin_entry_points
from selparity.runtime.hashing import hash_code

_SOURCE_SUFFIXES = (".py", ".r")


@cache
def get_plugin_versions() -> dict[str, str]:
    """Return ``{"plug-in NAME": "VERSION (HASH)"}`` for each package, without importing it."""
    modules: dict[tuple[str, str], set[str]] = {}
    for entry_point in list_plugin_entry_points():
        if (package := entry_point.dist) is not None:
            top_level_module = entry_point.module.partition(".")[0]
            modules.setdefault((package.name, package.version), set()).add(top_level_module)
    versions = {}
    for (name, version), module_names in modules.items():
        paths = [path for module in sorted(module_names) for path in _list_source_files(module)]
        versions[f"plug-in {name}"] = f"{version} ({hash_code(paths, 16)})"
    return versions


def _list_source_files(module_name: str) -> list[Path]:
    spec = find_spec(module_name)
    if spec is None:
        return []
    directories = spec.submodule_search_locations or ()
    paths = [path for directory in directories for path in Path(directory).rglob("*")]
    if not directories and spec.origin:
        paths = [Path(spec.origin)]
    return sorted(
        each for each in paths if each.suffix.lower() in _SOURCE_SUFFIXES and each.is_file()
    )
