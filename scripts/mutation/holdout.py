"""Mutants written without sight of the battery's problems, to measure what it catches."""

# ruff: noqa: E501
from scripts.mutation.harness import Mutant

_SEARCHES = "stepwise-ic stepwise-p stepwise-cv"
_CRITERION = "return data.n * np.log(max(rss, 1e-300) / data.n) + k * rank"
_STATISTIC = "statistic = (max(small_rss - large_rss, 0) / term_df) / (large_rss / error_df)"
_CV_ERROR = "return np.average(errors**2, weights=data.w)"
_FINAL_FIT = (
    "intercept, slopes, _, _ = solve_least_squares(data, model)\n    return intercept, slopes"
)
_SOLVE = "coefficients[kept] = np.linalg.solve(r[:, : len(kept)], q.T @ response)"
_SUBSET_IC = 'return n * np.log(rss / n) + (2 if criterion == "aic" else np.log(n)) * rank'
_DEVIATIONS = "deviations = np.sqrt(shares @ (X - shares @ X) ** 2)"
_CHOSEN = "chosen = breaks[piece] + fraction[piece] * (breaks[piece + 1] - breaks[piece])"
_ONE_SE = "index = np.flatnonzero(curve <= curve[index] + standard_errors[index])[0]"

MUTANTS = [
    Mutant("full", "weights are squared", "root = np.sqrt(data.w[rows])", "root = data.w[rows]"),
    Mutant(
        "full",
        "weights are rounded",
        "root = np.sqrt(data.w[rows])",
        "root = np.sqrt(np.ceil(data.w[rows]))",
    ),
    Mutant(
        "full",
        "weights are variances",
        "root = np.sqrt(data.w[rows])",
        "root = 1 / np.sqrt(np.maximum(data.w[rows], 1e-9))",
    ),
    Mutant(
        "full",
        "offset is added",
        "y if offset is None else y - offset",
        "y if offset is None else y + offset",
    ),
    Mutant(
        "full",
        "offset is centred",
        "y if offset is None else y - offset",
        "y if offset is None else y - offset + offset.mean()",
    ),
    Mutant(
        "full",
        "jitter on the diagonal",
        _SOLVE,
        "coefficients[kept] = np.linalg.solve(r.T @ r + 1e-4 * np.eye(r.shape[1]), r.T @ q.T @ response)[: len(kept)]",
    ),
    Mutant(
        "full",
        "small slopes become 0",
        _FINAL_FIT,
        _FINAL_FIT.replace(
            "return intercept, slopes", "return intercept, slopes * (np.abs(slopes) > 1e-4)"
        ),
    ),
    Mutant(
        "full",
        "rounded to four decimals",
        _FINAL_FIT,
        _FINAL_FIT.replace(
            "return intercept, slopes", "return round(intercept, 4), slopes.round(4)"
        ),
    ),
    Mutant("full", "absolute rank tolerance", "<= 1e-7 * lengths)", "<= 1e-3)"),
    Mutant(
        "full",
        "intercept from unweighted means",
        _FINAL_FIT,
        _FINAL_FIT.replace(
            "return intercept,",
            "return data.intercept * (data.y.mean() - data.X.mean(axis=0) @ slopes),",
        ),
    ),
    Mutant(
        "stepwise-ic",
        "AIC of the mean squared error",
        _CRITERION,
        "return data.n * np.log(max(rss, 1e-300) / max(data.n - rank, 1)) + k * rank",
    ),
    Mutant(
        "stepwise-ic",
        "n - 1 multiplies the logarithm",
        _CRITERION,
        "return (data.n - 1) * np.log(max(rss, 1e-300) / data.n) + k * rank",
    ),
    Mutant(
        "stepwise-ic",
        "sum of weights for n",
        _CRITERION,
        "return data.w.sum() * np.log(max(rss, 1e-300) / data.n) + k * rank",
    ),
    Mutant(
        "stepwise-ic",
        "logarithm to base 2",
        _CRITERION,
        "return data.n * np.log2(max(rss, 1e-300) / data.n) + k * rank",
    ),
    Mutant(
        "stepwise-ic",
        "criterion rounded to one decimal",
        _CRITERION,
        "return round(data.n * np.log(max(rss, 1e-300) / data.n) + k * rank, 1)",
    ),
    Mutant(
        "stepwise-ic",
        "k is cast to an integer",
        _CRITERION,
        "return data.n * np.log(max(rss, 1e-300) / data.n) + int(k) * rank",
    ),
    Mutant(
        "stepwise-ic stepwise-cv",
        "compares with the starting score",
        "model, score = toggle_term(model, moves[best]), scores[best]",
        "model = toggle_term(model, moves[best])",
    ),
    Mutant(
        "stepwise-ic stepwise-cv",
        "needs a relative gain of 0.1%",
        "if not scores[best] < score:",
        "if not scores[best] < score - 1e-3 * abs(score):",
    ),
    Mutant(
        "stepwise-ic stepwise-cv",
        "at most 8 steps",
        "for _step in range(1000):",
        "for _step in range(8):",
    ),
    Mutant(
        "stepwise-ic stepwise-cv",
        "the last move is never scored",
        "scores = [compute_score(toggle_term(model, term)) for term in moves]",
        "scores = [compute_score(toggle_term(model, term)) for term in moves[:-1] or moves]",
    ),
    Mutant(
        "both-aic both-bic",
        "adds and drops in turn",
        "moves = drops + additions",
        "moves = (drops if _step % 2 else additions) or drops + additions",
    ),
    Mutant(
        _SEARCHES,
        "the first term is never dropped",
        "if term not in data.forced and term not in protected]",
        "if term not in [*data.forced, data.terms[0]] and term not in protected]",
    ),
    Mutant(
        _SEARCHES,
        "at most n / 5 terms",
        "if term not in model and term not in blocked]",
        "if term not in model and term not in blocked and len(model) < data.n / 5]",
    ),
    Mutant(
        _SEARCHES,
        "an interaction needs one margin only",
        "for margin, interaction in data.margins if margin not in model]",
        "for _, interaction in data.margins if not any(a in model for a, b in data.margins if b == interaction)]",
    ),
    Mutant(
        _SEARCHES + " best-subset",
        "the final fit is unweighted",
        _FINAL_FIT,
        "data.w = np.ones(data.n)\n    " + _FINAL_FIT,
    ),
    Mutant(
        "stepwise-p",
        "F is not divided by its df",
        _STATISTIC,
        "statistic = max(small_rss - large_rss, 0) / (large_rss / error_df)",
    ),
    Mutant(
        "stepwise-p",
        "variance of the smaller model",
        _STATISTIC,
        "statistic = (max(small_rss - large_rss, 0) / term_df) / (small_rss / (error_df + term_df))",
    ),
    Mutant(
        "stepwise-p",
        "degrees of freedom swapped",
        "fdtrc(term_df, error_df, statistic)",
        "fdtrc(error_df, term_df, statistic)",
    ),
    Mutant(
        "stepwise-p",
        "p rounded to two decimals",
        "return fdtrc(term_df, error_df, statistic)",
        "return round(fdtrc(term_df, error_df, statistic), 2)",
    ),
    Mutant(
        "stepwise-p",
        "one error df too few",
        "np.count_nonzero(data.w) - large_rank",
        "np.count_nonzero(data.w) - large_rank - 1",
    ),
    Mutant(
        "stepwise-p",
        "Bonferroni entry level",
        "np.any(add_p <= alpha_in)",
        "np.any(add_p <= alpha_in / max(len(additions), 1))",
    ),
    Mutant(
        "stepwise-p",
        "drops the last insignificant term",
        "return drops[np.argmax(drop_p)]",
        "return drops[np.flatnonzero(drop_p > alpha_out)[-1]]",
    ),
    Mutant(
        "both-p",
        "stay level is twice the entry level",
        "alpha_out = alpha if alpha_out is None else alpha_out",
        "alpha_out = 2 * alpha if alpha_out is None else alpha_out",
    ),
    Mutant("stepwise-cv", "median squared error", _CV_ERROR, "return np.median(errors**2)"),
    Mutant(
        "stepwise-cv",
        "mean of the folds' RMSE",
        _CV_ERROR,
        "return np.mean([np.sqrt(np.average(errors[folds == k] ** 2, weights=data.w[folds == k] + 1e-300)) for k in np.unique(folds)])",
    ),
    Mutant(
        "stepwise-cv",
        "variance of the errors",
        _CV_ERROR,
        "return np.average((errors - errors.mean()) ** 2, weights=data.w)",
    ),
    Mutant(
        "stepwise-cv",
        "folds counted from 0",
        "for fold in np.unique(folds):\n            held_out",
        "for fold in range(folds.max()):\n            held_out",
    ),
    Mutant(
        "stepwise-cv",
        "intercept from all rows",
        "errors[held_out] = data.y[held_out] - constant",
        "errors[held_out] = data.y[held_out] - solve_least_squares(data, model)[0]",
    ),
    Mutant(
        "stepwise-cv",
        "folds are sorted",
        "    def compute_cv_error(model):",
        "    folds = np.sort(folds)\n\n    def compute_cv_error(model):",
    ),
    Mutant(
        "best-subset",
        "at most half of the terms",
        "sizes = range(len(free) + 1)",
        "sizes = range(len(free) // 2 + 2)",
    ),
    Mutant(
        "best-subset",
        "only nested subsets",
        "for chosen in combinations(free, size)]",
        "for chosen in [free[:size]]]",
    ),
    Mutant(
        "best-subset",
        "first 100 subsets of each size",
        "for chosen in combinations(free, size)]",
        "for chosen in list(combinations(free, size))[:100]]",
    ),
    Mutant("best-subset", "smallest model within 2", "losses.min() + 1e-10", "losses.min() + 2"),
    Mutant(
        "best-subset",
        "Hannan-Quinn for BIC",
        _SUBSET_IC,
        _SUBSET_IC.replace("else np.log(n)", "else 2 * np.log(np.log(n))"),
    ),
    Mutant(
        "best-subset",
        "log(n - 1) in BIC",
        _SUBSET_IC,
        _SUBSET_IC.replace("else np.log(n)", "else np.log(n - 1)"),
    ),
    Mutant(
        "best-subset",
        "Cp uses the standard deviation",
        "return rss / variance - n + 2 * rank",
        "return rss / np.sqrt(variance) - n + 2 * rank",
    ),
    Mutant(
        "best-subset",
        "adjusted R squared counts terms",
        "np.log(rss / (used - rank))",
        "np.log(rss / (used - len(subset) - 1))",
    ),
    Mutant(
        "lasso-cp",
        "the knot after the best",
        "best_knot = np.argmin(cp)",
        "best_knot = min(np.argmin(cp) + 1, len(cp) - 1)",
    ),
    Mutant(
        "lasso-cp",
        "Cp nearest to df",
        "best_knot = np.argmin(cp)",
        "best_knot = np.argmin(np.abs(cp - df)[:-1]) if len(cp) > 1 else 0",
    ),
    Mutant(
        "lasso-cp",
        "smallest knot within 1",
        "best_knot = np.argmin(cp)",
        "best_knot = np.flatnonzero(cp <= cp.min() + 1)[0]",
    ),
    Mutant(
        "lasso-cp",
        "df is the knot's number",
        "df = data.intercept + is_active.sum(axis=1)",
        "df = data.intercept + np.minimum(np.arange(len(path)), data.p)",
    ),
    Mutant(
        "lasso-cp",
        "variance of y in Cp",
        "full_variance = path_rss[-1] / (row_count - df[-1])",
        "full_variance = path_rss[0] / (row_count - 1)",
    ),
    Mutant(
        "lasso-cp",
        "RSS is unweighted",
        "path @ X.T) ** 2 @ data.w",
        "path @ X.T) ** 2 @ (data.w > 0)",
    ),
    Mutant(
        "lasso-cp lasso-loo",
        "columns scaled by their range",
        "lengths = np.sqrt(data.w[rows] @ centred**2)",
        "lengths = np.ptp(centred, axis=0)",
    ),
    Mutant(
        "lasso-cp lasso-loo",
        "lengths of uncentred columns",
        "lengths = np.sqrt(data.w[rows] @ centred**2)",
        "lengths = np.sqrt(data.w[rows] @ data.X[rows] ** 2)",
    ),
    Mutant(
        "lasso-loo",
        "midpoint of the best piece",
        _CHOSEN,
        "chosen = (breaks[piece] + breaks[piece + 1]) / 2",
    ),
    Mutant(
        "lasso-loo",
        "lambda rescaled by n / (n - 1)",
        _CHOSEN,
        _CHOSEN + "\n    chosen *= len(used_rows) / (len(used_rows) - 1)",
    ),
    Mutant(
        "lasso-loo",
        "lambda rounded to three decimals",
        _CHOSEN,
        _CHOSEN + "\n    chosen = round(chosen, 3)",
    ),
    Mutant(
        "lasso-loo",
        "the next row is left out too",
        "training = used_rows[used_rows != row]",
        "training = used_rows[(used_rows != row) & (used_rows != row + 1)]",
    ),
    Mutant(
        "lasso-loo",
        "errors are unweighted",
        "row_weights = data.w[used_rows]",
        "row_weights = np.ones(len(used_rows))",
    ),
    Mutant("enet enet-cv", "unweighted deviations", _DEVIATIONS, "deviations = X.std(axis=0)"),
    Mutant(
        "enet enet-cv",
        "mean absolute deviation",
        _DEVIATIONS,
        "deviations = shares @ np.abs(X - shares @ X)",
    ),
    Mutant(
        "enet enet-cv",
        "binary columns are not scaled",
        _DEVIATIONS,
        _DEVIATIONS + "\n    deviations[[len(np.unique(column)) == 2 for column in X.T]] = 1",
    ),
    Mutant("enet enet-cv", "an epsilon in the deviations", _DEVIATIONS, _DEVIATIONS + " + 1e-6"),
    Mutant(
        "enet enet-cv",
        "ridge part over y's variance",
        "(1 - alpha) / y_deviation",
        "(1 - alpha) / y_deviation**2",
    ),
    Mutant(
        "enet enet-cv",
        "alpha is squared in the ridge part",
        "(1 - alpha) / y_deviation",
        "(1 - alpha**2) / y_deviation",
    ),
    Mutant(
        "enet enet-cv",
        "forced terms keep a ridge penalty",
        "l2_rows = np.outer(values, factors)",
        "l2_rows = np.outer(values, np.maximum(factors, 1))",
    ),
    Mutant("enet", "lambda is capped at 1", "alpha, [lambda_])", "alpha, [min(lambda_, 1)])"),
    Mutant(
        "enet", "lambda has a floor of 0.01", "alpha, [lambda_])", "alpha, [max(lambda_, 0.01)])"
    ),
    Mutant(
        "enet",
        "rescaled as in Zou and Hastie",
        "return solution[0], solution[1:]",
        "return solution[0], solution[1:] * (1 + lambda_ * (1 - alpha))",
    ),
    Mutant("enet-cv", "the smallest lambda within one SE", _ONE_SE, _ONE_SE[:-3] + "[-1]"),
    Mutant(
        "enet-cv",
        "1.96 standard errors",
        _ONE_SE,
        _ONE_SE.replace("+ standard", "+ 1.96 * standard"),
    ),
    Mutant(
        "enet-cv",
        "the mean standard error",
        _ONE_SE,
        _ONE_SE.replace("standard_errors[index]", "standard_errors.mean()"),
    ),
    Mutant("enet-cv", "standard errors by row", "if data.n / len(groups) < 3:", "if True:"),
    Mutant(
        "enet-cv",
        "folds matched by position",
        "on_grid = interpolate_path(grid, fold_grid, fold_solutions)",
        "on_grid = fold_solutions[np.minimum(np.arange(len(grid)), len(fold_grid) - 1)]",
    ),
    Mutant(
        "enet-cv",
        "interpolation in log lambda",
        "interpolate_path(grid, fold_grid, fold_solutions)",
        "interpolate_path(np.log(grid), np.log(fold_grid), fold_solutions)",
    ),
    Mutant(
        "enet-cv",
        "grid without its end point",
        "np.linspace(0, 1, 100)",
        "np.linspace(0, 1, 100, endpoint=False)",
    ),
    Mutant(
        "enet-cv", "path ends at 99% explained", "explained[last] > 0.999", "explained[last] > 0.99"
    ),
    Mutant(
        "enet-cv", "absolute gain ends the path", "gain < 1e-5 * explained[last]", "gain < 1e-4"
    ),
]
