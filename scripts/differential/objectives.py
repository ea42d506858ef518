"""Evidence for deciding between two fits. It shares no code with either engine."""

import numpy as np
from scipy.optimize import linprog

from differential.datasets import Dataset


def compute_objective(
    dataset: Dataset, design: np.ndarray, coefficients: np.ndarray, lambda_: float, alpha: float
) -> np.longdouble:
    """Return glmnet's objective in extended precision. `coefficients` has the intercept first."""
    shares = dataset.table.w.to_numpy(np.longdouble)
    shares = shares / shares.sum()
    design, coefficients = design.astype(np.longdouble), coefficients.astype(np.longdouble)
    eta = coefficients[0] + design @ coefficients[1:]
    y_scale = 1.0
    if dataset.family == "cox":
        loss = _compute_efron_loss(dataset, shares, eta)
    else:
        y = dataset.table.y.to_numpy(np.longdouble)
        if dataset.family == "gaussian":
            loss = shares @ (y - eta) ** 2 / 2
            y_scale = np.sqrt(shares @ (y - shares @ y) ** 2)
        else:
            cumulant = np.exp(eta) if dataset.family == "poisson" else np.logaddexp(0, eta)
            loss = shares @ (cumulant - y * eta)
    sizes = np.abs(coefficients[1:]) * np.sqrt(shares @ (design - shares @ design) ** 2)
    return loss + lambda_ * np.sum(alpha * sizes + (1 - alpha) * sizes**2 / (2 * y_scale))


def _compute_efron_loss(dataset: Dataset, shares: np.ndarray, eta: np.ndarray) -> np.longdouble:
    time, event = dataset.table.time.to_numpy(), dataset.table.status.to_numpy() == 1
    loss = np.longdouble(0)
    for event_time in np.unique(time[event]):
        at_risk = time >= event_time
        tied = (event & (time == event_time))[at_risk]
        centred = eta[at_risk] - eta[at_risk].max()
        weights = shares[at_risk]
        risk = weights * np.exp(centred)
        totals = risk.sum() - np.arange(tied.sum()) / tied.sum() * risk[tied].sum()
        loss += weights[tied].mean() * np.log(totals).sum() - weights[tied] @ centred[tied]
    return loss


def has_infinite_estimate(dataset: Dataset, design: np.ndarray) -> bool:
    """Search, by a linear program, for a direction along which the likelihood rises for ever."""
    columns = np.column_stack([np.ones(len(design)), design - np.median(design, axis=0)])
    columns = np.linalg.qr(columns)[0]
    if dataset.family == "cox":
        time, event = dataset.table.time.to_numpy(), dataset.table.status.to_numpy() == 1
        events, at_risk = np.nonzero(event[:, None] & (time[:, None] <= time))
        rows = columns[events] - columns[at_risk]
    elif dataset.family == "binomial":
        rows = columns * (2 * dataset.table.y.to_numpy() - 1)[:, None]
    else:
        rows = np.vstack([-columns, columns[dataset.table.y.to_numpy() > 0]])
    solution = linprog(-rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1e3, 1e3))
    return bool(solution.success and solution.fun < -1)
