"""Multinomial models, with a linear predictor for each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.family import Family, RFamily
from selparity.core.path_stop_rule import PathStopRule
from selparity.core.response import Response
from selparity.families.validation import reject_strata

_MAX_CLASS_COUNT = 100
_MIN_HELD_OUT_PROBABILITY = 1e-5


@dataclass(frozen=True, eq=False)
class ClassResponse(Response):
    """`y` is each row's index into `classes`."""

    classes: tuple[str, ...]

    def get_classes(self) -> tuple[str, ...]:
        return self.classes


class MultinomialFamily(Family):
    """In predictors and means, the last axis is the class."""

    name = "multinomial"
    adjective = "multinomial"
    r = RFamily("glmnet", glmnet_family='"multinomial"')
    accepts_factor = True
    has_classes = True
    path_stop_rule = PathStopRule(lag=1, min_gain=1e-5, is_relative=False)

    def build_response(
        self, values: Floats, name: str, strata: Ints | None = None, ties: str = "efron"
    ) -> Response:
        """Make a class of each distinct number."""
        reject_strata(strata, self.name)
        if values.ndim == 2:
            raise InputError(
                f"the multinomial response {name} has {values.shape[1]} columns; give one column "
                "of class labels, with counts as weights"
            )
        labels, codes = np.unique(values, return_inverse=True)
        if not 2 <= len(labels) <= _MAX_CLASS_COUNT:
            raise InputError(
                f"the multinomial response {name} must have from 2 to {_MAX_CLASS_COUNT} "
                f"classes; got {len(labels):,}"
            )
        return ClassResponse(codes.astype(np.float64), tuple(f"{each:.15g}" for each in labels))

    def compute_mean(self, predictor: Floats) -> Floats:
        odds = np.exp(predictor - predictor.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def compute_link(self, mean: Floats) -> Floats:
        logarithms = np.log(mean)
        return logarithms - logarithms.mean(axis=-1, keepdims=True)

    def compute_deviances(self, y: Floats, predictor: Floats, *, held_out: bool = False) -> Floats:
        indices = np.broadcast_to(y.astype(np.intp), predictor.shape[:-1])[..., None]
        own = np.take_along_axis(self.compute_mean(predictor), indices, axis=-1)[..., 0]
        limit = _MIN_HELD_OUT_PROBABILITY if held_out else np.finfo(float).tiny
        return -2 * np.log(np.clip(own, limit, 1 - limit))

    def compute_score(self, response: Any, weights: Floats, predictor: Floats) -> Floats:
        return weights[:, None] * (response.to_indicators() - self.compute_mean(predictor))


MULTINOMIAL = MultinomialFamily()
