"""Logistic models, of binary or grouped responses."""

from dataclasses import dataclass

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.family import Family, RFamily
from selparity.core.path_stop_rule import PathStopRule
from selparity.core.response import Response
from selparity.core.row_likelihood import RowLikelihood
from selparity.families.logarithms import multiply_by_log
from selparity.families.validation import reject_strata, require_one_column

_MIN_HELD_OUT_PROBABILITY, _MIN_PROBABILITY = 1e-5, 1e-15


@dataclass(frozen=True, eq=False)
class GroupedResponse(Response):
    """A `cbind(successes, failures)` response: `y` is the proportion of successes."""

    trials: Floats

    def to_columns(self) -> dict[str, Floats]:
        successes = np.round(self.y * self.trials)
        return {"successes": successes, "failures": self.trials - successes}

    def format_formula(self, names: list[str]) -> str:
        return f"cbind({', '.join(names)})"

    def get_prior_weights(self, weights: Floats | None) -> Floats:
        return self.trials if weights is None else weights * self.trials


class BinomialFamily(Family):
    name = "binomial"
    adjective = "logistic"
    r = RFamily("glm", "binomial", '"binomial"')
    ratio_name = "odds ratio"
    is_self_concordant = True
    accepts_factor = True
    response_function = "cbind"
    path_stop_rule = PathStopRule(lag=1, min_gain=1e-5, is_relative=False)

    def build_response(
        self, values: Floats, name: str, strata: Ints | None = None, ties: str = "efron"
    ) -> Response:
        reject_strata(strata, self.name)
        if values.ndim == 2 and values.shape[1] == 2:
            return _build_grouped_response(values, name)
        require_one_column(values, name)
        if values.min() < 0 or values.max() > 1:
            raise InputError(
                f"the binomial response {name} runs from {values.min():g} to {values.max():g}; "
                "give 0 and 1, a two-level factor, or cbind(successes, failures)"
            )
        return Response(values)

    def get_row_likelihood(self) -> RowLikelihood:
        from selparity.kernels.likelihood.binomial import BINOMIAL_ROWS  # imports numba

        return BINOMIAL_ROWS

    def compute_mean(self, predictor: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-predictor))

    def compute_link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def compute_deviances(self, y: Floats, predictor: Floats, *, held_out: bool = False) -> Floats:
        limit = _MIN_HELD_OUT_PROBABILITY if held_out else _MIN_PROBABILITY
        mean = np.clip(self.compute_mean(predictor), limit, 1 - limit)
        return 2 * (multiply_by_log(y, y / mean) + multiply_by_log(1 - y, (1 - y) / (1 - mean)))


def _build_grouped_response(counts: Floats, name: str) -> GroupedResponse:
    invalid = (counts < 0) | (counts != np.floor(counts))
    if invalid.any():
        raise InputError(
            f"{name} must hold counts of successes and failures, not {counts[invalid][0]:g}"
        )
    trials = counts.sum(axis=1)
    return GroupedResponse(counts[:, 0] / np.maximum(trials, 1), trials)


BINOMIAL = BinomialFamily()
