"""A linear model with any covariance and slopes."""

import numpy as np
from pydantic import Field

from selparity.core.errors import InputError
from selparity.core.problem import Batch
from selparity.simulation.designs.design import DataLocator
from selparity.simulation.designs.draw import Seeds, Truth
from selparity.simulation.designs.linear import LinearResponse
from selparity.simulation.designs.normal import FixedSlopes


class GaussianDesign(FixedSlopes, LinearResponse):
    r_function = "draw_gaussian"

    sigma2: float | None = Field(None, gt=0)
    snr: float | None = Field(None, gt=0)

    def prepare_design(self, locator: DataLocator) -> None:
        if self.sigma2 is not None and self.snr is not None:
            raise InputError("give design.sigma2 or design.snr, not both")
        if self.snr is not None and not any(self.beta):
            raise InputError("design.snr needs a slope that is not 0; give design.sigma2")
        if self.snr is None and self.sigma2 is None:
            self.sigma2 = 1.0
        super().prepare_design(locator)

    def sample(self, seeds: Seeds) -> tuple[Batch, Truth]:
        count, slopes = len(seeds.data), self.slopes
        squared_scale = self.compute_signal_variance(slopes) / self.snr if self.snr else self.sigma2
        beta = np.tile(slopes, (count, 1))
        return self.sample_linear(seeds, self.intercept, beta, np.full(count, squared_scale))
