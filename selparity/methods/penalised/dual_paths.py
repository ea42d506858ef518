"""The end of a wide elastic-net path, from the dual kernel and LAPACK's factorisations."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.path_stop_rule import PathStopRule
from selparity.kernels.dual.direction import MIN_CURVATURE, InverseHessian
from selparity.kernels.dual.path import (
    FINISHED,
    NEEDS_FACTORS,
    POINT_COUNT,
    DualPath,
    advance_path,
    compute_deviance,
    fill_information,
)
from selparity.kernels.dual.state import (
    EXTRA_STEPS,
    NULL_DEVIANCE,
    DualProblem,
    DualState,
)
from selparity.kernels.likelihood.risk_sets import RiskSets
from selparity.kernels.likelihood.state import Likelihood
from selparity.runtime.blas import limit_blas_threads

# On the largest change of the offset for which the fit is the exact optimum.
_TOLERANCE, _FOLD_TOLERANCE = 1e-11, 1e-7
_MAX_ROUNDING = 1e-8
_WORKING_RATIO = 0.9
_HISTORY_SIZE = 12
_MIN_SINGULAR_RATIO = 1e-3
_NO_LIMITS, _FLOATS, _INTS = np.empty((2, 0)), np.empty(0), np.empty(0, np.int64)
_NO_SETS = RiskSets(_INTS, _INTS, _INTS, _INTS, _FLOATS, _FLOATS, _FLOATS, _INTS, _INTS)
_NO_LIKELIHOOD = Likelihood(0, _FLOATS, _FLOATS, _FLOATS, _FLOATS, _NO_SETS, *[_FLOATS] * 6)


class DualModel(NamedTuple):
    """All but the last two fields are those of `DualProblem`."""

    columns: Floats
    lasso: Floats
    ridge: Floats
    free_basis: Floats
    row_kernel: int
    y: Floats
    weights: Floats
    offset: Floats
    limits: Floats = _NO_LIMITS
    unit: float = 1.0  # of the predictors
    partial_likelihood: Likelihood = _NO_LIKELIHOOD  # without start times; every row is at risk


class DualSolution(NamedTuple):
    """The points that follow the known ones."""

    free_parts: Floats  # (points, classes * n): the unpenalised columns' part of the predictors
    slopes: Floats  # (points, classes, p)
    explained: Floats


class FreeBasis(NamedTuple):
    basis: Floats  # orthonormal rows
    to_coefficients: Floats  # a predictor in their span, times this, gives the columns' slopes


def find_free_basis(columns: Floats) -> FreeBasis | None:
    """Return a basis of the standardised unpenalised columns, unless they are nearly dependent."""
    left, values, basis = np.linalg.svd(columns, full_matrices=False)
    if len(values) < len(columns) or (values < _MIN_SINGULAR_RATIO * values[:1]).any():
        return None
    return FreeBasis(np.ascontiguousarray(basis), basis.T / values @ left.T)


def extend_dual_path(
    model: DualModel, lambdas: Floats, stop_rule: PathStopRule, is_fold: bool,
    explained: Floats, predictors: Floats, unexplained: float,
) -> DualSolution | None:  # fmt: skip
    """Solve the positive `lambdas` after those with `explained`, or return None on failure.

    `predictors` are those of the last one or two known points or, if none, of a null model.
    `unexplained` is the deviance of the last of them, as a fraction of the null deviance.
    """
    (class_count, n), p, known_count = model.y.shape, len(model.columns), len(explained)
    tolerance = _FOLD_TOLERANCE if is_fold else _TOLERANCE
    fields = model._asdict()
    unit, _ = fields.pop("unit"), fields.pop("partial_likelihood")
    problem = DualProblem(
        **fields, lambdas=lambdas, stop_rule=stop_rule, working_ratio=_WORKING_RATIO,
        tolerance=tolerance * unit, max_rounding=_MAX_ROUNDING * unit,
    )  # fmt: skip
    state, inverse = _allocate_state(model), _allocate_inverse(model)
    unknown = np.full((2, len(lambdas), class_count * n), np.nan)
    path = DualPath(
        np.array([known_count, -1, 0, 0]), unknown[0], unknown[1],
        np.zeros((len(lambdas), class_count, p)), np.empty(len(lambdas)),
        np.empty((4, class_count * n)),
    )  # fmt: skip
    state.eta[:], path.explained[:known_count] = predictors[-1], explained
    if known_count:
        path.predictors[known_count - len(predictors) : known_count] = predictors
    state.scalars[NULL_DEVIANCE] = compute_deviance(problem, state) / unexplained
    hessian = _Hessian(problem)
    with limit_blas_threads():  # on matrices this small, BLAS threads mostly spin
        while (outcome := advance_path(problem, state, inverse, path)) == NEEDS_FACTORS:
            if not hessian.factorise_blocks(state, inverse, lambdas[path.counters[POINT_COUNT]]):
                break
    if outcome != FINISHED:
        return None
    solved = slice(known_count, path.counters[POINT_COUNT])
    return DualSolution(path.free_parts[solved], path.slopes[solved], path.explained[solved])


def _allocate_state(model: DualModel) -> DualState:
    (class_count, n), p = model.y.shape, len(model.columns)
    shape, rows = (class_count, p), np.zeros((6, class_count * n))
    likelihood = model.partial_likelihood._replace(eta=rows[0], score=rows[1], curvature=rows[2])
    return DualState(
        np.zeros(EXTRA_STEPS + 1), likelihood, rows[0], rows[1], rows[2], rows[3], rows[4], rows[5],
        np.zeros((3, n)), np.empty((2, class_count, n)),
        np.zeros(shape), np.where(np.broadcast_to(model.lasso, shape) < np.inf, np.inf, 0.0),
        np.zeros(shape, np.bool_), np.empty(shape, np.int64), np.zeros(class_count, np.int64),
        np.sqrt(np.einsum("ji,ji->j", model.columns, model.columns)),
        np.empty(p, np.int64), np.empty(p),
    )  # fmt: skip


def _allocate_inverse(model: DualModel) -> InverseHessian:
    class_count, n = model.y.shape
    return InverseHessian(
        np.empty((class_count + (class_count > 1), n, n)), np.empty(class_count * n),
        np.empty((len(model.partial_likelihood.y),) * 2),
        np.empty((2, n)), np.empty_like(model.free_basis), np.zeros(1, np.int64),
        *np.empty((2, _HISTORY_SIZE, class_count * n)), *np.empty((2, _HISTORY_SIZE)),
    )  # fmt: skip


def _invert_information(state: DualState, out: Floats) -> bool:
    """Set `out` to a generalised inverse of the information of a Cox model's predictors."""
    from scipy.linalg.lapack import dpotrf, dpotri

    fill_information(state, np.eye(len(out)), out)
    # The information ignores a stratum's constant, which `free_basis` keeps out of every step.
    for start, stop in pairwise(state.partial_likelihood.sets.bounds):
        curvature = state.curvature[start:stop]
        out[start:stop, start:stop] += np.outer(curvature, curvature / curvature.sum())
    factor, status = dpotrf(out)
    triangle = dpotri(factor)[0]
    out[:] = triangle + np.triu(triangle, 1).T
    return not status


class _Hessian:
    """Holds each class's outer products of the columns in the model, which change little."""

    def __init__(self, problem: DualProblem) -> None:
        class_count, n = problem.y.shape
        self._problem = problem
        self._is_member = np.zeros((class_count, len(problem.columns)), np.bool_)
        self._products = np.zeros((class_count, n, n))  # lower triangles, over the ridge factors

    def factorise_blocks(self, state: DualState, inverse: InverseHessian, level: float) -> bool:
        """Make `inverse` exact at `state`; return False if rounding leaves it indefinite."""
        from scipy.linalg.lapack import dpotrf, dpotri

        self._update_products(state)
        blocks = inverse.factors[: len(self._products)]
        np.multiply(self._products, 1 / level, out=blocks)
        diagonals = np.einsum("kii->ki", blocks)
        inverse.variances[:] = 1 / np.maximum(state.curvature, MIN_CURVATURE)
        if not len(inverse.covariance):
            diagonals += inverse.variances.reshape(diagonals.shape)
        elif _invert_information(state, inverse.covariance):
            blocks += inverse.covariance
        else:
            return False
        if any(dpotrf(block.T, clean=False, overwrite_a=True)[1] for block in blocks):
            return False
        if len(blocks) > 1:
            inverse.factors[-1] = sum(dpotri(block.T)[0].T for block in blocks)
            if dpotrf(inverse.factors[-1].T, clean=False, overwrite_a=True)[1]:
                return False
        diagonals = np.einsum("kii->ki", inverse.factors)
        np.reciprocal(diagonals, out=diagonals)
        state.scalars[EXTRA_STEPS] = inverse.history_count[0] = 0
        return True

    def _update_products(self, state: DualState) -> None:
        from scipy.linalg.blas import dsyrk

        problem, is_member = self._problem, (state.slopes != 0) & state.is_working
        if problem.limits.shape[1]:
            is_member &= (problem.limits[0] < state.slopes) & (state.slopes < problem.limits[1])
        for products, new, old in zip(self._products, is_member, self._is_member, strict=True):
            for sign, is_changed in ((1.0, new & ~old), (-1.0, old & ~new)):
                if is_changed.any():
                    scaled = problem.columns[is_changed]
                    scaled /= np.sqrt(problem.ridge[is_changed, None])
                    dsyrk(sign, scaled.T, 1.0, products.T, overwrite_c=True)
        self._is_member = is_member
