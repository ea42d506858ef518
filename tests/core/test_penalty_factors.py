from dataclasses import replace

import numpy as np
import pytest

from selparity.core.errors import InputError
from selparity.core.problem import Layout
from selparity.methods.catalogue import parse_method
from selparity.methods.penalised.penalty_factors import resolve_penalty_factors

TERMS = ("I(a/2)", "g", "a:b")
LAYOUT = replace(
    Layout.from_columns(TERMS), names=("I(a/2)", "gx", "gy", "a:b"), starts=np.array([0, 1, 3, 4])
)


def resolve_factors(text, layout=LAYOUT):
    return resolve_penalty_factors(parse_method(f"lasso-cv:penalty_factor={text}"), layout).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0/1.5/1e-1/Inf", [0, 1.5, 0.1, np.inf]),
        ("I(a/2):0 / a:b:2", [0, 1, 1, 2]),
        ("gy:inf/g:.5", [1, 0.5, np.inf, 1]),
    ],
)
def test_factors_by_position_and_by_name(text, expected):
    assert resolve_factors(text) == expected


def test_a_forced_term_is_not_penalised():
    assert resolve_factors("g:3", replace(LAYOUT, forced=np.array([False, True, False]))) == [
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/2", "2 values for 4 columns"),
        ("gz:1", "unknown term in penalty_factor 'gz'"),
        ("g:-1", "from 0 to inf"),
        ("g:1/g:2", "from 0 to inf"),
        ("g:1/a:b", "from 0 to inf"),
        ("nan/1/1/1", "from 0 to inf"),
    ],
)
def test_bad_factors_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        resolve_factors(text)
