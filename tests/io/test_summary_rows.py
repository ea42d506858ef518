import numpy as np
import pandas as pd
import pytest

from selparity.core.errors import InputError
from selparity.io import read_table


def make_frame(row_count=24):
    rng = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 80, row_count),
            "dose": rng.normal(3, 1, row_count).round(2),
            "y": rng.normal(8, 2, row_count).round(2),
            "city": rng.choice(["Lyon", "Nice"], row_count),
        }
    )


def append_summary_rows(frame, statistics, label="合計"):
    return frame.select_dtypes("number").agg(statistics).assign(city=label)


def read_parts(tmp_path, *parts):
    pd.concat(parts).to_csv(tmp_path / "t.csv", index=False)
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("decimals", [2, 15])
@pytest.mark.parametrize("row_count", [24, 3000])
@pytest.mark.parametrize(
    "statistics", [["sum"], ["mean"], ["std"], ["median"], ["mean", "std"], ["sum", "min", "max"]]
)
def test_trailing_summary_is_refused(tmp_path, statistics, row_count, decimals):
    frame = make_frame(row_count)
    with pytest.raises(InputError, match=rf"row {row_count + 1} under the header \('合計'\)"):
        read_parts(tmp_path, frame, append_summary_rows(frame, statistics).round(decimals))


def test_mean_below_other_statistics_is_refused(tmp_path):
    frame = make_frame()
    with pytest.raises(InputError, match=r"row 28 .* mean of the 24 rows above"):
        read_parts(
            tmp_path, frame, append_summary_rows(frame, ["count", "min", "max", "mean"]).round(2)
        )


def test_total_in_any_position_needs_no_label(tmp_path):
    frame = make_frame().drop(columns="city")
    with pytest.raises(InputError, match=r"row 1 .* sum of the 24 rows below"):
        read_parts(tmp_path, frame.agg(["sum"]), frame)
    with pytest.raises(InputError, match=r"row 11 .* sum of the 10 rows above"):
        read_parts(tmp_path, frame[:10], frame[:10].agg(["sum"]), frame[10:])
    with pytest.raises(InputError, match=r"row 25 .* sum of the 24 rows above"):
        read_parts(tmp_path, frame, frame.agg(["sum"]).assign(age=frame.age.mean()))


def test_observations_that_resemble_summaries_are_read(tmp_path):
    frame = make_frame()
    imputed = append_summary_rows(frame, ["mean"], "Nice").assign(y=11.5)
    assert len(read_parts(tmp_path, frame, imputed)) == 25
    assert len(read_parts(tmp_path, frame, frame[:1].assign(city="Total"))) == 25
    assert len(read_parts(tmp_path, frame.assign(dose=2 ** np.arange(24))[["dose", "y"]])) == 24
    centre_point = {"a": [-1, 1, -1, 1, 0], "b": [-1, -1, 1, 1, 0], "y": [39, 41, 40, 44, 41]}
    assert len(read_parts(tmp_path, pd.DataFrame(centre_point))) == 5


def test_r_data_sets_raise_no_false_alarm(tmp_path, run_r):
    run_r(
        """for (package in c("datasets", "MASS")) for (name in list_dataset_names(package, NULL)) {
          d <- try(get_dataset(name, package, NULL), silent = TRUE)
          path <- file.path(directory, paste0(name, ".csv"))
          if (is.data.frame(d) && name != "USPersonalExpenditure") write.csv(d, path)
        }""",
        directory=str(tmp_path),
    )
    assert sum(len(read_table(path)) > 0 for path in tmp_path.glob("*.csv")) > 100
