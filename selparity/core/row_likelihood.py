"""The functions that a family supplies to the likelihood kernels."""

from collections.abc import Callable
from dataclasses import dataclass

from selparity.core.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class RowLikelihood:
    """The likelihood of one row with response `y` and linear predictor `eta`.

    Each member is a plain function that numba can compile, and must not raise. A row's *loss* is
    its negative log-likelihood at weight 1, up to a constant that depends only on `y`. It must be
    convex in `eta`.

    Attributes
    ----------
    evaluate
        ``(y, eta)`` to the loss, its negative first derivative (the score) and its second
        derivative (the curvature). All three must be finite for every finite `eta`.
    compute_saturated_term
        ``y`` to the negative of its minimum loss.
    compute_expected_curvature
        ``eta`` to the Fisher information, from which glm takes standard errors.
    compute_initial_predictor
        ``(y, weight)`` to the link of glm's ``mustart``.
    compute_null_intercept
        The vectors ``(y, weights, offset)`` to a starting value for the intercept.
    compute_aic_term
        ``(y, eta, size)`` to the log-likelihood at weight 1 that R's AIC uses. `size` is the
        number of trials of a grouped response, and otherwise the weight.
    compute_held_out_loss
        ``(y, eta)`` to the loss as cv.glmnet scores it. It may be infinite.
    response_range
        A response that lies wholly at one of these two bounds has no finite estimate.
    """

    evaluate: Callable[[float, float], tuple[float, float, float]]
    compute_saturated_term: Callable[[float], float]
    compute_expected_curvature: Callable[[float], float]
    compute_initial_predictor: Callable[[float, float], float]
    compute_null_intercept: Callable[[Floats, Floats, Floats], float]
    compute_aic_term: Callable[[float, float, float], float]
    compute_held_out_loss: Callable[[float, float], float]
    response_range: tuple[float, float]
