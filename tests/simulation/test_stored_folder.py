"""`stored/` was written in format 1 by `selparity run study.toml`. Never write it again."""

from pathlib import Path

import pandas as pd

import selparity
from selparity.simulation.analysis.comparison import compare_result_directories
from selparity.simulation.analysis.results import Results

STORED = Path(__file__).with_name("stored")


def test_a_folder_of_format_1_is_still_read():
    results, expected = Results(STORED), pd.read_csv(STORED / "summary.csv")
    pd.testing.assert_frame_equal(results.summary, expected, check_dtype=False, rtol=1e-12)
    assert results.agreement[["agree", "refused"]].sum().tolist() == [4, 4]


def test_the_study_still_gives_the_stored_results(tmp_path):
    selparity.run(STORED / "study.toml", out=tmp_path, jobs=0, report=False, quiet=True)
    comparison = compare_result_directories(STORED, tmp_path)
    assert (comparison.compared, comparison.moved, comparison.missing) == (32, 0, 0)
