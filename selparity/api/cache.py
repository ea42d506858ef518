"""Listing and removing what is in the cache."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from selparity.adapters.r.provision import remove_installation
from selparity.core.errors import SetupError, make_unknown_name_error
from selparity.runtime.cache import get_cache_root

PARTS = {
    "r": "private installations of R",
    "r-data": "R packages fetched for their data sets",
    "r-packages": "R packages installed from source",
    "r-compilers": "compilers for those packages",
    "kernels": "compiled native code",
}
# SELPARITY_CACHE may name a directory that holds other things too, so only these names are ours.
_ENTRY_NAME = re.compile(r"[0-9a-f]{12}|[0-9a-f]{16}")


@dataclass(frozen=True, slots=True)
class CachePart:
    name: str
    size: int  # bytes
    holds: str


def list_cache_parts() -> list[CachePart]:
    return [
        CachePart(name, sum(map(_compute_size, _list_entries(name))), holds)
        for name, holds in PARTS.items()
    ]


def remove_cache_part(part: str) -> int:
    """Remove one part, or `all`, and return the bytes freed. It all comes back when needed."""
    if part not in (*PARTS, "all"):
        raise make_unknown_name_error("part of the cache", part, (*PARTS, "all"))
    freed = 0
    for name in PARTS if part == "all" else [part]:
        for directory in _list_entries(name):
            freed += _compute_size(directory)
            try:
                shutil.rmtree(directory) if name == "kernels" else remove_installation(directory)
            except OSError as error:
                raise SetupError(f"cannot remove {directory}: {error.strerror}") from None
    return freed


def _list_entries(part: str) -> list[Path]:
    return [
        path
        for path in (get_cache_root().resolve() / part).glob("*/")
        if _ENTRY_NAME.fullmatch(path.name)
    ]


def _compute_size(directory: Path) -> int:
    return sum(path.lstat().st_size for path in directory.rglob("*"))
