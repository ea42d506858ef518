from dataclasses import replace

import numpy as np
import pytest

import selparity
from selparity.adapters.engine import get_engine
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.family import get_family
from selparity.core.fits import Note, Status
from selparity.core.problem import Batch, Layout, Problem
from selparity.core.response import Response
from selparity.methods.catalogue import parse_method
from selparity.methods.resampling.folds import assign_folds

ROW_COUNT = 100


def make_problem(family="gaussian", weighted=False):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(ROW_COUNT, 3))
    y = X[:, 0] + rng.normal(size=ROW_COUNT) * 2
    y = y if family == "gaussian" else (y > 0).astype(float)
    weights = rng.uniform(0.5, 2, ROW_COUNT) if weighted else None
    return Problem(
        design=DenseMatrix(X),
        response=Response(y),
        family=get_family(family),
        weights=weights,
        layout=Layout.from_columns("abc"),
    )


def make_resamples(problem, count=3):
    rows = np.random.default_rng(4).integers(problem.n, size=(count, problem.n))
    return Batch.from_rows(problem, rows, np.arange(count) + 7)


def fit_batch(batch, method, engine="native"):
    return get_engine(engine).fit(batch, [parse_method(method)])[0]


def test_bootstrap_of_noise_selects_under_one_term():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(100, 50)), rng.normal(size=100)
    bootstrap = selparity.fit(X, y, "lasso-cv", bootstrap=200).bootstrap
    assert bootstrap.fitted.all()
    assert bootstrap.selected.sum(axis=1).mean() < 1


def test_folds_of_a_resample_follow_the_documented_r_code(run_r):
    batch = make_resamples(make_problem())
    code = """set.seed(seed); g <- match(rows, unique(rows))
    as.numeric(c(sample(rep_len(1:5, max(g)))[g], g))"""
    for index, seed in enumerate(batch.seeds.tolist()):
        expected = run_r(code, rows=batch.rows[index] * 1.0, seed=seed)
        # Ports and library engines get one problem at a time.
        single = Batch.from_problem(batch.get_problem(index), seed)
        for source, row in ((batch, index), (single, 0)):
            actual = np.r_[assign_folds(source, 5)[row], assign_folds(source, "loo")[row]]
            np.testing.assert_array_equal(actual, expected)


SHARED_METHODS = [
    "full:shrink=parameterwise,post_cv=loo",
    "full:shrink=global,shrink_folds=4,post_cv=5",
    "forward-cv",
    "forward-cv:folds=loo",
    "forward-cv:validate=4",
    "full:validate=loo",
    "lasso:lambda=0.05,validate=3",
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("family", "method"),
    [("gaussian", method) for method in [*SHARED_METHODS, "lasso-loo"]]
    + [("binomial", method) for method in SHARED_METHODS],
)
def test_copies_act_as_one_row_with_their_total_weight(family, method, weighted):
    problem = make_problem(family, weighted)
    batch = make_resamples(problem)
    actual = fit_batch(batch, method)
    assert (actual.status == Status.OK).all()
    for index, rows in enumerate(batch.rows):
        distinct = np.array(list(dict.fromkeys(rows)))
        weights = np.bincount(rows)[distinct] * (problem.weights[distinct] if weighted else 1.0)
        merged = replace(
            problem,
            design=DenseMatrix(problem.design.to_dense()[distinct]),
            response=Response(problem.y[distinct]),
            weights=weights,
        )
        expected = fit_batch(Batch.from_problem(merged, int(batch.seeds[index])), method)
        np.testing.assert_allclose(actual.slopes[index], expected.slopes[0], rtol=1e-7)
        for name in {"prediction_error", "post_cv_error", "cv_error"} & expected.extras.keys():
            assert actual.extras[name][index] == pytest.approx(expected.extras[name][0], rel=1e-7)


@pytest.mark.parametrize(
    "method", ["lasso-cv:folds=9", "forward-cv:folds=9", "full:post_cv=9", "full:validate=9"]
)
def test_more_folds_than_distinct_rows_are_declined(method):
    rows = np.array([np.arange(ROW_COUNT) % 8, np.arange(ROW_COUNT)])
    fits = fit_batch(Batch.from_rows(make_problem(), rows, np.array([1, 1])), method)
    assert fits.status.tolist() == [Status.TOO_FEW_ROWS, Status.OK]


def test_validate_uses_a_column_of_folds():
    problem, folds = make_problem(), np.arange(ROW_COUNT) // 12 * 10
    design, residuals = np.column_stack([np.ones(ROW_COUNT), problem.design.to_dense()]), []
    for held_out in folds == np.unique(folds)[:, None]:
        coefficients = np.linalg.lstsq(design[~held_out], problem.y[~held_out])[0]
        residuals += list(problem.y[held_out] - design[held_out] @ coefficients)
    result = selparity.fit(
        problem.design.to_dense(), problem.y, "full", folds=folds, validate="folds"
    )
    assert result.prediction_error == pytest.approx(np.mean(np.square(residuals)), rel=1e-11)


@pytest.mark.parametrize(
    ("method", "has_column", "message"),
    [
        ("full:validate=5", True, "column of folds has no effect"),
        ("lasso-cv:folds=loo", True, "column of folds has no effect"),
        ("lasso-cv:folds=5", True, "folds=5 has no effect"),
        ("full:validate=folds", False, "requires a column of folds"),
        ("both-p:alpha=0.1,alpha_in=0.1,alpha_out=0.2", False, "alpha has no effect"),
    ],
)
def test_options_without_an_effect_are_refused(method, has_column, message):
    problem, folds = make_problem(), np.arange(ROW_COUNT) % 4 if has_column else None
    with pytest.raises(InputError, match=message):
        selparity.fit(problem.design.to_dense(), problem.y, method, folds=folds)


@pytest.mark.parametrize("method", ["forward-p:alpha=1", "forward-aic:k=0"])
@pytest.mark.parametrize("column_count", [5, 20])
def test_a_search_notes_that_no_degrees_of_freedom_remain(method, column_count):
    rng = np.random.default_rng(0)
    result = selparity.fit(rng.normal(size=(10, column_count)), rng.normal(size=10), method)
    assert bool(result.fits.notes[0] & Note.NO_RESIDUAL_DF) == (column_count > 10)


@pytest.mark.parametrize("method", ["forward-aic:k=0", "backward-p:alpha=0", "both-bic:k=50"])
def test_a_search_resumes_from_given_terms(method):
    batch, spec, engine = (
        Batch.from_problem(make_problem()),
        parse_method(method),
        get_engine("native"),
    )
    (whole,) = engine.fit(batch, [spec])
    assert whole.steps.count[0] == 3
    is_first = np.arange(3) == whole.steps.term[0, 0]
    start_terms = np.flatnonzero(is_first if whole.steps.action[0, 0] > 0 else ~is_first) + 1
    (resumed,) = engine.fit(batch, [spec.with_options(start_terms=tuple(start_terms))])
    assert resumed.steps.term[0, : resumed.steps.count[0]].tolist() == [*whole.steps.term[0, 1:3]]


@pytest.mark.parametrize(
    "method",
    [
        "lasso-cv:folds=4",
        "lasso-loo",
        "forward-cv:validate=3",
        "full:shrink=global,post_cv=4",
        "backward-p:alpha=auto,alpha_folds=3,levels=0.01/0.5",
    ],
)
def test_resamples_agree_with_r(method):
    batch = make_resamples(make_problem(weighted=True), count=2)
    actual, expected = fit_batch(batch, method), fit_batch(batch, method, "r")
    assert [*actual.status, *expected.status] == [Status.OK] * 4
    np.testing.assert_allclose(actual.slopes, expected.slopes, atol=1e-6)
    for name in actual.extras.keys() & expected.extras.keys():
        np.testing.assert_allclose(actual.extras[name], expected.extras[name], rtol=1e-6)
