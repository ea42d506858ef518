import subprocess
import venv
from pathlib import Path

import numpy as np
import pytest

import selparity
from selparity.core.errors import InputError

RNG = np.random.default_rng(3)
X, Y = RNG.normal(size=(30, 2)), RNG.normal(size=30)
PORT = """
import importlib.util, time
from .solver import solve

def fit(X, y, mode=""):
    if mode == "hang":
        time.sleep(60)
    assert mode != "raise", "planted"
    assert mode != "alone" or importlib.util.find_spec("scipy") is None
    return solve(X, y)
"""
SOLVER = """
import numpy as np

def solve(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0] * 1.0
"""
STUDY = """
reps = 3
methods = ["full"]
engines = ["py:ports/linear.py:fit"]
design = { kind = "gaussian", beta = [1, 0] }
"""


def run_git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    directory = tmp_path / "project"
    (directory / "ports").mkdir(parents=True)
    monkeypatch.chdir(directory)
    for name, text in {"__init__": "", "linear": PORT, "solver": SOLVER}.items():
        Path("ports", f"{name}.py").write_text(text)
    Path("study.toml").write_text(STUDY)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a port"]):
        run_git(*arguments)
    return directory


def edit_solver():
    Path("ports/solver.py").write_text(SOLVER.replace("* 1.0", "* 1.001"))


def check_engine(engine, method="full", against="native", **options):
    result = selparity.check(X, Y, method, engine=engine, against=against, **options)
    return result.comparisons[0]


@pytest.mark.parametrize("is_package", [True, False])
def test_relative_imports_load_and_edits_are_seen(project, is_package):
    if not is_package:
        Path("ports/__init__.py").unlink()
    selparity.record("a.json", X, Y, "full", engine="py:ports/linear.py:fit")
    assert selparity.diff("a.json").passed
    edit_solver()
    assert check_engine("py:ports/linear.py:fit").verdict == "differ"
    with pytest.raises(InputError, match="is stale"):
        selparity.diff("a.json")


def test_another_python_needs_only_numpy(project, tmp_path):
    venv.create(environment := tmp_path / "environment", symlinks=True)
    (site_packages,) = environment.glob("lib/python*/site-packages")
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (site_packages / path.name).symlink_to(path)
    engine = f"py:ports/linear.py:fit@{environment}"
    assert check_engine(engine).verdict == "agree"
    against = "py:ports/linear.py:fit@git:HEAD"
    alone = check_engine(engine, "custom:mode=alone", against)
    assert alone.cause.startswith(f"error: {engine} fitted it")
    raised = check_engine(engine, "custom:mode=raise", lambda X, y, mode: [0, 0, 0])
    assert 'linear.py", line 8' in raised.cause
    hung = check_engine(engine, "custom:mode=hang", lambda X, y, mode: [0, 0, 0], timeout=0.5)
    assert hung.code == "timed-out"


def test_a_revision_has_its_own_imports(project):
    edit_solver()
    status = run_git("status", "--porcelain", "--ignored")
    assert check_engine("py:ports.linear:fit@git:HEAD").verdict == "agree"
    assert run_git("status", "--porcelain", "--ignored") == status
    moved = check_engine("py:ports/linear.py:fit", against="py:ports/linear.py:fit@git:HEAD")
    assert moved.verdict == "differ"
    with pytest.raises(InputError, match="unknown git revision"):
        check_engine("py:ports/linear.py:fit@git:absent")


@pytest.mark.extended
def test_one_command_compares_a_study_with_a_revision(project, cli):
    edit_solver()
    status = run_git("status", "--porcelain", "--ignored")
    code, output, _ = cli("diff", "study.toml", "--against", "git:HEAD")
    assert code == 1
    assert "3 fits compared, 3 moved, 0 missing" in output
    assert run_git("status", "--porcelain", "--ignored") == status


def test_a_study_cannot_reach_the_working_tree_from_a_revision(project):
    Path("new.toml").write_text(STUDY.replace("py:", f"py:{project}/"))
    with pytest.raises(InputError, match="absolute path"):
        selparity.diff("new.toml", against="git:HEAD")
