"""The example package of docs/extending.md, installed, and plug-ins that are broken."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import selparity
from selparity.adapters.engine import ENGINES, get_engine
from selparity.core.errors import InputError, SetupError
from selparity.core.method import MethodDefinition
from selparity.core.problem import Batch
from selparity.core.registry import Registry, load_object
from selparity.methods.catalogue import parse_method
from selparity.methods.dispatch import fit_alone
from selparity.runtime.plugins import get_plugin_versions

MANUAL = Path(__file__).parents[1] / "docs" / "extending.md"
MTCARS = ("r:mtcars", "--formula", "mpg ~ .")
STUDY = """
reps = 6
r_reps = 3
methods = ["screen", "screen:threshold=0.1,shrink=global"]

[design]
kind = "equicorrelated"
n = 40
p = 2
q = 3
rho_x = 0.2
rho_z = 0.2
snr = 1

[[sweep]]
snr = [0.5, 2]
"""


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """Build the manual's package and install it into a new directory, without a network."""
    root = tmp_path_factory.mktemp("plugin")
    pattern = r"^# file: (screening/\S+)\n(.*?)^```$"
    for name, source in re.findall(pattern, MANUAL.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(source, "utf-8")
    command = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    options = ["--offline", "--no-cache", "--no-deps", "--no-build-isolation", "--target", "site"]
    subprocess.run([*command, *options, "./screening"], cwd=root, check=True, timeout=120)
    shutil.rmtree(root / "screening")
    return root / "site"


def run_command(site_directory, *arguments, expected_code=0):
    process = subprocess.run(
        [sys.executable, "-m", "selparity", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(site_directory)},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert process.returncode == expected_code, process.stdout + process.stderr
    return process.stdout


def test_a_plugin_method_is_fitted(site_directory, run_r):
    output = run_command(
        site_directory, "fit", *MTCARS, "--method", "screen:threshold=0.8", "--json"
    )
    coefficients = json.loads(output)["coefficients"]
    assert [name for name, value in coefficients.items() if value] == ["cyl", "disp", "wt"]
    expected = run_r("unname(coef(lm(mpg ~ cyl + disp + wt, mtcars))[-1])")
    assert_allclose([value for value in coefficients.values() if value], expected, rtol=1e-10)


def test_a_plugin_method_is_checked_against_its_own_reference(site_directory, tmp_path):
    arguments = ("check", *MTCARS, "--method", "screen:threshold=0.8,validate=4", "--json")
    result = json.loads(run_command(site_directory, *arguments))
    assert [each["verdict"] for each in result["comparisons"]] == ["agree"]

    edited_site = shutil.copytree(site_directory, tmp_path / "site")
    script = edited_site / "selparity_screening" / "screen.R"
    script.write_text(script.read_text().replace("> options$threshold", "> 0.5"))
    edited = json.loads(run_command(edited_site, *arguments, expected_code=1))
    assert [each["verdict"] for each in edited["comparisons"]] == ["differ"]
    before, after = (
        each["versions"]["native"]["plug-in selparity-screening"] for each in (result, edited)
    )
    assert before != after


def test_a_plugin_method_runs_in_the_workers_of_a_study(site_directory, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    output_directory = tmp_path / "results"
    run_command(
        site_directory, "run", tmp_path / "study.toml", "--out", output_directory, "--jobs", 2
    )
    agreement = pd.read_csv(output_directory / "agreement.csv")
    assert agreement["agree"].sum() == 2 * 2 * 3
    assert "plug-in selparity-screening" in (output_directory / "manifest.json").read_text()


@pytest.fixture
def declare_plugin(tmp_path, monkeypatch):
    """Return a function that installs one module with one entry point, and gives a new registry."""

    def declare_entry_point(name, source, group="selparity.methods"):
        metadata = tmp_path / "example-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: example\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = example:DEFINITION")
        (tmp_path / "example.py").write_text(f"from selparity.core.method import *\n{source}")
        monkeypatch.syspath_prepend(tmp_path)
        return Registry("selparity.methods", "method", MethodDefinition)

    yield declare_entry_point
    sys.modules.pop("example", None)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import missing_dependency", "No module named 'missing_dependency'"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("", "has no attribute 'DEFINITION'"),
        ("DEFINITION = 1", "expected MethodDefinition, got int"),
        ("DEFINITION = MethodDefinition('other', '', '', '')", "definition's name, 'other'"),
        ("DEFINITION = [MethodDefinition('full', '', '', '')]", "'full' is already defined"),
        ("DEFINITION = [MethodDefinition('Mine', '', '', '')]", "name must be lower case"),
        ("DEFINITION = [MethodDefinition('a', '', '', '')] * 2", "'a' is already defined"),
    ],
)
def test_a_broken_plugin_does_not_affect_other_methods(declare_plugin, caplog, source, message):
    registry = declare_plugin("mine", source)
    assert registry["full"].reference == "lm, glm, coxph"
    assert not caplog.messages
    assert "lasso-cv" in list(registry)
    with pytest.raises(InputError, match="did you mean 'full'"):
        registry.require("ful")
    assert [message in each for each in caplog.messages] == [True]
    with pytest.raises(SetupError, match=f"plug-in 'mine' .*{message}"):
        registry.require("mine")


def test_plugin_versions_are_found_without_an_import(declare_plugin):
    declare_plugin("mine", "raise RuntimeError")
    assert re.fullmatch(r"1\.0 \(\w{16}\)", get_plugin_versions.__wrapped__()["plug-in example"])


def test_a_missing_implementation_is_named():
    with pytest.raises(SetupError, match=r"cannot load math:missing: AttributeError"):
        load_object("math:missing")


def test_a_native_fit_must_return_fits():
    spec = parse_method("full")
    spec = replace(spec, method=replace(spec.method, native="operator:is_"))
    problem = selparity.fit(np.eye(4)[:, :1], np.arange(4.0), "full").problem
    with pytest.raises(SetupError, match="operator:is_ must return Fits"):
        fit_alone(Batch.from_problem(problem, 1), spec)


def test_a_plugin_engine_receives_its_whole_name(declare_plugin, monkeypatch):
    source = """
from selparity.adapters.native import NativeEngine

def DEFINITION(name):
    engine = NativeEngine()
    engine.name = name
    return engine
"""
    declare_plugin("mine", source, "selparity.engines")
    monkeypatch.setattr("selparity.adapters.engine.ENGINES", Registry(ENGINES.group, "engine"))
    assert get_engine("mine:fast").name == "mine:fast"


def test_every_built_in_engine_loads():
    assert {"native", "r", "rfile", "py", "sklearn"} <= {
        name for name, factory in ENGINES.items() if callable(factory)
    }
