"""Each kind of value, from real R: the true port agrees, and every injected fault is caught."""

import datetime
import json
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from scipy import sparse

from selparity.adapters.values.literals import format_python_value, format_r_arguments
from selparity.adapters.values.python_values import convert_python_value
from selparity.adapters.values.specification import open_side
from selparity.adapters.values.value_json import decode_node, encode_node
from selparity.api.compare import compare
from selparity.core.values import CallResult
from selparity.harness.values.arrays import Tolerance
from selparity.harness.values.cases import CaseComparer
from selparity.harness.values.structure import ComparisonRules

DAY = datetime.date(2020, 2, 29)
NOON = datetime.datetime(2020, 2, 29, 12)
CUBE = np.arange(1.0, 9).reshape(2, 2, 2, order="F")
TABLE = pd.DataFrame([[1.0, 3], [2, 4]], ["a", "b"], ["u", "v"])
FRAME = pd.DataFrame({"id": ["a", "b"], "n": pd.array([1, None], "Int64")})
LONG = np.arange(1, 70_001) / 7  # longer than one chunk, and stored in base64
# R code: the equal Python value, then the faults.
VALUES = {
    "c(0.1, NA, Inf)": (
        [0.1, None, np.inf],
        [0.10000001, None, np.inf],
        [0.1, 0, np.inf],
        [0.1, None, -np.inf],
        [0.1, np.inf],
    ),
    "1:70000 / 7": (LONG, np.r_[LONG[:-1], 10000.001], LONG.astype(np.float32), LONG[:, None]),
    "c(1L, NA)": ([1, None], [0, None], [1, -(2**31)], [None, 1], [True, None]),
    "c(TRUE, NA)": ([True, None], [False, None], [True, True], [True, False], [1, None]),
    "1+2i": (1 + 2j, 1 - 2j, 1.0),
    "as.raw(1:2)": (b"\1\2", b"\1\3", b"\1"),
    "c('é\\n\"', NA)": (['é\n"', None], ['e\n"', None], ['é\n"', "NA"], ['é\n"', ""]),
    "c(a = 1, b = 2)": (
        pd.Series({"b": 2, "a": 1}),
        pd.Series({"b": 1, "a": 2}),
        {"a": 1, "c": 2},
    ),
    "ordered(c('u', NA), c('v', 'u'))": (
        pd.Categorical(["u", None], ["v", "u"], True),
        pd.Categorical(["v", None], ["v", "u"], True),
        pd.Categorical(["u", None], ["u", "v"], True),
        pd.Categorical(["u", None], ["v", "u"]),
    ),
    "as.Date('2020-02-29')": (DAY, DAY.replace(day=28), NOON, 18321),
    "as.POSIXct('2020-02-29 12:00', 'UTC')": (NOON, NOON.replace(second=1), DAY),
    "as.difftime(2, units = 'mins')": (datetime.timedelta(0, 120), datetime.timedelta(0, 2), 2),
    "array(1:8, c(2, 2, 2))": (CUBE, CUBE.T, CUBE.reshape(2, 4), CUBE - 1),
    "matrix(1:4, 2, dimnames = list(c('a', 'b'), c('u', 'v')))": (
        TABLE[::-1],
        TABLE.T,
        TABLE.set_axis(["b", "a"]),
    ),
    "data.frame(id = c('a', 'b'), n = c(1L, NA))": (
        FRAME,
        FRAME.fillna({"n": 0}),
        FRAME[:1],
        FRAME.assign(extra=1),
        FRAME.assign(id=["b", "a"]),
    ),
    "Matrix::sparseMatrix(1:2, 2:1, x = c(3, 4))": (
        sparse.csr_array([[0, 3.0], [4, 0]]),
        sparse.csr_array([[0, 4.0], [3, 0]]),
        sparse.csr_array([[1e-9, 3], [4, 0]]),
        sparse.csr_array([[0, 3.0, 0], [4, 0, 0]]),
    ),
    "structure(list(a = list(1, 'x'), b = NULL), class = 'fit')": (
        {"a": [1, "x"], "b": None},
        {"a": [2, "x"], "b": None},
        {"a": [1, "x"]},
        {"a": [1, "x"], "b": np.nan},
    ),
    "setClass('Fit', list(b = 'numeric'), where = globalenv())(b = 2)": ({"b": 2}, {"b": 3}, {}),
    "list(1, numeric(0))": ([1, []], [1, [0]], [1, None]),
}


@pytest.fixture(scope="module")
def evaluate_in_r():
    code = "rfunc:function(code, ...) eval(str2lang(code), list(...))"
    with open_side(code) as side:

        def evaluate(code, **inputs):
            (result,) = side.run_cases({"0": {"code": code, **inputs}}, seed=1, timeout=60)
            assert result.status == "returned", result.message
            return result

        yield evaluate


def get_verdict(value, reference):
    comparer = CaseComparer(ComparisonRules(Tolerance(1e-8, 1e-12)), {})
    comparer.add_case("0", CallResult("returned", convert_python_value(value)), reference)
    return comparer.finalize_cases()[0].verdict


@pytest.mark.parametrize("code", VALUES)
def test_every_fault_is_caught_live_and_from_a_recording(evaluate_in_r, code):
    live = evaluate_in_r(code)
    recorded = decode_node(json.loads(json.dumps(encode_node(live), allow_nan=False)))
    expected = ["agree"] + ["differ"] * (len(VALUES[code]) - 1)
    for reference in (live, recorded):
        assert [get_verdict(value, reference) for value in VALUES[code]] == expected


@pytest.mark.parametrize("code", [code for code in VALUES if "70000" not in code])
def test_printed_case_evaluates_to_the_same_arguments(evaluate_in_r, code):
    value = VALUES[code][0]
    modules = {"np": np, "pd": pd, "sparse": sparse, "datetime": datetime}
    rebuilt = eval(format_python_value(value), modules)
    assert type(rebuilt) is type(value)
    assert encode_node(convert_python_value(rebuilt)) == encode_node(convert_python_value(value))
    check = f"identical({format_r_arguments({'x': value})}, list(x = value))"
    assert get_verdict(True, evaluate_in_r(check, value=value)) == "agree"


def test_strategy_is_shrunk_to_the_smallest_case():
    cases = st.fixed_dictionaries(
        {"x": st.lists(st.integers(0, 99), min_size=1), "na_rm": st.just(True)}
    )
    result = compare(
        lambda x, na_rm: sorted(x)[len(x) // 2], "rfunc:median", cases, max_examples=30
    )
    assert not result.passed
    assert str(result).endswith(
        "as Python: {'x': [0, 1], 'na_rm': True}\nas R: list(x = c(0L, 1L), na.rm = TRUE)"
    )


def test_timeout_ends_a_search():
    cases = st.fixed_dictionaries({"seconds": st.integers(600, 9999)})
    result = compare(lambda seconds: time.sleep(seconds), lambda seconds: None, cases, timeout=1)
    assert [(case.name, case.verdict) for case in result.cases] == [
        ("smallest", "failed"),
        ("0", "failed"),
    ]


def test_randomised_port_matches_only_with_the_same_draws():
    def bootstrap_means(x, skipped_count, stream):
        stream.uniform(skipped_count)
        return [stream.sample(x, replace=True).mean() + stream.normal(1)[0] for _ in range(20)]

    reference = "rfunc:function(x, ...) replicate(20, mean(sample(x, replace = TRUE)) + rnorm(1))"
    cases = [{"x": np.sqrt(np.arange(9)), "skipped_count": count} for count in (0, 40, 0)]
    result = compare(bootstrap_means, reference, cases, seed=11)
    assert [case.verdict for case in result.cases] == ["agree", "differ", "agree"]
