"""The measures of held-out performance, as cv.glmnet's `type.measure` defines them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.family import Family
from selparity.core.options import Option, make_choice_parser
from selparity.core.problem import Problem

DEVIANCE = "deviance"  # the default, which each path solver computes for itself


@dataclass(frozen=True)
class Measure(ABC):
    """A measure of predictions on held-out rows."""

    is_maximised: ClassVar[bool] = False

    name: str
    label: str
    applies_to: Callable[[Family], bool]
    min_fold_size: int = 0  # of the mean number of rows in a fold

    @abstractmethod
    def compute_loss(
        self, held_out: Problem, predictors: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        """Return the measure (1 or rows, fits), and the weight of each of its rows.

        `predictors` is (fits, rows) or (fits, classes, rows), and includes the offset.
        """


@dataclass(frozen=True, kw_only=True)
class _RowMeasure(Measure):
    compute_errors: Callable[[Floats, Floats], Floats]  # from outcomes and means, by class last

    def compute_loss(
        self, held_out: Problem, predictors: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        losses = self.compute_errors(*_compute_outcomes_and_means(held_out, predictors)).T
        weights = _get_weights(held_out)
        if by_row:
            return losses, weights
        weight = weights.sum(keepdims=True)
        return (weights @ losses)[None] / (weight[0] or 1.0), weight


@dataclass(frozen=True, kw_only=True)
class _RankMeasure(Measure):
    is_maximised = True

    compute_value: Callable[[Any, Floats, Floats], float]  # from response, predictor and weights

    def compute_loss(
        self, held_out: Problem, predictors: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        weights = _get_weights(held_out)
        values = np.array([[self.compute_value(held_out, row, weights) for row in predictors]])
        if np.isnan(values).any():  # cv.glmnet omits a fold without a comparable pair of rows
            return np.zeros_like(values), np.zeros(1)
        return values, weights.sum(keepdims=True)


def _get_weights(problem: Problem) -> Floats:
    return np.ones(problem.n) if problem.prior_weights is None else problem.prior_weights


def _is_classifier(family: Family) -> bool:
    """glmnet scores classes only in the families that it takes by name, not as an object."""
    return family.accepts_factor and not str(family.r.glmnet_family).endswith(")")


def _compute_outcomes_and_means(problem: Problem, predictors: Floats) -> tuple[Floats, Floats]:
    """Return arrays with a last axis of classes; errors are summed over both classes of two."""
    y, family = problem.y[:, None], problem.family
    if predictors.ndim == 3:
        outcomes = (y == np.arange(predictors.shape[1])).astype(float)
        return outcomes, family.compute_mean(predictors.swapaxes(1, 2))
    means = family.compute_mean(predictors)[..., None]
    if _is_classifier(family):
        return np.hstack([1 - y, y]), np.concatenate([1 - means, means], axis=-1)
    return y, means


def _compute_misclassification(outcomes: Floats, means: Floats) -> Floats:
    return 1 - outcomes[np.arange(len(outcomes)), means.argmax(axis=-1)]


def _compute_auc(problem: Problem, predictor: Floats, weights: Floats) -> float:
    """Count each row as an event at time 0 and as censored at time 1, weighted by its outcome."""
    from selparity.kernels.concordance import compute_concordance  # imports numba

    times, means = np.repeat([0.0, 1.0], problem.n), problem.family.compute_mean(predictor)
    shares = np.concatenate([weights * problem.y, weights * (1 - problem.y)])
    return compute_concordance(times, 1 - times, np.tile(means, 2), shares)


def _compute_c_index(problem: Problem, predictor: Floats, weights: Floats) -> float:
    """Like cv.glmnet, compare rows across strata too."""
    from selparity.kernels.concordance import compute_concordance  # imports numba

    fields = problem.response.get_arrays()
    starts = fields.get("starts")
    return compute_concordance(problem.y, fields["events"], predictor, weights, starts)


MEASURES = {
    measure.name: measure
    for measure in (
        _RowMeasure(
            "mse",
            "mean squared error",
            lambda family: family.has_row_likelihood,
            compute_errors=lambda outcomes, means: np.square(outcomes - means).sum(axis=-1),
        ),
        _RowMeasure(
            "mae",
            "mean absolute error",
            lambda family: family.has_row_likelihood,
            compute_errors=lambda outcomes, means: np.abs(outcomes - means).sum(axis=-1),
        ),
        _RowMeasure(
            "class",
            "misclassification rate",
            _is_classifier,
            compute_errors=_compute_misclassification,
        ),
        _RankMeasure(
            "auc",
            "AUC",
            lambda family: _is_classifier(family) and not family.has_classes,
            min_fold_size=10,
            compute_value=_compute_auc,
        ),
        _RankMeasure(
            "c",
            "concordance",
            lambda family: not family.has_row_likelihood,
            min_fold_size=3,
            compute_value=_compute_c_index,
        ),
    )
}
MEASURE = Option(
    "measure",
    make_choice_parser(DEVIANCE, *MEASURES),
    DEVIANCE,
    "the held-out measure: deviance, mse, mae, class, auc or c",
)


def get_measure(name: str, family: Family) -> Measure | None:
    """Return a measure, or None for the deviance. Raise InputError if `family` lacks it."""
    if name == DEVIANCE:
        return None
    if not MEASURES[name].applies_to(family):
        names = [DEVIANCE, *(key for key, each in MEASURES.items() if each.applies_to(family))]
        raise InputError(
            f"measure={name} does not apply to {family.name} models; use one of {', '.join(names)}"
        )
    return MEASURES[name]


def compute_predictors(problem: Problem, intercepts: Floats, slopes: Floats) -> Floats:
    """Return the linear predictors of several fits, with the rows on the last axis."""
    products = problem.design.multiply(slopes.reshape(-1, problem.p))
    predictors = products.reshape(*intercepts.shape, problem.n) + intercepts[..., None]
    return predictors if problem.offset is None else predictors + problem.offset
