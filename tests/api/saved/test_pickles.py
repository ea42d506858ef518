import inspect
import io
import pickle

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity import estimators
from selparity.core.errors import InputError

ROW_COUNT = 137
RNG = np.random.default_rng(3)
X = RNG.normal(size=(ROW_COUNT, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
    y=X[:, 0] + RNG.normal(size=ROW_COUNT),
    event=X[:, 0] + 2 * RNG.normal(size=ROW_COUNT) > 0,
    time=RNG.exponential(np.exp(-X[:, 0])),
    weight=RNG.uniform(1, 2, ROW_COUNT),
    exposure=RNG.uniform(1, 2, ROW_COUNT),
    site=RNG.choice(["north", "south", "west"], ROW_COUNT),
    name=[None if row % 5 == 0 else f"Patient {row}" for row in range(ROW_COUNT)],
    record=pd.Categorical([f"00731{row:03}" if row % 3 else None for row in range(ROW_COUNT)]),
)
PREDICTORS = "scale(a) + poly(b, 2) + c + site + is.na(name) + is.na(record) + offset(exposure)"
CASES = {
    "search": (f"y ~ {PREDICTORS}", "backward-aic", {"weights": "weight", "bootstrap": 5}),
    "logistic": (
        f"event ~ {PREDICTORS}",
        "full",
        {"family": "binomial", "validate": 3, "optimism": 2},
    ),
    "lasso": (f"y ~ {PREDICTORS}", "lasso-cv", {}),
    "leave-one-out": ("y ~ a + b + c", "lasso-loo", {}),
    "shrinkage": ("y ~ a + b + c", "backward-p:shrink=global", {}),
    "multinomial": ("site ~ a + b", "lasso-cv:nlambda=5", {"family": "multinomial"}),
    "holdout": ("y ~ a + b + c", "lasso-holdout", {"holdout": FRAME.iloc[:40]}),
    "cox": ("Surv(time, event) ~ a + b + strata(site)", "backward-aic", {}),
}


def find_data_values(content):
    """Return the columns with a value in `content`: as text, or as a float of either byte order."""
    found = set()
    for name, column in FRAME.drop(columns=["site", "event"]).items():
        for value in column.dropna():
            patterns = [str(value).encode()]
            if isinstance(value, float):
                patterns += [np.array(value, order).tobytes() for order in ("<f8", ">f8")]
            if any(pattern in content for pattern in patterns):
                found.add(name)
    return found


def list_pickled_shapes(value):
    shapes = []

    class ShapeRecorder(pickle.Pickler):
        def persistent_id(self, each):
            if isinstance(each, np.ndarray | list | tuple):
                shapes.append(getattr(each, "shape", (len(each),)))

    ShapeRecorder(io.BytesIO()).dump(value)
    return shapes


@pytest.fixture(scope="module", params=CASES)
def result(request):
    formula, method, arguments = CASES[request.param]
    return selparity.fit(formula, FRAME, method, **arguments)


def test_pickles_and_model_files_hold_no_data_value(result, tmp_path):
    result.save(tmp_path / "model.json")
    # The baseline hazard of a Cox model steps at the event times.
    expected = {"time"} if result.problem.family.name == "cox" else set()
    assert find_data_values(pickle.dumps(result)) == expected
    assert find_data_values((tmp_path / "model.json").read_bytes()) == expected
    assert find_data_values(pickle.dumps(result.path)) == set()
    assert [shape for shape in list_pickled_shapes(result) if ROW_COUNT in shape] == []


def test_a_pickled_problem_keeps_its_rows_for_workers():
    problem = selparity.fit(f"y ~ {PREDICTORS}", FRAME, "full", weights="weight").problem
    assert find_data_values(pickle.dumps(problem)) == set(FRAME) - {"site", "event", "time"}
    assert (ROW_COUNT,) in list_pickled_shapes(problem)
    copy = pickle.loads(pickle.dumps(problem))
    assert selparity.fit(copy, method="full").slopes.tolist() == pytest.approx(
        selparity.fit(problem, method="full").slopes
    )


def test_every_result_survives_pickling_twice(result, tmp_path):
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    for name, _ in inspect.getmembers(type(result), lambda member: isinstance(member, property)):
        assert repr(getattr(copy, name)) == repr(getattr(result, name)), name
    assert (repr(copy), copy._repr_html_()) == (repr(result), result._repr_html_())
    assert copy.to_dict() == result.to_dict()
    pd.testing.assert_frame_equal(copy.to_frame(), result.to_frame())
    np.testing.assert_array_equal(copy.predict(FRAME), result.predict(FRAME))
    if result.path is not None:
        np.testing.assert_array_equal(copy.path.predict(FRAME), result.path.predict(FRAME))
        assert copy.path.to_frame(coefficients=True).equals(result.path.to_frame(coefficients=True))
    copy.save(tmp_path / "copy.json")
    result.save(tmp_path / "original.json")
    assert (tmp_path / "copy.json").read_text() == (tmp_path / "original.json").read_text()


def test_the_data_of_a_pickled_fit_give_a_clear_error():
    copy = pickle.loads(pickle.dumps(selparity.fit(X, FRAME.y.to_numpy(), "full")))
    with pytest.raises(InputError, match=r"needs the data \(problem.design\).*before pickling"):
        copy.problem.design  # noqa: B018


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (estimators.SelectionRegressor, FRAME.y),
        (estimators.SelectionClassifier, FRAME.event),
        (estimators.SelectionPoissonRegressor, FRAME.event * 2),
        (estimators.SelectionCox, FRAME[["time", "event"]]),
    ],
)
def test_a_pickled_estimator_holds_no_data_value(estimator, y):
    features = FRAME[["a", "b", "c"]]
    fitted = estimator("backward-aic").fit(features, y, weights=FRAME.weight)
    content = pickle.dumps(fitted)
    assert find_data_values(content) == set()
    np.testing.assert_array_equal(pickle.loads(content).predict(features), fitted.predict(features))
