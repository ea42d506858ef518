import numpy as np
import pandas as pd
import pytest

from selparity.core.errors import InputError
from selparity.problems.arrays import build_array_problem

X = np.arange(12.0).reshape(6, 2) ** 2
Y = np.array([0.0, 1, 1, 0, 1, 0])


def test_arrays_are_copied_only_if_kernels_cannot_take_them():
    assert build_array_problem(X, Y).design.to_dense() is X
    frozen = X.copy()
    frozen.flags.writeable = False
    for other in (np.asfortranarray(X), X.astype(int), X.tolist(), frozen):
        converted = build_array_problem(other, Y[:, None]).design.to_dense()
        assert converted.flags.carray and converted.dtype == float and (converted == X).all()


def test_incomplete_rows_are_dropped_from_every_array():
    masked = np.ma.masked_equal(X, 4)
    problem = build_array_problem(masked, Y, weights=[1, 2, np.nan, 4, 5, 6], folds=list("abcabd"))
    assert problem.dropped_rows == 2
    assert problem.design.to_dense()[:, 0].tolist() == [0, 36, 64, 100]
    assert problem.weights.tolist() == [1, 4, 5, 6]
    assert problem.folds.tolist() == [1, 1, 2, 3]


def test_responses_of_other_families():
    labels = build_array_problem(X, np.where(Y, "Yes", "no"), family="binomial")
    assert labels.y.tolist() == Y.tolist()
    categories = pd.Series(pd.Categorical(np.where(Y, "a", "b"), ["b", "a"]))
    assert build_array_problem(X, categories, family="binomial").y.tolist() == Y.tolist()
    records = np.rec.fromarrays([Y > 0, X[:, 0]], names="dead,days")
    cox = build_array_problem(X, records, family="cox")
    assert (cox.y.tolist(), cox.response.events.tolist()) == (X[:, 0].tolist(), Y.tolist())
    assert not cox.layout.intercept


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.where(X == 9, np.inf, X)}, "x2 is infinite in row 2"),
        ({"X": X * 1e200}, "too large to square"),
        ({"X": X.astype(complex)}, "array of numbers"),
        ({"X": [["a", "b"]] * 6}, "array of numbers"),
        ({"X": X[:, :0]}, "at least one column"),
        ({"X": X[:1], "y": Y[:1]}, "too few rows"),
        ({"y": Y[:5]}, "6 rows, but y"),
        ({"y": Y + 1, "family": "binomial"}, "runs from 1 to 2"),
        ({"y": Y - 1, "family": "poisson"}, "cannot be negative"),
        ({"family": "cox"}, "a time and a status"),
        ({"family": "binomal"}, "did you mean 'binomial'"),
        ({"weights": -Y - 1}, "cannot be negative"),
        ({"weights": 0 * Y}, "all weights are zero"),
        ({"weights": [1, 2]}, "one value for each"),
        ({"folds": [1] * 6}, "two folds"),
        ({"force": np.array(["x1", "x3"])}, "unknown term to force"),
    ],
)
def test_bad_arrays_name_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        build_array_problem(**{"X": X, "y": Y, **change})
