"""One declaration is enough for an output to be joined, stored and compared."""

from dataclasses import replace

import numpy as np
import pytest

from selparity.adapters.engine import get_engine
from selparity.core.concatenate import concatenate_fits
from selparity.core.fits import Fits, Status
from selparity.core.outputs import COEFFICIENTS, OUTPUTS, Axis, Output, Scale
from selparity.core.problem import Batch
from selparity.harness.baseline.cases import StoredCase
from selparity.harness.compare import compare_fits
from selparity.harness.outputs import measure_outputs
from selparity.methods.catalogue import parse_method
from selparity.problems.arrays import build_array_problem

RNG = np.random.default_rng(1)
X, Y = RNG.normal(size=(30, 2)) * [1, 1e4], RNG.normal(size=30)
BATCH = Batch.from_problem(build_array_problem(X, Y))
LAYOUT, FULL = BATCH.layout, parse_method("full")
COVARIANCE = Output("covariance", (Axis.COEFFICIENT, Axis.COEFFICIENT), Scale.COEFFICIENT)
PATH = Output("path", (Axis.POINT, Axis.COLUMN), Scale.COEFFICIENT)


@pytest.fixture(autouse=True)
def declare_outputs(monkeypatch):
    for output in (COVARIANCE, PATH):
        monkeypatch.setitem(OUTPUTS, output.name, output)


def make_fits(**extras):
    return Fits(np.zeros(1, int), np.ones(1), np.ones((1, 2)), np.ones((1, 2), bool), extras=extras)


def make_class_fits():
    slopes = np.arange(1.0, 7).reshape(1, 3, 2)
    return replace(make_fits(), intercept=np.ones((1, 3)), slopes=slopes, classes=("a", "b", "c"))


def store_and_load(fits):
    stored = StoredCase.from_fits("data", "full", fits, LAYOUT)
    text = stored.model_dump_json(by_alias=True, exclude_defaults=True)
    return StoredCase.model_validate_json(text).to_fits(LAYOUT)


def test_a_matrix_is_scaled_along_both_axes():
    reference, candidate = (make_fits(covariance=np.zeros((1, 3, 3))) for _ in range(2))
    candidate.extras["covariance"][0, 1, 2] = 1e-9
    verdicts = compare_fits(BATCH, FULL, candidate, store_and_load(reference), diagnose=False)
    expected = 1e-9 * X.std(axis=0, ddof=1).prod() / Y.var(ddof=1)
    assert verdicts.max_difference[0] == pytest.approx(expected)
    assert "covariance[x1, x2] is 1e-09" in verdicts.causes[0]


def test_paths_of_unequal_length_are_padded_and_differ():
    short, long = (make_fits(path=np.ones((1, length, 2))) for length in (2, 3))
    joined = concatenate_fits([short, Fits.allocate_rows(1, 2, 2), long])
    assert np.isfinite(joined.extras["path"]).sum(axis=(1, 2)).tolist() == [4, 0, 6]
    assert measure_outputs(BATCH, FULL, joined.take(slice(1)), short).agree[0]
    assert measure_outputs(BATCH, FULL, long, short).get_differing_outputs(0) == ["path"]


def test_the_class_axis_is_joined_stored_and_compared():
    declined = Fits.allocate_rows(1, 2, 2, Status.SEPARATION)
    fits = store_and_load(concatenate_fits([declined, make_class_fits()]).take(slice(1, 2)))
    assert COEFFICIENTS.label_values(fits.slopes[0], LAYOUT, fits.classes)["b"] == {
        "x1": 3,
        "x2": 4,
    }
    assert measure_outputs(BATCH, FULL, fits, make_class_fits()).agree[0]
    assert not measure_outputs(BATCH, FULL, fits, replace(fits, classes=("c", "b", "a"))).agree[0]
    fits.slopes[0, 2, 1] += 1e-9
    difference = measure_outputs(BATCH, FULL, fits, make_class_fits()).differences["coefficients"]
    assert difference[0] == pytest.approx(1e-9 * X[:, 1].std() / Y.std(), rel=1e-5)


@pytest.mark.parametrize(
    ("output", "width", "shape"),
    [(COVARIANCE, 9, (3, 3)), (PATH, 6, (3, 2)), (PATH, 5, (5,)), (OUTPUTS["alpha"], 1, ())],
)
def test_flat_rows_get_the_declared_axes(output, width, shape):
    assert output.reshape_rows(np.zeros((4, width)), LAYOUT).shape == (4, *shape)


def test_a_name_suffix_does_not_loosen_the_comparison():
    pair = (make_fits(my_error=np.array([value])) for value in (1e-20, 2e-20))
    assert measure_outputs(BATCH, FULL, *pair).get_differing_outputs(0) == ["my_error"]


@pytest.mark.parametrize(
    "method", ["backward-p:alpha=auto,shrink=global,post_cv=5,validate=3", "relaxed-lasso-cv"]
)
def test_native_outputs_are_declared_with_their_shapes(method):
    (fits,) = get_engine("native").fit(BATCH, [parse_method(method)])
    assert fits.status[0] == Status.OK
    for output, values in fits.iter_outputs():
        assert output.is_declared
        assert output.has_declared_shape(values.shape[1:], LAYOUT)
