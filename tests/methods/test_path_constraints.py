"""Limits and `standardize=false`, judged by the optimality conditions on the data's own scale."""

import numpy as np
import pytest

import selparity

# Tall, wide with few active columns, and wide enough for the dual solver.
SHAPES = [(60, 8), (25, 110), (12, 220)]
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]


def draw_case(seed, family, row_count, column_count):
    rng = np.random.default_rng([seed, row_count])
    scales = 10 ** rng.uniform(-1, 1, column_count)
    Z = rng.normal(size=(row_count, column_count)) + rng.normal(size=(row_count, 1))
    Z[:, 3] = Z[:, 1] - Z[:, 2]
    predictor = Z[:, :3] @ [0.8, -0.8, 0.4]
    y = {
        "gaussian": 3 * (predictor + rng.normal(size=row_count)),
        "binomial": np.argsort(np.argsort(predictor + rng.logistic(size=row_count)))
        * 2
        // row_count,
        "poisson": rng.poisson(np.exp(predictor / 2 + 1)),
        "cox": np.column_stack([rng.exponential(np.exp(-predictor)), np.arange(row_count) % 5 > 0]),
    }[family]
    sizes = rng.choice([0, 0.02, 0.2, np.inf], (2, column_count)) / scales
    factors = rng.choice([0.5, 1, 2], column_count)
    if seed % 3 == 0 and row_count > 12:
        factors[0] = 0
    options = {
        "alpha": [1.0, 0.4, 0.0, 1.0, 0.02][seed % 5],
        "standardize": seed % 2 == 0,
        "lower_limits": -sizes[0] if seed % 7 != 1 else np.full(column_count, -np.inf),
        "upper_limits": sizes[1] if seed % 7 != 1 else np.full(column_count, np.inf),
        "penalty_factor": factors,
    }
    return (Z + 1) * scales, y.astype(float), rng.uniform(0.5, 2, row_count), options


def format_method(name, options):
    values = {key: "/".join(map(str, np.ravel(value).tolist())) for key, value in options.items()}
    return f"{name}:" + ",".join(f"{key}={value}" for key, value in values.items())


def compute_violation(result, options, lambda_, intercept, slopes):
    """Return the longest feasible coordinate step of a standardised slope; 0 at the optimum."""
    problem = result.problem
    X, shares = problem.design.to_dense(), problem.weights / problem.weights.sum()
    deviations = np.sqrt(shares @ (X - shares @ X) ** 2)
    y_scale = 1.0
    if problem.family.is_least_squares:
        y_scale = np.sqrt(shares @ (problem.y - shares @ problem.y) ** 2)
    score = problem.family.compute_score(problem.response, shares, intercept + X @ slopes)
    units = deviations if options["standardize"] else 1.0
    penalties = lambda_ * options["penalty_factor"] / options["penalty_factor"].mean() * units
    lasso = options["alpha"] * penalties
    ridge = (1 - options["alpha"]) * penalties * units / y_scale
    gradient = score @ X - ridge * slopes
    rising = (slopes < options["upper_limits"]) * (gradient - np.where(slopes < 0, -lasso, lasso))
    falling = (slopes > options["lower_limits"]) * (np.where(slopes > 0, lasso, -lasso) - gradient)
    steps = np.maximum(rising, falling) / (deviations + ridge / deviations)
    return max(steps.max(), abs(score.sum())) / y_scale


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_point_of_a_constrained_path_is_optimal(family, shape, seeds=range(10)):
    for seed in seeds:
        X, y, weights, options = draw_case(seed, family, *shape)
        grid = {"nlambda": 12, "folds": 3, "lambda_min_ratio": 0.003}
        method = format_method("enet-cv", options | grid)
        result = selparity.fit(X, y, method, family=family, weights=weights)
        path = result.path
        assert path.coefficients.any()
        assert (path.coefficients >= options["lower_limits"]).all()
        assert (path.coefficients <= options["upper_limits"]).all()
        points = list(zip(path.lambdas, path.intercepts, path.coefficients, strict=True))[1:]
        assert max(compute_violation(result, options, *point) for point in points) < 1e-8, seed

        method = format_method("enet", options | {"lambda": path.lambdas[-1]})
        single = selparity.fit(X, y, method, family=family, weights=weights)
        point = single.lambda_, single.intercept or 0.0, single.slopes
        assert compute_violation(single, options, *point) < 1e-8, seed


@pytest.mark.parametrize("family", FAMILIES)
def test_newton_reference_agrees_on_a_constrained_path(run_r, family):
    X, y, weights, options = draw_case(6, family, 60, 8)
    options |= {"standardize": False, "nlambda": 9, "dfmax": 4}
    path = selparity.fit(
        X, y, format_method("enet-cv", options), family=family, weights=weights
    ).path

    expected = run_r(
        """
        problem <- list(
          x = X, y = if (is.matrix(y)) y[, 1] else y, events = if (is.matrix(y)) y[, 2],
          weights = weights, family = family, intercept = !is.matrix(y), ties = "efron",
          assign = 1:8, terms = letters[1:8]
        )
        options$tight <- TRUE
        compute_newton_path(problem, options, options$alpha, options$penalty_factor)$coefficients
        """,
        X=X, y=y, weights=weights, family=family, options=options,
    )  # fmt: skip
    actual = np.column_stack([path.intercepts, path.coefficients])
    np.testing.assert_allclose(actual, expected, atol=1e-8)
