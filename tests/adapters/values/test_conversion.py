import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from selparity.adapters.values.pickling import pickle_portably
from selparity.adapters.values.specification import open_side
from selparity.core.errors import InputError
from selparity.harness.values.arrays import Tolerance
from selparity.harness.values.structure import ComparisonRules, StructureComparer

FRAME = pd.DataFrame(
    {
        "count": pd.array([1, None], "Int64"),
        "real": [0.5, np.nan],
        "flag": pd.array([True, None], "boolean"),
        "text": ["NA", None],
        "level": pd.Categorical(["low", None], ["low", "high"], ordered=True),
        "time": pd.to_datetime(["2020-01-02 03:04:05", None]).tz_localize("Europe/Paris"),
    },
    index=["a", "b"],
)
EQUIVALENTS = {
    "NULL": None,
    "c(1L, NA)": [1, None],
    "c(1, NA, NaN, -Inf)": [1, None, np.nan, -np.inf],
    "2^40": 2**40,
    "1i": 1j,
    "as.raw(c(0, 255))": b"\0\xff",
    'c("\\u00e9", NA)': ["é", None],
    "c(a = 1.5)": pd.Series({"a": 1.5}),
    "aperm(array(0:23, 4:2))": np.arange(24).reshape(2, 3, 4),
    'as.Date(c("1969-02-03", NA))': [datetime.date(1969, 2, 3), None],
    'as.difftime(90, units = "secs")': datetime.timedelta(seconds=90),
    'list(a = NULL, b = list(TRUE, 1L, "x", numeric(0)))': {"a": None, "b": [True, 1, "x", []]},
    "Matrix::sparseMatrix(2:1, c(1, 3), x = c(4, 5))": sparse.csr_array([[0, 0, 5], [4, 0, 0]]),
    "data.frame(x = 1:3)": pd.DataFrame({"x": [1, 2, 3]}),
    """data.frame(count = c(1L, NA), real = c(0.5, NA), flag = c(TRUE, NA), text = c("NA", NA),
        level = ordered(c("low", NA), c("low", "high")), row.names = c("a", "b"),
        time = as.POSIXct(c("2020-01-02 03:04:05", NA), "Europe/Paris"))""": FRAME,
}


@pytest.fixture(scope="module")
def call_r():
    with open_side("rfunc:function(code, x) eval(str2expression(code))") as side:

        def evaluate_code(code, **arguments):
            (result,) = side.run_cases({"c": {"code": code, **arguments}}, seed=1, timeout=60)
            assert result.status == "returned", result.message
            return result.value

        yield evaluate_code


def compare_exactly(candidate, reference):
    from selparity.adapters.values.python_values import convert_python_value

    comparer = StructureComparer(ComparisonRules(Tolerance(0, 0)))
    return comparer.compare(convert_python_value(candidate), reference)


@pytest.mark.parametrize("code", EQUIVALENTS, ids=lambda code: code[:30])
def test_python_and_r_values_correspond(call_r, code):
    assert call_r(f"identical(x, {code})", x=EQUIVALENTS[code]).values.item()
    result = compare_exactly(EQUIVALENTS[code], call_r(code))
    assert result.compared and not result.differences and not result.errors


@pytest.mark.parametrize(
    "code",
    [
        "iris",
        "mtcars[c(3, 1), ]",
        "iris[0, ]",
        "state.x77",
        "Nile",
        "t.test(extra ~ group, sleep)",
        "scale(matrix(1:4, 2))",
        'iconv("\\u00e9", "UTF-8", "latin1")',
        'Matrix::sparseMatrix(1:2, 2:1, x = c(1, NA), dimnames = list(c("a", "b"), NULL))',
    ],
)
def test_r_values_survive_a_round_trip(call_r, code):
    assert call_r(f"identical(x, {code})", x=call_r(code)).values.item()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            'setClass("P", list(a = "numeric", b = "list"), where = globalenv())(a = 2)',
            {"a": 2, "b": []},
        ),
        (
            "Matrix::forceSymmetric(Matrix::sparseMatrix(1, 2, x = 3, dims = c(2, 2)))",
            [[0, 3], [3, 0]],
        ),
        ("Matrix::Diagonal(2)", np.eye(2)),
        ('table(c("b", "a", "b"))', {"b": 2, "a": 1}),
        ('as.POSIXlt("2020-01-02", "UTC")', datetime.date(2020, 1, 2)),
        ('as.difftime(2, units = "hours")', np.timedelta64(120, "m")),
        ("y ~ x", "y ~ x"),
    ],
)
def test_r_classes_are_read_by_value(call_r, code, expected):
    result = compare_exactly(
        np.array(expected) if isinstance(expected, list) else expected, call_r(code)
    )
    assert result.value_count and not result.differences and not result.errors


def test_untransferable_values_are_named(call_r):
    result = compare_exactly({"f": 1}, call_r("list(f = sum)"))
    assert "f is an R function" in result.errors["reference"]
    with pytest.raises(InputError, match=r"argument x\['a'\] is a Python object of type set"):
        call_r("x", x={"a": {1}})
    with pytest.raises(InputError, match=r"beyond 2\^53"):
        call_r("x", x=2**53 + 1)


def test_portable_pickles_name_no_library_internals():
    matrix = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    data = pickle_portably([FRAME, matrix, np.float32(2), sparse.csr_array(matrix)])
    assert not any(name in data for name in (b"numpy.", b"pandas.", b"scipy."))
    frame, array, scalar, compressed = pickle.loads(data)
    pd.testing.assert_frame_equal(frame, FRAME)
    assert array.tolist() == compressed.toarray().tolist() == matrix.tolist()
    assert array.flags.writeable and scalar.dtype == np.float32
