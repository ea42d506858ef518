import pickle

import numpy as np
import pytest

from selparity.adapters.engine import get_engine
from selparity.api.inputs import make_problem
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.fits import Status
from selparity.core.problem import Batch
from selparity.core.response import Response
from selparity.methods.catalogue import parse_method

CODE = """\
ols <- function(x, y) unname(coef(lm(y ~ x)))
named <- function(x, y) rev(coef(lm(y ~ ., data.frame(x, y))))
pair <- function(x, y) list(ols(x, y)[1], ols(x, y)[-1])
labelled <- function(x, y) list(coefficients = ols(x, y)[-1], intercept = ols(x, y)[1])
half_named <- function(x, y) c(ols(x, y)[1], setNames(ols(x, y)[-1], colnames(x)))
model <- function(x, y) lm(y ~ x)
sparse <- function(x, y) coef(glmnet::glmnet(x, y, lambda = 0, control = list(thresh = 1e-24)))
search <- function(x, y, k) step(lm(y ~ ., data.frame(x, y)), k = k, trace = 0)
echo <- function(x, y, ...) with(list(...), c(lambda, runif(1), folds[1], length(names), 0))
inner <- function() stop("no luck")
broken <- function(x, y) {
  inner()
}
short <- function(x, y) 1:2
words <- function(x, y) "a"
lacking <- function(x, y) library(noSuchPackage)
fussy <- function(x, y) if (y[1] > 100) repeat {} else if (y[1] < -100) quit() else ols(x, y)
meddling <- function(x, y) {
  options(contrasts = c("contr.sum", "contr.sum"))
  warning("mind this")
  ols(x, y)
}
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("port") / "my port.R"
    path.write_text(CODE)
    return path


@pytest.fixture(scope="module")
def cars():
    return Batch.from_problem(make_problem("r:mtcars", formula="mpg ~ wt + log(hp) + disp + drat"))


def fit(engine, batch, method="full"):
    return get_engine(engine).fit(batch, [parse_method(method)])[0]


@pytest.mark.parametrize(
    "name", ["ols", "named", "pair", "labelled", "half_named", "model", "sparse"]
)
def test_each_form_of_result(script, cars, name):
    fits, expected = fit(f"rfile:{script}:{name}", cars), fit("r", cars)
    assert fits.status[0] == Status.OK, fits.messages
    np.testing.assert_allclose(fits.slopes, expected.slopes, rtol=1e-7)
    np.testing.assert_allclose(fits.intercept, expected.intercept, rtol=1e-7)


def test_a_model_of_one_column(script):
    one = Batch.from_problem(make_problem("r:mtcars", formula="mpg ~ wt"))
    np.testing.assert_allclose(fit(f"rfile:{script}:model", one).slopes, fit("r", one).slopes)


def test_a_step_model_brings_its_steps(script, cars):
    fits, expected = (fit(name, cars, "backward-bic") for name in (f"rfile:{script}:search", "r"))
    assert fits.steps.term.tolist() == expected.steps.term.tolist() == [[2, 3]]
    np.testing.assert_allclose(fits.slopes, expected.slopes)


def test_options_folds_and_the_seed_arrive(script, cars, run_r):
    fits = fit(f"rfile:{script}:echo", cars, "lasso:lambda=0.25")
    expected = run_r("set.seed(1); u <- runif(1); set.seed(1); c(u, sample(rep_len(1:10, 32))[1])")
    assert [*fits.intercept, *fits.slopes[0]] == [0.25, *expected, 4, 0]
    with pytest.raises(InputError, match="cannot receive lambda"):
        fit(f"rfile:{script}:ols", cars, "custom:lambda=0.25")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("broken", "my port.R, line 12: inner()"),
        ("short", "wrong shape"),
        ("words", "wrong shape"),
        ("lacking", "@noSuchPackage"),
    ],
)
def test_faults_are_failures_that_say_why(script, cars, name, words):
    fits = fit(f"rfile:{script}:{name}", cars)
    assert fits.status[0] == Status.FAILED
    assert words in fits.get_message(0)


def test_only_the_problem_at_fault_fails(script, cars):
    y = np.repeat(cars.y, 3, axis=0)
    y[:2, 0] = 1000, -1000
    batch = Batch(
        design=DenseMatrix(np.repeat(cars.design.to_dense(), 3, axis=0)),
        response=Response(y),
        layout=cars.layout,
        seeds=np.arange(3),
    )
    engine = get_engine(f"rfile:{script}:fussy")
    engine.timeout = 2
    assert fit(engine, batch).status.tolist() == [Status.TIMED_OUT, Status.FAILED, Status.OK]


def test_a_users_code_cannot_change_the_reference(script, cars, run_r):
    assert fit(f"rfile:{script}:meddling", cars).warnings == {0: ["mind this"]}
    assert run_r('getOption("contrasts")[[1]]') == ["contr.treatment"]


def test_the_code_travels_without_its_file(tmp_path, cars):
    path = tmp_path / "saved on Windows.R"
    path.write_bytes(b"\xef\xbb\xbf# caf\xe9\r\nf <- function(x, y) {\r\n  lm(y ~ x)\r\n}")
    sent = pickle.dumps(get_engine(f"rfile:{path}:f"))
    path.unlink()
    assert fit(pickle.loads(sent), cars).status[0] == Status.OK


def test_a_wrong_name_or_file_is_bad_input(script, tmp_path, cars):
    (tmp_path / "bad.R").write_text("f <- function(x, y) {\n  1 +* 2\n}")
    for name, words in [
        (f"rfile:{script}:sarch", "did you mean 'search'"),
        (f"rfile:{tmp_path}/none.R:f", "cannot read"),
        (f"rfile:{tmp_path}/bad.R:f", "bad.R:2"),
        ("rfile:port.R", "rfile:FILE:NAME"),
    ]:
        with pytest.raises(InputError, match=words):
            fit(name, cars)
