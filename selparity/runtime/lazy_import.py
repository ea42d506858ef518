"""Modules that are slow to import, and that only some inputs need."""

from importlib import import_module
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # doctest and pickle probe for these
            raise AttributeError(attribute)
        value = vars(self)[attribute] = getattr(import_module(self._name), attribute)
        return value


def import_lazily(name: str) -> Any:
    """Return a proxy that imports the module `name` when one of its attributes is first read."""
    return _LazyModule(name)
