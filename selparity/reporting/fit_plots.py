"""Plots of one fit. Each draws on the Axes that it is given, or on a new figure's."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from selparity.core.arrays import Floats
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.fits import Fits
from selparity.core.problem import Layout
from selparity.reporting.calibration import CalibrationPoints, draw_calibration
from selparity.reporting.style import BLUE, COLOURS, GREY, VERMILION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NAMES = 15  # of coefficients in a legend
_MAX_ROWS = 40  # of steps or terms on an axis


def list_plot_kinds(fits: Fits) -> list[str]:
    """Return the kinds of plot that a fit has."""
    has = {
        "selection": fits.steps is not None,
        "path": "path_lambda" in fits.details,
        "cv": "cv_lambda" in fits.details,
    }
    return [kind for kind, present in has.items() if present]


def plot_fit(
    fits: Fits,
    layout: Layout,
    kind: str,
    ax: Axes | None = None,
    criterion: str = "criterion",
    measure: str = "loss",
) -> Axes:
    """Draw the first fit's selection path, coefficient path or cross-validation curve.

    `criterion` names what the search judged its moves by, and `measure` what the curve shows.
    """
    if kind not in ("selection", "path", "cv"):
        raise make_unknown_name_error("plot", kind, ("selection", "path", "cv"))
    if kind not in (kinds := list_plot_kinds(fits)):
        raise InputError(f"this fit has no {kind} plot; it has {' and '.join(kinds) or 'none'}")
    ax = ax or _create_axes()
    if kind == "selection":
        _plot_selection_path(ax, fits, layout, criterion)
    elif kind == "path":
        _plot_coefficient_path(ax, fits, layout)
    else:
        _plot_cv_curve(ax, fits, measure)
    return ax


def plot_inclusion(terms: Sequence[str], shares: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw the share (0 to 1) of resamples that selected each term, the most frequent first."""
    percent = 100 * np.asarray(shares, float)
    order = np.argsort(-percent, kind="stable")[:_MAX_ROWS]
    ax = ax or _create_axes(max(2.5, 1 + 0.22 * len(order)))
    ax.barh(range(len(order)), percent[order], color=BLUE)
    ax.set_yticks(range(len(order)), [_escape_mathtext(terms[index]) for index in order])
    ax.set(xlim=(0, 100), ylim=(max(len(order), 1) - 0.5, -0.5))
    ax.set_xlabel("resamples that selected the term (%)")
    cut = f": the {len(order)} most frequent of {len(terms):,}" if len(terms) > len(order) else ""
    ax.set_title(f"Bootstrap inclusion{cut}")
    return ax


def plot_calibration(points: CalibrationPoints, ax: Axes | None = None) -> Axes:
    ax = ax or _create_axes()
    draw_calibration(ax, points)
    return ax


def _plot_selection_path(ax: Axes, fits: Fits, layout: Layout, criterion: str) -> None:
    steps = fits.steps
    assert steps is not None
    count = int(steps.count[0])
    positions = np.arange(1, count + 1)
    values, actions = steps.criterion[0, :count], steps.action[0, :count]
    ax.plot(positions, values, color=GREY, linewidth=1)
    for action, marker, colour in ((1, "^", BLUE), (-1, "v", VERMILION)):
        ax.plot(positions[actions == action], values[actions == action], marker, color=colour)
    if count <= _MAX_ROWS:
        names = layout.names if steps.of_columns else layout.terms
        labels = [
            _escape_mathtext(f"{'+' if action > 0 else '-'} {names[term]}")
            for action, term in zip(actions, steps.term[0, :count], strict=True)
        ]
        ax.set_xticks(positions, labels, rotation=45, ha="right", rotation_mode="anchor")
    if not count:
        ax.text(0.5, 0.5, "The search made no move.", ha="center", transform=ax.transAxes)
        ax.set_yticks([])
    ax.set(title="Selection path", xlabel="step", xlim=(0.5, max(count, 1) + 0.5))
    ax.set_ylabel("Cp" if "path_cp" in fits.details else _escape_mathtext(criterion))


def _plot_coefficient_path(ax: Axes, fits: Fits, layout: Layout) -> None:
    lambdas, slopes = fits.details["path_lambda"], fits.details["path_slopes"]
    slopes, names = slopes.reshape(len(lambdas), -1), layout.names
    if fits.classes:
        names = tuple(f"{name} ({label})" for label in fits.classes for name in names)
    entered = np.flatnonzero((slopes != 0).any(axis=0))
    # Name the chosen columns first, and among them those that entered first.
    entry = (slopes[:, entered] != 0).argmax(axis=0)
    order = entered[np.lexsort((entry, fits.slopes[0].ravel()[entered] == 0))]
    named, unnamed = order[:_MAX_NAMES], order[_MAX_NAMES:]
    ax.axhline(0, color=GREY, linewidth=0.6)
    if len(unnamed):
        ax.plot(lambdas, slopes[:, unnamed], color="#cccccc", linewidth=0.6)
    colours = COLOURS[:-1]
    style_options = cycle((colour, line) for line in ("-", "--", ":") for colour in colours)
    labels = [_escape_mathtext(names[column]) for column in named]
    handles = [
        ax.plot(lambdas, slopes[:, column], color=colour, linestyle=line, label=label)[0]
        for column, label, (colour, line) in zip(named, labels, style_options, strict=False)
    ]
    handles += _mark_lambdas(ax, fits, lambdas)
    labels += [str(line.get_label()) for line in handles[len(labels) :]]
    ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    ax.set(title="Coefficient path", ylabel="coefficient")


def _plot_cv_curve(ax: Axes, fits: Fits, measure: str) -> None:
    lambdas, mean = fits.details["cv_lambda"], fits.details["cv_mean"]
    if (error := fits.details.get("cv_se")) is not None:
        band = "± 1 standard error"
        ax.fill_between(lambdas, mean - error, mean + error, color=BLUE, alpha=0.2, label=band)
    ax.plot(lambdas, mean, color=BLUE, marker="o" if len(lambdas) == 1 else "")
    _mark_lambdas(ax, fits, lambdas)
    ax.legend(frameon=False)
    ax.set(title="Cross-validation curve", ylabel=measure)


def _mark_lambdas(ax: Axes, fits: Fits, lambdas: Floats) -> list:
    """Set up the axis of lambda, and return the lines that mark the chosen values."""
    assert fits.lambda_ is not None
    chosen = float(fits.lambda_[0])
    rules = {
        name.replace("_", "."): float(fits.details[name][0])
        for name in ("lambda_min", "lambda_1se")
        if name in fits.details
    }
    # A grid is geometric, whereas the knots of an exact path end at 0.
    ax.set(xlabel="lambda", xscale="log" if rules and lambdas.min() > 0 else "linear")
    return [
        ax.axvline(
            value,
            color=GREY,
            linestyle="--" if value == chosen else ":",
            label=f"{name} = {value:.3g}" + (" (chosen)" if value == chosen else ""),
        )
        for name, value in (rules or {"lambda": chosen}).items()
    ]


def _create_axes(height: float = 4.0) -> Axes:
    from matplotlib import pyplot

    _, ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _escape_mathtext(name: str) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    from matplotlib import rcParams

    return name.replace("$", r"\$") if rcParams["text.parse_math"] else name
