"""The garrote as a lasso, whose factors and sign limits come from the unpenalised fit."""

from dataclasses import dataclass, replace

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.core.problem import Batch, Problem
from selparity.methods.penalised.paths import ElasticNetTrainingSet, FitRefusedError, PathSettings
from selparity.methods.penalised.solvers import make_solver
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.workspace import Workspace


@dataclass(frozen=True, slots=True, eq=False)
class GarroteTrainingSet:
    lasso: ElasticNetTrainingSet
    factors: Floats
    settings: PathSettings

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        return self.lasso.compute_held_out_loss(intercepts, slopes, by_row)


@dataclass(frozen=True, slots=True, eq=False)
class GarroteSolver:
    """Each training set has its own unpenalised fit, so held-out rows never inform it."""

    problem: Problem
    folds: Ints | None
    factors: Floats
    settings: PathSettings

    def get_training_set(self, fold: int) -> GarroteTrainingSet:
        initial, is_penalised = self._estimate_slopes(fold), self.factors > 0
        factors = np.full(len(initial), np.inf)
        np.divide(self.factors, np.abs(initial), out=factors, where=initial != 0)
        settings = replace(
            self.settings,
            standardize=False,
            lower_limits=np.where(is_penalised & (initial >= 0), 0, -np.inf),
            upper_limits=np.where(is_penalised & (initial < 0), 0, np.inf),
        )
        lasso = make_solver(self.problem, self.folds, settings).get_training_set(fold)
        return GarroteTrainingSet(lasso, factors, settings)

    def _estimate_slopes(self, fold: int) -> Floats:
        problem, is_included = self.problem, self.factors < np.inf
        batch = Batch.from_problem(problem)
        if fold:
            batch = Batch.from_rows(problem, np.flatnonzero(self.folds != fold)[None], batch.seeds)
        row_count = (
            batch.n if batch.prior_weights is None else np.count_nonzero(batch.prior_weights)
        )
        if row_count <= is_included.sum() + problem.layout.intercept:
            message = "the garrote needs more rows than coefficients; try adaptive-lasso-cv"
            raise FitRefusedError(Status.TOO_FEW_ROWS, message)
        estimate = create_fitter(Workspace(batch)).fit_columns(is_included[None], 0)
        if estimate.status[0] != Status.OK:
            raise FitRefusedError(Status(estimate.status[0]))
        slopes: Floats = estimate.slopes[0]
        return slopes
