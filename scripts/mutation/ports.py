"""Plain ports of each kind of method, for a Gaussian response, written from the manual.

Each returns only (intercept, slopes), which gives a check the least to compare.
"""

from itertools import combinations

import numpy as np
from scipy.special import fdtrc


class Data:
    """The arguments that describe the model. The offset is subtracted from the response."""

    def __init__(self, X, y, weights, offset, intercept, terms=None, force=(), margins=()):
        self.X, self.intercept = X, intercept
        self.y = y if offset is None else y - offset
        self.w = np.ones(len(y)) if weights is None else weights
        self.n, self.p = X.shape
        self.column_terms = list(range(self.p)) if terms is None else list(terms)
        self.terms = list(dict.fromkeys(self.column_terms))
        self.forced = [term for term in self.terms if term in force]
        self.margins = margins


# Least squares


def solve_least_squares(data, model, rows=slice(None)):
    """Return the intercept, the slopes, the RSS and the rank of `model`, a list of terms."""
    columns = [j for j in range(data.p) if data.column_terms[j] in model]
    design = np.column_stack([np.ones(data.n), data.X])[rows]
    root = np.sqrt(data.w[rows])
    design, response = design * root[:, None], data.y[rows] * root
    kept = [0] * data.intercept + [j + 1 for j in columns]
    while True:  # as in lm, a column that depends on earlier ones is aliased
        q, r = np.linalg.qr(design[:, kept])
        lengths = np.linalg.norm(design[:, kept], axis=0)[: len(r)]
        aliased = np.flatnonzero(np.abs(np.diag(r)) <= 1e-7 * lengths)
        if len(aliased) == 0:
            break
        del kept[aliased[0]]
    kept = kept[: len(r)]
    coefficients = np.zeros(data.p + 1)
    coefficients[kept] = np.linalg.solve(r[:, : len(kept)], q.T @ response)
    rss = np.sum((response - design @ coefficients) ** 2)
    return coefficients[0], coefficients[1:], rss, len(kept)


def fit_final_model(data, model):
    intercept, slopes, _, _ = solve_least_squares(data, model)
    return intercept, slopes


def compute_rss_and_rank(data, model):
    return solve_least_squares(data, model)[2:]


def fit_full(X, y, weights=None, offset=None, intercept=True, force=()):
    data = Data(X, y, weights, offset, intercept)
    return fit_final_model(data, data.terms)


# Searches


def get_start_model(data, start):
    return list(data.terms) if start == "full" else list(data.forced)


def list_drops(data, model):
    protected = [margin for margin, interaction in data.margins if interaction in model]
    return [term for term in model if term not in data.forced and term not in protected]


def list_additions(data, model):
    blocked = [interaction for margin, interaction in data.margins if margin not in model]
    return [term for term in data.terms if term not in model and term not in blocked]


def toggle_term(model, term):
    return [each for each in model if each != term] if term in model else [*model, term]


def is_exact_fit(data, model):
    return compute_rss_and_rank(data, model)[0] <= 1e-20 * compute_rss_and_rank(data, [])[0]


def count_degrees_of_freedom(data, model, term):
    ranks = [compute_rss_and_rank(data, each)[1] for each in (model, toggle_term(model, term))]
    return abs(ranks[0] - ranks[1])


def search_by_score(data, compute_score, direction, start):
    """Make the best move while it lowers `compute_score(model)`."""
    model = get_start_model(data, start)
    has_aliasing = compute_rss_and_rank(data, data.terms)[1] < data.p + data.intercept
    score = compute_score(model)
    for _step in range(1000):
        if is_exact_fit(data, model):
            break
        drops = list_drops(data, model) if direction != "forward" else []
        additions = list_additions(data, model) if direction != "backward" else []
        moves = drops + additions
        if has_aliasing:
            redundant = [term for term in moves if not count_degrees_of_freedom(data, model, term)]
            if redundant_drops := [term for term in drops if term in redundant]:
                model = toggle_term(model, redundant_drops[-1])
                score = compute_score(model)
                continue
            moves = [term for term in moves if term not in redundant]
        if not moves:
            break
        scores = [compute_score(toggle_term(model, term)) for term in moves]
        best = int(np.argmin(scores))
        if not scores[best] < score:
            break
        model, score = toggle_term(model, moves[best]), scores[best]
    return model


def fit_stepwise_ic(
    X, y, direction, start, k, terms=None, force=(), margins=(), weights=None, offset=None,
    intercept=True,
):  # fmt: skip
    data = Data(X, y, weights, offset, intercept, terms, force, margins)

    def compute_criterion(model):
        rss, rank = compute_rss_and_rank(data, model)
        return data.n * np.log(max(rss, 1e-300) / data.n) + k * rank

    return fit_final_model(data, search_by_score(data, compute_criterion, direction, start))


def fit_stepwise_cv(
    X, y, direction, start, folds, terms=None, force=(), margins=(), weights=None, offset=None,
    intercept=True,
):  # fmt: skip
    data = Data(X, y, weights, offset, intercept, terms, force, margins)

    def compute_cv_error(model):
        errors = np.zeros(data.n)
        for fold in np.unique(folds):
            held_out = folds == fold
            constant, slopes, _, _ = solve_least_squares(data, model, ~held_out)
            errors[held_out] = data.y[held_out] - constant - X[held_out] @ slopes
        return np.average(errors**2, weights=data.w)

    return fit_final_model(data, search_by_score(data, compute_cv_error, direction, start))


def compute_p_value(data, smaller, larger):
    """Return the F test's p-value; NaN if the term or the error has no degrees of freedom."""
    small_rss, small_rank = compute_rss_and_rank(data, smaller)
    large_rss, large_rank = compute_rss_and_rank(data, larger)
    term_df = large_rank - small_rank
    error_df = np.count_nonzero(data.w) - large_rank
    if term_df == 0 or error_df <= 0:
        return np.nan
    statistic = (max(small_rss - large_rss, 0) / term_df) / (large_rss / error_df)
    return fdtrc(term_df, error_df, statistic)


def choose_drop_by_p(data, model, alpha_out):
    drops = list_drops(data, model)
    drop_p = np.array([compute_p_value(data, toggle_term(model, term), model) for term in drops])
    if np.isnan(drop_p).any():
        return drops[np.flatnonzero(np.isnan(drop_p))[-1]]
    if drops and drop_p.max() > alpha_out:
        return drops[np.argmax(drop_p)]
    return None


def choose_addition_by_p(data, model, alpha_in):
    additions = list_additions(data, model)
    add_p = np.array([compute_p_value(data, model, [*model, term]) for term in additions])
    if np.any(add_p <= alpha_in):
        return additions[np.nanargmin(add_p)]
    return None


def fit_stepwise_p(
    X, y, direction, start, alpha, alpha_in=None, alpha_out=None, terms=None, force=(),
    margins=(), weights=None, offset=None, intercept=True,
):  # fmt: skip
    data = Data(X, y, weights, offset, intercept, terms, force, margins)
    alpha_in = alpha if alpha_in is None else alpha_in
    alpha_out = alpha if alpha_out is None else alpha_out
    model, seen = get_start_model(data, start), []
    while set(model) not in seen and not is_exact_fit(data, model):
        seen.append(set(model))
        move = None
        if direction != "forward":
            move = choose_drop_by_p(data, model, alpha_out)
        if move is None and direction != "backward":
            move = choose_addition_by_p(data, model, alpha_in)
        if move is None:
            break
        model = toggle_term(model, move)
    return fit_final_model(data, model)


def fit_best_subset(
    X, y, criterion="bic", terms=None, force=(), margins=(), weights=None, offset=None,
    intercept=True,
):  # fmt: skip
    data = Data(X, y, weights, offset, intercept, terms, force, margins)
    n, used = data.n, np.count_nonzero(data.w)
    full_rss, full_rank = compute_rss_and_rank(data, data.terms)
    variance = full_rss / (used - full_rank)

    def compute_loss(subset):
        rss, rank = compute_rss_and_rank(data, subset)
        if criterion == "cp":
            return rss / variance - n + 2 * rank
        if criterion == "adjr2":  # the largest adjusted R² has the least residual variance
            return np.log(rss / (used - rank))
        return n * np.log(rss / n) + (2 if criterion == "aic" else np.log(n)) * rank

    free = [term for term in data.terms if term not in data.forced]
    sizes = range(len(free) + 1)
    subsets = [[*data.forced, *chosen] for size in sizes for chosen in combinations(free, size)]
    subsets = [s for s in subsets if all(a in s for a, b in data.margins if b in s)]
    losses = np.array([compute_loss(subset) for subset in subsets])
    return fit_final_model(data, subsets[np.flatnonzero(losses <= losses.min() + 1e-10)[0]])


# The lars path


def compute_lars_knots(gram, cross, is_forced):
    """Return the knots, in descending order and ending at 0, and the slopes at each."""
    active, signs = is_forced.copy(), np.zeros(len(cross))
    knots, path = [], []
    while True:
        # Between knots the slopes are base - lambda * rate.
        base, rate = np.zeros((2, len(cross)))
        right_sides = np.column_stack([cross, signs])[active]
        base[active], rate[active] = np.linalg.solve(gram[active][:, active], right_sides).T
        correlation, drift = cross - gram @ base, gram @ rate
        can_enter = ~active & (np.abs(correlation) > 1e-10 * np.abs(cross).max())
        can_leave = active & (base * signs < 0)
        events = np.zeros(len(cross))
        events[can_enter] = np.abs(correlation[can_enter]) / (
            1 - (np.sign(correlation) * drift)[can_enter]
        )
        events[can_leave] = base[can_leave] / rate[can_leave]
        column = int(np.argmax(events))
        knot = events[column]
        slopes = base - knot * rate
        if can_leave[column]:
            slopes[column] = 0
        if not knots or knot < knots[-1] * (1 - 1e-10):  # tied columns share a knot
            knots.append(knot)
            path.append(slopes)
        if knot == 0:
            return np.array(knots), np.array(path)
        active[column] = not active[column]
        signs[column] = np.sign(correlation[column]) if active[column] else 0


def compute_centres(data, rows):
    """Return the means of the columns and of the response; zeros without an intercept."""
    if not data.intercept:
        return np.zeros(data.p), 0.0
    w = data.w[rows]
    return np.average(data.X[rows], axis=0, weights=w), np.average(data.y[rows], weights=w)


def compute_lengths(data, rows):
    centred = data.X[rows] - compute_centres(data, rows)[0]
    lengths = np.sqrt(data.w[rows] @ centred**2)
    return np.where(lengths > 1e-10 * np.abs(data.X).max(axis=0), lengths, np.inf)


def compute_lars_path(data, rows, lengths):
    """Return the knots, and the intercept and the slopes at each, in the data's units."""
    x_centres, y_centre = compute_centres(data, rows)
    unit = (data.X[rows] - x_centres) / lengths
    weighted = unit.T * data.w[rows]
    is_forced = np.array([term in data.forced for term in data.column_terms])
    knots, path = compute_lars_knots(
        weighted @ unit, weighted @ (data.y[rows] - y_centre), is_forced
    )
    path = path / lengths
    return knots, y_centre - path @ x_centres, path


def fit_lasso_cp(X, y, terms=None, force=(), weights=None, offset=None, intercept=True):
    data = Data(X, y, weights, offset, intercept, terms, force)
    rows = data.w > 0
    row_count = rows.sum()
    _, intercepts, path = compute_lars_path(data, rows, compute_lengths(data, rows))
    path_rss = (data.y - intercepts[:, None] - path @ X.T) ** 2 @ data.w
    is_active = path != 0
    is_active[1:] |= path[:-1] != 0  # a slope that reaches 0 at a knot still counts there
    df = data.intercept + is_active.sum(axis=1)
    full_variance = path_rss[-1] / (row_count - df[-1])
    cp = path_rss / full_variance - row_count + 2 * df
    best_knot = np.argmin(cp)
    return intercepts[best_knot], path[best_knot]


def interpolate_path(lambdas, knots, values):
    """Return each column of `values` at `lambdas`: linear between knots, and constant beyond."""
    return np.column_stack([np.interp(lambdas, knots[::-1], each[::-1]) for each in values.T])


def fit_lasso_loo(X, y, terms=None, force=(), weights=None, offset=None, intercept=True):
    data = Data(X, y, weights, offset, intercept, terms, force)
    used_rows = np.flatnonzero(data.w > 0)
    lengths = compute_lengths(data, used_rows)
    full_knots, full_intercepts, full_path = compute_lars_path(data, used_rows, lengths)
    curves = []
    for row in used_rows:
        training = used_rows[used_rows != row]
        knots, intercepts, path = compute_lars_path(data, training, lengths)
        curves.append((knots, data.y[row] - intercepts - path @ X[row]))
    breaks = np.unique(np.concatenate([full_knots, *(knots for knots, _ in curves)]))[::-1]
    residuals = np.array([np.interp(breaks, knots[::-1], each[::-1]) for knots, each in curves])
    # Between two breaks every residual is linear, so the error is quadratic.
    row_weights = data.w[used_rows]
    first, change = residuals[:, :-1], np.diff(residuals, axis=1)
    curvature = np.maximum(row_weights @ change**2, 1e-300)
    fraction = np.clip(-(row_weights @ (first * change)) / curvature, 0, 1)
    loo_errors = row_weights @ (first + fraction * change) ** 2
    piece = np.argmin(loo_errors)
    chosen = breaks[piece] + fraction[piece] * (breaks[piece + 1] - breaks[piece])
    result = interpolate_path([chosen], full_knots, np.column_stack([full_intercepts, full_path]))
    return result[0, 0], result[0, 1:]


# The glmnet objective


def solve_elastic_net(gram, cross, l1_rows, l2_rows):
    """Minimise b'Gb/2 - c'b + sum(l1 |b| + l2 b²/2) for each row of penalties, by active sets."""
    b, solutions = np.zeros(len(cross)), []
    for l1, l2 in zip(l1_rows, l2_rows, strict=True):
        hessian = gram + np.diag(l2 + 1e-14)  # the constant keeps dependent columns solvable
        signs = np.sign(b)
        active = (b != 0) | (l1 == 0)
        while True:
            target = np.zeros(len(b))
            target[active] = np.linalg.solve(
                hessian[active][:, active], (cross - l1 * signs)[active]
            )
            crossing = np.flatnonzero((target * signs < 0) & (l1 > 0))
            if len(crossing):
                distances = b[crossing] / (b[crossing] - target[crossing])
                b = b + distances.min() * (target - b)
                j = crossing[np.argmin(distances)]
                b[j], signs[j], active[j] = 0, 0, False
                continue
            b = target
            gradient = cross - hessian @ b
            violations = np.where(active, 0, np.abs(gradient) - l1)
            j = np.argmax(violations)
            if violations[j] <= 1e-11 * np.abs(cross).max():
                break
            signs[j], active[j] = np.sign(gradient[j]), True
        solutions.append(b.copy())
    return np.array(solutions)


def compute_penalty_factors(data):
    factors = np.array([0.0 if term in data.forced else 1.0 for term in data.column_terms])
    return factors * data.p / factors.sum()


def compute_glmnet_path(data, rows, alpha, lambdas=None):
    """Return the lambdas, and a row of intercept and slopes for each; by default on the grid."""
    X, y, shares = data.X[rows], data.y[rows], data.w[rows] / data.w[rows].sum()
    x_means, y_mean = compute_centres(data, rows)
    deviations = np.sqrt(shares @ (X - shares @ X) ** 2)
    varying = np.ptp(X, axis=0) > 0
    Z = (X - x_means)[:, varying] / deviations[varying]
    y_deviation = np.sqrt(shares @ (y - y_mean) ** 2)
    factors = compute_penalty_factors(data)[varying]
    gram, cross = (Z.T * shares) @ Z, (Z.T * shares) @ (y - y_mean)

    def solve_at(values):
        l1_rows = np.outer(values, factors) * alpha
        l2_rows = np.outer(values, factors) * (1 - alpha) / y_deviation
        return solve_elastic_net(gram, cross, l1_rows, l2_rows)

    if lambdas is None:
        null_fit, free = np.zeros(len(cross)), factors == 0
        null_fit[free] = np.linalg.solve(gram[free][:, free], cross[free])
        gradient = np.abs(cross - gram @ null_fit)[~free] / factors[~free]
        lambda_max = gradient.max() / max(alpha, 1e-3)
        ratio = 1e-2 if len(y) < data.p else 1e-4
        lambdas = lambda_max * ratio ** np.linspace(0, 1, 100)
        standardised = np.vstack([null_fit, solve_at(lambdas[1:])])
        explained = 1 - (y - y_mean - standardised @ Z.T) ** 2 @ shares / y_deviation**2
        for last in range(4, len(lambdas)):
            gain = explained[last] - explained[last - 1]
            if explained[last] > 0.999 or gain < 1e-5 * explained[last]:
                lambdas, standardised = lambdas[: last + 1], standardised[: last + 1]
                break
    else:
        standardised = solve_at(lambdas)
    slopes = np.zeros((len(lambdas), data.p))
    slopes[:, varying] = standardised / deviations[varying]
    return lambdas, np.column_stack([y_mean - slopes @ x_means, slopes])


def fit_elastic_net(
    X, y, lambda_, alpha, terms=None, force=(), weights=None, offset=None, intercept=True
):
    data = Data(X, y, weights, offset, intercept, terms, force)
    _, (solution,) = compute_glmnet_path(data, slice(None), alpha, [lambda_])
    return solution[0], solution[1:]


def fit_elastic_net_cv(
    X, y, folds, alpha, rule="1se", terms=None, force=(), weights=None, offset=None, intercept=True
):
    data = Data(X, y, weights, offset, intercept, terms, force)
    grid, solutions = compute_glmnet_path(data, slice(None), alpha)
    groups = [folds == fold for fold in np.unique(folds)]
    squared = np.zeros((data.n, len(grid)))
    for test in groups:
        fold_grid, fold_solutions = compute_glmnet_path(data, ~test, alpha)
        on_grid = interpolate_path(grid, fold_grid, fold_solutions)
        predictions = on_grid[:, 0] + X[test] @ on_grid[:, 1:].T
        squared[test] = (data.y[test, None] - predictions) ** 2
    if data.n / len(groups) < 3:
        unit_losses, unit_weights = squared, data.w
    else:
        unit_losses = np.array([np.average(squared[g], 0, data.w[g]) for g in groups])
        unit_weights = np.array([data.w[g].sum() for g in groups])
    curve = np.average(unit_losses, 0, unit_weights)
    spread = np.average((unit_losses - curve) ** 2, 0, unit_weights)
    standard_errors = np.sqrt(spread / (len(unit_losses) - 1))
    index = np.argmin(curve)
    if rule == "1se":
        index = np.flatnonzero(curve <= curve[index] + standard_errors[index])[0]
    return solutions[index, 0], solutions[index, 1:]
