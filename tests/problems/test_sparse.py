"""Sparse predictors, from the input to R."""

import numpy as np
import pytest
from scipy import sparse

import selparity
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.problem import Batch
from selparity.problems.arrays import build_array_problem
from tests.methods.test_sparse_paths import FAMILIES, draw_arrays

FORMATS = [
    f"{name}_{kind}"
    for name in ("bsr", "coo", "csc", "csr", "dok", "lil")
    for kind in ("array", "matrix")
]


def draw_huge_arrays():
    """A dense copy would take 48 GB."""
    rng = np.random.default_rng(3)
    X = sparse.random_array((200_000, 30_000), density=2e-5, rng=rng, format="csr")
    X = sparse.hstack([sparse.random_array((200_000, 1), density=0.1, rng=rng), X], "csr")
    return X, 3 * X[:, [0]].toarray()[:, 0] + rng.normal(size=200_000)


@pytest.mark.parametrize("class_name", FORMATS)
def test_every_format_gives_the_same_design(class_name):
    X, y = draw_arrays("gaussian", 20, 9, 0)

    design = build_array_problem(getattr(sparse, class_name)(X), y).design

    assert design.is_sparse
    np.testing.assert_array_equal(design.to_dense(), X)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.float64])
def test_duplicate_unsorted_and_zero_entries_are_read_without_changing_the_input(dtype):
    parts = np.array([1, 0, 1, 1, 1], dtype), np.array([2, 1, 0, 2, 1]), np.array([0, 4, 5])
    X = sparse.csc_array(tuple(part.copy() for part in parts), (3, 2))

    values = build_array_problem(X, [1, 2, 4]).design.get_values()

    np.testing.assert_array_equal(values.toarray(), X.toarray())
    assert values.nnz == 3
    np.testing.assert_array_equal(X.indices, parts[1])


def test_operations_equal_the_dense_ones_for_problems_and_batches():
    rng, (X, y) = np.random.default_rng(0), draw_arrays("gaussian", 30, 9, 0)
    X[0, 3] = 0  # constant only on the rows of positive weight
    problem, rows = (
        build_array_problem(sparse.csr_array(X), y).design,
        rng.integers(30, size=(4, 30)),
    )
    for index in (slice(None), rows[0], rows[0] > 9, None, rows):
        actual, expected = problem.take(index), DenseMatrix(X).take(index)
        weights = rng.random(expected.shape[:-1])
        weights[..., 0] = 0
        slopes = rng.normal(size=(2, *expected.shape[:-2], 9))
        for name, argument in [
            ("multiply", slopes),
            ("multiply_transposed", weights),
            ("compute_moments", weights),
        ]:
            results = (getattr(design, name)(argument) for design in (actual, expected))
            np.testing.assert_allclose(*results, rtol=1e-11)
        for name, argument in [("take", slice(0, 2)), ("take_columns", np.array([4, 0]))]:
            results = (getattr(design, name)(argument) for design in (actual, expected))
            np.testing.assert_array_equal(*(result.to_dense() for result in results))


def test_resamples_stay_sparse_and_equal_the_dense_ones():
    X, y = draw_arrays("gaussian", 60, 10, 1)
    problem = build_array_problem(sparse.csr_array(X), y)
    (batch,) = Batch.iter_resamples(problem, np.tile(np.arange(60) // 2, (2, 1)), 1)
    assert batch.get_problem(1).design.is_sparse

    actual, expected = (
        selparity.fit(data, y, "lasso:lambda=0.1", bootstrap=5).bootstrap.to_frame()
        for data in (sparse.csr_array(X), X)
    )

    np.testing.assert_allclose(actual, expected, rtol=1e-7)


def test_missing_values_drop_rows_and_predict_nan():
    X, y = draw_arrays("gaussian", 40, 9, 0)
    X[[3, 5], [0, 7]], y[9] = np.nan, np.nan

    actual, expected = (selparity.fit(x, y, "ridge:lambda=0.1") for x in (sparse.csr_array(X), X))

    assert actual.problem.missing_counts == expected.problem.missing_counts
    assert actual.problem.dropped_rows == 3
    np.testing.assert_allclose(actual.predict(sparse.csr_array(X)), expected.predict(X), rtol=1e-9)


@pytest.mark.parametrize(
    ("value", "message"), [(np.inf, "x2 is infinite in row 4"), (1j, "it holds complex128")]
)
def test_invalid_entries_are_refused(value, message):
    X = sparse.coo_array(([1.0, value], ([0, 3], [0, 1])), (5, 2))

    with pytest.raises(InputError, match=message):
        build_array_problem(X, np.arange(5))


def test_matrix_too_large_to_densify_is_fitted_or_refused():
    X, y = draw_huge_arrays()

    result = selparity.fit(X, y, "lasso:lambda=0.05")

    assert result.selected == ["x1"]
    assert result.predict(X).shape == y.shape
    with pytest.raises(InputError, match=r"dense copy of 200,000 rows by 30,001 columns \(48"):
        selparity.fit(X, y, "forward-aic")


def test_check_never_densifies():
    result = selparity.check(*draw_huge_arrays(), ["lasso:lambda=0.05"])

    assert [each["verdict"] for each in result.to_dict()["comparisons"]] == ["agree"]


@pytest.mark.parametrize("family", FAMILIES)
def test_check_agrees_with_r(family):
    X, y = draw_arrays(family, 120, 10, 4, density=0.4)
    X[:, 4] -= 1e4
    X[7, 1] = np.nan
    methods = ["lasso-cv:folds=3,nlambda=8", "enet:lambda=0.05,validate=3", "backward-bic"]
    if family == "gaussian":
        methods += ["adaptive-lasso-cv:folds=3", "relaxed-lasso-cv:folds=3"]

    result = selparity.check(
        sparse.csr_array(X), y, methods, family=family, weights=np.arange(120) % 3 + 1
    )

    verdicts = [each["verdict"] for each in result.to_dict()["comparisons"]]
    assert verdicts == ["agree"] * len(methods)


@pytest.mark.parametrize(
    ("family", "formula", "data", "method"),
    [
        ("poisson", "Days ~ .^2", "MASS::quine", "lasso-cv:folds=3"),
        ("binomial", "class == 'benign' ~ .", "lapply(MASS::biopsy[-1], factor)", "ridge-cv"),
        ("cox", "Surv(time, status) ~ factor(inst) + sex", "survival::lung", "lasso:lambda=0.02"),
    ],
    ids=["quine", "biopsy", "lung"],
)
def test_check_agrees_on_real_indicator_columns(run_r, family, formula, data, method):
    arrays = run_r(
        f"""Surv <- survival::Surv
        frame <- model.frame({formula}, {data})
        list(x = model.matrix(terms(frame), frame)[, -1], y = 1 * unclass(frame[[1]]))"""
    )

    result = selparity.check(sparse.csc_array(arrays["x"]), arrays["y"], [method], family=family)

    assert [each["verdict"] for each in result.to_dict()["comparisons"]] == ["agree"]


def test_baseline_stores_only_the_non_zeros(tmp_path):
    X = sparse.random_array((2000, 500), density=0.002, format="csr", rng=np.random.default_rng(0))
    path = tmp_path / "baseline.json"

    selparity.record(path, X, X @ np.arange(500.0), "ridge:lambda=1", engine="native")

    assert path.stat().st_size < 500_000  # the cells would take 4 MB
    assert selparity.diff(path).passed
