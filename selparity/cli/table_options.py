"""The options for reading a table file, which every command that takes DATA shares."""

from collections.abc import Callable
from functools import wraps
from pathlib import PurePath
from typing import Any

from click import option

from selparity.cli.options import convert_to_list
from selparity.core.errors import InputError

_REPEATABLE = {"multiple": True, "callback": convert_to_list}
# The keywords of TableFile.
_OPTIONS: dict[str, tuple[dict[str, Any], str, str]] = {
    "na": (_REPEATABLE, "TEXT", "A cell that means a missing value, such as '?'; repeatable."),
    "separator": ({}, "CHAR", "The character between cells, or 'tab'."),
    "decimal": ({}, "CHAR", "The decimal mark: '.' or ','."),
    "thousands": ({}, "CHAR", "The mark between groups of digits."),
    "encoding": ({}, "NAME", "The text encoding, such as cp1250."),
    "header_row": ({"type": int}, "N", "The line that holds the column names; the first is 1."),
}


def add_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, and apply them to its arguments that are tables."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in _OPTIONS}
        if given := {name: value for name, value in options.items() if value is not None}:
            data = arguments["data"]
            arguments["data"] = _attach_options(data or None, given)
            suffix = PurePath(data if isinstance(data, str) else data[0]).suffix
            for name in ("predict", "holdout"):
                if arguments.get(name) and PurePath(arguments[name]).suffix == suffix:
                    arguments[name] = _attach_options(arguments[name], given)
        command(**arguments)

    for name, (settings, metavar, text) in reversed(_OPTIONS.items()):
        option(f"--{name.replace('_', '-')}", metavar=metavar, help=text, **settings)(wrapper)
    return wrapper


def _attach_options(data: str | list[str] | None, options: dict[str, Any]) -> Any:
    from selparity.io import TableFile

    if isinstance(data, list):
        return [_attach_options(each, options) for each in data]
    if data is None or data.startswith("r:"):
        flag = next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} requires DATA to be a file; got {data or 'no DATA'}")
    return TableFile(data, **options)
