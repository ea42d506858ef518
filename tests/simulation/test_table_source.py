"""R builds a `table` design from the user's source, independently of our preprocessing."""

import pickle

import numpy as np
import pandas as pd
import pytest

from selparity.adapters.r.datasets import load_dataset
from selparity.simulation.designs import make_design
from selparity.simulation.designs.table import TableDesign
from selparity.simulation.metrics import make_metrics
from selparity.simulation.r_draws import draw_replicates_in_r

EDITS = {"drop_rows": [3], "corrections": [{"row": 5, "column": "a", "value": 2.5}], "train": 25}
DESIGNS = {
    "columns": {"y": "y", "predictors": ["b", "group", "a"], "standardise": True},
    "without": {"y": "y", "without": ["time"], "standardise": True},
    "offset": {"formula": "count ~ a + group + offset(log(time))", "family": "poisson"},
    "grouped": {"formula": "cbind(count, 1 + event) ~ a", "family": "binomial"},
    "strata": {"formula": "Surv(time, event) ~ a + b + strata(group)"},
}


@pytest.fixture
def frame():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(7, 3, (40, 3)), columns=["y", "a", "b"])
    frame.loc[8, "b"] = np.nan
    return frame.assign(
        group=rng.choice(["u", "v", "w"], 40),
        flag=rng.random(40) < 0.5,
        time=rng.exponential(size=40),
        event=rng.integers(0, 2, 40),
        count=rng.poisson(3, 40),
    )


def compare_with_r(design):
    return draw_replicates_in_r(design.draw(1, [1, 2]), make_metrics(["size"], design), []).matches


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("name", DESIGNS)
def test_r_builds_the_same_replicates_on_a_worker_without_the_file(frame, tmp_path, name, suffix):
    path = tmp_path / f"data.{suffix}"
    frame.to_csv(path) if suffix == "csv" else frame.to_parquet(path)
    pickled = pickle.dumps(
        make_design({"kind": "table", "data": str(path)} | DESIGNS[name] | EDITS)
    )
    path.unlink()
    assert compare_with_r(pickle.loads(pickled)).all()


def test_r_loads_a_data_set():
    table = {"kind": "table", "data": "r:datasets::airquality", "y": "Ozone", "standardise": True}
    assert compare_with_r(make_design(table, load_dataset=load_dataset)).all()


@pytest.mark.parametrize(
    ("method", "faulty_method"),
    [
        ("_select_columns", lambda self, frame: frame[["y", "b", "group", "time"]]),
        ("_apply_row_edits", lambda self, frame: frame.drop(index=2)),
    ],
)
def test_a_preprocessing_fault_is_detected(frame, tmp_path, monkeypatch, method, faulty_method):
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    monkeypatch.setattr(TableDesign, method, faulty_method)
    table = {"kind": "table", "data": str(path), "train": None} | DESIGNS["columns"]
    assert not compare_with_r(make_design(EDITS | table)).any()
