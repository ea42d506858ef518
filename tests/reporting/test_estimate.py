import math

import numpy as np
import pytest

from selparity.reporting.blocks import Table
from selparity.reporting.cells import format_columns
from selparity.reporting.estimate import Estimate, format_significant


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(62.8123, 1.386), "62.8 ± 2.7"),
        (Estimate(91.7345, 0.445), "91.7 ± 0.9"),
        (Estimate(0.22634, 0.00933), "0.226 ± 0.018"),
        (Estimate(123456.0, 2100.0), "123,000 ± 4,000"),
        (Estimate(-0.0004, 0.03), "0.00 ± 0.06"),
        (Estimate(3.14159e-9, 1e-11), "3.142e-09 ± 2.0e-11"),
        (Estimate(100.0, 0.0), "100"),
        (Estimate(0.22634, math.nan), "0.2263"),
        (Estimate(math.nan, math.nan), "\N{EN DASH}"),
        (Estimate(math.inf, math.nan), "∞"),
        (Estimate.from_interval(0.4123, 0.3801, 0.4649), "0.41 (0.38 to 0.46)"),
    ],
)
def test_digits_follow_the_error(estimate, text):
    assert str(estimate) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.99996, "1.00"),
        (12345.6, "12,300"),
        (2.345e-15, "2.35e-15"),
        (0.0, "0"),
        (1e300, "1.00e+300"),
    ],
)
def test_a_bare_number_has_three_digits(value, text):
    assert format_significant(value) == text


def format_estimates(*estimates):
    (column,) = format_columns(Table("", "", ["x"], [[each] for each in estimates]))
    return [cell.text for cell in column.cells]


def test_a_column_of_like_errors_shares_its_decimal_place():
    assert format_estimates(Estimate(3.94, 0.5), Estimate(14.81, 1.1), Estimate(36.72, 1.9)) == [
        "3.9 ± 1.0",
        "14.8 ± 2.2",
        "36.7 ± 3.7",
    ]


def test_sharing_never_hides_an_error():
    assert format_estimates(Estimate(50, 3), Estimate(60, 3), Estimate(1.23, 0.2))[2] == "1.2 ± 0.4"


def test_rounding_error_beside_real_values_reads_as_zero():
    assert format_estimates(Estimate(0.05, 0.01), Estimate(5e-33, 1e-33))[1] == "0.000 ± 0.000"


def test_the_gap_between_medians_has_the_error_that_repeating_it_shows():
    rng = np.random.default_rng(1)
    first = np.abs(rng.standard_cauchy((400, 500)))
    second = np.where(rng.random(first.shape) < 0.3, 4 * first, first)  # mostly the same value
    differences = [Estimate.of_median_difference(a, b) for a, b in zip(first, second, strict=True)]
    assert differences[0].value == np.median(first[0]) - np.median(second[0])
    spread = np.std([difference.value for difference in differences])
    assert np.mean([difference.mcse for difference in differences]) == pytest.approx(
        spread, rel=0.15
    )
    assert Estimate.of_median_difference(first[0], first[0, :100]) == Estimate(0.0, 0.0)
