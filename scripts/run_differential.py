"""Compare native fits with plain R calls, and run `check`, on random ill-behaved data sets.

python scripts/run_differential.py SEED COUNT [--first INDEX]

Each data set gets `full`, one other method that R has a function for, and one that only `check`
covers. Outcomes in capitals are faults: each is listed, and the exit code is then 1.
"""

import argparse
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from differential.datasets import Dataset, draw_dataset
from differential.objectives import compute_objective, has_infinite_estimate

import selparity
from selparity.adapters.r.bridge import RError, evaluate_r
from selparity.core.errors import SelparityError

PLAIN_R = (Path(__file__).parent / "differential" / "plain.R").read_text()
TOLERANCE = 1e-6  # on standardised coefficients, relative to the largest if that exceeds 1
SOLVER_FAILURE = re.compile(r"error code|linear dependencies")  # glmnet's and leaps' warnings
INFINITE_ESTIMATE = re.compile(r"separation|monotone likelihood")

Outcome = tuple[str, str]  # a category, and the details


@dataclass(frozen=True)
class Method:
    """`kind` and `options` select the call in plain.R."""

    spec: str
    kind: str
    options: dict[str, Any] = field(default_factory=lambda: {"k": 2.0})


def draw_plain_method(rng: np.random.Generator, dataset: Dataset) -> Method:
    lambda_ = float(f"{10 ** rng.uniform(-3, -0.5):.2g}")
    name, alpha = [("lasso", 1.0), ("enet", 0.5), ("ridge", 0.0)][rng.integers(3)]
    direction = str(rng.choice(["forward", "backward"]))
    methods = [
        Method(f"{direction}-aic", "step", {"direction": direction, "k": 2.0}),
        Method(f"{name}:lambda={lambda_}", "glmnet", {"alpha": alpha, "lambda": lambda_}),
        Method(f"{name}-cv:folds=3,rule=min", "cv.glmnet", {"alpha": alpha, "folds": 3}),
    ]
    if dataset.family == "gaussian" and "group" not in dataset.predictors:
        methods.append(Method("best-subset:criterion=aic", "regsubsets"))
    return methods[rng.integers(len(methods))]


def draw_check_method(rng: np.random.Generator, dataset: Dataset) -> str:
    specs = ["forward-cv:folds=3", "backward-cv:folds=3", "forward-p", "backward-p", "both-bic"]
    specs += ["full:shrink=global,shrink_folds=5", "full:validate=3"]
    specs += ["adaptive-lasso-cv:folds=3", "relaxed-lasso-cv:folds=3"]
    if dataset.family == "gaussian":
        specs += ["lasso-cp", "lasso-loo", "best-subset"] * 2
    return str(rng.choice(specs))


def get_fit_options(dataset: Dataset, seed: int) -> dict[str, Any]:
    weights = "w" if "weights" in dataset.traits else None
    return {"family": dataset.family, "weights": weights, "seed": seed}


def run_plain_r(dataset: Dataset, method: Method, seed: int) -> dict[str, Any]:
    columns = {
        name: column.tolist() if name == "group" else column.to_numpy()
        for name, column in dataset.table.items()
    }
    return evaluate_r(
        PLAIN_R,
        columns=columns,
        response=dataset.response,
        predictors=dataset.predictors,
        family=dataset.family,
        kind=method.kind,
        options=method.options,
        seed=seed,
    )


def compare_with_plain_r(dataset: Dataset, method: Method, seed: int) -> Outcome:
    try:
        plain = run_plain_r(dataset, method, seed)
    except RError as error:
        return "plain R fails", str(error)
    (warnings,) = plain["warnings"]
    if SOLVER_FAILURE.search(warnings):
        return "plain R fails", warnings
    try:
        fit = selparity.fit(
            dataset.formula, dataset.table, method.spec, **get_fit_options(dataset, seed)
        )
    except SelparityError as error:
        return classify_refusal(dataset, plain, str(error))

    design, expected = plain["design"], plain["coefficients"]
    actual = np.append(fit.intercept or 0.0, fit.slopes)
    difference = compute_scaled_difference(dataset, design, actual, expected)
    if difference <= TOLERANCE:
        return "equal", ""
    details = f"scaled difference {difference:.2g}; R's warnings: {warnings or 'none'}"
    if method.kind in ("step", "regsubsets") and np.any((actual != 0) != (expected != 0)):
        return "OTHER TERMS", details
    lambda_ = 0.0 if plain["lambda"] is None else plain["lambda"][0]
    if lambda_ and abs(fit.fits.lambda_[0] / lambda_ - 1) > TOLERANCE:
        if "deviance overflows" in warnings:
            return "plain R's held-out deviance overflows", details
        return "OTHER LAMBDA", f"{fit.fits.lambda_[0]:.8g} for {lambda_:.8g}; {details}"
    native_objective, plain_objective = (
        compute_objective(dataset, design, each, lambda_, method.options.get("alpha", 1.0))
        for each in (actual, expected)
    )
    if native_objective < plain_objective:
        return "native has the lower objective", details
    return (
        "WRONG NUMBER",
        f"objective higher by {native_objective - plain_objective:.2g}; {details}",
    )


def classify_refusal(dataset: Dataset, plain: dict[str, Any], message: str) -> Outcome:
    if INFINITE_ESTIMATE.search(message):
        if has_infinite_estimate(dataset, plain["design"][:, plain["selected"]]):
            return "native declines an estimate proved infinite", message
        # step skips a candidate whose diverging coefficient coxph reports as NA.
        candidates = plain["selected"] | np.eye(len(plain["selected"]), dtype=bool)
        if dataset.family == "cox" and any(
            has_infinite_estimate(dataset, plain["design"][:, columns]) for columns in candidates
        ):
            return "native declines; plain R's step skips an infinite estimate", message
        return "FINITE ESTIMATE DECLINED", message
    if re.search(r"too few rows|fits exactly|is constant|no events", message):
        return "native declines for a documented limit", message
    return "NATIVE FAILS", message


def compute_scaled_difference(
    dataset: Dataset, design: np.ndarray, actual: np.ndarray, expected: np.ndarray
) -> float:
    """Compare the standardised slopes, and the predictions at the column means."""
    y_scale = dataset.table.y.std() if dataset.family == "gaussian" else 1.0
    scales = design.std(axis=0) / y_scale
    change = actual - expected
    at_means = (change[0] + design.mean(axis=0) @ change[1:]) * (dataset.family != "cox")
    largest = np.abs(np.append(change[1:] * scales, at_means / y_scale)).max()
    return float(largest / np.abs(expected[1:] * scales).max(initial=1.0))


def run_check(dataset: Dataset, spec: str, seed: int) -> Outcome:
    try:
        result = selparity.check(
            dataset.formula, dataset.table, spec, **get_fit_options(dataset, seed)
        )
    except SelparityError as error:
        return "input rejected", str(error)
    (comparison,) = result.comparisons
    verdict = comparison.verdict if comparison.passed else comparison.verdict.upper()
    return verdict, str(comparison.cause)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int, help="the number of data sets")
    parser.add_argument("--first", type=int, default=0, help="the index of the first data set")
    arguments = parser.parse_args()

    counts: Counter[tuple[str, str]] = Counter()
    for index in range(arguments.first, arguments.first + arguments.count):
        rng = np.random.default_rng([arguments.seed, index])
        dataset = draw_dataset(rng)
        methods = [Method("full", "full"), draw_plain_method(rng, dataset)]
        specs = [*(method.spec for method in methods), draw_check_method(rng, dataset)]
        outcomes = [
            *(("plain", each.spec, compare_with_plain_r(dataset, each, index)) for each in methods),
            *(("check", spec, run_check(dataset, spec, index)) for spec in specs),
        ]
        for stage, spec, (category, details) in outcomes:
            counts[stage, category] += 1
            if category.isupper():
                label = f"{index} {dataset.family} {'+'.join(dataset.traits)} {spec}"
                print(f"{label}: {stage}: {category}: {details}", flush=True)
    for (stage, category), count in sorted(counts.items()):
        print(f"{count:6} {stage}: {category}")
    return int(any(category.isupper() for _, category in counts))


if __name__ == "__main__":
    sys.exit(main())
