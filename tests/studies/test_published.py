import math
from decimal import Decimal

import numpy as np
import pytest

from selparity.reporting.estimate import Estimate
from selparity.studies import estimates
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.levels import compute_mean_ranks


@pytest.mark.parametrize(
    ("printed", "result", "options", "verdict"),
    [
        ("6.063", 6.0625, {}, "holds"),
        ("0.50", 0.508, {}, "partly"),
        ("0.5", 0.508, {}, "holds"),
        ("0.50", 0.52, {}, "fails"),
        ("1.00", Estimate(1.06, 0.01), {}, "holds"),
        ("1.00", Estimate(1.07, 0.01), {}, "partly"),
        ("1.00", Estimate(1.07, 0.01), {"effort": 4}, "holds"),
        ("0.53", -0.53, {"erratum": "A sign.", "with_source_error": 0.53}, "erratum"),
        ("0.53", -0.9, {"erratum": "A sign.", "with_source_error": 0.9}, "fails"),
        ("0.53", -0.53, {"erratum": "A sign.", "corrected": "-0.53"}, "erratum"),
        ("0.53", 1e9, {"erratum": "A sign.", "corrected": "-0.53"}, "fails"),
        ("0.53", 1e9, {"erratum": "A sign."}, "fails"),
        ("0.53", 0.53, {"erratum": "A sign."}, "holds"),
        ("0.53", math.nan, {"erratum": "A sign."}, "not computed"),
        ("0.53", Estimate(0.53, math.nan), {}, "not computed"),
    ],
)
def test_the_rule(printed, result, options, verdict):
    checker = ClaimChecker({"id": Decimal(printed)})
    checker.check_result("id", "words", result, **options)
    assert [claim.verdict for claim in checker.build_claims().claims] == [verdict]


STATISTICS = {
    "deviation": lambda x, y: estimates.estimate_deviation(x),
    "correlation": estimates.estimate_correlation,
    "ratio": estimates.estimate_ratio_of_means,
    "quantile": lambda x, y: estimates.estimate_quantile(x, 0.25),
    "frequency": lambda x, y: estimates.estimate_frequency(x > 3),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_monte_carlo_errors_match_the_spread_of_repeated_runs(name):
    x, noise = np.random.default_rng(3).gamma(2, size=(2, 400, 2000))
    found = list(map(STATISTICS[name], x, x + noise))
    spread = np.std([estimate.value for estimate in found])
    assert np.mean([estimate.mcse for estimate in found]) == pytest.approx(spread, rel=0.12)


def test_tied_errors_share_their_mean_rank():
    errors = np.array([[3.0], [1.0], [1.0 + 1e-15], [2.0]])
    assert compute_mean_ranks(errors)[:, 0].tolist() == [4, 1.5, 1.5, 3]
