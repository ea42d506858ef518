"""Poisson models with the log link."""

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.family import Family, RFamily
from selparity.core.path_stop_rule import PathStopRule
from selparity.core.response import Response
from selparity.core.row_likelihood import RowLikelihood
from selparity.families.logarithms import multiply_by_log
from selparity.families.validation import reject_strata, require_one_column


class PoissonFamily(Family):
    name = "poisson"
    adjective = "Poisson"
    ratio_name = "rate ratio"
    is_self_concordant = True
    r = RFamily("glm", "poisson", '"poisson"')
    path_stop_rule = PathStopRule(lag=4, min_gain=1e-4, is_relative=True)
    aic_requires_integers = True

    def build_response(
        self, values: Floats, name: str, strata: Ints | None = None, ties: str = "efron"
    ) -> Response:
        reject_strata(strata, self.name)
        require_one_column(values, name)
        if values.min() < 0:
            raise InputError(
                f"the Poisson response {name} cannot be negative, as {values.min():g} is"
            )
        return Response(values)

    def get_row_likelihood(self) -> RowLikelihood:
        from selparity.kernels.likelihood.poisson import POISSON_ROWS  # imports numba

        return POISSON_ROWS

    def compute_mean(self, predictor: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(predictor)

    def compute_link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def compute_deviances(self, y: Floats, predictor: Floats, *, held_out: bool = False) -> Floats:
        return 2 * (multiply_by_log(y, y) - y * predictor - y + np.exp(predictor))


POISSON = PoissonFamily()
