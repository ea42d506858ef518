"""Designs generate the replicates of a study.

A design kind is a subclass of `Design`, registered in the entry-point group `selparity.designs`.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.registry import Registry
from selparity.runtime.user_code.loader import UserCode
from selparity.simulation.designs.design import DataLocator, Design
from selparity.simulation.designs.draw import Draw, Seeds, Truth
from selparity.simulation.designs.user import UserDesign

__all__ = ["DESIGNS", "Design", "Draw", "Seeds", "Truth", "make_design"]

DESIGNS: Registry[type[Design]] = Registry("selparity.designs", "design.kind")


def make_design(
    table: Mapping[str, Any],
    base: Path | None = None,
    load_dataset: Callable[[str], Any] | None = None,
) -> Design:
    """Return the design that a study's [design] table describes.

    Files are found from `base`, and `load_dataset` reads `r:PACKAGE::NAME`.
    """
    kind = table.get("kind")
    locator = DataLocator(base or Path(), load_dataset)
    is_code = callable(kind) or isinstance(kind, UserCode)
    if is_code or (isinstance(kind, str) and kind.startswith("py:")):
        return UserDesign.from_table(table, locator)
    if not isinstance(kind, str):
        raise InputError(f"design.kind must be one of {', '.join(DESIGNS)}, or py:FILE:NAME")
    if kind not in DESIGNS:
        raise make_unknown_name_error("design.kind", kind, [*DESIGNS, "py:FILE:NAME"])
    return DESIGNS[kind].from_table(table, locator)
