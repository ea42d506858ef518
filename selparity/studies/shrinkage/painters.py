"""Painters that several of the paper's figures share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.reporting.blocks import Painter
from selparity.reporting.style import GREY, SKY, VERMILION, Style
from selparity.studies.estimates import estimate_deviation, mean

# More would only hide each other, and make the page large.
MAX_POINTS = 2_000

# For figures that set the kinds of shrinkage against each other, across models.
SHRINK_STYLES = {
    "none": Style(GREY, "o"),
    "global": Style(SKY, "s", "--"),
    "parameterwise": Style(VERMILION, "^", ":"),
}


def make_spread_painter(
    categories: Sequence[str], series: Mapping[str, Sequence[Floats]], styles: Mapping[str, Style]
) -> Painter:
    """Draw the mean, with one standard deviation either side, of each series' samples."""

    def draw(ax: Any) -> None:
        positions = np.arange(len(categories))
        for index, (label, samples) in enumerate(series.items()):
            ax.errorbar(
                positions + 0.2 * (index - (len(series) - 1) / 2),
                [mean(values).value for values in samples],
                [estimate_deviation(values).value for values in samples],
                label=label,
                capsize=2,
                **styles[label].to_keywords | {"linestyle": "none"},
            )
        ax.set_xticks(positions, categories)
        ax.set_xlim(-0.5, len(categories) - 0.5)

    return with_line(draw)


def draw_scatter(
    ax: Any, x: Floats, y: Floats, style: Style, label: str | None = None, behind: bool = False
) -> None:
    # Points this small cannot show an outline, so even a hollow style is filled.
    plot_style = replace(style, filled=True, line="none").to_keywords | {"markeredgewidth": 0}
    ax.plot(x, y, markersize=2, rasterized=True, zorder=1.9 if behind else 2, **plot_style)
    ax.plot([], [], markersize=6, label=label, **plot_style)  # large enough to read in the legend


def with_line(painter: Painter, height: float = 0) -> Painter:
    """Add a horizontal line to what a painter draws."""

    def draw(ax: Any) -> None:
        painter(ax)
        ax.axhline(height, color="black", linewidth=0.6)

    return draw
