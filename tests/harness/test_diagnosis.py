"""A few problems for each planted fault; `python -m tests.harness.planted` measures many."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csc_array

import selparity
from selparity.adapters.engine import get_engine
from selparity.api.inputs import make_problem
from selparity.core.causes import Cause
from selparity.core.problem import Batch
from selparity.harness.battery import build_battery
from selparity.harness.compare import compare_fits
from selparity.harness.diagnosis.causes import merge_settings
from selparity.harness.diagnosis.confirmation import check_predictions
from selparity.harness.diagnosis.context import list_contexts
from selparity.harness.diagnosis.gradients import compute_weighted_residuals
from selparity.harness.diagnosis.local_objective import LocalObjective
from selparity.harness.diagnosis.optimality import OptimalityConditions
from selparity.harness.disagreement import Disagreement, EngineResult
from selparity.methods.catalogue import parse_method
from tests.harness.planted import (
    FAITHFUL,
    LISTED,
    UNLISTED,
    PlantedFault,
    generate_problem,
    iter_diagnoses,
    iter_differing_fits,
    list_codes,
    make_engine,
)
from tests.harness.planted_ports import (
    fit_by_gradient_ascent,
    fit_by_proximal_gradient,
    fit_lasso_cv,
    fit_stepwise,
)


# Sorted by port, because each has a subprocess, of which only a few stay alive.
@pytest.mark.parametrize(
    "plant", sorted(FAITHFUL + LISTED + UNLISTED, key=lambda plant: plant.port.__name__), ids=str
)
def test_a_port_gets_the_cause_of_its_planted_fault_and_passes_without_one(plant):
    if plant.fault:
        diagnosis = next(iter_diagnoses(plant, range(1, 200), "native"))
        assert plant.code in list_codes(diagnosis), diagnosis
    else:
        assert list(iter_diagnoses(plant, range(1, 4), "r")) == []


def test_a_rival_that_mispredicts_fresh_problems_is_dropped():
    plant = PlantedFault(fit_stepwise, "backward-p", "z")
    _, batch, fits, reference = next(iter_differing_fits(plant, range(1, 200), "native"))
    spec = parse_method(plant.method)
    stored, called = (
        compare_fits(batch, spec, fits, reference, engines=(engine, None)).diagnoses[0]
        for engine in (None, make_engine(plant))
    )
    assert {"z-for-t", "early-stop"} <= set(list_codes(stored))
    assert str(stored).count("is consistent with an engine that") == len(stored.codes)
    assert str(called).startswith("z-for-t: py:fit_stepwise takes p-values from the normal")
    assert called.codes == (("z-for-t",),)
    assert called.explanations[0][0].parameters == {"rule": "normal"}


def test_a_fault_that_rarely_changes_the_result_gets_its_cause_or_none():
    # The first problem has too few fresh disagreements, and agrees when each fold is one row.
    plant = PlantedFault(fit_lasso_cv, "lasso-cv:rule=min", "shared")
    diagnoses = iter_diagnoses(plant, range(1, 200), "native")
    assert [next(diagnoses).codes for _ in range(2)] == [(("unknown",),), (("other-grid",),)]


def test_a_forward_search_is_not_mistaken_for_another_penalty():
    def fit_forward(X, y):
        return fit_stepwise(X, y, np.arange(X.shape[1]), "forward", "aic", np.ones(len(y)), k=2.0)

    result = selparity.check("r:MASS::UScrime", "y", "backward-aic", engine=fit_forward)
    assert result.comparisons[0].diagnosis.codes[0] == ("search-direction",)
    assert "other-criterion" not in list_codes(result.comparisons[0].diagnosis)
    assert "check it as forward-aic" in result.comparisons[0].cause


def test_a_loose_solver_does_not_hide_the_convention():
    plant = PlantedFault(fit_by_proximal_gradient, "lasso:lambda=0.15", "raw")
    diagnosis = next(iter_diagnoses(plant, range(1, 200), "native"))
    assert diagnosis.codes == (("no-standardisation", "early-stop"),)
    assert "(no-standardisation explains the difference from " in str(diagnosis)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("raw, on the grid", {"no-standardisation", "early-stop"}),
        ("raw", {"no-standardisation", "other-grid", "early-stop"}),
        ("standardised", {"other-grid", "early-stop"}),
        ("scaled slopes", {"unknown"}),
    ],
)
def test_a_loose_solver_does_not_hide_the_causes_of_a_tuned_lambda(fault, expected):
    plant = PlantedFault(fit_by_proximal_gradient, "lasso-cv", fault)
    diagnosis = next(iter_diagnoses(plant, range(1, 200), "native"))
    assert set(diagnosis.codes[0]) == expected, diagnosis
    assert "remainder" in merge_settings(diagnosis.explanations[0]) or expected == {"unknown"}


def test_a_cause_is_rejected_if_the_engine_agrees_with_r_on_every_fresh_problem():
    batch, spec = Batch.from_problem(generate_problem("gaussian", 1)), parse_method("backward-aic")
    native, port = get_engine("native"), make_engine(PlantedFault(fit_stepwise, "backward-aic", ""))
    fits, reference = native.fit(batch, [spec.with_options(direction="backward", k=40.0), spec])
    for engine, expected in ((port, False), (None, None)):
        sides = EngineResult("", engine, fits, 0), EngineResult("", None, reference, 0)
        context = list_contexts(Disagreement(batch, spec, *sides, 1e-8))[0]
        assert check_predictions(context, lambda _: True) is expected


@pytest.mark.parametrize(("fault", "expected"), [("loose", True), ("tiny ridge", False)])
def test_a_nearly_optimal_likelihood_suggests_a_loose_solver_unless_its_error_is_systematic(
    fault, expected
):
    plant = PlantedFault(fit_by_gradient_ascent, "full", fault, kind="binomial")
    diagnosis = next(iter_diagnoses(plant, range(1, 200), "native"))
    assert (diagnosis.code, "tighten its tolerance" in str(diagnosis)) == ("unknown", expected)


@pytest.mark.parametrize("method", ["lasso:lambda=0.15", "enet:lambda=0.1", "ridge:lambda=0.5"])
@pytest.mark.parametrize("seed", range(3))
def test_the_excess_of_the_objective_equals_its_direct_evaluation(method, seed):
    problem, spec = generate_problem("gaussian", seed), parse_method(method)
    X, y, batch = problem.design.to_dense(), problem.y, Batch.from_problem(problem)
    (best,) = get_engine("native").fit(batch, [spec])
    noise = np.random.default_rng(seed).normal(0, 0.1, problem.p)
    moved = replace(best, intercept=best.intercept + 0.1, slopes=best.slopes + noise)
    sides = [EngineResult("", None, fits, 0) for fits in (moved, best)]
    context = list_contexts(Disagreement(batch, spec, *sides, 1e-6))[0]

    def compute_objective(side):
        slopes, alpha = side.slopes * X.std(axis=0) / y.std(), spec["alpha"]
        penalty = np.sum(alpha * np.abs(slopes) + (1 - alpha) * slopes**2 / 2) / y.std()
        loss = np.mean((y - side.intercept - X @ side.slopes) ** 2) / 2 / y.var()
        return loss + spec["lambda"] * penalty

    objective = LocalObjective(OptimalityConditions.from_context(context, {}), sides[0])
    excess = objective.find_optimum({"lambda": spec["lambda"]}).excess
    assert excess == pytest.approx(compute_objective(sides[0]) - compute_objective(sides[1]))
    assert 0 < objective.compute_excess_bound({"lambda": spec["lambda"]}) <= excess


def test_a_sparse_matrix_is_diagnosed_unless_it_is_large(monkeypatch):
    dense, spec = generate_problem("gaussian", 1), parse_method("lasso:lambda=0.1")
    batch = Batch.from_problem(make_problem(csc_array(dense.design.to_dense()), dense.y))
    fits = get_engine("native").fit(batch, [spec.with_options(**{"lambda": 0.2}), spec])
    assert compare_fits(batch, spec, *fits).diagnoses[0].code == "lambda-scale"
    monkeypatch.setattr("selparity.core.design_matrix._MAX_CHEAP_CELLS", 10)
    assert compare_fits(batch, spec, *fits).diagnoses[0].code == "unknown"


def test_an_empty_model_alone_proves_nothing():
    def fit_empty_model(X, y, lambda_):
        return y.mean(), np.zeros(X.shape[1])

    result = selparity.check(
        generate_problem("gaussian", 1), method="lasso:lambda=0.2", engine=fit_empty_model
    )
    assert result.comparisons[0].cause.startswith("unknown: only r selects ")


def test_the_port_is_diagnosed_on_either_side():
    def fit_doubled_lambda(X, y, lambda_):
        return fit_by_proximal_gradient(X, y, 2 * lambda_)

    result = selparity.check(
        generate_problem("gaussian", 1), method="lasso:lambda=0.1", against=fit_doubled_lambda
    )
    assert "py:fit_doubled_lambda penalises with lambda times 2;" in result.comparisons[0].cause


def test_glmnet_at_its_own_threshold_is_recognised_in_a_users_r_function(tmp_path):
    code = "fit <- function(x, y, lambda) glmnet::glmnet(x, y, lambda = lambda)"
    (tmp_path / "port.R").write_text(code)
    engine = f"rfile:{tmp_path}/port.R:fit"
    result = selparity.check(build_battery()[1], method="lasso:lambda=0.01", engine=engine)
    assert list_codes(result.comparisons[0].diagnosis) == ["early-stop"]


@pytest.mark.parametrize(
    "name", ["weighted", "logistic-grouped", "poisson-offset", "cox-tied-times", "cox-strata"]
)
def test_the_gradient_vanishes_at_rs_estimate(name):
    (problem,) = (each for each in build_battery() if each.name == name)
    (fits,) = get_engine("r").fit(Batch.from_problem(problem), [parse_method("full")])
    at_estimate, elsewhere = (
        compute_weighted_residuals(problem, fits.intercept[0], fits.slopes[0] * factor)
        @ problem.design.to_dense()
        for factor in (1, 1.01)
    )
    assert np.abs(at_estimate).max() < 1e-10 < 1e-4 < np.abs(elsewhere).max()


def find_halved_slopes(context):
    is_halved = np.allclose(2 * context.candidate.slopes, context.native.slopes)
    return [(Cause("halved-slopes", "halves the slopes", "double them"),)] * is_halved


@pytest.mark.parametrize(
    ("diagnosers", "expected"),
    [((), "unknown"), ((f"{__name__}:find_halved_slopes",), "halved-slopes")],
)
def test_the_diagnosers_come_from_the_method_definition(diagnosers, expected):
    batch, spec = Batch.from_problem(generate_problem("gaussian", 1)), parse_method("full")
    (reference,) = get_engine("native").fit(batch, [spec])
    spec = replace(spec, method=replace(spec.method, diagnosers=diagnosers))
    verdicts = compare_fits(batch, spec, replace(reference, slopes=reference.slopes / 2), reference)
    assert verdicts.diagnoses[0].codes == ((expected,),)
