"""Linear models, fitted by least squares."""

from selparity.core.arrays import Floats, Ints
from selparity.core.family import Family, RFamily
from selparity.core.response import Response
from selparity.families.validation import reject_strata, require_one_column


class GaussianFamily(Family):
    name = "gaussian"
    adjective = "linear"
    r = RFamily("lm", test="F")
    loss_name = "squared error"
    is_least_squares = True

    def build_response(
        self, values: Floats, name: str, strata: Ints | None = None, ties: str = "efron"
    ) -> Response:
        reject_strata(strata, self.name)
        require_one_column(values, name)
        return Response(values)

    def compute_mean(self, predictor: Floats) -> Floats:
        return predictor

    def compute_link(self, mean: Floats) -> Floats:
        return mean

    def compute_deviances(self, y: Floats, predictor: Floats, *, held_out: bool = False) -> Floats:
        return (y - predictor) ** 2


GAUSSIAN = GaussianFamily()
