"""Readers of a result directory execute only code that this user has run."""

import json
import shutil
from pathlib import Path

import pytest

import selparity
from selparity import InputError
from selparity.api.replay import replay
from selparity.simulation.analysis.results import Results
from selparity.simulation.storage import trust
from selparity.studies import ports

STUDY = """
reps = 2
r_reps = 0
methods = ["full"]
metrics = ["size"]
report = ["py:user_code.py:blocks"]
[design]
kind = "py:user_code.py:draw"
"""
CODE = """
from pathlib import Path
Path({marker!r}).touch()
def blocks(results):
    return ["HOOK RAN"]
def draw(stream, scale=1):
    return stream.normal((20, 2)), stream.normal(20), [0.0, 0.0]
"""


@pytest.fixture(autouse=True)
def switch_user(tmp_path, monkeypatch):
    def switch_user(name):
        monkeypatch.setattr(trust, "get_cache_root", lambda: tmp_path / name)

    switch_user("author")
    return switch_user


@pytest.fixture
def marker(tmp_path):
    """The file that the study's code creates when it is imported."""
    return tmp_path / "imported"


@pytest.fixture
def output_directory(tmp_path, marker):
    (project := tmp_path / "project").mkdir()
    (project / "study.toml").write_text(STUDY)
    (project / "user_code.py").write_text(CODE.format(marker=str(marker)))
    selparity.run(project / "study.toml", out=project / "out", jobs=0, report=False, quiet=True)
    marker.unlink()
    return project / "out"


def edit_study_record(directory, **changes):
    manifest = json.loads((path := directory / "manifest.json").read_text())
    manifest["study"] |= changes
    path.write_text(json.dumps(manifest))


def read_page(directory):
    return (directory / "report.md").read_text()


def test_another_users_code_needs_trust(output_directory, marker, switch_user):
    switch_user("recipient")
    with (output_directory.parent / "user_code.py").open("a") as file:
        file.write("# not imported by this process yet\n")
    assert "are left out" in repr(selparity.report(output_directory))
    assert "HOOK RAN" not in read_page(output_directory)
    assert "are left out" in read_page(output_directory)
    with pytest.raises(InputError, match="--trust"):
        replay(output_directory, rep=1, method="full")
    assert not marker.exists()
    assert not selparity.report(output_directory, trust=True).omitted_sections
    assert "HOOK RAN" in read_page(output_directory)
    assert Results(output_directory).code_loader.load_hook("py:user_code.py:blocks")


@pytest.mark.parametrize(
    "label",
    [
        "py:builtins:print",
        "py:selparity.studies.ports:listed",
        "py:user_code.py:draw",
        "py:missing.py:blocks",
        "py:planted.inner:blocks",
    ],
)
def test_a_manifest_cannot_name_another_callable(output_directory, marker, monkeypatch, label):
    (output_directory / "planted").mkdir()
    (output_directory / "planted/__init__.py").write_text(CODE.format(marker=str(marker)))
    monkeypatch.syspath_prepend(output_directory)
    with pytest.raises(trust.UntrustedCodeError):
        Results(output_directory).code_loader.load_hook(label)
    assert not marker.exists()


def test_edited_code_and_edited_parameters_are_not_trusted(output_directory, marker):
    scenario = Results(output_directory).get_scenario("base").model_dump()
    scenario["table"]["scale"] = 2
    edit_study_record(output_directory, scenarios=[scenario])
    with pytest.raises(trust.UntrustedCodeError):
        Results(output_directory).make_design("base")
    (output_directory.parent / "user_code.py").write_text(CODE.format(marker=str(marker)) + "#")
    with pytest.raises(trust.UntrustedCodeError):
        Results(output_directory).code_loader.load_hook("py:user_code.py:blocks")
    assert not marker.exists()


@pytest.mark.parametrize("data", ["r:datasets::mtcars", "table.rds"])
def test_a_table_that_r_would_load_needs_trust(output_directory, data):
    table = {"kind": "table", "data": data, "y": "mpg"}
    with pytest.raises(trust.UntrustedCodeError):
        Results(output_directory).code_loader.authorize_design(table)


def test_a_bundled_hook_is_trusted_and_loads_no_engine_of_the_manifest(output_directory, marker):
    results = Results(output_directory)
    assert results.code_loader.load_hook("py:selparity.studies.ports:blocks").target is ports.blocks
    (path := output_directory / "engine.py").write_text(CODE.format(marker=str(marker)))
    results.agreement.loc[0, "engine"] = f"py:{path}:draw"
    ports._build_call_sections(results)
    assert not marker.exists()


def test_a_metric_name_is_not_written_into_a_replay(output_directory):
    edit_study_record(output_directory, metrics=["size", "size(); injected"])
    script = replay(output_directory, rep=1, method="full")
    assert "metric_size(fit" in script
    assert "injected" not in script


@pytest.mark.parametrize("is_renamed", [True, False], ids=["renamed", "copied"])
def test_a_moved_project_stays_trusted(output_directory, tmp_path, is_renamed):
    project, moved = output_directory.parent, tmp_path / "moved"
    (shutil.move if is_renamed else shutil.copytree)(project, moved)
    shutil.rmtree(project, ignore_errors=True)
    hook = Results(moved / "out").code_loader.load_hook("py:user_code.py:blocks")
    assert hook.target(None) == ["HOOK RAN"]
    assert (hook.sources.directory == moved) == is_renamed  # a copy's other files are unverified
    assert "replay <- function" in replay(moved / "out", rep=1, method="full")


def test_a_moved_project_of_the_released_version_finds_its_hook():
    results = Results(Path(__file__).with_name("released") / "old", trust=True)
    assert results.code_loader.load_hook(results.report[0]).target(results) == ["HOOK RAN"]


def test_a_users_file_is_replaced_only_with_overwrite(output_directory):
    (path := output_directory / "summary.csv").write_text("my notes")
    for write in (
        lambda: selparity.report(output_directory),
        lambda: selparity.run(output_directory.parent / "study.toml", out=output_directory, jobs=0),
        lambda: replay(output_directory, rep=1, method="full", out=path),
    ):
        with pytest.raises(InputError, match=r"summary\.csv exists.*--overwrite"):
            write()
    assert path.read_text() == "my notes"
    selparity.report(output_directory, overwrite=True)
    assert path.read_text().startswith("scenario,")
