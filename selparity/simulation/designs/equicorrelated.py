"""True and false predictors in two independent blocks, with slopes drawn for each model."""

import numpy as np
from pydantic import Field

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.problem import Batch
from selparity.rng.stream import RandomStreamBatch
from selparity.simulation.designs.design import DataLocator
from selparity.simulation.designs.draw import Seeds, Truth
from selparity.simulation.designs.linear import LinearResponse
from selparity.simulation.designs.normal import (
    MAX_PREDICTORS,
    make_equicorrelation_matrix,
    make_numbered_names,
)


class EquicorrelatedDesign(LinearResponse):
    r_function = "draw_equicorrelated"

    p: int = Field(5, ge=1)
    q: int = Field(7, ge=0)
    rho_x: float = Field(0.5, gt=-1, lt=1)
    rho_z: float = Field(0.5, gt=-1, lt=1)
    snr: float = Field(1.0, gt=0)

    @property
    def names(self) -> tuple[str, ...]:
        return make_numbered_names("x", self.p) + make_numbered_names("z", self.q)

    def prepare_design(self, locator: DataLocator) -> None:
        if self.p + self.q > MAX_PREDICTORS:
            raise InputError(f"design.p and design.q add up to more than {MAX_PREDICTORS:,}")
        for key, count, rho in (("rho_x", self.p, self.rho_x), ("rho_z", self.q, self.rho_z)):
            if (count - 1) * rho <= -1:
                raise InputError(f"design.{key} must exceed -1/{count - 1} for {count} predictors")
        super().prepare_design(locator)

    def build_covariance(self) -> Floats:
        covariance = np.pad(make_equicorrelation_matrix(self.p, self.rho_x), (0, self.q))
        covariance[self.p :, self.p :] = make_equicorrelation_matrix(self.q, self.rho_z)
        return covariance

    def sample(self, seeds: Seeds) -> tuple[Batch, Truth]:
        beta = np.zeros((len(seeds.model), self.p + self.q))
        beta[:, : self.p] = RandomStreamBatch(seeds.model).normal(self.p)
        return self.sample_linear(seeds, 0.0, beta, self.compute_signal_variance(beta) / self.snr)
