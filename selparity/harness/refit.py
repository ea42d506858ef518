"""The unpenalised fit of a given set of terms."""

from dataclasses import replace

import numpy as np

from selparity.adapters.engine import get_engine
from selparity.core.arrays import Flags, Floats
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.harness.disagreement import Disagreement
from selparity.methods.catalogue import parse_method

_RANK_TOLERANCE = 1e-7  # lm's


def refit_coefficients(
    problem: Problem, spec: MethodSpec, seed: int, terms: Flags
) -> tuple[float, Floats] | None:
    """Return the intercept and slopes that the method ends in, had it chosen these terms."""
    fits = refit_terms(problem, spec.with_options(post_cv=None), seed, terms)
    return None if fits is None else (float(fits.intercept[0]), fits.slopes[0])


def refit_terms(problem: Problem, spec: MethodSpec, seed: int, terms: Flags) -> Fits | None:
    """Return the method's final fit on `terms`, without validation; None if it fails."""
    final = parse_method("full")
    shared = final.options.keys() & spec.options.keys() - {"validate"}
    final = final.with_options(**{name: spec[name] for name in shared})
    batch = Batch.from_problem(zero_other_terms(problem, terms), seed)
    (fits,) = get_engine("native").fit(batch, [final])
    return fits if fits.status[0] == Status.OK else None


def zero_other_terms(problem: Problem, terms: Flags) -> Problem:
    """Return `problem` with the other terms' columns zeroed, and so aliased; the layout stays."""
    X = problem.design.to_dense() * terms[problem.layout.term_of_column]
    return replace(problem, design=DenseMatrix(X))


def compute_rank(problem: Problem, terms: Flags) -> int:
    columns = _build_model_matrix(problem, terms)
    return int(np.linalg.matrix_rank(columns, tol=_RANK_TOLERANCE)) if columns.size else 0


def compute_unexplained_share(case: Disagreement, terms: Flags) -> float:
    """Return the least mean squared residual of `terms`, as a share of y's variance."""
    problem = case.problem
    roots = np.ones(problem.n) if problem.weights is None else np.sqrt(problem.weights)
    target = roots * (problem.y - (0.0 if problem.offset is None else problem.offset))
    columns = roots[:, None] * _build_model_matrix(problem, terms)
    residuals = target - columns @ np.linalg.lstsq(columns, target, rcond=1e-11)[0]
    return float(residuals @ residuals / (roots @ roots) / case.scaler.response_spread[0] ** 2)


def _build_model_matrix(problem: Problem, terms: Flags) -> Floats:
    """Return the model matrix of `terms`, with columns of unit length."""
    columns = problem.design.take_columns(terms[problem.layout.term_of_column]).to_dense()
    if problem.layout.intercept or not problem.family.has_intercept:
        columns = np.column_stack([np.ones(problem.n), columns])
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 0, lengths, 1.0)
