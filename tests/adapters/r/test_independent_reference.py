"""R reads the user's data by itself, so a fault anywhere in our input path fails a check."""

import dataclasses
import datetime
import gzip
import pickle

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity import io as tables
from selparity.adapters.engine import get_engine
from selparity.adapters.r import bridge, datasets, problems
from selparity.api.inputs import load_table, make_problem
from selparity.core.errors import SelparityError
from selparity.core.fits import Status
from selparity.core.problem import Batch
from selparity.formula.design import FormulaDesign
from selparity.harness.baseline.problems import StoredProblem
from selparity.methods.catalogue import parse_method
from selparity.problems import arrays, frames
from selparity.problems.frame_columns import FrameColumns

FORMULA = "Ozone ~ Solar.R + Wind + log(Temp) + factor(Month)"
ROUTES = ("text", "rds", "rdata", "dataset", "frame", "parquet")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("airquality")
    paths = {
        "text": str(directory / "air.csv"),
        "rds": str(directory / "air.rds"),
        "rdata": str(directory / "air.RData"),
    }
    code = "air <- airquality; write.csv(air, text); saveRDS(air, rds); save(air, file = rdata)"
    bridge.evaluate_r(code, **paths)
    frame = load_table("r:airquality")
    frame.to_parquet(directory / "air.parquet")
    return {
        **paths,
        "dataset": "r:airquality",
        "frame": frame,
        "parquet": directory / "air.parquet",
    }


def wrap(monkeypatch, owner, name, corrupt):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: corrupt(original(*args, **kwargs)))


def corrupt_reader(monkeypatch, corrupt):
    wrap(monkeypatch, datasets, "load_dataset", corrupt)
    wrap(
        monkeypatch,
        tables,
        "parse_table_file",
        lambda t: t._replace(frame=corrupt(tables.as_frame(t.frame))),
    )


def inject_changed_cell(monkeypatch):
    def change_cell(frame):
        return frame.assign(Wind=frame["Wind"] + 1e-6 * (np.arange(len(frame)) == 2))

    corrupt_reader(monkeypatch, change_cell)


def inject_truncation(monkeypatch):
    corrupt_reader(monkeypatch, lambda frame: frame[:-1])


def inject_swapped_columns(monkeypatch):
    def swap(columns):
        return {**columns, "Wind": columns["Temp"], "Temp": columns["Wind"]}

    wrap(monkeypatch, FrameColumns, "read_columns", swap)


def inject_wrong_weights(monkeypatch):
    wrap(
        monkeypatch,
        FrameColumns,
        "read_columns",
        lambda columns: {**columns, "Day": columns["Temp"]},
    )


def inject_dropped_row(monkeypatch):
    def drop_third_row(result):
        kept, counts = result
        return kept & (np.arange(len(kept)) != 2), counts

    wrap(monkeypatch, frames, "find_complete_rows", drop_third_row)


def inject_wrong_design(monkeypatch):
    wrap(monkeypatch, FormulaDesign, "build_matrix", lambda X: np.ascontiguousarray(X[:, ::-1]))


def inject_lost_term(monkeypatch):
    read = frames._analyse_formula
    monkeypatch.setattr(
        frames, "_analyse_formula", lambda text, *rest: read(text.replace("Wind + ", ""), *rest)
    )


READER_FAULTS = {
    inject_changed_cell: "column Wind in 1 of 111 rows, first in row 3",
    inject_truncation: "selparity 110; the first that only one keeps is row 153",
}
LATER_FAULTS = {
    inject_swapped_columns: "different values for column Wind",
    inject_wrong_weights: "different values for the weights",
    inject_dropped_row: "selparity 110; the first that only one keeps is row 3",
    inject_wrong_design: "different values for column Solar.R",
    inject_lost_term: "R reads the terms as Solar.R, Wind,",
}
FAULTS = READER_FAULTS | LATER_FAULTS


def check_air(source, method="full", **keywords):
    return selparity.check(source, method=method, formula=FORMULA, weights="Day", **keywords)


def assert_data_differ(result, expected_message):
    (comparison,) = result.comparisons
    assert comparison.verdict == "differ"
    assert expected_message in comparison.cause


def assert_r_reads_same_data(problem):
    (fits,) = get_engine("r").fit(Batch.from_problem(problem), [parse_method("full")])
    assert fits.status[0] == Status.OK, fits.get_message(0)


@pytest.mark.parametrize("route", ROUTES)
def test_check_agrees_without_a_fault(sources, route):
    assert check_air(sources[route]).counts["agree"] == 1


@pytest.mark.parametrize(
    ("route", "inject"),
    [(route, inject) for route in ROUTES[:4] for inject in READER_FAULTS]
    + [(route, inject) for route in ROUTES for inject in LATER_FAULTS],
)
def test_an_injected_fault_fails_the_check(sources, monkeypatch, route, inject):
    inject(monkeypatch)
    assert_data_differ(check_air(sources[route]), FAULTS[inject])


def test_a_fault_in_an_unselected_column_fails_the_check(sources, monkeypatch):
    """The lasso is empty on both sides, so the coefficients are equal."""
    inject_changed_cell(monkeypatch)
    assert_data_differ(check_air(sources["text"], "lasso:lambda=1000"), "column Wind")


def test_a_fault_in_arrays_fails_the_check(monkeypatch):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    X[4, 1] = np.nan
    assert selparity.check(X, y, "full").passed
    wrap(monkeypatch, arrays, "as_matrix", np.nan_to_num)
    assert_data_differ(selparity.check(X, y, "full"), "only one keeps is row 5")


def test_a_fault_fails_a_check_against_an_r_file(sources, monkeypatch, tmp_path):
    script = tmp_path / "original.R"
    script.write_text(
        'options(contrasts = c("contr.sum", "contr.poly"))\n'
        "fit <- function(x, y, weights) unname(lm.wfit(cbind(1, x), y, weights)$coefficients)"
    )
    against = f"rfile:{script}:fit"
    assert check_air(sources["text"], against=against).passed
    inject_swapped_columns(monkeypatch)
    assert_data_differ(check_air(sources["text"], against=against), "column Wind")


def test_a_fault_prevents_a_baseline_from_r(sources, monkeypatch, tmp_path):
    inject_truncation(monkeypatch)
    with pytest.raises(SelparityError, match="R keeps 111 rows and selparity 110"):
        selparity.record(
            tmp_path / "air.json", sources["text"], method="full", formula=FORMULA, engine="r"
        )
    assert not (tmp_path / "air.json").exists()


def test_r_loads_the_table_once_and_again_after_a_restart(sources, monkeypatch):
    sent = []
    wrap(monkeypatch, problems, "encode_inputs", lambda encoded: sent.append(encoded) or encoded)
    problem = make_problem(sources["text"], formula=FORMULA)
    for _ in range(3):
        assert_r_reads_same_data(problem)
    assert len(sent) == 1
    bridge.close_workers()
    assert_r_reads_same_data(problem)
    assert len(sent) == 2


def test_r_runs_only_the_functions_that_were_validated(sources, tmp_path):
    marker = tmp_path / "marker"
    problem = make_problem(sources["frame"], formula="Ozone ~ Wind")
    text = f'Ozone ~ Wind + I(file.create("{marker}"))'
    problem.attach_inputs(dataclasses.replace(problem.inputs, formula=text))
    (fits,) = get_engine("r").fit(Batch.from_problem(problem), [parse_method("full")])
    assert "calls the unchecked function" in fits.get_message(0)
    assert not marker.exists()


def test_a_pickle_has_no_unused_column(sources):
    problem = make_problem(sources["frame"].assign(patient="Jane Roe"), formula=FORMULA)
    assert b"Jane Roe" not in pickle.dumps(problem)
    assert_r_reads_same_data(pickle.loads(pickle.dumps(problem)))


ROWS = [
    ("1.5", "-2.25", "a", "TRUE"),
    ("2.5", "3.5", "b", "FALSE"),
    ("0.5", "1.75", "a", "FALSE"),
    ("4.25", "NA", "b", "TRUE"),
    ("3.75", "0.5", "b", "TRUE"),
    ("6.5", "8.25", "a", "FALSE"),
    ("2.25", "1.5", "b", "FALSE"),
    ("7.5", "-1.5", "a", "TRUE"),
]
CSV = "y,x,g,flag\n" + "".join(",".join(row) + "\n" for row in ROWS)
NUMBERED = "".join(f'"{index}" {" ".join(row)}\n' for index, row in enumerate(ROWS))
TEXT_FILES = {
    "plain.csv": CSV.encode(),
    "bom-crlf.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr.csv": CSV.replace("\n", "\r").encode(),
    "title.csv": ("A title\n\n" + CSV + ",,,\n\n").encode(),
    "trailing.csv": CSV.replace("\n", ",\n").replace("flag,", "flag").encode(),
    "padded.csv": CSV.replace(",a,", ',"a ",').replace(",", ", ").encode(),
    "decimal-comma.csv": CSV.replace(",", ";").replace(".", ",").encode(),
    "minus.tsv": CSV.replace(",", "\t").replace("-", "\u2212").replace("TRUE", "true").encode(),
    "quotes.csv": CSV.replace(",a,", ',"a, ""b""\nc",').encode(),
    "inches.csv": CSV.replace(",a,", ',disk 5" wide,').encode(),
    "apostrophe.csv": CSV.replace(",a,", ",it's #a,").encode(),
    "row-names.txt": ("y x g flag\n" + NUMBERED.replace(" a ", r' "a \"b\"c" ')).encode(),
    "cp1252.csv": CSV.replace(",a,", ",Côte d'Azur été,").encode("cp1252"),
    "utf16.txt": CSV.replace(",a,", ",é,").replace(",", "\t").encode("utf-16"),
    "compressed.csv.gz": gzip.compress(CSV.encode()),
    "unicode-forms.csv": CSV.replace(",a,", ",e\u0301,", 1).replace(",a,", ",é,").encode(),
    "dates.csv": "".join(
        f"{line},{f'2024-0{index}-1{index % 3}' if index else 'day'}\n"
        for index, line in enumerate(CSV.splitlines())
    ).encode(),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_r_reads_each_text_dialect(tmp_path, name):
    (tmp_path / name).write_bytes(TEXT_FILES[name])
    problem = make_problem(tmp_path / name, "y")
    assert problem.n == 7
    assert_r_reads_same_data(problem)


def make_mixed_frame():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "": np.arange(40),
            "y": rng.normal(size=40),
            "count": pd.array([None, *rng.integers(1, 9, 39)], "Int64"),
            "boxed": pd.Series(rng.normal(size=40), dtype=object),
            "flag": pd.array([*(rng.random(39) < 0.5), None], "boolean"),
            "text": rng.choice(["b", "A", "a b"], 40),
            "code": pd.Categorical(rng.choice([4, 100000, 6], 40), [100000, 4, 5, 6]),
            "day": [datetime.date(2024, 1, day) for day in rng.integers(1, 29, 40)],
        }
    )
    return frame.set_axis(rng.permutation(40))


@pytest.mark.parametrize(
    "arguments",
    [
        {"formula": "y ~ ."},
        {"formula": "y\xa0~ boxed + I(count%in%1:3)"},
        {"formula": "survival::Surv(count, flag) ~ boxed + survival::strata(text)"},
        {"formula": "y ~ . - text", "weights": "count"},
        {"formula": "y ~\n scale(boxed) + text:flag\n + count"},
        {"y": "y", "weights": "count", "offset": "boxed", "folds": "text"},
        {"y": np.arange(40.0), "weights": np.arange(1, 41), "folds": ["p", "q"] * 20},
        {"y": ["no", "yes"] * 20, "family": "binomial"},
        {"y": np.c_[np.arange(1, 41), np.arange(40) % 3 > 0], "family": "cox", "strata": "text"},
    ],
)
def test_r_and_baselines_rebuild_a_problem_from_a_frame(arguments):
    frame = make_mixed_frame()
    problem = make_problem(frame, **arguments)
    assert_r_reads_same_data(problem)
    stored = StoredProblem.from_problem(problem)
    reread = StoredProblem.model_validate_json(stored.model_dump_json())
    assert reread.is_close(stored)
    assert_r_reads_same_data(reread.to_problem(problem.inputs))
    assert_r_reads_same_data(reread.to_problem())


@pytest.mark.parametrize(
    "formula", ["mpg ~ wt + cyl + hp", "s ~ wt + m.b", "mpg ~ wt + span + gear"]
)
def test_r_reads_the_classes_of_an_r_file(tmp_path, run_r, formula):
    path = str(tmp_path / "cars.rds")
    code = """
    d <- mtcars[order(mtcars$wt), ]
    d$cyl <- C(factor(d$cyl), contr.sum(3)); d$hp <- ts(d$hp); d$items <- as.list(d$am)
    d$s <- survival::Surv(d$qsec, d$am); d$m <- cbind(a = d$drat, b = d$carb)
    d$span <- as.difftime(d$disp, units = "mins"); d$gear <- addNA(factor(d$gear, 3:4))
    saveRDS(d, path)
    """
    run_r(code, path=path)
    for data in (path, load_table(path)):
        problem = make_problem(data, formula=formula)
        assert_r_reads_same_data(problem)
    stored = StoredProblem.model_validate_json(
        StoredProblem.from_problem(problem).model_dump_json()
    )
    assert_r_reads_same_data(stored.to_problem(problem.inputs))


def test_unused_columns_never_stop_r():
    frame = make_mixed_frame().assign(items=[[1, 2]] * 40, nul="a\0b", z=1j, raw=b"\xff")
    assert_r_reads_same_data(make_problem(frame.rename(columns={"boxed": "in"}), formula="y ~ in"))


@pytest.mark.parametrize(
    ("dataset", "formula"),
    [
        ("r:lars::diabetes", "y ~ x.age + x.bmi"),
        ("r:Titanic", "Freq ~ ."),
        ("r:Seatbelts", "law ~ ."),
    ],
)
def test_r_loads_matrices_and_tables(dataset, formula):
    assert_r_reads_same_data(make_problem(dataset, formula=formula))


def test_r_reads_each_form_of_array():
    frame = make_mixed_frame()
    X, times, events = frame[["y"]].to_numpy(), np.arange(1.0, 41), np.arange(40) % 3 > 0
    records = np.rec.fromarrays([events, times], names="event,time")
    assert_r_reads_same_data(make_problem(X, records, family="cox", strata=frame["text"].tolist()))
    assert_r_reads_same_data(make_problem(X, np.where(events, "yes", "no"), family="binomial"))
    assert_r_reads_same_data(make_problem(np.ma.masked_greater(X, 1), pd.Categorical(times * 2)))
