import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from selparity.api.compare import assert_equivalent, compare
from selparity.core.errors import InputError

PORT = """
def run_t_test(x, conf_level, stream):
    return {"estimate": sum(x) / len(x), "level": conf_level, "draws": stream.normal(3)}
"""
R_ORIGINAL = """
original <- function(x, conf.level) {
  test <- t.test(x, conf.level = conf.level)
  list(draws = rnorm(3), estimate = test$estimate, level = attr(test$conf.int, "conf.level"))
}
"""


@pytest.mark.parametrize("variant", ["", f"@{sys.executable}"], ids=["same", "other-python"])
def test_port_matches_r_draw_for_draw(tmp_path, variant):
    (tmp_path / "port.py").write_text(PORT)
    (tmp_path / "original.R").write_text(R_ORIGINAL)
    cases = [{"x": np.arange(size + 2.0), "conf_level": 0.9} for size in range(300)]
    sides = f"py:{tmp_path}/port.py:run_t_test{variant}", f"rfile:{tmp_path}/original.R:original"
    result = assert_equivalent(*sides, cases, seed=7, out=tmp_path / "out")
    assert result.to_dict()["cases"][299]["compared"] == ["draws", "estimate", "level"]
    (stored,) = json.loads((tmp_path / "out/report.json").read_text())["comparisons"]
    assert stored.items() >= result.to_dict().items()


def test_argument_names_reach_the_methods_of_a_generic():
    cases = [{"x": [1.0, None, 3.0], "na_rm": True}]
    assert compare("rfunc:function(x, na_rm) 2", "rfunc:mean", cases).passed


def test_each_failure_affects_only_its_case():
    def misbehave(action):
        if action == "crash":
            os._exit(3)
        if action == "hang":
            time.sleep(600)
        if action in ("both", "raise"):
            raise ValueError("invalid action")
        return 1

    reference = """rfunc:function(action) {
      switch(action, both = stop("no"), quit = quit(), undefined = no_such_function(), 1)
    }"""
    actions = ["crash", "hang", "both", "raise", "quit", "undefined", "none"]
    cases = {action: {"action": action} for action in actions} | {"typo": {"other": 1}}
    result = {case.name: case for case in compare(misbehave, reference, cases, timeout=2).cases}
    passing = {name: case.verdict for name, case in result.items() if case.verdict != "failed"}
    assert passing == {"both": "refused", "none": "agree"}
    assert "exit code 3" in result["crash"].errors["candidate"]
    assert "time.sleep(600)" in result["hang"].errors["candidate"]
    assert 'raise ValueError("invalid action")' in result["raise"].errors["candidate"]
    assert "rfunc, line 2" in result["undefined"].errors["reference"]
    assert "unused argument" in result["typo"].errors["reference"]


@pytest.mark.parametrize("location", ["port/api.py", "port.api"])
def test_git_revision_runs_with_its_own_imports(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "port").mkdir()
    (tmp_path / "port/__init__.py").touch()
    (tmp_path / "port/api.py").write_text("from .scale import FACTOR\nf = lambda x: FACTOR * x")
    (tmp_path / "port/scale.py").write_text("FACTOR = 1")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Add port"]):
        subprocess.run(["git", *command], check=True)
    (tmp_path / "port/scale.py").write_text("FACTOR = 3")
    with pytest.raises(AssertionError, match=r"constant-factor: candidate = 3 \* reference"):
        assert_equivalent(
            f"py:{location}:f", f"py:{location}:f@git:HEAD", [{"x": [1, 2, 4][k]} for k in range(3)]
        )
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b" M port/scale.py\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidate": "rfunc:stats::no_such"}, "no_such"),
        ({"candidate": "py:math:no_such"}, "no_such"),
        ({"candidate": "py:math:sqrt@/no/python"}, "cannot find the Python"),
        ({"candidate": "sd"}, "a side must be"),
        ({"cases": []}, "cases is empty"),
        ({"cases": {"x": 1}}, "keyword arguments"),
        ({"rtol": np.nan}, "rtol must be"),
        ({"fields": []}, "fields must be"),
        ({"known_differences": {"other": "why"}}, "unknown case 'other'"),
    ],
)
def test_invalid_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        compare(**{"candidate": abs, "reference": abs, "cases": [{"x": 1}]} | options)
