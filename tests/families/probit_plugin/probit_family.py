"""A family defined outside the package: binary responses with the probit link."""

import math
from pathlib import Path

import numpy as np
from numba import njit
from scipy.special import log_ndtr, ndtr, ndtri

from selparity.core.errors import InputError
from selparity.core.family import Family, RFamily
from selparity.core.response import Response
from selparity.core.row_likelihood import RowLikelihood
from selparity.families.validation import reject_strata, require_one_column

LOG_DENSITY_AT_ZERO = -math.log(2 * math.pi) / 2
R_FAMILY = 'binomial("probit")'


@njit
def compute_log_cdf(z):
    if z > -35:
        return math.log(math.erfc(-z / math.sqrt(2)) / 2)
    t = 1 / z**2  # erfc would underflow; this is its asymptotic series
    return (
        LOG_DENSITY_AT_ZERO - z**2 / 2 - math.log(-z) + math.log1p(-t * (1 - 3 * t * (1 - 5 * t)))
    )


@njit
def compute_mills_ratio(z):
    return math.exp(LOG_DENSITY_AT_ZERO - z**2 / 2 - compute_log_cdf(z))


def evaluate_row(y, eta):
    sign = 2 * y - 1
    ratio = compute_mills_ratio(sign * eta)
    return -compute_log_cdf(sign * eta), sign * ratio, ratio * (ratio + sign * eta)


PROBIT_ROWS = RowLikelihood(
    evaluate=evaluate_row,
    compute_saturated_term=lambda y: 0.0,
    compute_expected_curvature=lambda eta: compute_mills_ratio(eta) * compute_mills_ratio(-eta),
    compute_initial_predictor=lambda y, weight: 0.6745 * (2 * y - 1),
    compute_null_intercept=lambda y, weights, offset: 0.0,
    compute_aic_term=lambda y, eta, size: round(size) / size * compute_log_cdf((2 * y - 1) * eta),
    compute_held_out_loss=lambda y, eta: -compute_log_cdf((2 * y - 1) * eta),
    response_range=(0.0, 1.0),
)


class ProbitFamily(Family):
    name = "probit"
    adjective = "probit"
    r = RFamily("glm", R_FAMILY, R_FAMILY, script=Path(__file__).with_suffix(".R"))

    def build_response(self, values, name, strata=None, ties="efron"):
        reject_strata(strata, self.name)
        require_one_column(values, name)
        if not ((values == 0) | (values == 1)).all():
            raise InputError(f"the probit response {name} must be 0 or 1")
        return Response(values)

    def get_row_likelihood(self):
        return PROBIT_ROWS

    def compute_mean(self, predictor):
        return ndtr(predictor)

    def compute_link(self, mean):
        return ndtri(mean)

    def compute_deviances(self, y, predictor, *, held_out=False):
        return -2 * log_ndtr((2 * y - 1) * predictor)

    def compute_score(self, response, weights, predictor):
        sign = 2 * response.y - 1
        return (
            weights
            * sign
            * np.exp(LOG_DENSITY_AT_ZERO - predictor**2 / 2 - log_ndtr(sign * predictor))
        )


PROBIT = ProbitFamily()
