"""The definition of a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from selparity.core.arrays import Floats
from selparity.core.family import Family
from selparity.core.fits import Fits
from selparity.simulation.designs import Draw


def is_least_squares(family: Family) -> bool:
    return family.is_least_squares


@dataclass(frozen=True, slots=True)
class Metric:
    """A metric, registered in the entry-point group `selparity.metrics`.

    `compute(fits, draw)` returns one value per replicate or, if `per_coefficient`, one row.
    """

    has_r_reference: ClassVar[bool] = False

    name: str
    label: str  # for a column or an axis
    description: str
    compute: Callable[[Fits, Draw], Floats]
    requirements: tuple[str, ...] = ()  # a subset of `Design.truth_fields`
    supports_family: Callable[[Family], bool] = lambda family: True
    ideal: float | None = None  # the best value, if methods can be ranked by it
    per_coefficient: bool = False
    scales_with_noise: bool = False  # heavy-tailed if the noise variance is infinite
    heavy_tailed: bool = False  # under every design, so that reports use its median
    supports_classes: bool = False  # `compute` accepts the class axis of multinomial fits


class BuiltInMetric(Metric):
    """A metric that R computes independently, with `metric_NAME` in r_scripts/metrics/."""

    has_r_reference = True
