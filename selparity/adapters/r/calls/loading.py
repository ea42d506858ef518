"""The R code that loads a problem's table as `data`."""

import re
from typing import Any

from selparity.adapters.r.calls.model import format_r_call, format_r_literal
from selparity.adapters.r.inputs import get_reader_arguments
from selparity.core.problem import Problem
from selparity.formula import nodes
from selparity.io.columns import MATRIX_COLUMNS_KEY, Dates, Factor

_LAZY_DATA_PACKAGES = ("datasets", "MASS", "survival")
_SAMPLE_BYTES = 1 << 22
_NEEDS_FACTOR = re.compile(r"\b(relevel|as\.numeric|as\.integer)\(")


def write_loading_code(problem: Problem) -> list[str]:
    """Return no lines for a frame, a stream, or a file that base R cannot read."""
    inputs = problem.inputs
    if inputs is None or problem.source is None or inputs.data is not None:
        return []
    origin = inputs.origin
    if isinstance(origin, str):
        lines = _write_dataset_code(origin)
    elif not problem.name.startswith(origin.path.name):  # a temporary copy of a stream
        return []
    elif origin.format == "text":
        lines = _write_text_code(origin)
    elif origin.format == "rds":
        member = f"[[{format_r_literal(origin.member)}]]" if origin.member else ""
        lines = [f"data <- as.data.frame(readRDS({format_r_literal(str(origin.path))}){member})"]
    else:
        lines = _write_object_code(
            f"load({format_r_literal(str(origin.path))}, objects)", origin.member
        )
    if (inputs.attributes or {}).get(MATRIX_COLUMNS_KEY):
        lines.append("data <- spread_matrix_columns(data)")
    return lines


def write_conversion_code(problem: Problem) -> list[str]:
    """Convert the text columns that plain R would not treat as selparity does."""
    source, inputs = problem.source, problem.inputs
    if source is None:
        return []
    is_text_file = getattr(inputs and inputs.origin, "format", "") == "text"
    has_factor_call = bool(_NEEDS_FACTOR.search(source.formula))
    headers = set(map(str, inputs.headers if inputs else source.columns))
    lines = []
    for name, values in source.columns.items():
        if isinstance(values, Factor) and not values.logical:
            function = "as.factor" if has_factor_call or name == problem.response_name else ""
        elif is_text_file and isinstance(values, Factor | Dates):
            function = "as.Date" if isinstance(values, Dates) else "as.logical"
        else:
            continue
        if function:
            column = "data$" * (name in headers) + nodes.make_column_node(name).code
            lines.append(f"{column} <- {function}({column})")
    return lines


def _write_object_code(loading_call: str, name: str) -> list[str]:
    selection = f"data <- as.data.frame(objects[[{format_r_literal(name)}]])"
    return ["objects <- new.env()", loading_call, selection]


def _write_dataset_code(text: str) -> list[str]:
    from selparity.adapters.r import bridge
    from selparity.adapters.r.datasets import locate_dataset

    name, package, library = locate_dataset(text)
    if package in _LAZY_DATA_PACKAGES:
        return [f"data <- as.data.frame({package}::{nodes.make_column_node(name).code})"]
    # An item reads "NAME (FILE)" when the data set is one of several in a file.
    items = bridge.call_r("list_dataset_items", package=package, library=library)
    file = next(item for item in items if item.split()[0] == name).split()[-1].strip("()")
    loading_call = format_r_call(
        "utils::data", format_r_literal(file), package=format_r_literal(package), envir="objects"
    )
    return _write_object_code(loading_call, name)


def _write_text_code(origin: Any) -> list[str]:
    arguments = get_reader_arguments(origin)
    if not _is_readable_by_read_csv(origin):
        given = {
            name: format_r_literal(value) for name, value in arguments.items() if value is not None
        }
        return [f"data <- {format_r_call('read_text_table', **given)}"]
    keywords = {
        "sep": None if arguments["separator"] == "," else format_r_literal(arguments["separator"]),
        "dec": None if arguments["decimal"] == "." else format_r_literal(arguments["decimal"]),
        "skip": format_r_literal(arguments["skip"]) if arguments["skip"] else None,
        "na.strings": format_r_literal(arguments["na"]),
        "strip.white": "TRUE",
        "check.names": "FALSE",
    }
    lines = [
        f"data <- {format_r_call('read.csv', format_r_literal(arguments['path']), **keywords)}"
    ]
    lines += ["data <- data[-1] # the row names"] * origin.dialect.row_names
    return lines


def _is_readable_by_read_csv(origin: Any) -> bool:
    """Return False if read.csv would misread the dialect or the start of the file."""
    dialect = origin.dialect
    if dialect.thousands or dialect.escape or dialect.compression or dialect.separator == " ":
        return False
    try:
        with origin.path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
    except OSError:
        return False
    if not sample.isascii() and not dialect.encoding.casefold().startswith("utf-8"):
        return False
    separator = re.escape(dialect.separator)
    text = sample.decode(errors="replace")
    # A byte-order mark, a Unicode minus or blank, or a quote that is inside a cell or pads one.
    irregular = rf'[\ufeff\u2212\xa0]|[^{separator}\r\n"]"[^{separator}\r\n"]| "|" '
    lines = text.splitlines()[dialect.header_line - 1 :][:2]
    is_ragged = len({line.count(dialect.separator) for line in lines}) > 1
    has_blank_row = re.search(rf"(?m)^[{separator} ]+\r?$", text)
    has_blank_header = re.search(rf'{separator}("")?({separator}|$)', lines[0])
    return not (is_ragged or has_blank_row or has_blank_header or re.search(irregular, text))
