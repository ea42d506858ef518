"""The penalty of one group, as a function of the norm of its coefficients."""

from typing import NamedTuple

from selparity.kernels.jit import njit_inline

ZERO_PIECE, LINEAR_PIECE, CONCAVE_PIECE, FLAT_PIECE = range(4)


class Shape(NamedTuple):
    """The derivative is lambda up to a norm of `knot * lambda`, and 0 from `gamma * lambda`.

    It is linear in between. MCP has `knot=0` and SCAD has `knot=1`; the lasso has neither limit.
    """

    knot: float
    gamma: float


@njit_inline
def is_lasso(shape: Shape) -> bool:
    return shape.knot >= shape.gamma


@njit_inline
def threshold_norm(shape: Shape, norm: float, lambda_: float) -> float:
    """Return the `t >= 0` that minimises `(t - norm)^2 / 2 + penalty(t)`."""
    if norm <= lambda_:
        return 0.0
    if norm <= (1 + shape.knot) * lambda_:
        return norm - lambda_
    if norm >= shape.gamma * lambda_:
        return norm
    width = shape.gamma - shape.knot
    return (width * norm - shape.gamma * lambda_) * (1 / (width - 1))


@njit_inline
def find_piece(shape: Shape, norm: float, lambda_: float) -> int:
    if norm >= shape.gamma * lambda_:
        return FLAT_PIECE
    if norm == 0:
        return ZERO_PIECE
    return LINEAR_PIECE if norm <= shape.knot * lambda_ else CONCAVE_PIECE


@njit_inline
def compute_derivative(shape: Shape, norm: float, lambda_: float) -> float:
    if norm <= shape.knot * lambda_:
        return lambda_
    if norm >= shape.gamma * lambda_:
        return 0.0
    return (shape.gamma * lambda_ - norm) / (shape.gamma - shape.knot)


@njit_inline
def compute_penalty(shape: Shape, norm: float, lambda_: float) -> float:
    if norm <= shape.knot * lambda_:
        return lambda_ * norm
    norm = min(norm, shape.gamma * lambda_)
    return lambda_ * norm - (norm - shape.knot * lambda_) ** 2 / (2 * (shape.gamma - shape.knot))
