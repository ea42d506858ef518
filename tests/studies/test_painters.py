import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from selparity.reporting.style import BLUE, Style
from selparity.studies.shrinkage.painters import draw_scatter


@pytest.mark.parametrize("filled", [True, False])
def test_a_scatter_leaves_ink_in_any_style(filled):
    canvas = FigureCanvasAgg(Figure())
    ax = canvas.figure.subplots()
    ax.set_axis_off()
    draw_scatter(ax, np.arange(3.0), np.arange(3.0), Style(BLUE, "o", filled=filled))
    canvas.draw()
    assert np.min(canvas.buffer_rgba()) < 100
