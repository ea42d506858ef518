"""The interface of a model family, and the registry of families."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.path_stop_rule import PathStopRule
from selparity.core.registry import Registry
from selparity.core.response import Response
from selparity.core.row_likelihood import RowLikelihood

_OTHER_FAMILY = re.compile(
    r"quasi|neg|nb|beta|zero|zi|inverse|gamma|mgaussian|ordinal|tweedie|weibull", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class RFamily:
    """How R code names a family."""

    fit_function: str  # lm, glm or coxph
    glm_family: str | None = None  # R code for glm's `family`
    glmnet_family: str | None = None  # R code for glmnet's `family`; None for its default
    test: str = "Chisq"  # of add1 and drop1
    package: str | None = None  # that defines `fit_function`
    script: Path | None = None  # the R reference of a family that is not built in


class Family(ABC):
    """All that depends on the distribution of the response. Each family has one instance."""

    name: str
    adjective: str  # as in "a logistic model"
    r: RFamily
    loss_name = "deviance"
    ratio_name: str | None = None  # what the exponential of a slope is, if it has a meaning
    has_intercept = True  # False where the likelihood does not depend on a constant
    is_least_squares = False  # fits are direct, and coefficients have the response's unit
    is_self_concordant = False  # the third derivative of the loss is no larger than the second
    has_row_likelihood = True  # the log-likelihood is a sum of one term for each row
    accepts_factor = False  # a factor is a response: of two levels, unless `has_classes`
    has_classes = False  # the response is a class, and each class has a linear predictor
    response_function: str | None = None  # joins a two-column response in a formula
    aic_requires_integers = False  # the AIC of a fractional response is infinite
    path_stop_rule = PathStopRule(lag=1, min_gain=1e-5, is_relative=True)

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return get_family, (self.name,)

    @abstractmethod
    def build_response(
        self, values: Floats, name: str, strata: Ints | None = None, ties: str = "efron"
    ) -> Response:
        """Validate the finite columns `values` of the response `name`, or raise InputError."""

    @abstractmethod
    def compute_mean(self, predictor: Floats) -> Floats:
        """Apply the inverse link."""

    @abstractmethod
    def compute_link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def compute_deviances(self, y: Floats, predictor: Floats, *, held_out: bool = False) -> Floats:
        """Return each row's unweighted deviance; `held_out` scores it as cv.glmnet does."""

    def get_row_likelihood(self) -> RowLikelihood:
        """Return the functions that the likelihood kernels call; the same object every time."""
        raise NotImplementedError(f"the {self.name} family defines no row likelihood")

    def compute_score(self, response: Any, weights: Floats, predictor: Floats) -> Floats:
        """Return the derivative of one problem's log-likelihood by each row's predictor."""
        return weights * (response.y - self.compute_mean(predictor))


FAMILIES: Registry[Family] = Registry("selparity.families", "family")


def get_family(name: str) -> Family:
    """Return the family of that name, or raise InputError."""
    try:
        return FAMILIES[name]
    except KeyError:
        # The nearest known name is another model, so it must not be offered as a correction.
        if _OTHER_FAMILY.match(str(name)):
            raise InputError(f"the family {name!r} is not supported") from None
    return FAMILIES.require(name)
