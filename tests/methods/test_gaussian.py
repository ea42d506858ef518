"""The updating kernels against their definitions, written here as plain refits."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import selparity
from selparity.adapters.engine import get_engine
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Note, Status
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.methods.catalogue import parse_method
from selparity.rng.stream import draw_folds

seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def fit_native(batch, *methods):
    return get_engine("native").fit(batch, list(map(parse_method, methods)))


def draw_batch(seed, size=1, n=30):
    """Terms a, b, a three-column g and a:b, with a copy of b that the search can take instead."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, n, 7)) + 2
    X[..., 5] = X[..., 1] if seed % 2 else X[..., 5]
    X[..., 6] = X[..., 0] * X[..., 1]
    layout = replace(
        Layout.from_columns(["a", "b", "g", "c", "a:b"]),
        names=("a", "b", "g1", "g2", "g3", "c", "a:b"),
        starts=np.array([0, 1, 2, 5, 6, 7]),
        degrees=np.array([1, 1, 1, 1, 2]),
        margins=np.array([[0, 4], [1, 4]]),
    )
    y = X @ (rng.normal(size=7) * rng.integers(0, 2, 7) * 0.4) + rng.normal(size=(size, n))
    weights = rng.uniform(0.5, 2, size=(size, n))
    return Batch(
        design=DenseMatrix(X),
        response=Response(y),
        weights=weights,
        layout=layout,
        seeds=np.arange(size) + seed,
    )


def fit_least_squares(batch, columns, rows=slice(None)):
    """Return all rows' residuals, the coefficients and the rank."""
    design = np.column_stack([np.ones(batch.n), batch.design.to_dense()[0][:, columns]])
    root = np.sqrt(batch.weights[0, rows])
    coefficients, _, rank, _ = np.linalg.lstsq(
        design[rows] * root[:, None], batch.y[0, rows] * root
    )
    return batch.y[0] - design @ coefficients, coefficients, rank


def compute_aic(batch, selected):
    residuals, _, rank = fit_least_squares(batch, selected[batch.layout.term_of_column])
    return batch.n * np.log(batch.weights[0] @ residuals**2 / batch.n) + 2 * rank


def compute_held_out_error(batch, selected):
    folds, columns = draw_folds(batch.seeds, batch.n, 5)[0], selected[batch.layout.term_of_column]
    errors = sum(
        fit_least_squares(batch, columns, folds != k)[0] * (folds == k) for k in range(1, 6)
    )
    return np.average(errors**2, weights=batch.weights[0])


def iter_hierarchical_subsets(layout):
    for flags in product([False, True], repeat=len(layout.terms)):
        if all(flags[lower] or not flags[higher] for lower, higher in layout.margins):
            yield np.array(flags)


@seeded
@given(
    st.integers(0, 10**6),
    st.sampled_from(["both-aic", "both-aic:start=empty", "forward-cv", "backward-cv"]),
)
def test_each_step_has_the_criterion_of_a_refit(seed, method):
    batch = draw_batch(seed)
    (fits,) = fit_native(batch, method)
    steps, criterion = fits.steps, compute_aic if "aic" in method else compute_held_out_error
    selected = np.full(5, method in ("both-aic", "backward-cv"))
    for step in range(steps.count[0]):
        selected[steps.term[0, step]] = steps.action[0, step] > 0
        assert_allclose(steps.criterion[0, step], criterion(batch, selected), rtol=1e-10)
    assert_array_equal(selected, fits.selected[0])
    assert_allclose(steps.stop_criterion[0], criterion(batch, selected), rtol=1e-10)
    if "aic" in method:
        neighbours = [
            other
            for other in iter_hierarchical_subsets(batch.layout)
            if (other != selected).sum() == 1
        ]
        assert (
            min(compute_aic(batch, other) for other in neighbours)
            > compute_aic(batch, selected) - 1e-9
        )


@seeded
@given(st.integers(0, 10**6))
def test_best_subset_is_the_best_of_an_enumeration(seed):
    batch = draw_batch(seed)
    (fits,) = fit_native(batch, "best-subset:criterion=aic")
    best, second, *_ = sorted(
        compute_aic(batch, selected) for selected in iter_hierarchical_subsets(batch.layout)
    )
    assert_allclose(compute_aic(batch, fits.selected[0]), best, rtol=1e-10)
    assert_allclose(fits.steps.stop_margin[0], second - best, atol=1e-9)


@pytest.mark.parametrize("folds", ["loo", 4])
@pytest.mark.parametrize("has_isolated_row", [False, True], ids=["plain", "leverage-1"])
def test_shrinkage_factors_come_from_literal_refits(folds, has_isolated_row):
    batch = draw_batch(2)
    if has_isolated_row:
        batch.design.to_dense()[0, :, 3] = np.arange(batch.n) == 5
    X, y, w = batch.design.to_dense()[0], batch.y[0], batch.weights[0]
    row_folds = np.arange(batch.n) if folds == "loo" else draw_folds(batch.seeds, batch.n, folds)[0]
    r, z = np.empty_like(y), np.empty_like(X)
    for fold in set(row_folds):
        is_training = row_folds != fold
        slopes = fit_least_squares(batch, slice(None), is_training)[1][1:]
        r[~is_training] = y[~is_training] - np.average(y[is_training], weights=w[is_training])
        z[~is_training] = (X[~is_training] - np.average(X[is_training], 0, w[is_training])) * slopes
    groups = {"global": [0] * 7, "parameterwise": range(7), "joint": [0, 1, 2, 2, 2, 3, 4]}
    for kind, group in groups.items():
        (fits,) = fit_native(batch, f"full:shrink={kind},shrink_folds={folds},post_cv={folds}")
        members = np.eye(max(group) + 1)[list(group)]
        factors = members @ np.linalg.lstsq(z @ members * w[:, None] ** 0.5, r * w**0.5)[0]
        assert_allclose(fits.shrinkage[0], factors, rtol=1e-9)
        assert_allclose(fits.intercept, np.average(y - X @ fits.slopes[0], weights=w))
        assert_allclose(fits.extras["post_cv_error"], np.average((r - z.sum(1)) ** 2, weights=w))


def test_validation_repeats_the_whole_procedure_in_every_fold():
    batch, method = draw_batch(4), "backward-p:shrink=global"
    problem, errors = batch.get_problem(0), []
    for row in range(batch.n):
        training_rows = np.delete(np.arange(batch.n), row)[None]
        (fits,) = fit_native(Batch.from_rows(problem, training_rows, batch.seeds), method)
        errors.append(
            problem.y[row] - fits.intercept[0] - problem.design.to_dense()[row] @ fits.slopes[0]
        )
    (fits,) = fit_native(batch, f"{method},validate=loo")
    expected = np.average(np.square(errors), weights=problem.weights)
    assert_allclose(fits.extras["prediction_error"], expected, rtol=1e-12)


def test_a_result_does_not_depend_on_its_batch_or_on_other_methods():
    batch = draw_batch(6, size=5)
    methods = ["backward-p", "backward-p:shrink=parameterwise", "forward-cv", "best-subset"]
    methods += ["forward-p:alpha=auto,alpha_folds=3", "full:shrink=global,shrink_folds=3"]
    for method, together in zip(methods, fit_native(batch, *methods), strict=True):
        (alone,) = fit_native(batch.take(slice(3, 4)), method)
        assert_array_equal(alone.slopes[0], together.slopes[3])
        assert_array_equal(alone.intercept[0], together.intercept[3])


def test_a_stepwise_search_can_take_more_steps_than_there_are_terms():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 2))
    X = np.column_stack([X, X.sum(axis=1) + 0.7 * rng.normal(size=200)])
    result = selparity.fit(
        X, X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=200), "both-bic:start=empty"
    )
    assert [(step["action"], step["term"]) for step in result.to_dict()["steps"]][::3] == [
        ("add", "x3"),
        ("drop", "x3"),
    ]


def test_wide_noise_ends_forward_in_an_exact_fit_and_is_refused_backward():
    rng = np.random.default_rng(1)
    layout = Layout.from_columns([f"x{j}" for j in range(20)])
    X, y = rng.normal(size=(1, 10, 20)), rng.normal(size=(1, 10))
    batch = Batch(design=DenseMatrix(X), response=Response(y), layout=layout, seeds=np.array([1]))
    forward, *others = fit_native(batch, "forward-aic", "backward-aic", "best-subset")
    assert (forward.selected.sum(), forward.notes[0]) == (
        9,
        Note.ENDED_IN_EXACT_FIT | Note.NO_RESIDUAL_DF,
    )
    assert [fits.status[0] for fits in others] == [Status.TOO_FEW_ROWS] * 2


def test_best_subset_refuses_more_terms_than_it_can_search():
    rng = np.random.default_rng(1)
    with pytest.raises(selparity.InputError, match="at most 100 terms, not 101"):
        selparity.fit(rng.normal(size=(199, 101)), rng.normal(size=199), "best-subset")
