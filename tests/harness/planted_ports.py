"""Ports of R's methods, each with a switch for the faults that people make.

They share no code with selparity. Each runs in a subprocess, and so imports only what it needs.
"""

import numpy as np
from scipy import special


def corrupt_coefficients(intercept, slopes, fault):
    if fault == "scaled slopes":
        slopes = slopes * 0.93
    if fault == "shifted intercept":
        intercept += 0.1
    if fault == "rounded":
        slopes = slopes.round(2)
    if fault == "reversed":
        slopes = slopes[::-1]
    if fault == "tiny slopes":
        slopes = np.where(slopes == 0, 1e-12, slopes)
    if fault == "lost intercept":
        intercept = 0.0
    return intercept, slopes


def fit_elastic_net(X, y, lambda_, alpha, family, fault=""):
    from sklearn.linear_model import ElasticNet, LogisticRegression

    n = len(y)
    lambda_ *= {"times n": n, "over n": 1 / n, "times 2": 2, "half": 0.5, "1.3": 1.3}.get(fault, 1)
    if fault == "constant lambda":
        lambda_ = 0.3
    if fault == "swapped":
        lambda_, alpha = alpha, lambda_
    if fault == "reversed alpha":
        alpha = 1 - alpha
    means = X.mean(axis=0) * (fault != "through origin")
    scales = np.ones(X.shape[1]) if "raw" in fault else X.std(axis=0, ddof=int(fault == "n - 1"))
    if fault == "ranges":
        scales = np.ptp(X, axis=0) / 4
    Z = (X - means) / scales
    if fault == "ones":
        Z = np.column_stack([np.ones(n), Z])
    free = fault not in ("ones", "through origin")
    if family == "binomial":
        model = LogisticRegression(
            C=1 / (n * lambda_), l1_ratio=alpha, solver="saga", tol=1e-11, max_iter=10**5
        )
    else:
        l1, l2 = lambda_ * alpha, lambda_ * (1 - alpha) / (1 if "y as is" in fault else y.std())
        model = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), max_iter=10**5, tol=1e-14)
        model.set_params(tol=1e-3 if "loose" in fault else 1e-14, positive=fault == "positive")
        model.set_params(max_iter=2 if fault == "two cycles" else 10**5)
    model.set_params(fit_intercept=free).fit(Z, y)
    intercept, slopes = np.ravel(model.intercept_)[0], model.coef_.ravel()
    if fault == "ones":
        intercept, slopes = slopes[0], slopes[1:]
    if fault == "unscaled" or "centred" in fault:
        return intercept, slopes if fault == "unscaled" else slopes / scales
    return corrupt_coefficients(intercept - means @ (slopes / scales), slopes / scales, fault)


def fit_by_proximal_gradient(X, y, lambda_=None, fault=""):
    """A lasso whose iterates, unlike those of coordinate descent, meet no condition exactly."""
    scales = np.ones(X.shape[1]) if fault.startswith("raw") else X.std(axis=0)
    Z = (X - X.mean(axis=0)) / scales
    if lambda_ is None:  # in place of tuning, a point on glmnet's grid or between two
        index = 40 if "on the grid" in fault else 40.5
        lambda_ = np.abs(Z.T @ y).max() / len(y) * 1e-4 ** (index / 99)
    gram, slopes, change = Z.T @ Z / len(y), np.zeros(X.shape[1]), np.inf
    step = 1 / np.linalg.norm(gram, 2)
    while change > 1e-4:
        moved = slopes + step * (Z.T @ y / len(y) - gram @ slopes)
        moved -= moved.clip(-step * lambda_, step * lambda_)
        slopes, change = moved, np.abs(moved - slopes).max()
    slopes /= scales
    return corrupt_coefficients(y.mean() - X.mean(axis=0) @ slopes, slopes, fault)


def fit_by_gradient_ascent(X, y, family, fault=""):
    """A logistic regression whose preconditioned steps converge linearly."""
    design = np.column_stack([np.ones(len(y)), X])
    ridge, tolerance = (1e-3, 1e-12) if fault == "tiny ridge" else (0, 8e-7)
    inverse, estimates = np.linalg.inv(design.T @ design / 4), np.zeros(design.shape[1])
    for _ in range(2000):
        score = design.T @ (y - special.expit(design @ estimates)) - ridge * estimates
        if np.abs(score / np.append(1, X.std(axis=0))).max() < tolerance * len(y):
            break
        estimates += inverse @ score
    return estimates


def fit_full(X, y, family, offset=None, fault=""):
    import statsmodels.api as sm

    rows = {"first row": slice(1, None), "last row": slice(-1)}.get(fault, slice(None))
    design, y = sm.add_constant(X)[rows], (1 - y if fault == "flipped" else y)[rows]
    if fault == "float32":
        return np.linalg.lstsq(design.astype(np.float32), y.astype(np.float32))[0]
    options = {"cov_type": fault} if fault.startswith("HC") else {}
    if family == "binomial":
        link = getattr(sm.families.links, fault, sm.families.links.Logit)()
        return sm.GLM(y, design, sm.families.Binomial(link)).fit(tol=1e-12, **options)
    model = sm.OLS(y if offset is None or fault == "no offset" else y - offset, design)
    result = model.fit(**options)
    errors = result.bse ** (2 if fault == "variances" else 1)
    intercept, *slopes = result.params
    return {"intercept": intercept, "coefficients": slopes, "standard_errors": errors}


def solve_lasso_path(X, y, grid=None, fault=""):
    from sklearn.linear_model import lars_path

    scales = np.ones(X.shape[1]) if fault == "raw" else X.std(axis=0)
    Z, centred = (X - X.mean(axis=0)) / scales, y - y.mean()
    lambdas = grid
    if grid is None:
        lambdas = np.abs(Z.T @ centred).max() / len(y) * np.geomspace(1, 1e-4, 100)
    knots, _, at_knots = lars_path(Z, centred, method="lasso")
    path = np.array([np.interp(-lambdas, -knots, row) for row in at_knots])
    path[np.abs(path) < 1e-12] = 0
    if grid is None:
        explained = 1 - np.sum((centred[:, None] - Z @ path) ** 2, axis=0) / (centred @ centred)
        ended = (explained[4:] > 0.999) | (np.diff(explained)[3:] < 1e-5 * explained[4:])
        length = 5 + ended.argmax() if ended.any() else 100
        lambdas, path = lambdas[:length], path[:, :length]
    slopes = path / scales[:, None]
    return lambdas, np.vstack([y.mean() - X.mean(axis=0) @ slopes, slopes])


def reassign_folds(folds, fault):
    rows = np.arange(len(folds))
    return {
        "blocks": np.sort(folds),
        "in turn": rows % folds.max() + 1,
        "own shuffle": np.random.default_rng(7).permutation(rows % folds.max()) + 1,
        "shifted": np.roll(folds, 1),
    }.get(fault, folds)


def fit_lasso_cv(X, y, folds, rule, fault=""):
    folds = reassign_folds(folds, fault)
    lambdas, path = solve_lasso_path(X, y, fault=fault)
    grids = {"short": lambdas[0] * np.geomspace(1, 1e-3, 100), "fixed": np.logspace(1, -3, 41)}
    grid = (grids | {"shared": lambdas}).get(fault)
    if grid is not None:
        lambdas, path = solve_lasso_path(X, y, grid)
    errors = []
    for out in folds == np.unique(folds)[:, None]:
        own, inner = solve_lasso_path(X[~out], y[~out], grid, fault)
        inner = np.array([np.interp(-lambdas, -own, row) for row in inner])
        errors.append(np.mean((y[out, None] - inner[0] - X[out] @ inner[1:]) ** 2, axis=0))
    sizes = np.bincount(folds)[1:]
    mean = np.average(errors, axis=0, weights=sizes)
    se = np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=sizes) / (len(sizes) - 1))
    se_multiple = {"other rule": rule == "min", "0.6 se": 0.6}.get(fault, rule == "1se")
    chosen = np.argmax(mean <= mean.min() + se_multiple * se[mean.argmin()]) + (
        fault == "off by one"
    )
    return corrupt_coefficients(path[0, chosen], path[1:, chosen], fault)


def fit_lasso_cp(X, y, fault=""):
    from sklearn.linear_model import lars_path

    n, p = X.shape
    scales = np.ones(p) if fault == "raw" else X.std(axis=0)
    Z = (X - X.mean(axis=0)) / scales
    path = lars_path(Z, y - y.mean(), method="lasso")[2]
    path[np.abs(path) < 1e-12] = 0
    rss = np.sum(((y - y.mean())[:, None] - Z @ path) ** 2, axis=0)
    df = 1 + np.append(0, np.count_nonzero(np.abs(path[:, 1:]) + np.abs(path[:, :-1]), axis=0))
    variance = rss[-1] / (n if fault == "RSS / n" else n - p - 1)
    slopes = path[:, np.argmin(rss / variance + (np.log(n) if fault == "bic" else 2) * df)] / scales
    return corrupt_coefficients(y.mean() - X.mean(axis=0) @ slopes, slopes, fault)


def fit_stepwise(X, y, terms, direction, criterion, folds, k=0.0, alpha=0.05, fault=""):
    n, folds = len(y), reassign_folds(folds, fault)
    terms = np.arange(len(terms)) if fault == "dummies" else np.array(terms)
    all_terms = list(dict.fromkeys(terms))
    k = {"other k": 2 + np.log(n) - k, "k is 2": 2, "k is 2.8": 2.8}.get(fault, k)

    def fit_model(model, rows=slice(None)):
        design = np.column_stack([np.full(n, fault != "through origin"), X * np.isin(terms, model)])
        coefficients = np.linalg.lstsq(design[rows], y[rows])[0] * design.any(axis=0)
        return coefficients, y - design @ coefficients, design.any(axis=0).sum()

    def compute_criterion(model):
        if criterion == "cv":
            held_out = folds == np.unique(folds)[:, None]
            return sum(np.sum(fit_model(model, ~out)[1][out] ** 2) for out in held_out)
        _, residuals, rank = fit_model(model)
        rows = n - rank if fault == "unbiased" else n
        small_sample = 2 * rank * (rank + 1) / (n - rank - 1) * (fault == "aicc")
        return n * np.log(residuals @ residuals / rows) + k * rank + small_sample

    def compute_p_value(one, other):
        (_, few, low), (_, many, high) = sorted(
            [fit_model(one), fit_model(other)], key=lambda f: f[2]
        )
        statistic = (few @ few - many @ many) / (many @ many / (n if fault == "mle" else n - high))
        if fault == "z":
            return special.chdtrc(high - low, max(statistic, 0))
        return special.fdtrc(high - low, n - high, max(statistic, 0) / (high - low))

    def compute_move_cost(model, moved):
        if criterion != "p":
            return compute_criterion(moved) - compute_criterion(model)
        return (compute_p_value(model, moved) - alpha) * (1 if direction == "forward" else -1)

    path = [[] if direction == "forward" else all_terms]
    if fault == "filter":
        others = {term: [other for other in all_terms if other != term] for term in all_terms}
        path = [[term for term in all_terms if compute_p_value(all_terms, others[term]) <= alpha]]
    while fault != "filter":
        model = path[-1]
        moves = [[*model, term] for term in all_terms if term not in model]
        if direction == "backward":
            moves = [[other for other in model if other != term] for term in model]
        if not moves:
            break
        key = compute_p_value if criterion == "p" and direction == "forward" else compute_move_cost
        best = min(moves, key=lambda moved: key(model, moved))
        if compute_move_cost(model, best) >= 0:
            path += [best] * (fault == "late")
            break
        path.append(best)
    coefficients = fit_model(path[-2 if fault == "early" and len(path) > 1 else -1])[0]
    return corrupt_coefficients(coefficients[0], coefficients[1:], fault)
