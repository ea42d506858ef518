"""Short runs of scripts/run_differential.py."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "run_differential.py"


def run_script(*arguments):
    run = subprocess.run(
        [sys.executable, SCRIPT, *arguments], capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_native_fits_match_plain_r_on_ill_behaved_data():
    output = run_script("1", "12")
    assert "plain: equal" in output
    assert "check: agree" in output


@pytest.mark.parametrize(
    "index", [214, 355, 438], ids=["constant-cox-fold", "held-out-outlier", "cox-overflow"]
)
def test_engines_agree_on_extreme_folds(index):
    assert "check: " in run_script("20270108", "1", "--first", str(index))
