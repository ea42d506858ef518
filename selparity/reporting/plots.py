"""Ready-made painters for a figure's panels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from selparity.core.arrays import Floats
from selparity.reporting.blocks import Painter
from selparity.reporting.estimate import Estimate, format_fixed
from selparity.reporting.style import Style, method_styles
from selparity.reporting.text import truncate_middle

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Styles = Mapping[str, Style] | None
Limits = tuple[float, float] | None
_MAX_TICK_CHARACTERS = 40  # that fit under one panel
_MAX_TICKS = 10
_MAX_NAME_LENGTH = 44
_COLOUR_MAP = "cividis"


def lines(
    x: Sequence[Any],
    series: Mapping[str, Sequence[Estimate | float]],
    styles: Styles = None,
    log: bool = False,
) -> Painter:
    """Draw each series over `x`, with 95% intervals. Text or infinite `x` is evenly spaced."""
    style_options = styles or method_styles(series)
    numeric = all(isinstance(value, Real) and math.isfinite(value) for value in x)
    positions = np.array(x if numeric else range(len(x)), float)
    if numeric and log:
        positions = np.log(positions)
    cap = 0.012 * (np.ptp(positions) or 1.0)

    def draw(ax: Axes) -> None:
        for label, points in series.items():
            value, low, high = _get_interval_bounds(points)
            if np.isfinite(low).any():
                bounds = _build_error_bars(positions, low, high, cap)
                ax.plot(*bounds, color=style_options[label].colour, linewidth=0.6, zorder=1.9)
            ax.plot(positions, value, label=label, **style_options[label].to_keywords)
        if not numeric or log or len(x) <= _MAX_TICKS:
            labels = [*map(format_parameter_value, x)]
            if numeric and sum(map(len, labels)) > _MAX_TICK_CHARACTERS:
                labels = [
                    f"{value:.2g}" if 0 < abs(value) < 10 else label
                    for value, label in zip(x, labels, strict=True)
                ]
            shown = _select_tick_indices(positions)
            if numeric:
                width = sum(len(labels[index]) + 1 for index in shown)
                shown = shown[:: -(-width // _MAX_TICK_CHARACTERS)]
            ax.set_xticks(positions[shown], [labels[index] for index in shown])

    return draw


def intervals(points: Mapping[str, Estimate], styles: Styles = None) -> Painter:
    """Draw a row for each label: the estimate and its 95% interval."""
    style_options = styles or method_styles(points)

    def draw(ax: Axes) -> None:
        for row, (label, point) in enumerate(points.items()):
            ax.plot([point.low, point.high], [row, row], color=style_options[label].colour)
            ax.plot([point.value], [row], markersize=5, **style_options[label].to_keywords)
        ax.set_yticks(
            range(len(points)), [truncate_middle(label, _MAX_NAME_LENGTH) for label in points]
        )
        ax.set_ylim(len(points) - 0.5, -0.5)
        ax.locator_params(axis="x", nbins=5)
        ax.grid(axis="x")

    return draw


def bars(
    categories: Sequence[Any], series: Mapping[str, ArrayLike], styles: Styles = None
) -> Painter:
    """Draw the series side by side in each category."""
    style_options = styles or method_styles(series)
    width = 0.8 / len(series)

    def draw(ax: Axes) -> None:
        for index, (label, heights) in enumerate(series.items()):
            left = np.arange(len(categories)) - 0.4 + index * width
            # One outline for a series, where a patch for each bar would be slow and large.
            edges = np.column_stack([left, left + width]).ravel()
            steps = np.column_stack([np.nan_to_num(heights), np.zeros(len(left))]).ravel()[:-1]
            name = label if len(series) > 1 else None
            ax.stairs(steps, edges, fill=True, color=style_options[label].colour, label=name)
        ax.set_xticks(range(len(categories)), [*map(format_parameter_value, categories)])

    return draw


def heat_map(
    x: Sequence[Any], y: Sequence[Any], values: ArrayLike, limits: Limits = None
) -> Painter:
    """Draw `values`, a row for each `y`, as shaded and numbered cells."""
    grid = np.asarray(values, float)
    low, high = limits or _compute_value_range(grid)
    decimals = 1 - math.floor(math.log10(high - low)) if high > low else 2

    def draw(ax: Axes) -> None:
        mesh = ax.pcolormesh(range(len(x)), range(len(y)), grid, cmap=_COLOUR_MAP)
        mesh.set_clim(low, high)
        if max(grid.shape) > _MAX_TICKS:
            ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0.0, 0.04, 1.0)))
        else:
            for (row, column), value in np.ndenumerate(grid):
                colour = "white" if value < (low + high) / 2 else "black"
                text = format_fixed(value, max(decimals, 0))
                ax.text(
                    column, row, text, ha="center", va="center", c=colour, size=7, in_layout=False
                )
        _set_grid_ticks(ax, x, y)
        ax.grid(False)

    return draw


def surfaces(
    x: Sequence[Any],
    y: Sequence[Any],
    series: Mapping[str, ArrayLike],
    styles: Styles = None,
    z: str = "",
) -> Painter:
    """Draw each matrix, a row for each `y`, in a panel whose projection is "3d"."""
    style_options = styles or method_styles(series)
    grids = {label: np.asarray(values, float) for label, values in series.items()}
    columns, rows = np.meshgrid(range(len(x)), range(len(y)))

    def draw(ax: Any) -> None:
        for label, grid in grids.items():
            style_keywords = style_options[label]
            ax.plot_surface(
                columns, rows, grid, color=style_keywords.colour, alpha=0.22, shade=False
            )
            ax.plot_wireframe(
                columns, rows, grid, color=style_keywords.colour, lw=0.6, ls=style_keywords.line
            )
            ax.plot([], [], [], label=label, **style_keywords.to_keywords)
            marks = style_keywords.to_keywords | {"linestyle": "", "markersize": 2.5}
            ax.plot(columns.ravel(), rows.ravel(), grid.ravel(), **marks)
        # Turn the lowest corner to the front, so that no surface hides itself.
        corners = sum(grid[np.ix_([0, -1], [0, -1])] for grid in grids.values())
        last_y, last_x = divmod(int(np.argmin(np.nan_to_num(corners, nan=np.inf))), 2)
        ax.xaxis.set_inverted(bool(last_x))
        ax.yaxis.set_inverted(bool(last_y))
        ax.view_init(elev=20, azim=-130)
        _set_grid_ticks(ax, x, y)
        ax.locator_params(axis="z", nbins=4)
        ax.tick_params(pad=-1, labelsize=7)
        ax.zaxis.set_rotate_label(False)
        ax.set_zlabel(z, rotation=90)
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            axis.labelpad = -3
            axis.pane.set_visible(False)

    return draw


def format_parameter_value(value: Any) -> str:
    """Write a parameter's value as a reader would."""
    return f"{value:g}".replace("inf", "∞") if isinstance(value, float) else str(value)


def _get_interval_bounds(points: Sequence[Estimate | float]) -> Floats:
    estimates = [p if isinstance(p, Estimate) else Estimate(p, math.nan) for p in points]
    return np.array([(point.value, point.low, point.high) for point in estimates], float).T


def _build_error_bars(x: Floats, low: Floats, high: Floats, cap: float) -> tuple[Floats, Floats]:
    """Return capped bars as one broken line, which is far quicker to draw than `errorbar`."""
    across = x[:, None] + cap * np.array([-1, 1, 0, 0, -1, 1, np.nan])
    return across.ravel(), np.column_stack([low, low, low, high, high, high, high]).ravel()


def _select_tick_indices(positions: Floats) -> list[int]:
    """Return the indices of the positions whose labels do not overlap."""
    kept: list[int] = []
    for index in np.argsort(positions):
        if not kept or positions[index] - positions[kept[-1]] >= np.ptp(positions) / (
            1.2 * _MAX_TICKS
        ):
            kept.append(int(index))
    return kept


def _set_grid_ticks(ax: Axes, x: Sequence[Any], y: Sequence[Any]) -> None:
    for axis, values in ((ax.xaxis, x), (ax.yaxis, y)):
        shown = _select_tick_indices(np.arange(len(values), dtype=float))
        axis.set_ticks(shown, [format_parameter_value(values[index]) for index in shown])


def _compute_value_range(grid: Floats) -> tuple[float, float]:
    finite = grid[np.isfinite(grid)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
