"""Figures of how each method performed, in one scenario and over a sweep."""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.reporting.blocks import Block, Figure, Panel, Section
from selparity.reporting.plots import format_parameter_value, heat_map, intervals, lines, surfaces
from selparity.reporting.study_view import StudyView, get_metric_label, get_metric_title
from selparity.reporting.text import format_list, truncate_middle

_MAX_METRICS = 6
_MAX_SLICES = 6  # figures for a sweep of several parameters
_MAX_HEAT_MAPS = 12  # methods that get a heat map
_WIDE_RANGE = 20  # a parameter that spans this ratio gets a logarithmic axis


def build_scenario_figure(view: StudyView, scenario: str, metrics: list[str]) -> list[Block]:
    panels = []
    for metric in metrics:
        method_keys = view.list_scored_methods(scenario, metric)
        points = {view.format_name(e): view.get_estimate(scenario, e, metric) for e in method_keys}
        if len(points) > 1:
            label = get_metric_label(metric, median=view.should_use_median(scenario, metric))
            panels.append(Panel(get_metric_title(metric), intervals(points, view.styles), x=label))
    caption = (
        f"{view.format_caption_prefix(scenario)}Each method's performance, with 95% intervals."
    )
    # Long names need the whole width.
    columns = 2 if max(map(len, view.styles)) <= 26 else 1
    height = 0.75 + 0.17 * len(view.method_keys)
    return [Figure("performance", caption, panels, columns, height)] if panels else []


def build_sweep_sections(view: StudyView) -> list[Block]:
    """Return a section for each sweep that varies something."""
    sections: list[Block] = []
    for sweep in view.results.sweeps:
        varied = {key: _sort_values(values) for key, values in sweep.items() if len(values) > 1}
        fixed = {key: values[0] for key, values in sweep.items() if len(values) == 1}
        if not (varied and view.metrics):
            continue
        is_grid = len(varied) == 2 and min(map(len, varied.values())) > 2
        blocks = (_build_grid_figures if is_grid else _build_slice_figures)(view, varied, fixed)
        sections.append(
            Section(f"Varying {format_list(list(varied))}{_format_setting(fixed)}", blocks)
        )
    return sections


def _build_slice_figures(
    view: StudyView, varied: dict[str, list[Any]], fixed: dict[str, Any]
) -> list[Block]:
    """Plot over the parameter with most values, at each setting of the others."""
    key = max(varied, key=lambda key: len(varied[key]))
    others = {name: values for name, values in varied.items() if name != key}
    blocks: list[Block] = []
    for setting in islice(product(*others.values()), _MAX_SLICES):
        point = fixed | dict(zip(others, setting, strict=True))
        scenarios = [view.results.scenario_at(**point, **{key: value}) for value in varied[key]]
        panels = [
            _build_line_panel(view, metric, key, varied[key], scenarios)
            for metric in view.metrics[:_MAX_METRICS]
        ]
        caption = f"Performance as {key} varies{_format_setting(point)}, with 95% intervals."
        blocks.append(Figure(f"sweep-{key}", caption, panels))
    if (count := prod(map(len, others.values()))) > _MAX_SLICES:
        blocks.append(f"These are the first {_MAX_SLICES} of {count} settings.")
    return blocks


def _build_line_panel(
    view: StudyView, metric: str, key: str, values: list[Any], scenarios: list[str]
) -> Panel:
    median = any(view.should_use_median(scenario, metric) for scenario in scenarios)
    series = {
        view.format_name(method_key): [
            view.get_estimate(s, method_key, metric, median=median) for s in scenarios
        ]
        for method_key in view.method_keys
        if any(view.row(scenario, method_key, metric) for scenario in scenarios)
    }
    log = _is_numeric(values) and 0 < _WIDE_RANGE * values[0] <= values[-1]
    draw = lines(values, series, view.styles, log)
    return Panel(get_metric_title(metric), draw, key, get_metric_label(metric, median=median))


def _build_grid_figures(
    view: StudyView, varied: dict[str, list[Any]], fixed: dict[str, Any]
) -> list[Block]:
    (x_key, x), (y_key, y) = varied.items()
    scenarios = [
        view.results.scenario_at(**fixed, **{x_key: across, y_key: up}) for up in y for across in x
    ]
    surface_panels: list[Panel] = []
    maps: list[Block] = []
    for metric in view.metrics[:_MAX_METRICS]:
        median = any(view.should_use_median(scenario, metric) for scenario in scenarios)
        label = get_metric_label(metric, median=median)
        grids, widest = _collect_grid_values(view, metric, scenarios, len(x), median)
        if not grids:
            continue
        ordered = sorted(grids, key=lambda name: np.nanmean(grids[name]))
        extremes = {name: grids[name] for name in (ordered[0], ordered[-1])}
        draw = surfaces(x, y, extremes, view.styles, label)
        surface_panels.append(Panel(get_metric_title(metric), draw, x_key, y_key, "3d"))
        limits = float(np.nanmin([*grids.values()])), float(np.nanmax([*grids.values()]))
        panels = [
            Panel(truncate_middle(name, 24), heat_map(x, y, grid, limits), x_key, y_key)
            for name, grid in islice(grids.items(), _MAX_HEAT_MAPS)
        ]
        caption = f"{label} over {x_key} and {y_key}, on one colour scale."
        caption += f" The widest 95% interval is ± {widest:.2g}." if widest else ""
        caption += (
            f" These are the first {_MAX_HEAT_MAPS} methods." if len(grids) > _MAX_HEAT_MAPS else ""
        )
        figure = Figure(f"heat-{x_key}-{y_key}-{metric}", caption, panels, 3, 1.9)
        maps.append(
            Section(f"Heat maps of {get_metric_title(metric)}", [figure], folded=bool(maps))
        )
    caption = (
        f"Each metric over {x_key} and {y_key}, for the methods that are highest and lowest on "
        "average. The values of each parameter are evenly spaced."
    )
    return (
        [Figure(f"surface-{x_key}-{y_key}", caption, surface_panels, 2, 2.9), *maps]
        if surface_panels
        else []
    )


def _collect_grid_values(
    view: StudyView, metric: str, scenarios: list[str], width: int, median: bool
) -> tuple[dict[str, Floats], float]:
    """Return each method's values as a matrix, and the largest half-width of their intervals."""
    grids, widest = {}, 0.0
    for method_key in view.method_keys:
        points = [view.get_estimate(s, method_key, metric, median=median) for s in scenarios]
        grid = np.reshape([point.value for point in points], (-1, width))
        if np.isfinite(grid).any():
            grids[view.format_name(method_key)] = grid
            widest = max(widest, *((point.high - point.low) / 2 for point in points))
    return grids, widest


def _is_numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) for value in values)


def _sort_values(values: Sequence[Any]) -> list[Any]:
    return sorted(values) if _is_numeric(values) else list(values)


def _format_setting(point: Mapping[str, Any]) -> str:
    settings = [f"{key} = {format_parameter_value(value)}" for key, value in point.items()]
    return f" at {format_list(settings)}" if settings else ""
