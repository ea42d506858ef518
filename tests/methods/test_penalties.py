"""The `Penalty` interface, its generic path solver, and a penalty from another package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from selparity.core.design_matrix import DenseMatrix
from selparity.core.family import get_family
from selparity.core.fits import Status
from selparity.core.problem import Layout, Problem
from selparity.methods.penalised.paths import DEFAULT_SETTINGS, FitRefusedError, PathSettings
from selparity.methods.penalised.proximal_paths import ProximalSolver
from selparity.methods.penalties.elastic_net import ElasticNet, Lasso

ROW_COUNT = 60
FACTORS = np.array([0, 1, 0.5, np.inf, 2, 1])
CHECK_SCRIPT = """
import json, sys
import numpy as np
import selparity

rng = np.random.default_rng(5)
X = rng.normal(size=(80, 4)) * [1, 10, 0.1, 1] + 3
predictor = 1.5 * (X[:, 0] - 3) - 0.04 * (X[:, 1] - 3)
responses = {
    "gaussian": predictor + rng.normal(size=80),
    "binomial": 1.0 * (predictor + rng.logistic(size=80) > 0),
}
methods = ["berhu:lambda=0.05,delta=0.3,penalty_factor=1/0/inf/2", "berhu-cv:folds=3,rule=min"]
print(json.dumps([
    each["verdict"]
    for family in sys.argv[1:]
    for each in selparity.check(
        X, responses[family], methods, family=family, weights=rng.uniform(1, 2, 80)
    ).to_dict()["comparisons"]
]))
"""


def draw_problem(family_name, has_intercept=True):
    rng = np.random.default_rng(11)
    X = rng.normal(size=(ROW_COUNT, len(FACTORS))) * [1, 1, 20, 1, 0.1, 0] + 0.5
    predictor = 0.6 * X[:, 0] - 0.8 * X[:, 1]
    values = {
        "gaussian": 100 + predictor + rng.normal(size=ROW_COUNT),
        "binomial": 1.0 * (predictor + rng.logistic(size=ROW_COUNT) > 0),
        "poisson": 1.0 * rng.poisson(np.exp(2 + predictor)),
        "cox": np.column_stack(
            [np.ceil(5 * rng.exponential(np.exp(-predictor))), rng.random(ROW_COUNT) < 0.8]
        ),
    }[family_name]
    family = get_family(family_name)
    return Problem(
        design=DenseMatrix(X),
        response=family.build_response(values, "y"),
        layout=Layout.from_columns("abcdef", intercept=has_intercept and family.has_intercept),
        family=family,
        weights=rng.choice([0, 1, 1, 2.5], ROW_COUNT),
        offset=rng.normal(size=ROW_COUNT) / 5,
    )


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize(
    ("family_name", "alpha"), [("gaussian", 1), ("binomial", 0.4), ("poisson", 1), ("cox", 0.7)]
)
def test_generic_solver_equals_the_elastic_net_solver(family_name, alpha, has_intercept):
    problem, folds = draw_problem(family_name, has_intercept), np.arange(ROW_COUNT) % 4 + 1
    penalty = ElasticNet(problem.layout, FACTORS, {"alpha": alpha})
    generic_solver = ProximalSolver(problem, folds, DEFAULT_SETTINGS)
    # The elastic-net solver of a likelihood uses a looser tolerance within a fold.
    for fold, tolerance in [(0, 1e-8), (2, 1e-6)]:
        generic = generic_solver.get_training_set(fold)
        specialised = penalty.make_solver(problem, folds).get_training_set(fold)
        lambda_max = penalty.compute_lambda_max(generic.compute_null_gradient(FACTORS))
        lambdas = lambda_max * np.array([2, 0.5, 0.1, 0.001])

        actual = generic.solve_path(penalty, lambdas)

        expected = penalty.solve_path(specialised, lambdas)
        assert lambda_max == pytest.approx(specialised.compute_lambda_max(FACTORS), rel=tolerance)
        np.testing.assert_array_equal(actual.slopes != 0, expected.slopes != 0)
        np.testing.assert_allclose(actual.slopes, expected.slopes, rtol=tolerance)
        np.testing.assert_allclose(actual.intercepts, expected.intercepts, rtol=tolerance)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_generic_solver_is_equivariant_in_the_unit_of_the_response(unit):
    problem = draw_problem("gaussian")
    paths = []
    for scale in (1.0, unit):
        response = problem.family.build_response(problem.y * scale, "y")
        scaled = Problem(design=problem.design, response=response, layout=problem.layout)
        training = ProximalSolver(scaled, None, DEFAULT_SETTINGS).get_training_set(0)
        path = training.solve_path(Lasso(problem.layout, FACTORS), np.array([0.05 * scale]))
        paths.append(path.slopes / scale)
    np.testing.assert_allclose(*paths, rtol=1e-8)


def test_generic_solver_refuses_an_infinite_estimate():
    X, family = np.arange(8.0).reshape(-1, 1), get_family("binomial")
    problem = Problem(
        design=DenseMatrix(X),
        response=family.build_response(1.0 * (X[:, 0] > 3), "y"),
        layout=Layout.from_columns("a"),
        family=family,
    )
    training = ProximalSolver(problem, None, DEFAULT_SETTINGS).get_training_set(0)
    with pytest.raises(FitRefusedError) as error:
        training.solve_path(Lasso(problem.layout, np.ones(1)), np.zeros(1))
    assert error.value.status == Status.SEPARATION


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_proximal_step_minimises_its_objective(alpha):
    rng = np.random.default_rng(2)
    penalty = ElasticNet(Layout.from_columns("abcdef"), FACTORS, {"alpha": alpha})
    target = rng.normal(size=len(FACTORS))

    def compute_objective(slopes):
        return ((slopes - target) ** 2).sum() / 2 + 0.5 * penalty.compute_value(slopes, 0.8)

    solution = penalty.apply_proximal_step(target, 0.8, 0.5)

    changes = np.vstack([np.eye(len(FACTORS)), -np.eye(len(FACTORS))]) * 1e-4
    assert min(map(compute_objective, solution + changes)) > compute_objective(solution)
    gradient = (target - solution) / 0.5
    assert penalty.compute_optimality_residual(solution, gradient, 0.8).max() < 1e-14
    assert penalty.compute_optimality_residual(solution, gradient, 0.4).max() > 0.01


def test_settings_define_the_grid():
    grid = PathSettings(lambda_count=3, lambda_min_ratio=0.25).build_grid(8.0, 10, 2)
    np.testing.assert_allclose(grid, [8, 4, 2])


@pytest.fixture
def plugin_directory(tmp_path):
    """Install the penalty as one module, its R reference and one entry point."""
    shutil.copytree(Path(__file__).with_name("outside_penalty"), tmp_path, dirs_exist_ok=True)
    metadata = tmp_path / "berhu-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.4\nName: berhu\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[selparity.penalties]\nberhu = berhu:Berhu\n")
    return tmp_path


def run_checks(plugin_directory, *families):
    search_path = [str(plugin_directory), *filter(None, [os.environ.get("PYTHONPATH")])]
    process = subprocess.run(
        [sys.executable, "-c", CHECK_SCRIPT, *families],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_outside_penalty_agrees_with_its_r_reference(plugin_directory):
    assert run_checks(plugin_directory, "gaussian", "binomial") == ["agree"] * 4


@pytest.mark.extended
def test_outside_penalty_with_a_wrong_parameter_differs(plugin_directory):
    module = plugin_directory / "berhu.py"
    module.write_text(module.read_text().replace('["delta"]', '["delta"] * 2'))
    assert run_checks(plugin_directory, "gaussian") == ["differ"] * 2
