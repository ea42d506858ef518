import numpy as np
from numpy.testing import assert_array_equal

from selparity.adapters.engine import get_engine
from selparity.core.concatenate import concatenate_fits
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Fits, Status
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.methods.catalogue import parse_method


def test_parts_join_although_a_failed_one_lacks_steps_and_extras():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3, 20, 4)), rng.normal(size=(3, 20))
    batch = Batch(
        design=DenseMatrix(X),
        response=Response(y),
        layout=Layout.from_columns("abcd"),
        seeds=np.arange(3),
    )
    (fits,) = get_engine("native").fit(batch, [parse_method("backward-aic")])
    failed = Fits.allocate_rows(1, 4, 4)
    failed.messages[0] = "it crashed"

    joined = concatenate_fits([fits.take(slice(0, 2)), failed, fits.take(slice(2, 3))])

    assert list(joined.status) == [Status.OK, Status.OK, Status.FAILED, Status.OK]
    assert joined.get_message(2) == joined.take(np.array([2])).get_message(0) == "it crashed"
    assert np.isnan(joined.extras["residual_variance"][2])
    again = joined.take(joined.status == Status.OK)
    assert_array_equal(again.slopes, fits.slopes)
    assert_array_equal(again.steps.margin, fits.steps.margin)
