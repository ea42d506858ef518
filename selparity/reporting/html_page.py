"""A report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from selparity.reporting.blocks import SIGNS, Claims, Code, Figure, Report, Section, Table
from selparity.reporting.cells import Column, format_columns
from selparity.reporting.claims import expand_claims
from selparity.reporting.drawing import Drawing
from selparity.reporting.text import replace_unprintable

_PAGE_CHARACTERS = 110  # that fit across a table
_PROSE_CHARACTERS = 36  # that sentences need, to read well in a column


def _partition_columns(table: Table) -> tuple[list[Column], list[Column]]:
    """Return the columns that stand side by side, and the prose that goes under each row."""
    columns = format_columns(table)
    widths = [_PROSE_CHARACTERS if column.prose else column.width + 3 for column in columns]
    under: list[Column] = []
    while sum(widths) > _PAGE_CHARACTERS and any(column.prose for column in columns):
        last = max(index for index, column in enumerate(columns) if column.prose)
        del widths[last]
        under.insert(0, columns.pop(last))
    return columns, under


_TEMPLATES = Environment(
    loader=PackageLoader("selparity.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(arranged=_partition_columns, spelled_out=expand_claims, signs=SIGNS)
_TEMPLATES.tests.update(
    {
        kind.__name__: lambda block, kind=kind: isinstance(block, kind)
        for kind in (Claims, Code, Figure, Section, Table)
    }
)


def render_html(
    report: Report, names: Mapping[Table | Figure, str], drawings: Mapping[Figure, Drawing]
) -> str:
    page = _TEMPLATES.get_template("page.html.jinja")
    return replace_unprintable(page.render(report=report, names=names, drawings=drawings))
