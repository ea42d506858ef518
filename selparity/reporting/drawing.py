"""Lay a figure out, and draw it as SVG and PDF.

Each panel keeps within its own cell of the grid, so that a narrow screen can show the cells of
the one drawing under each other.
"""

import io
import math
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import matplotlib.rcsetup
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.ticker import LogFormatter, NullFormatter

from selparity.core.errors import InputError
from selparity.reporting.blocks import Figure, Panel
from selparity.reporting.style import COLOURS
from selparity.reporting.svg import minimise_svg
from selparity.reporting.text import truncate_middle
from selparity.runtime.user_code.loader import format_user_error

Box = tuple[float, float, float, float]  # left, top, width and height, in points

_POINTS = 72  # to the inch
_WIDTH = 7 * _POINTS
_PADDING = 5
_LEGEND_CHARACTERS = 66  # in a row: about what a phone can show
_RASTER_DPI = 130

THEME: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.6,
    "lines.markeredgewidth": 0.8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "text.parse_math": False,  # a name such as $x$ stays text
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


@dataclass(frozen=True, slots=True)
class Drawing:
    svg: str
    pdf: bytes
    width: float
    height: float
    cells: list[Box]
    legend: Box | None


def draw_figure(figure: Figure, name: str) -> Drawing:
    """`name` keeps the ids of this drawing apart from those of others on a page."""
    theme = THEME | {"svg.hashsalt": name}
    with matplotlib.style.context(["default", theme]), warnings.catch_warnings():
        # The browser, not matplotlib, finds the fonts for a name in another script.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        columns = min(figure.columns, len(figure.panels))
        rows = math.ceil(len(figure.panels) / columns)
        width, height = _WIDTH / max(columns, 1.4), figure.height * _POINTS
        cells = [
            (index % columns * width, index // columns * height, width, height)
            for index in range(len(figure.panels))
        ]
        size = (columns * width / _POINTS, rows * figure.height)
        canvas = matplotlib.figure.Figure(size, dpi=_POINTS)
        axes = [
            _draw_panel(canvas, panel, cell)
            for panel, cell in zip(figure.panels, cells, strict=True)
        ]
        if figure.share_y:
            _align_y_limits(axes)
        margins = np.max([_measure_margins(ax) for ax in axes], axis=0)
        legend = _add_legend(canvas, axes)
        legend_box = None if legend is None else _reserve_legend_space(canvas, legend)
        for ax, cell in zip(axes, cells, strict=True):
            ax.set_position(_subtract_margins(canvas, cell, margins))
        svg, pdf = io.StringIO(), io.BytesIO()
        canvas.savefig(svg, format="svg", dpi=_RASTER_DPI)
        canvas.savefig(pdf, format="pdf", dpi=_RASTER_DPI, metadata={"CreationDate": None})
    width, height = canvas.bbox.size
    return Drawing(minimise_svg(svg.getvalue()), pdf.getvalue(), width, height, cells, legend_box)


def _draw_panel(canvas: matplotlib.figure.Figure, panel: Panel, cell: Box) -> Axes:
    ax = canvas.add_axes(
        _subtract_margins(canvas, cell, (35, 30, 5, 15)), projection=panel.projection
    )
    ax.set(title=panel.title, xlabel=panel.x, ylabel=panel.y)
    try:
        panel.draw(ax)
    except Exception as error:  # a study's own code
        reason = format_user_error(error)
        raise InputError(f"cannot draw the panel {panel.title!r}: {reason}") from error
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter("{x:g}")  # the default writes mathtext, which is off
            axis.set_minor_formatter(NullFormatter())
    return ax


def _align_y_limits(axes: list[Axes]) -> None:
    bounds = np.array([ax.get_ybound() for ax in axes])
    for ax in axes:
        ax.set_ybound(bounds.min(), bounds.max())


def _measure_margins(ax: Axes) -> tuple[float, float, float, float]:
    """Return how far the labels reach beyond the axes: left, below, right and above."""
    inner = ax.get_position(original=True).transformed(ax.figure.transFigure)
    outer = ax.get_tightbbox(bbox_extra_artists=ax.child_axes, for_layout_only=ax.name != "3d")
    assert outer is not None
    return inner.x0 - outer.x0, inner.y0 - outer.y0, outer.x1 - inner.x1, outer.y1 - inner.y1


def _subtract_margins(canvas: matplotlib.figure.Figure, cell: Box, margins: Any) -> Box:
    """Return what is left of a cell within its margins, as fractions of the canvas."""
    x, y, width, height = cell
    max_columns = np.array([0.6 * width, 0.5 * height, 0.25 * width, 0.25 * height])
    left, below, right, above = np.clip(margins, 0, max_columns) + _PADDING
    return (
        (x + left) / canvas.bbox.width,
        1 - (y + height - below) / canvas.bbox.height,
        (width - left - right) / canvas.bbox.width,
        (height - below - above) / canvas.bbox.height,
    )


def _add_legend(canvas: matplotlib.figure.Figure, axes: list[Axes]) -> Legend | None:
    # matplotlib's own search would skip a name that begins with an underscore.
    artists: list[Any] = [
        artist
        for ax in axes
        for artist in (*ax.lines, *ax.patches, *ax.collections, *ax.containers)
    ]
    entries = {
        label: artist
        for artist in artists
        if (label := str(artist.get_label() or ""))
        and not label.startswith(("_child", "_container", "_nolegend"))
    }
    if not entries:
        return None
    labels = [truncate_middle(label, _LEGEND_CHARACTERS - 6) for label in entries]
    max_columns = _LEGEND_CHARACTERS // (max(map(len, labels)) + 6)
    columns = math.ceil(len(entries) / math.ceil(len(entries) / max_columns))
    return canvas.legend(
        list(entries.values()), labels, loc="lower center", ncols=columns, handlelength=2.6
    )


def _reserve_legend_space(canvas: matplotlib.figure.Figure, legend: Legend) -> Box:
    """Extend the canvas for the legend, and return the legend's box."""
    width, height = legend.get_window_extent().padded(_PADDING).size
    top = canvas.bbox.height
    canvas.set_figheight((top + height) / _POINTS)
    return (canvas.bbox.width - width) / 2, top, width, height
