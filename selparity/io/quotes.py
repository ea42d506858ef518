"""Detection of a stray quote, which makes a CSV parser read many rows as one cell."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from selparity.core.errors import InputError

_NUMBER = re.compile(r'[\s"]*[-+]?[.,]?\d[-+\d.,eE]*[\s"]*')


def check_quotes(lines: Iterable[str], separator: str, escape: str | None, first_line: int) -> None:
    """Raise InputError if a quoted cell is never closed, or spans lines that are whole rows."""
    pending: list[str] = []

    def iterate_lines() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line
        pending.append("")  # only an open quote makes the reader ask past the last line

    reader = csv.reader(
        iterate_lines(), delimiter=separator, skipinitialspace=True, escapechar=escape
    )
    widths: Counter[int] = Counter()
    try:
        for record in reader:
            widths[len(record)] += 1
            if len(pending) > 1:
                width = widths.most_common(1)[0][0]
                if not pending[-1] or _is_each_line_a_row(pending, separator, width):
                    break
            first_line += len(pending)
            pending.clear()
        else:
            return
    except csv.Error:  # the cell exceeds csv.field_size_limit()
        if len(pending) < 2:
            return
    raise InputError(
        f"line {first_line} opens a quote that it does not close, so the next rows would be read "
        f"as one cell: {pending[0].strip()[:60]!r}"
    ) from None


def _is_each_line_a_row(lines: list[str], separator: str, width: int) -> bool:
    """Return whether every line has `width` cells, once unpaired quotes are ignored.

    Prose can have as many commas, so if the first line has a number, the others need one too.
    """
    mark = re.escape(separator)
    quoted_cell = re.compile(rf'(?<![^{mark}])"[^"]*"(?![^{mark}\r\n])')
    rows = [quoted_cell.sub("", line).split(separator) for line in lines if line.strip()]
    has_numbers = [any(map(_NUMBER.fullmatch, row)) for row in rows]
    return all(len(row) >= width for row in rows) and any(has_numbers[1:]) >= has_numbers[0]
