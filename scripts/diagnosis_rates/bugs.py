"""Counts how often a bug that no cause describes is given a cause, confirmed or not.

The diagnosis was developed with `DEVELOPMENT_BUGS`, on other seeds, and never with
`HELD_OUT_BUGS`. The reference is the native engine.
"""

import itertools
from collections import Counter

import numpy as np
from scipy import stats

from selparity.adapters.engine import get_engine
from selparity.api.inputs import make_problem
from selparity.core.problem import Batch
from selparity.core.verdicts import Verdict
from selparity.harness.compare import compare_fits
from selparity.methods.catalogue import parse_method

_MAX_PROBLEM_COUNT = 200
_FIRST_SEED = 900_000


def fit_elastic_net(X, y, lambda_, alpha, bug):
    rows = np.arange(len(y))
    rows = {"repeated row": np.append(rows, 3), "tenth rows lost": rows[rows % 10 != 5]}.get(
        bug, rows
    )
    X, y = X[rows], y[rows]
    if bug == "winsorised y":
        y = y.clip(*np.quantile(y, [0.02, 0.98]))
    centred, factors = X - X.mean(axis=0), np.ones(X.shape[1])
    scales = {
        "mean absolute deviation, loose": np.abs(centred).mean(axis=0),
        "uncentred norm": np.sqrt(np.mean(X**2, axis=0)),
        "epsilon in deviation": X.std(axis=0) + 1e-3,
        "variance for deviation": X.var(axis=0),
        "interquartile range": stats.iqr(X, axis=0, scale="normal"),
        "deviation of half the rows, loose": X[::2].std(axis=0),
    }.get(bug, X.std(axis=0))
    lambda_ = {
        "lambda times 0.8": 0.8 * lambda_,
        "lambda times 1.8, loose": 1.8 * lambda_,
        "root of lambda": lambda_**0.5,
        "lambda times 1.02, loose": 1.02 * lambda_,
    }.get(bug, lambda_)
    factors[0] = {"first column unpenalised": 0, "first column excluded": 1e9}.get(bug, 1)
    Z = centred / scales
    gram, products = Z.T @ Z / len(y), Z.T @ y / len(y)
    l1, l2 = lambda_ * alpha * factors, lambda_ * (1 - alpha) / y.std()
    l2 *= 2 if bug == "ridge term not halved" else 1
    gram += 1e-4 * np.eye(len(gram)) * (bug == "jitter on the diagonal")
    l1 *= np.linspace(1, 1.1, len(gram)) if bug == "rising penalty factors" else 1
    slopes, change = np.zeros(len(gram)), np.inf
    while change > (1e-4 if "loose" in bug else 1e-13):
        before = slopes.copy()
        for j in range(len(gram)):
            target = products[j] - gram[j] @ slopes + gram[j, j] * slopes[j]
            slopes[j] = np.sign(target) * max(abs(target) - l1[j], 0) / (gram[j, j] + l2)
        change = np.abs(slopes - before).max()
    if bug == "refitted":
        slopes[slopes != 0] = np.linalg.lstsq(Z[:, slopes != 0], y - y.mean())[0]
    slopes *= {"rescaled": 1 + l2, "small slopes dropped": np.abs(slopes) > 0.2}.get(bug, 1)
    slopes /= scales
    centre = np.median(y) if bug == "median intercept" else y.mean()
    return centre - X.mean(axis=0) @ slopes, slopes


def fit_logistic(X, y, family, bug):
    design = np.column_stack([np.ones(len(y)), X])
    weights = np.where(y == 1, 1 - y.mean(), y.mean()) if bug == "balanced classes" else 1.0
    weights *= np.append(np.ones(len(y) - 1), 0.99 if bug == "last row weighs 0.99" else 1)
    target = 0.005 + 0.99 * y if bug == "smoothed labels" else y
    ridge = np.eye(design.shape[1]) * {"ridge of 0.01": 0.01, "ridge of 0.8": 0.8}.get(bug, 0)
    estimates = np.zeros(design.shape[1])
    for _ in range(50):
        means = 1 / (1 + np.exp(-design @ estimates))
        information = design.T * (weights * means * (1 - means)) @ design + ridge
        scored = {
            "clipped probabilities": means.clip(0.02, 0.98),
            "epsilon in the logistic": 1 / (1 + 1e-4 + np.exp(-design @ estimates)),
            "clipped predictor": 1 / (1 + np.exp(-(design @ estimates).clip(-5, 5))),
        }.get(bug, means)
        score = design.T @ (weights * (target - scored)) - ridge @ estimates
        estimates = estimates + np.linalg.lstsq(information, score)[0]
    return estimates


def select_forward(X, y, bug, k=None, alpha=None):
    n, p = X.shape

    def fit_model(model):
        design = np.column_stack([np.ones(n), X * np.isin(range(p), model)])
        estimates = np.linalg.lstsq(design, y)[0] * design.any(axis=0)
        return estimates, y - design @ estimates

    def compute_gain(model, term):
        """Return a value that is positive if `term` should enter."""
        before, after = (np.sum(fit_model(each)[1] ** 2) for each in (model, [*model, term]))
        if alpha is None:
            penalty = {"log2 for log": np.log2(n), "log p for log n": np.log(p)}.get(bug, k)
            penalty += {"minimum gain of 0.5": 0.5, "growing penalty": len(model) / 3}.get(bug, 0)
            ratio = before / after
            gain = {"linearised log": ratio - 1, "log10 of RSS": np.log10(ratio)}.get(bug)
            return n * (gain or np.log(ratio)) - penalty
        df = n - len(model) - 2
        statistic = (before - after) / after * df
        level = {"Bonferroni": alpha / (p - len(model)), "level of 0.07": 0.07}.get(bug, alpha)
        level /= 1 + len(model) * (bug == "level falls with each step")
        return statistic - stats.f.isf(level, 1, df)

    model = [p - 1] if bug == "starts with the last term" else []
    while terms := [term for term in range(p) if term not in model]:
        target = y if bug == "ranked once" else fit_model(model)[1]
        best = max(terms, key=lambda term: compute_gain(model, term))
        if bug in ("ranked once", "ranked by correlation"):
            best = max(terms, key=lambda term: abs(np.corrcoef(X[:, term], target)[0, 1]))
        if bug == "first term that passes":
            best = next((term for term in terms if compute_gain(model, term) > 0), best)
        if compute_gain(model, best) <= 0:
            break
        model.append(best)
    return fit_model(model)[0]


DEVELOPMENT_BUGS = {
    ("lasso:lambda=0.12", fit_elastic_net): [
        *("repeated row", "tenth rows lost", "winsorised y", "mean absolute deviation, loose"),
        *("uncentred norm", "epsilon in deviation", "variance for deviation", "lambda times 0.8"),
        *("lambda times 1.8, loose", "root of lambda", "first column unpenalised"),
        *("first column excluded", "refitted", "small slopes dropped", "median intercept"),
    ],
    ("enet:lambda=0.2,alpha=0.6", fit_elastic_net): ["ridge term not halved", "rescaled"],
    ("full", fit_logistic): [
        *("balanced classes", "smoothed labels", "ridge of 0.01", "ridge of 0.8"),
        "clipped probabilities",
    ],
    ("forward-bic", select_forward): [
        *("log2 for log", "log p for log n", "growing penalty", "ranked once"),
        "starts with the last term",
    ],
    ("forward-aic", select_forward): ["minimum gain of 0.5", "ranked by correlation"],
    ("forward-p", select_forward): ["Bonferroni", "level of 0.07"],
}
HELD_OUT_BUGS = {
    ("lasso:lambda=0.12", fit_elastic_net): [
        *("interquartile range", "deviation of half the rows, loose", "lambda times 1.02, loose"),
        *("jitter on the diagonal", "rising penalty factors"),
    ],
    ("full", fit_logistic): [
        *("last row weighs 0.99", "epsilon in the logistic", "clipped predictor"),
    ],
    ("forward-bic", select_forward): ["linearised log", "first term that passes"],
    ("forward-aic", select_forward): ["log10 of RSS"],
    ("forward-p", select_forward): ["level falls with each step"],
}


def generate_batch(seed, is_binomial):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(60, 160), rng.integers(4, 10)
    standard = rng.normal(size=(n, p)) + rng.uniform(0, 1.2) * rng.normal(size=(n, 1))
    X = standard * np.exp(rng.normal(0, 0.7, p)) + rng.normal(0, 2, p)
    signal = standard @ (rng.normal(0, 0.5, p) * (rng.random(p) < 0.6))
    if is_binomial:
        y = signal + rng.logistic(size=n) > 0.4
        return Batch.from_problem(make_problem(X, y, family="binomial"))
    return Batch.from_problem(make_problem(X, 5 + 1.7 * (signal + rng.normal(size=n))))


def iter_diagnoses(method, port, bug, first_seed):
    engine, spec = get_engine(port), parse_method(method)
    engine.extra = {"bug": bug}
    for seed in range(first_seed, first_seed + _MAX_PROBLEM_COUNT):
        batch = generate_batch(seed, port is fit_logistic)
        (fits,), (reference,) = (each.fit(batch, [spec]) for each in (engine, get_engine("native")))
        verdicts = compare_fits(batch, spec, fits, reference, engines=(engine, None))
        if verdicts.verdict[0] == Verdict.DIFFER:
            yield verdicts.diagnoses[0]


def measure_bugs(count):
    """Diagnose each bug on the first `count` problems on which it changes the result."""
    first_seeds = itertools.count(_FIRST_SEED, 1000)
    for title, table in {"development": DEVELOPMENT_BUGS, "held-out": HELD_OUT_BUGS}.items():
        totals = Counter()
        cases = [(*key, bug) for key, bugs in table.items() for bug in bugs]
        for method, port, bug in cases:
            diagnoses = iter_diagnoses(method, port, bug, next(first_seeds))
            diagnoses = list(itertools.islice(diagnoses, count))
            named = [diagnosis for diagnosis in diagnoses if diagnosis.code != "unknown"]
            totals.update(disagreements=len(diagnoses), named=len(named))
            summary = f"{method}, {bug}: {len(named)} of {len(diagnoses)}"
            print(summary, *named, sep="\n  ", flush=True)
        rate = f"{totals['named']} of {totals['disagreements']}"
        print(f"{len(cases)} {title} bugs: a cause for {rate}")
