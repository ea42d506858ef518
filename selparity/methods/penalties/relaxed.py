"""The relaxed lasso: a weighted mean of the lasso and the unpenalised refits of its models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Note, Status
from selparity.core.method import SINGLE_PREDICTOR_FAMILIES
from selparity.core.options import Option
from selparity.methods.penalised.path_options import parse_decreasing_values
from selparity.methods.penalised.paths import (
    CandidatePaths,
    CoefficientPath,
    ElasticNetTrainingSet,
    FitRefusedError,
)
from selparity.methods.penalised.solvers import fit_unpenalised
from selparity.methods.penalties.elastic_net import Lasso

if TYPE_CHECKING:
    from selparity.core.problem import Problem

_GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)
_MIN_GAMMA = 1e-5
_MIN_REFIT_RESIDUAL_DF = 3
_SKIPPED_REFIT_NOTES = {
    Status.SEPARATION: Note.PASSED_INFINITE_ESTIMATES,
    Status.MONOTONE_LIKELIHOOD: Note.PASSED_INFINITE_ESTIMATES,
    Status.NO_CONVERGENCE: Note.PASSED_NO_CONVERGENCE,
}


class RelaxedLasso(Lasso):
    summary = "the relaxed lasso"
    families = SINGLE_PREDICTOR_FAMILIES
    options = (
        *Lasso.options,
        Option(
            "gammas",
            lambda text: parse_decreasing_values(text, 1.0, "from 0 to 1, as 1/0.5/0"),
            None,
            "the lasso's shares of the fit to choose among; 1/0.75/0.5/0.25/0 if omitted",
        ),
    )

    @property
    def path_parameters(self) -> Mapping[str, tuple[float, ...]]:
        return {"gamma": self.parameters.get("gammas") or _GAMMAS}

    def has_approximate_paths(self, problem: Problem) -> bool:
        return False  # a refit changes abruptly with its model

    def solve_candidate_paths(
        self,
        training: ElasticNetTrainingSet,
        problem: Problem,
        row_count: int,
        lambdas: Floats | None,
    ) -> CandidatePaths:
        from selparity.methods.penalised.interpolation import (  # imports numba
            interpolate_coefficients,
        )

        (lasso,), _ = super().solve_candidate_paths(training, problem, row_count, lambdas)
        lasso = lasso.densify_slopes()
        refits, notes = _refit_models(training, row_count, lasso)
        intercepts, slopes = interpolate_coefficients(refits, lasso.lambdas)
        paths = [
            lasso._replace(
                intercepts=gamma * lasso.intercepts + (1 - gamma) * intercepts,
                slopes=gamma * lasso.slopes + (1 - gamma) * slopes,
                explained=np.full(len(slopes), np.nan),
            )
            for gamma in np.maximum(self.path_parameters["gamma"], _MIN_GAMMA)
        ]
        return CandidatePaths(paths, notes)


def _refit_models(
    training: ElasticNetTrainingSet, row_count: int, lasso: CoefficientPath
) -> tuple[CoefficientPath, int]:
    """Return the refits at the lambdas that have one, and `Note` flags for skipped models."""
    cache: dict[bytes, CoefficientPath | None] = {}
    refits, has_refit, notes = [], np.zeros(len(lasso.lambdas), np.bool_), 0
    for index, model in enumerate(lasso.slopes != 0):
        key = model.tobytes()
        if key not in cache:
            cache[key] = None
            try:
                if model.sum() <= row_count - _MIN_REFIT_RESIDUAL_DF:
                    cache[key] = fit_unpenalised(training, model)
            except FitRefusedError as error:
                if error.status not in _SKIPPED_REFIT_NOTES:
                    raise
                notes |= _SKIPPED_REFIT_NOTES[error.status]
        if (refit := cache[key]) is not None:
            refits.append(refit)
            has_refit[index] = True
    if not refits:
        raise FitRefusedError(
            Status.TOO_FEW_ROWS, "too few rows to refit any of the lasso's models"
        )
    path = CoefficientPath(*map(np.concatenate, zip(*refits, strict=True)))
    return path._replace(lambdas=lasso.lambdas[has_refit]), notes
