"""Causes for right coefficients with other standard errors."""

from collections.abc import Iterator

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.gradients import compute_weighted_residuals, get_row_weights

_DIFFERENCE_STEP = 1e-4
_FIX = (
    "return the square roots of the inverse information's diagonal; "
    "in a linear model, times sqrt(RSS / (n - rank))"
)


def find_explanations(context: DiagnosisContext) -> list[Explanation]:
    actual, expected = (
        side.row_fits.extras.get("standard_errors") for side in (context.candidate, context.native)
    )
    if actual is None or expected is None or actual.shape != expected.shape:
        return []
    is_estimated = expected[0] > 0
    is_given = np.isfinite(actual[0, is_estimated])
    actual, expected = actual[0, is_estimated][is_given], expected[0, is_estimated]

    def matches_errors(errors: Floats) -> bool:
        return np.allclose(actual, errors[is_given], rtol=100 * context.case.bound, atol=0)

    if matches_errors(expected):
        return []
    return [
        (Cause("other-standard-errors", description, _FIX),)
        for description, errors in _iter_variants(context, expected, is_estimated)
        if matches_errors(errors)
    ]


def _iter_variants(
    context: DiagnosisContext, errors: Floats, is_estimated: Flags
) -> Iterator[tuple[str, Floats]]:
    problem, side = context.problem, context.native
    weights = get_row_weights(problem)
    n = np.count_nonzero(weights)
    residual_df = n - len(errors)
    yield "returns variances for standard errors", errors**2
    if not problem.family.has_row_likelihood or residual_df < 1:
        return
    lower, scores, upper = (
        weights.sum() * compute_weighted_residuals(problem, side.intercept + step, side.slopes)
        for step in (-_DIFFERENCE_STEP, 0.0, _DIFFERENCE_STEP)
    )
    curvatures = (lower - upper) / (2 * _DIFFERENCE_STEP)
    if problem.family.is_least_squares:
        curvatures = weights
        for name, divisor in {"n": n, "n - 1": n - 1, "n - rank + 1": residual_df + 1}.items():
            yield (
                f"divides RSS by {name} in standard errors",
                errors * np.sqrt(residual_df / divisor),
            )
    else:
        dispersion = np.sum(scores[curvatures > 0] ** 2 / curvatures[curvatures > 0]) / residual_df
        yield "scales standard errors by Pearson's dispersion", errors * np.sqrt(dispersion)
    columns = np.column_stack([np.ones(problem.n), problem.design.to_dense()])[:, is_estimated]
    columns = columns / (lengths := np.linalg.norm(columns, axis=0))
    influences = columns @ np.linalg.pinv(columns.T * curvatures @ columns, hermitian=True)
    complements = 1 - curvatures * np.sum(influences * columns, axis=1)
    divisors = {"HC0": 1, "HC1": residual_df / n, "HC2": complements, "HC3": complements**2}
    for name, divisor in divisors.items():
        sandwich = np.sqrt((scores**2 / divisor) @ influences**2) / lengths
        yield f"returns robust standard errors ({name})", sandwich
