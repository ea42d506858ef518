"""The reverse Huber penalty (Owen, 2007), as a third-party package would define it."""

from pathlib import Path

import numpy as np

from selparity.core.options import Option, make_number_parser
from selparity.methods.penalties.base import Penalty


class Berhu(Penalty):
    summary = "the reverse Huber penalty"
    reference = "coordinate descent"
    options = (Option("delta", make_number_parser(0.01), 0.5, "where the quadratic part starts"),)
    families = ("gaussian", "binomial", "poisson")
    r_script = Path(__file__).with_suffix(".R")

    def compute_value(self, slopes, lambda_):
        delta, sizes = self.parameters["delta"], np.abs(slopes)
        values = np.where(sizes <= delta, sizes, (sizes**2 + delta**2) / (2 * delta))
        return lambda_ * self.factors @ values

    def apply_proximal_step(self, slopes, lambda_, step):
        delta, threshold = self.parameters["delta"], step * lambda_ * self.factors
        thresholded = slopes - np.clip(slopes, -threshold, threshold)
        return np.where(abs(thresholded) <= delta, thresholded, slopes / (1 + threshold / delta))
