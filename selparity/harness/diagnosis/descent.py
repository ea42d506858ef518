"""Recognises a result that is an unconverged iterate of coordinate descent."""

from collections.abc import Iterator

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.causes import Cause
from selparity.harness.diagnosis.causes import Settings
from selparity.harness.diagnosis.optimality import OptimalityConditions, Point

SOLVER_CAUSES = [
    Cause(
        "early-stop",
        "stops its coordinate descent before convergence",
        "tighten its tolerance (tol=1e-12, thresh=1e-20) and raise its limit on iterations",
        {"solver": "stopped"},
    ),
    Cause(
        "frozen-zeros",
        "never revisits a coefficient once it is zero, as fit_regularized",
        "restart from the result until nothing moves, or use another solver",
        {"solver": "frozen"},
    ),
]

_ROUNDING_VIOLATION = 1e-11  # a violation this small is rounding alone
_MAX_VIOLATION = 1e-2
_ITERATE_TOLERANCE = 1e-7
_MAX_UPDATES = 30_000


def is_iterate(conditions: OptimalityConditions, settings: Settings) -> bool:
    """Return whether the result is one that the solver of `settings` passes through."""
    point, violations = conditions.build_point(settings), conditions.compute_violations(settings)
    active = violations[1:][point.values[1:] != 0]
    # The coordinate that was updated last meets its condition exactly. An unpenalised one would
    # do so under every convention, and is no evidence for any.
    penalised_active = violations[(point.values != 0) & (point.l1 + point.l2 > 0)]
    if (
        not np.isfinite(violations).all()
        or penalised_active.min(initial=np.inf) > 1e4 * _ROUNDING_VIOLATION
    ):
        return False
    frozen = settings["solver"] == "frozen"
    only_last = len(active) > 2 and active[-1] <= _ROUNDING_VIOLATION < active[:-1].min() / 100
    if not frozen and only_last and violations.max() <= _MAX_VIOLATION:
        return True  # from whatever start, such as the solution at the lambda before
    if not conditions.problem.family.is_least_squares:
        return False
    scales = conditions.units / conditions.y_scales["n"] ** 2
    return any(
        np.abs((values - point.values) * scales).max() <= _ITERATE_TOLERANCE
        and has_frozen == frozen
        for values, has_frozen in _iter_sweeps(conditions, settings, point, frozen)
    )


def _iter_sweeps(
    conditions: OptimalityConditions, settings: Settings, point: Point, freezing: bool
) -> Iterator[tuple[Floats, bool]]:
    """Yield the coefficients after each cycle from zero, and whether freezing has changed them."""
    problem = conditions.problem
    centred = settings.get("centred", "intercept" not in settings and problem.layout.intercept)
    columns = np.column_stack(
        [np.ones(problem.n), problem.design.to_dense() - centred * conditions.means]
    )
    weighted = columns.T * conditions.shares
    curvatures = np.einsum("ji,ij->j", weighted, columns)
    values, residuals = np.zeros(len(weighted)), conditions.target.copy()
    has_frozen = False
    for sweep in range(max(3, _MAX_UPDATES // len(values))):
        before = values.copy()
        for j in np.flatnonzero(np.isfinite(point.l1) & (curvatures > 0)):
            partial_gradient = weighted[j] @ residuals + curvatures[j] * values[j]
            best = (
                np.sign(partial_gradient)
                * max(abs(partial_gradient) - point.l1[j], 0)
                / (curvatures[j] + point.l2[j])
            )
            if freezing and sweep > 1 and values[j] == 0:
                has_frozen |= best != 0
                continue
            residuals -= (best - values[j]) * columns[:, j]
            values[j] = best
        yield values, has_frozen
        if np.allclose(values, before, rtol=1e-12, atol=0):
            return
