"""Extension points. Built-in and third-party definitions register through entry points."""

import logging
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import EntryPoint, distribution, entry_points
from typing import Any, Generic, TypeVar

from selparity.core.errors import SetupError, make_unknown_name_error

Item = TypeVar("Item")


class Registry(Mapping[str, Item], Generic[Item]):
    """The definitions of one entry-point group, each imported on first use.

    An entry point refers either to one definition, which takes the entry point's name, or to a
    list or tuple of definitions that each have a `name`. Built-in definitions are searched first,
    so a third-party package can neither replace them nor slow their lookup. A third-party entry
    point that cannot be loaded raises SetupError when its name is looked up; otherwise it is
    skipped with a logged warning. If `item_type` is given, each definition must be an instance.
    """

    def __init__(self, group: str, kind: str, item_type: type = object) -> None:
        self.group, self.kind, self.item_type = group, kind, item_type
        self._items: dict[str, Item] = {}
        self._loaded: dict[EntryPoint, list[str]] = {}
        self._skipped: set[EntryPoint] = set()

    def require(self, name: str) -> Item:
        """Return the definition of `name`, or raise InputError with the nearest known name."""
        try:
            return self[name]
        except (KeyError, TypeError):
            raise make_unknown_name_error(self.kind, str(name), self) from None

    def __getitem__(self, name: str) -> Item:
        if name not in self._items and name not in self._iter_names(requested=name):
            raise KeyError(name)
        return self._items[name]

    def __contains__(self, name: object) -> bool:
        return name in self._items or super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._iter_names()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _iter_names(self, requested: str | None = None) -> Iterator[str]:
        """Load the entry points one at a time, and yield the names that they define."""
        built_in = _list_built_in_entry_points(self.group)
        for entry_point in sorted(built_in, key=lambda each: each.name != requested):
            yield from self._load_entry_point(entry_point)
        # All are loaded before a name is yielded, so that the winner of a name clash does not
        # depend on the order of lookups, which differs between worker processes.
        names = []
        for entry_point in list_plugin_entry_points(self.group):
            try:
                names += self._load_entry_point(entry_point)
            except SetupError as error:
                if entry_point.name == requested:
                    raise
                if entry_point not in self._skipped:
                    self._skipped.add(entry_point)
                    logging.getLogger("selparity").warning("warning: %s", error)
        yield from names

    def _load_entry_point(self, entry_point: EntryPoint) -> list[str]:
        if entry_point not in self._loaded:
            try:
                items = self._read_definitions(entry_point)
            except (Exception, SystemExit) as error:
                raise SetupError(
                    f"cannot load the {self.kind} plug-in {entry_point.name!r} "
                    f"({entry_point.value}): {type(error).__name__}: {error}"
                ) from error
            self._items |= items
            self._loaded[entry_point] = list(items)
        return self._loaded[entry_point]

    def _read_definitions(self, entry_point: EntryPoint) -> dict[str, Item]:
        target = entry_point.load()
        if type(target) in (list, tuple):
            pairs = [(each.name, each) for each in target]
        else:
            pairs = [(entry_point.name, target)]
        items: dict[str, Item] = {}
        for name, item in pairs:
            if not isinstance(item, self.item_type):
                raise TypeError(f"expected {self.item_type.__name__}, got {type(item).__name__}")
            # A typed definition is pickled by its own name, which must therefore find it.
            if self.item_type is not object and (own_name := getattr(item, "name", name)) != name:
                raise ValueError(f"the entry point must have the definition's name, {own_name!r}")
            if name in self._items or name in items:
                raise ValueError(f"the {self.kind} {name!r} is already defined")
            items[name] = item  # type: ignore[assignment]
        return items


@cache
def load_object(reference: str) -> Any:
    """Import the object that `reference` gives as ``"module:name"``, or raise SetupError.

    Examples
    --------
    >>> load_object("math:sqrt")(4)
    2.0
    """
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:
        raise SetupError(f"cannot load {reference}: {type(error).__name__}: {error}") from error


def list_plugin_entry_points(group: str | None = None) -> list[EntryPoint]:
    """Return the third-party entry points of `group`, or of all selparity's groups."""
    found = entry_points() if group is None else entry_points(group=group)
    groups = sorted(name for name in found.groups if name.startswith("selparity."))
    return [
        each
        for name in groups
        for each in sorted(found.select(group=name), key=lambda each: (each.name, each.value))
        if each.dist is None or each.dist.name != "selparity"
    ]


@cache
def _list_built_in_entry_points(group: str) -> list[EntryPoint]:
    found = list(distribution("selparity").entry_points.select(group=group))
    if not found:
        raise SetupError(f"selparity's metadata has no entry points for {group}; reinstall it")
    return found
