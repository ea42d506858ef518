import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import selparity

NAMES = ["$\\bad{$", "_x", "<b>", "noise"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(60, 4)), columns=NAMES)
    return X, X.to_numpy() @ [3, 2, 1, 0] + rng.normal(size=60)


def draw_plot(fit, kind):
    ax = fit.plot(kind, Figure().subplots())
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def plain(texts):
    return [text.get_text().replace("\\$", "$") for text in texts]


def test_the_selection_path_shows_each_move_at_its_criterion(data):
    fit = selparity.fit(*data, "forward-bic")
    ax = draw_plot(fit, "selection")
    assert plain(ax.get_xticklabels()) == [f"+ {name}" for name in NAMES[:3]]
    assert list(ax.lines[0].get_ydata()) == [step["criterion"] for step in fit.to_dict()["steps"]]
    assert "BIC" in ax.get_ylabel()


@pytest.mark.parametrize("method", ["lasso-cp", "lasso-loo", "lasso-cv"])
def test_the_coefficient_path_passes_through_the_fit(data, method):
    fit = selparity.fit(*data, method)
    result, ax = fit.to_dict(), draw_plot(fit, "path")
    assert plain(ax.get_legend().get_texts())[:3] == NAMES[:3]
    for name, line in zip(NAMES[:3], ax.lines[1:], strict=False):
        at_lambda = np.interp(result["lambda"], line.get_xdata()[::-1], line.get_ydata()[::-1])
        assert at_lambda == pytest.approx(result["coefficients"][name])


@pytest.mark.parametrize("method", ["lasso-loo", "lasso-cv:rule=min"])
def test_the_chosen_lambda_is_marked_at_the_foot_of_the_curve(data, method):
    curve, *marks = draw_plot(selparity.fit(*data, method), "cv").lines
    (chosen,) = [mark for mark in marks if "chosen" in mark.get_label()]
    assert chosen.get_xdata()[0] == pytest.approx(curve.get_xdata()[curve.get_ydata().argmin()])


def test_inclusion_is_in_percent_with_the_most_frequent_first(data):
    ax = draw_plot(selparity.fit(*data, "backward-bic", bootstrap=20), "inclusion")
    assert plain(ax.get_yticklabels()) == NAMES
    assert [bar.get_width() == 100 for bar in ax.patches] == [True, True, True, False]


@pytest.mark.parametrize("method", ["forward-bic", "backward-bic", "lasso-cp", "lasso-cv"])
def test_the_empty_model_has_its_plots(data, method):
    X, y = data
    fit = selparity.fit(X[["noise"]], y, method, bootstrap=5)
    assert fit.to_dict()["selected"] == []
    assert len(fit.plots) > 1
    assert all(draw_plot(fit, kind).get_xlabel() for kind in fit.plots)
