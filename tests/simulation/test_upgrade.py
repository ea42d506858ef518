"""Upgrades and lost manifests. Version 0.1.0 wrote `released/old`; never write it again."""

import json
import shutil
from pathlib import Path

import pytest

import selparity
from selparity import InputError
from selparity.adapters.native import NativeEngine
from selparity.adapters.r.reference import REngine
from selparity.core.fits import Status
from selparity.simulation.analysis.comparison import compare_result_directories
from selparity.simulation.analysis.results import Results
from selparity.simulation.execution import tasks
from selparity.simulation.storage import provenance

RELEASED = Path(__file__).with_name("released")
OPTIONS = {"jobs": 0, "report": False, "quiet": True}
MANIFEST_DAMAGE = {
    "deleted": Path.unlink,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:300]),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "_MAX_BLOCK_SIZE", 2000)
    return shutil.copytree(RELEASED, tmp_path / "project")


def resume_study(project, **options):
    return selparity.run(project / "old.toml", out=project / "old", **OPTIONS, **options)


def simulate_upgrade(monkeypatch, changed_method=None):
    original_fit = NativeEngine.fit

    def fit(self, batch, specs):
        results = original_fit(self, batch, specs)
        for spec, fits in zip(specs, results, strict=True):
            if spec.text == changed_method:
                fits.slopes = fits.slopes * 1.001
        return results

    monkeypatch.setattr(NativeEngine, "fit", fit)
    for module in (provenance, tasks):
        monkeypatch.setattr(module, "compute_code_hash", lambda: "upgraded")


def test_a_released_directory_is_extended_and_records_both_versions(project):
    released_versions = Results(project / "old").versions
    results = resume_study(project, reps=35)
    assert results.manifest.earlier_versions == [released_versions]
    assert results.versions["selparity"]["code"] != released_versions["selparity"]["code"]
    assert set(results.summary.query("engine == 'native'")["reps"]) == {35}
    assert compare_result_directories(RELEASED / "old", project / "old").passed
    assert len(resume_study(project, reps=36).manifest.earlier_versions) == 1


def test_a_changed_method_is_named_and_nothing_is_written(project, monkeypatch, read_files):
    stored = read_files(project)
    simulate_upgrade(monkeypatch, "lasso-cp")
    with pytest.raises(InputError, match=r"other results for lasso-cp on native\. Nothing"):
        resume_study(project, reps=35)
    assert read_files(project) == stored


def test_a_method_that_is_absent_at_the_upgrade_is_verified_later(run, monkeypatch):
    run("a")
    simulate_upgrade(monkeypatch, "lasso-cp")
    assert run("a", methods=["backward-aic"], reps=14).complete
    with pytest.raises(InputError, match="other results for lasso-cp on native"):
        run("a")


def test_an_upgrade_does_not_excuse_another_seed(project):
    with pytest.raises(InputError, match="the seed was 1 and is now 2"):
        resume_study(project, seed=2)


@pytest.mark.parametrize("damage", MANIFEST_DAMAGE)
def test_a_lost_manifest_is_restored_from_its_backup(run, assert_same, damage):
    expected, path = run(), run("a").folder / "manifest.json"
    content = path.read_bytes()
    MANIFEST_DAMAGE[damage](path)
    assert_same(selparity.report(path.parent), expected)
    assert json.loads(path.read_bytes()) == json.loads(content)
    MANIFEST_DAMAGE[damage](path)
    assert_same(run("a"), expected)


@pytest.mark.parametrize("damage", MANIFEST_DAMAGE)
def test_run_recovers_the_manifest_of_a_released_directory(project, read_files, damage):
    MANIFEST_DAMAGE[damage](project / "old/manifest.json")
    stored, replicates = read_files(project), read_files(project / "old/replicates")
    with pytest.raises(InputError, match="to recover it, run the study again"):
        selparity.report(project / "old")
    with pytest.raises(InputError, match=r"other results.*its seed"):
        resume_study(project, seed=2, r_reps=0)
    assert read_files(project) == stored
    assert resume_study(project).summary.equals(Results(RELEASED / "old").summary)
    assert read_files(project / "old/replicates") == replicates


@pytest.mark.parametrize("kill_count", [1, 2])
def test_a_replicate_whose_r_was_killed_is_fitted_again(run, monkeypatch, kill_count):
    original_fit, kills = REngine.fit, list(range(kill_count))

    def fit(self, batch, specs):
        (fits,) = original_fit(self, batch, specs)
        if kills:
            kills.pop()
            fits.status[0], fits.messages[0] = Status.FAILED, "R stopped: it crashed or quit"
        return [fits]

    monkeypatch.setattr(REngine, "fit", fit)
    assert run("a", methods=["full"], r_reps=3).passed == (kill_count == 1)
    assert run("a", methods=["full"], r_reps=3).agreement["agree"].tolist() == [3]


def test_packages_of_one_method_are_recorded_and_must_not_change(run, monkeypatch):
    packages = {"solver": "1.0"}

    def get_method_versions(self, spec, family_name):
        return dict(packages) if spec.text == "lasso-cp" else {}

    monkeypatch.setattr(NativeEngine, "get_method_versions", get_method_versions)
    run("a", methods=["backward-aic"])
    assert run("a").versions["lasso-cp on native"] == packages
    packages["solver"] = "2.0"
    run("a", methods=["backward-aic"])
    with pytest.raises(InputError, match=r"solver was 1\.0 and is now 2\.0"):
        run("a")
