"""Recognises a binomial fit under another link than the logit."""

import numpy as np
from scipy import stats

from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.gradients import get_row_weights

_INVERSE_LINKS = {"probit": stats.norm, "cloglog": stats.gumbel_l, "cauchit": stats.cauchy}
_MIN_IMPROVEMENT_RATIO = 1000


def find_other_link(context: DiagnosisContext) -> list[Explanation]:
    """Under its own link, a scoring step on the candidate's columns hardly moves it."""
    problem, side = context.problem, context.candidate
    if not problem.family.accepts_factor or not problem.layout.intercept or not side.slopes.any():
        return []
    columns = np.column_stack([np.ones(problem.n), problem.design.to_dense() * (side.slopes != 0)])
    offset = 0.0 if problem.offset is None else problem.offset
    predictor = side.intercept + problem.design.multiply(side.slopes) + offset
    found: list[Explanation] = []
    for name, distribution in _INVERSE_LINKS.items():
        means = distribution.cdf(predictor)
        variances = np.maximum(means * distribution.sf(predictor), 1e-300)
        roots = np.sqrt(get_row_weights(problem) / variances)
        jacobian = columns * (roots * distribution.pdf(predictor))[:, None]
        step = np.linalg.lstsq(jacobian, roots * (problem.y - means))[0]
        distance = context.case.measure_difference(
            side, side.intercept + step[0], side.slopes + step[1:]
        )
        if distance <= min(context.difference, 1) / _MIN_IMPROVEMENT_RATIO:
            found.append((Cause("other-link", f"uses the {name} link", "use the logit link"),))
    return found
