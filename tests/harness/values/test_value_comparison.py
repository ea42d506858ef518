import datetime
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from selparity.adapters.values.python_values import convert_python_value
from selparity.core.errors import InputError
from selparity.core.values import CallResult, Null
from selparity.harness.values.arrays import CHUNK_SIZE, Tolerance, compare_arrays
from selparity.harness.values.cases import CaseComparer
from selparity.harness.values.known_differences import parse_known_differences
from selparity.harness.values.structure import ComparisonRules

DEFAULT = Tolerance(1e-8, 1e-12)
X = np.random.default_rng(0).uniform(1, 2, (4, 3))
NOON = datetime.datetime(2020, 1, 1, 12)
FRAME = pd.DataFrame({"id": ["a", "b", "c"], "x": [1.0, 2.0, 3.0]})


def compare_cases(pairs, known=None, **rules):
    names = [str(index) for index in range(len(pairs))]
    comparer = CaseComparer(
        ComparisonRules(DEFAULT, **rules), parse_known_differences(known or {}, names)
    )
    for name, pair in zip(names, pairs, strict=True):
        comparer.add_case(
            name, *(CallResult("returned", convert_python_value(each)) for each in pair)
        )
    return comparer.finalize_cases()


def get_verdict(candidate, reference, **options):
    return compare_cases([(candidate, reference)], **options)[0].verdict


@pytest.mark.parametrize("size", [1, CHUNK_SIZE - 1, CHUNK_SIZE + 1])
def test_chunked_comparison_equals_isclose(size):
    rng = np.random.default_rng(size)
    choices = [0, 1e-12, 2e-12, 1, 1 + 9e-9, 1 + 2e-8, np.inf, -np.inf, np.nan]
    candidate, reference = rng.choice(choices, (size, 2)), rng.choice(choices, (2, size)).T
    differs = ~np.isclose(candidate, reference, 1e-8, 1e-12, equal_nan=True)
    result = compare_arrays(candidate, reference, DEFAULT)
    assert result.count == differs.sum()
    assert not result.count or differs[result.worst_index]


@pytest.mark.parametrize(
    ("candidate", "reference"),
    [
        (1, np.array([1.0])),
        (None, np.nan),
        ([None, None], pd.Series([None, None], dtype="str")),
        ({"p_value": 1, "b": 2}, pd.Series({"b": 2, "p.value": 1})),
        (namedtuple("Pair", "a b")(1, "x"), {"b": "x", "a": 1}),
        (X.tolist(), X),
        (pd.DataFrame(X), X),
        (FRAME, FRAME.to_dict("list")),
        (FRAME.set_index("id")[::-1], FRAME.set_index("id")),
        (sparse.csr_array(X), X),
        (pd.Timestamp("2020-01-01"), datetime.date(2020, 1, 1)),
    ],
)
def test_equivalent_values_agree(candidate, reference):
    assert get_verdict(candidate, reference) == get_verdict(reference, candidate) == "agree"


@pytest.mark.parametrize(
    ("candidate", "reference"),
    [
        (1 + 2e-8, 1),
        (1e308, np.inf),
        (True, 1),
        ("1", 1),
        ("NA", None),
        (np.nan, Null(can_be_missing=False)),
        ([1, None], [1, 0]),
        ([1, 1], 1),
        (X[:, :1], X[:, 0]),
        ({"a": 1}, {"a": 1, "b": None}),
        ({"a.b": 1, "a_b": 2}, {"a_b": 1, "a.b": 2}),
        (pd.Series({"a": 1, "b": 2}), pd.Series({"b": 1, "a": 2})),
        (pd.Series({"a": 1}), pd.Series({"b": 1})),
        (pd.Categorical(["a"], ["a", "b"]), pd.Categorical(["a"], ["b", "a"])),
        (NOON, NOON + datetime.timedelta(microseconds=1)),
        (FRAME, FRAME[:2]),
        (FRAME, FRAME[["x"]]),
        (sparse.csr_array(np.eye(2)), sparse.csr_array(np.tri(2))),
        (sparse.csr_array(np.eye(2)), np.array([[1, np.nan], [0, 1]])),
    ],
)
def test_faults_differ(candidate, reference):
    assert get_verdict(candidate, reference) == get_verdict(reference, candidate) == "differ"


@pytest.mark.parametrize("value", [None, {}, [], {"a": None}, np.empty(0), FRAME[:0], object()])
def test_comparison_of_nothing_fails(value):
    assert get_verdict(value, value) == "failed"


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_options_apply_to_their_field_only(container):
    candidate = {"fit": container({"coef": 1.0, "std_err": 1.00001})}
    reference = {"fit": container({"coef": 1.0, "std.err": 1.0})}
    loose = Tolerance(1e-4, 0)
    assert get_verdict(candidate, reference, tolerances={"fit.std_err": loose}) == "agree"
    assert get_verdict(candidate, reference, tolerances={"fit.coef": loose}) == "differ"
    (case,) = compare_cases([(candidate, reference)], fields=["fit.coef"])
    assert (case.verdict, case.not_compared) == ("agree", ["fit.std.err"])
    assert get_verdict(candidate, reference, fields=["fit.coef", "typo"]) == "differ"
    assert get_verdict(candidate, reference, known={"0:fit.std_err": "why"}) == "known"
    assert get_verdict(candidate, reference, known={"0:fit.coef": "why"}) == "differ"
    assert get_verdict(reference, reference, known={"0": "why"}) == "differ"
    with pytest.raises(InputError, match="unknown field 'typo'"):
        get_verdict(reference, reference, tolerances={"typo": loose})


def test_keys_align_rows():
    shuffled = FRAME[::-1].reset_index(drop=True)
    assert get_verdict(shuffled, FRAME) == "differ"
    assert get_verdict(shuffled, FRAME, keys=["id"]) == "agree"
    assert get_verdict(shuffled.set_index("id"), FRAME, keys=["id"]) == "agree"
    assert get_verdict(shuffled[:2], FRAME, keys=["id"]) == "differ"
    assert get_verdict(shuffled.assign(x=FRAME.x), FRAME, keys=["id"]) == "differ"


@pytest.mark.parametrize(
    ("candidate", "reference", "code"),
    [
        (X.T, X, "transposed"),
        (-X, X, "sign-flip"),
        (X * [1, -1, 1], X, "sign-flip"),
        (X * 2.5, X, "constant-factor"),
        (X + 1, X, "constant-offset"),
        ([0, 4, 2], [1, 5, 3], "index-base"),
        (X[::-1], X, "other-order"),
        (1 / X, X, "reciprocal"),
        (np.log(X), X, "log-scale"),
        (X.astype(np.float32), X, "single-precision"),
        ([1, 0, 3], [1, None, 3], "missing-values"),
        (X**2, X, None),
        (2.0, 0.5, None),
        (3.0, 3.000001, None),
        ([2.0, 2.0, 2.0], [5.0, 5.0, 5.0], None),
    ],
)
def test_cause_is_proved_or_absent(candidate, reference, code):
    (difference,) = compare_cases([(candidate, reference)])[0].differences
    assert (difference.cause and difference.cause.code) == code


def test_cause_across_cases_must_hold_in_every_case():
    pairs = [(2 * value, value) for value in X[0]]
    assert {case.differences[0].cause.code for case in compare_cases(pairs)} == {"constant-factor"}
    assert compare_cases([*pairs, (1.0, 1.0)])[0].differences[0].cause is None
