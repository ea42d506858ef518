"""Scripts and packages of plug-ins, families in R, and excerpts of the reference."""

import re
from dataclasses import replace

import numpy as np
import pytest

from selparity.adapters.engine import get_engine
from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.bridge import RError, get_worker
from selparity.adapters.r.excerpt import collect_r_definitions
from selparity.adapters.r.requirements import resolve_setup
from selparity.adapters.r.setups import RSetup
from selparity.api.inputs import make_problem
from selparity.api.r_code import build_r_code
from selparity.core.errors import SetupError
from selparity.core.family import get_family
from selparity.core.method import RReference
from selparity.core.problem import Batch
from selparity.methods.catalogue import parse_method

# It replaces a function of r_scripts/, which must not affect the built-in methods.
PLUGIN_CODE = """
library(MASS)
fit_full <- function(problem, options) stop("replaced")
fit_pseudoinverse <- function(problem, options) {
  coefficients <- ginv(cbind(1, problem$x)) %*% problem$y
  list(intercept = coefficients[1], slopes = coefficients[-1])
}
"""


def make_spec(tmp_path, code=PLUGIN_CODE, packages=("MASS",)):
    (script := tmp_path / "plugin.R").write_text(code)
    spec = parse_method("full")
    reference = RReference(script, "fit_pseudoinverse", packages)
    return replace(spec, method=replace(spec.method, name="plugin", r=reference))


@pytest.fixture
def batch():
    return Batch.from_problem(make_problem("mpg ~ wt + hp", "r:mtcars"), 1)


def test_a_plugin_script_is_isolated_and_has_standalone_code(tmp_path, batch):
    spec = make_spec(tmp_path)
    plugin, built_in = get_engine("r").fit(batch, [spec, parse_method("full")])
    assert not plugin.messages and not built_in.messages
    np.testing.assert_allclose(plugin.slopes, built_in.slopes, rtol=1e-10)

    code = build_r_code(batch.parent, spec, 1)
    arguments = {"code": "eval(str2expression(code), globalenv())", "inputs": {"code": code}}
    coefficients = get_worker(RSetup(isolation_key="calls")).call("evaluate_code", arguments)
    np.testing.assert_allclose(coefficients[1:], built_in.slopes[0], rtol=1e-10)


def test_a_syntax_error_names_the_script(tmp_path, batch):
    with pytest.raises(SetupError, match=r"cannot load .*plugin\.R"):
        get_engine("r").fit(batch, [make_spec(tmp_path, "fit <- function( {")])


def test_a_package_missing_from_the_users_r_is_a_setup_error(tmp_path, batch, run_r):
    (home,) = run_r("R.home()")
    with pytest.raises(SetupError, match=r"no package called .absentpackage"):
        get_engine(f"r:{home}").fit(batch, [make_spec(tmp_path, packages=("absentpackage",))])


@pytest.mark.parametrize(
    ("specs", "packages", "expected"),
    [
        ((), ("MASS", "splines"), ()),
        ((), ("logistf", "Hmisc"), ("r-hmisc", "r-logistf")),
        (("r-base=4.3", "r-grpreg=3.5"), ("grpreg",), ("r-base=4.3", "r-grpreg=3.5")),
    ],
)
def test_only_missing_packages_change_the_environment(tmp_path, specs, packages, expected):
    spec = make_spec(tmp_path, packages=packages)
    assert resolve_setup(RSetup(specs), get_family("cox"), spec).specs == expected


def test_an_unknown_family_stops(run_r):
    with pytest.raises(RError, match="unknown family 'gamma'"):
        run_r('fit_formula(mpg ~ wt, mtcars, "full", list(), family = "gamma")')


def test_no_script_compares_a_family_name():
    comparison = re.compile(r'family *([!=]= *"|%in%)|switch\(\S*family')
    assert not [path for path in SCRIPTS.rglob("*.R") if comparison.search(path.read_text())]


def test_an_excerpt_omits_other_methods_and_families():
    spec = parse_method("backward-aic")
    code = collect_r_definitions("fit_method fit_stepwise", get_family("gaussian"), spec)
    assert "stats::step" in code
    assert not re.findall(r"survival::|glmnet::|glm\.fit\(|dlogis|search_by_p <-", code)


def test_two_functions_of_one_file_share_no_state(tmp_path, batch):
    (path := tmp_path / "counter.R").write_text(
        "count <- 0\nfirst <- second <- function(x, y) c(0, count <<- count + 1, Sys.getpid())"
    )
    engines = [get_engine(f"rfile:{path}:{name}") for name in ("first", "second")]
    first, second = (engine.fit(batch, [parse_method("full")])[0].slopes[0] for engine in engines)
    assert first[0] == second[0] == 1
    assert first[1] != second[1]
