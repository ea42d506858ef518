import hashlib
import re

import numpy as np
import pytest

import selparity
from scripts.mutation import ports
from scripts.mutation.harness import KINDS, NATIVE, PortEngine, is_failing, list_methods
from scripts.mutation.mutants import MUTANTS
from selparity import InputError
from selparity.harness.battery import build_battery
from selparity.harness.battery.generator import ProblemKey, draw_problem, list_layouts
from selparity.harness.battery.plan import plan_cases
from selparity.harness.battery.variants import list_open_options, list_variants
from selparity.methods.catalogue import parse_method

FIXED = build_battery("gaussian")

PORT = """
from scripts.mutation import ports

def forward(X, y):
    return ports.fit_stepwise_ic(X, y, "forward", "empty", 2)

def backward(X, y):
    return ports.fit_stepwise_ic(X, y, "backward", "full", 2)

def lasso(X, y, lambda_):
    return ports.fit_elastic_net(X, y, lambda_, 1)

def lasso_at_constant(X, y, lambda_):
    return ports.fit_elastic_net(X, y, 0.1, 1)
"""


@pytest.fixture
def port_file(tmp_path):
    (tmp_path / "port.py").write_text(PORT)
    return tmp_path / "port.py"


def list_variant_texts(kind, method, minimal=False):
    spec = parse_method(method)
    options = list_open_options(spec, [PortEngine(kind, minimal=minimal), NATIVE])
    return [each.spec.text.partition(":")[2] for each in list_variants(spec, options)]


@pytest.mark.parametrize(
    ("method", "faithful", "mutant"),
    [
        ("backward-aic", "backward", "forward"),
        ("both-aic", None, "backward"),
        ("lasso:lambda=0.1", "lasso", "lasso_at_constant"),
    ],
)
def test_another_algorithm_fails_against_r(port_file, method, faithful, mutant):
    assert not selparity.check(method=method, engine=f"py:{port_file}:{mutant}").passed
    if faithful:
        result = selparity.check(method=method, engine=f"py:{port_file}:{faithful}")
        assert result.passed, result


@pytest.mark.parametrize(
    ("method", "mutant_name"),
    [
        ("full", "first_20_columns"),
        ("forward-bic", "k_slightly_larger"),
        ("both-p", "alpha_out_ignored"),
        ("forward-p", "margins_not_required"),
        ("lasso-cp", "no_drops"),
        ("enet", "alpha_ignored"),
    ],
)
def test_the_port_passes_and_its_mutant_fails(method, mutant_name):
    ((kind, spec),) = (pair for pair in list_methods() if pair[1].method.name == method)
    (mutant,) = (m for m in MUTANTS if m.name == mutant_name and m.applies_to(kind, spec))
    port, engine = PortEngine(kind), PortEngine(kind, mutant)
    cases = plan_cases(spec, [port], FIXED)
    assert [problem.name for problem, each in cases if is_failing(port, problem, each)] == []
    assert any(is_failing(engine, *case) for case in cases)


def test_each_kind_has_25_mutants():
    for kind in KINDS:
        pairs = list_methods([kind])
        assert sum(any(mutant.applies_to(*pair) for pair in pairs) for mutant in MUTANTS) >= 25


def test_only_open_options_with_a_parameter_are_varied():
    assert list_variant_texts("enet", "enet:lambda=0.2,alpha=0.3") == [
        "lambda=1,alpha=0.3",
        "lambda=0.04,alpha=0.3",
        "lambda=6,alpha=0.3",
        "lambda=0.006,alpha=0.3",
    ]
    assert list_variant_texts("enet-cv", "lasso-cv:folds=5") == ["folds=5,rule=min"]
    assert list_variant_texts("enet-cv", "lasso-cv:folds=5", minimal=True) == []
    assert list_variant_texts("stepwise-ic", "both-aic")[-2:] == [
        "start=empty",
        "k=3.5,start=empty",
    ]


def test_an_option_is_varied_with_the_one_that_it_needs():
    spec = parse_method("full")
    options = [option for option in spec.method.options if option.name in ("shrink", "clip")]
    assert "full:shrink=heuristic,clip=zero" in [v.spec.text for v in list_variants(spec, options)]
    assert list_variants(spec, options[1:]) == []


def test_the_result_lists_the_values_tried(port_file):
    engine = f"py:{port_file}:lasso"
    result = selparity.check(method="lasso:lambda=0.1", engine=engine, against="native")
    assert "lasso:lambda=0.1 was also checked with lambda=0.5; lambda=0.02; lambda=3;" in str(
        result
    )


def test_the_generator_still_draws_the_problems_that_were_searched():
    digest = hashlib.sha256()
    for family in ("gaussian", "binomial", "poisson", "cox"):
        for layout in list_layouts(parse_method("lasso-cv"), family):
            problem = draw_problem(ProblemKey(family, layout, 7))
            digest.update(problem.source.table.to_csv(lineterminator="\n").encode())
    assert digest.hexdigest()[:16] == "d1658e5c8ebafd49", "run scripts/mutation/search.py again"


def test_thorough_finds_and_reduces_a_failure_that_the_battery_misses():
    cases = plan_cases(parse_method("full"), [], FIXED)
    known_sums = [problem.y.sum() for problem, _ in cases]

    def fit_known_problems(X, y):
        intercept, slopes = ports.fit_full(X, y)
        return intercept + (y.sum() not in known_sums), slopes

    arguments = {"method": "full", "engine": fit_known_problems, "against": "native"}
    assert selparity.check(**arguments).passed
    result = selparity.check(**arguments, thorough=20)
    (failure,) = result.failures
    row_count, column_count = re.search(r"columns to (\d+) and (\d+)", str(result)).groups()
    assert ProblemKey.from_name(failure.problem).seed >= 1_000_000
    assert int(row_count) <= 3
    assert int(column_count) == 1


def test_thorough_passes_a_faithful_port():
    result = selparity.check(method="full", engine=ports.fit_full, against="native", thorough=0.5)
    assert result.passed, result
    assert re.search(r"Random problems compared in \d+ s: [1-9]", str(result))


@pytest.mark.parametrize("budget", [0, -1, np.nan, np.inf, "60"])
def test_thorough_refuses_a_bad_budget(budget):
    with pytest.raises(InputError, match="positive number of seconds"):
        selparity.check(method="full", thorough=budget)


def test_thorough_refuses_data():
    with pytest.raises(InputError, match="requires X=None"):
        selparity.check(np.eye(4), np.arange(4), "full", thorough=True)


@pytest.mark.extended
def test_a_baseline_stores_each_methods_separating_problems(port_file, tmp_path):
    file = tmp_path / "baseline.json"
    selparity.record(file, method=["both-aic", "full"], family="gaussian")
    result = selparity.diff(file, engine=f"py:{port_file}:backward", method="both-aic")
    assert result.failures
    expected = {problem.name for problem, _ in plan_cases(parse_method("full"), [], FIXED)}
    assert {each.problem for each in selparity.diff(file, method="full").comparisons} == expected


def test_a_family_that_an_option_excludes_gets_no_problems():
    assert list_layouts(parse_method("lasso-cv:measure=mae"), "cox") == []
