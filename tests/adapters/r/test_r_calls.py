"""The printed R call is run, and must give the fit's coefficients."""

import numpy as np
import pandas as pd
import pytest

from selparity.adapters.engine import get_engine
from selparity.adapters.r.bridge import SCRIPTS, get_worker
from selparity.adapters.r.calls import build_r_call
from selparity.adapters.r.datasets import load_dataset
from selparity.adapters.r.setups import RSetup
from selparity.api.inputs import make_problem
from selparity.api.r_code import build_r_code
from selparity.core.fits import Status
from selparity.core.problem import Batch
from selparity.methods.catalogue import METHODS, parse_method

CARS = "mpg ~ wt + hp + factor(cyl) + qsec + drat"
LUNG = "Surv(time, status) ~ age + sex + ph.ecog + wt.loss"
SEED = 7


def assert_call_gives_fit(problem, method, **inputs):
    spec = parse_method(method)
    (fits,) = get_engine("r").fit(Batch.from_problem(problem, SEED), [spec])
    assert fits.status[0] == Status.OK
    code = build_r_code(problem, spec, SEED)
    assert str(SCRIPTS) not in code
    # In a workspace of its own, as a user would run it.
    script = """
    rm(list = ls(globalenv()), envir = globalenv())
    list2env(inputs, globalenv())
    as.list(eval(parse(text = code), globalenv()))
    """
    arguments = {"code": script, "inputs": {"code": code, "inputs": inputs}}
    printed = get_worker(RSetup(isolation_key="calls")).call("evaluate_code", arguments)
    printed = {name.replace("`", ""): value.item() for name, value in printed.items()}
    expected = dict(zip(problem.layout.names, fits.slopes[0], strict=True))
    expected["(Intercept)"] = fits.intercept[0]
    assert printed.keys() <= expected.keys()
    assert {name: printed.get(name, 0) for name in expected} == pytest.approx(expected, rel=1e-6)
    return code


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].runs_by_default])
def test_every_method_has_a_call(name):
    cars = load_dataset("r:mtcars")
    needs_lambda = any(option.required for option in METHODS[name].options)
    method = name + ":lambda=0.3" * needs_lambda
    assert_call_gives_fit(make_problem(cars, formula=CARS), method, data=cars)


@pytest.mark.parametrize(
    ("dataset", "formula", "family", "method", "function"),
    [
        ("mtcars", CARS, None, "both-aic:via=stepAIC,k=3,start=empty", "MASS::stepAIC("),
        ("mtcars", CARS, None, "full:shrink=joint,groups=wt+hp/qsec+drat", "fit_formula("),
        ("mtcars", CARS, None, "lasso:lambda=0.3,penalty_factor=wt:0/hp:inf", "fit_formula("),
        ("mtcars", "mpg ~ wt + hp + offset(qsec) - 1", None, "forward-aic", "fit_formula("),
        ("MASS::birthwt", "low ~ age + lwt + ht", "binomial", "backward-p", "drop1("),
        ("MASS::birthwt", "low ~ age + lwt + ht", "binomial", "enet-cv:rule=min", "cv.glmnet("),
        ("MASS::quine", "Days ~ Eth + Sex + Age", "poisson", "forward-bic", "step("),
        ("survival::lung", LUNG, None, "backward-bic", "step("),
        ("survival::lung", LUNG, None, "forward-p", "add1("),
        ("survival::lung", LUNG, None, "lasso:lambda=0.02", "glmnet("),
        ("survival::lung", LUNG + " + strata(inst)", None, "backward-aic", "fit_formula("),
    ],
)
def test_options_families_and_missing_rows(dataset, formula, family, method, function):
    table = load_dataset(f"r:{dataset}")
    problem = make_problem(table, formula=formula, family=family)
    assert function in assert_call_gives_fit(problem, method, data=table)


@pytest.mark.parametrize("method", ["forward-aic", "backward-cv", "ridge-cv:rule=min"])
def test_arrays_with_weights_and_folds(method):
    rng = np.random.default_rng(1)
    X, weights, folds = rng.normal(size=(30, 3)), rng.uniform(1, 2, 30), np.arange(30) % 3 + 1
    y = X[:, 0] + rng.normal(size=30)
    problem = make_problem(X, y, weights=weights, folds=folds)
    table = pd.DataFrame(X, columns=problem.layout.names).assign(y=y)
    assert_call_gives_fit(problem, method, data=table, weights=weights, folds=folds)


@pytest.mark.parametrize("method", ["backward-aic", "forward-cv", "lasso-cp"])
def test_names_stay_text(method):
    names = ['"); q("', "a|b", "50%_x", "=1+1", "é ü", "weights"]
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(30, 6)), columns=names)
    table["<b>"] = table["a|b"] + rng.normal(size=30)
    assert_call_gives_fit(make_problem(table, "<b>", force=['"); q("']), method, data=table)


def make_awkward_table():
    """Its headers include the names that the code would use, and each role has a missing value."""
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.normal(size=(60, 4)), columns=["body mass", "weights", "data", "o"])
    table["complete"] = rng.choice(["b", "c", "d"], 60)
    table["w 1"], table["k"] = rng.uniform(1, 2, 60), np.arange(60) % 4 + 1.0
    table["s"], table["event"] = rng.choice(["p", "q"], 60), rng.integers(0, 2, 60)
    table["y"] = table["body mass"] + rng.normal(size=60)
    table["count"] = rng.poisson(np.exp(1 + table["body mass"] / 2)) + 1
    table["n"] = table["count"].max()
    for row, name in enumerate(["body mass", "w 1", "k", "o"]):
        table.loc[row, name] = np.nan
    table.loc[0, "complete"] = "a"  # a level that only a dropped row has
    return table


PREDICTORS = "`body mass` + scale(weights) + data"
MODELS = {
    "weights": {"formula": f"y ~ {PREDICTORS} + complete", "weights": "w 1"},
    "offset": {"formula": f"count ~ {PREDICTORS}", "family": "poisson", "offset": "o"},
    "shares": {"formula": f"count/n ~ {PREDICTORS}", "family": "binomial", "weights": "n"},
    "cox": {"formula": f"Surv(count, event) ~ {PREDICTORS}", "weights": "w 1"},
    "cox-levels": {"formula": f"Surv(count, event) ~ {PREDICTORS} + complete"},
    "strata": {"formula": f"Surv(count, event) ~ {PREDICTORS}", "strata": "s"},
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "method", ["full", "forward-aic", "backward-p", "lasso-cv:rule=min", "full:validate=3"]
)
def test_a_call_loads_the_file_and_picks_each_role(tmp_path, model, method):
    path = tmp_path / 'my "data".csv'
    make_awkward_table().to_csv(path, index=False)
    folds = "k" if "cv" in method else None
    assert_call_gives_fit(make_problem(path, folds=folds, **MODELS[model]), method)


def test_a_call_with_values_beside_the_table():
    table = make_awkward_table()
    values = {"weights": table["w 1"].to_numpy(), "offset": table["o"].to_numpy()}
    problem = make_problem(table, formula="y ~ `body mass` + data", **values)
    inputs = {"data": table, "weights_": values["weights"], "offset": values["offset"]}
    code = assert_call_gives_fit(problem, "backward-aic", **inputs)
    assert "weights_: a value for each row" in code


@pytest.mark.parametrize(
    "writer",
    [
        'write.csv(d, path <- paste0(path, ".csv"))',
        'write.csv2(d, path <- paste0(path, ".csv"))',
        'write.table(d, path <- paste0(path, ".txt"))',
        'write.csv(d, gzfile(path <- paste0(path, ".csv.gz")))',
        'saveRDS(d, path <- paste0(path, ".rds"))',
        'save(d, file = path <- paste0(path, ".RData"))',
    ],
)
def test_a_call_loads_each_file_format(tmp_path, run_r, writer):
    code = 'd <- transform(mtcars, day = as.Date("2024-01-01") + hp, g = letters[gear])'
    (path,) = run_r(f"{code}; {writer}; path", path=str(tmp_path / "cars"))
    problem = make_problem(path, formula='mpg ~ wt + day + relevel(g, "d")', weights="carb")
    assert "weights = carb" in assert_call_gives_fit(problem, "full")


@pytest.mark.parametrize(
    ("dataset", "formula"),
    [("r:swiss", "Fertility ~ ."), ("r:lars::diabetes", "y ~ x.age + x.bmi")],
)
def test_a_call_loads_a_data_set(dataset, formula):
    assert_call_gives_fit(make_problem(dataset, formula=formula), "backward-aic")


@pytest.mark.parametrize("method", ["full", "lasso:lambda=0.05"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("gearbox ~ qsec + hp", "binomial"),
        ("manual ~ qsec + hp", "binomial"),
        ("manual ~ qsec + hp", "gaussian"),
        ("mpg ~ wt + hp + offset(drat) + constant - constant", "gaussian"),
        ("Surv(qsec, vs) ~ wt + gearbox - 1", "cox"),
        ("Surv(carb - 1, vs) ~ wt + drat", "cox"),
    ],
)
def test_a_call_gives_the_fit_where_the_usual_call_would_not(tmp_path, formula, family, method):
    cars = load_dataset("r:mtcars")
    cars = cars.assign(manual=cars["am"] > 0, gearbox=np.where(cars["am"], "m", "a"), constant="k")
    cars.to_csv(tmp_path / "cars.csv", index=False)
    problem = make_problem(tmp_path / "cars.csv", formula=formula, family=family)
    assert_call_gives_fit(problem, method)


def test_writing_the_call_needs_no_r(monkeypatch):
    monkeypatch.setenv("SELPARITY_R", "/no/such/R")
    problem = make_problem(np.eye(5)[:, :2], np.arange(5.0))
    assert build_r_call(problem, parse_method("backward-aic")).splitlines()[1:] == [
        "model <- y ~ .",
        "full <- lm(model, data = data)",
        'fit <- step(full, direction = "backward")',
        "coef(fit)",
    ]
