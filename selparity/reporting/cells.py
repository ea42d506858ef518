"""The formatting of table cells, shared by HTML, Markdown and LaTeX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from statistics import median_high

from selparity.reporting.blocks import Cell, Code, Mark, Number, Table
from selparity.reporting.estimate import MISSING, Estimate, format_fixed, format_significant

_ROUNDING = 1e-14
_MAX_LABEL_LENGTH = 48  # longer text is prose, which has to wrap


@dataclass(frozen=True, slots=True)
class FormattedCell:
    text: str
    kind: str  # "text", "number", "best", "code", or the tone of a mark


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    cells: list[FormattedCell]
    numeric: bool
    prose: bool

    @property
    def width(self) -> int:
        """Return the characters needed, if only the title may wrap."""
        return max(map(len, [*self.title.split(), *(cell.text for cell in self.cells)]), default=0)


def format_columns(table: Table) -> list[Column]:
    return [
        _format_column(str(title), [row[index] for row in table.rows])
        for index, title in enumerate(table.columns)
    ]


def _format_column(title: str, cells: Sequence[Cell]) -> Column:
    cells = _zero_rounding_noise(cells)
    # Digits line up where the errors are of one size.
    decimal_counts = [
        c.decimals for c in cells if isinstance(c, Estimate) and c.decimals is not None
    ]
    common = (
        median_high(decimal_counts)
        if decimal_counts and max(decimal_counts) - min(decimal_counts) <= 1
        else None
    )
    shown = [_format_cell(cell, common) for cell in cells]
    numeric = any(cell.kind in ("number", "best") for cell in shown)
    prose = any(len(cell.text) > _MAX_LABEL_LENGTH for cell in shown)
    return Column(title, shown, numeric and not prose, prose)


def _zero_rounding_noise(cells: Sequence[Cell]) -> list[Cell]:
    """Show as 0 an estimate that, beside the column's others, is only rounding error."""
    sizes = [abs(c.value) for c in cells if isinstance(c, Estimate) and math.isfinite(c.value)]
    noise_limit = _ROUNDING * max(sizes, default=0.0)
    return [
        Estimate(0.0, 0.0, best=cell.best)
        if isinstance(cell, Estimate) and -noise_limit < cell.low <= cell.high < noise_limit
        else cell
        for cell in cells
    ]


def _format_cell(cell: Cell, common: int | None) -> FormattedCell:
    match cell:
        case None:
            return FormattedCell(MISSING, "text")
        case Estimate():
            # The column's digits must not round this cell's error to nothing.
            coarse = common is not None and cell.high - cell.low < 2 * 10.0**-common
            text = cell.format_text(None if coarse and cell.mcse > 0 else common)
            return FormattedCell(text, "best" if cell.best else "number")
        case Number():
            return FormattedCell(format_fixed(cell.value, cell.decimals), "number")
        case Mark():
            return FormattedCell(cell.text, cell.tone)
        case Code():
            return FormattedCell(cell.text, "code")
        case Integral():
            return FormattedCell(f"{cell:,}", "number")
        case Real():
            return FormattedCell(format_significant(float(cell)), "number")
    return FormattedCell(str(cell), "text")
