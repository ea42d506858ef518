import errno
import json
import os
import shutil

import pytest

from selparity import InputError, SetupError
from selparity.core.fits import Status
from selparity.simulation.analysis.results import Results
from selparity.simulation.storage.chunk import is_intact
from selparity.simulation.storage.store import lock_directory


def list_chunks(results):
    return sorted((results.folder / "replicates").iterdir())


@pytest.fixture
def fitted():
    return []


@pytest.fixture
def counted(run, engine_with, fitted):
    """Like `run`, noting each fit in `fitted`."""
    engine = engine_with(lambda reps, method, _: fitted.extend((method, rep) for rep in reps))

    def counted(*arguments, **keys):
        fitted.clear()
        return run(*arguments, engines=[engine], **keys)

    return counted


def run_both(reps):
    return [(method, rep) for method in ("backward-aic", "lasso-cp") for rep in reps]


ADDITIONS = {
    "nothing": ({}, []),
    "replicates": ({"reps": 17}, run_both(range(13, 18))),
    "scenario": ({"sweep": [{"snr": [4, 1]}]}, run_both(range(1, 13))),
    "method": (
        {"methods": ["full", "lasso-cp", "backward-aic"]},
        [("full", rep) for rep in range(1, 13)],
    ),
    "metrics": ({"metrics": ["va", "tp", "ce", "coverage", "penalty"]}, []),
    "checks": ({"r_reps": 2}, run_both([1, 2])),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_only_what_is_added_is_fitted(counted, fitted, assert_same, addition):
    keys, expected = ADDITIONS[addition]
    counted("a")
    resumed = counted("a", **keys)
    assert sorted(fitted) == expected
    assert_same(resumed, counted(**keys))


def test_native_fits_that_are_checked_later_stay_as_they_were(run, assert_same):
    unchecked = run("a").timing
    resumed = run("a", r_reps=2)
    assert_same(resumed, run(r_reps=2))
    assert resumed.timing.query("engine == 'native'").reset_index(drop=True).equals(unchecked)


def test_a_new_metric_is_computed_and_checked_by_r_too(counted, fitted, assert_same):
    counted("a", r_reps=2)
    resumed = counted("a", r_reps=2, metrics=["tp", "ce", "va"])
    assert not fitted
    assert resumed.row("base", "lasso-cp", "va", "r").reps == 2
    assert_same(resumed, counted(r_reps=2, metrics=["tp", "ce", "va"]))


def test_asking_for_less_deletes_nothing(counted, fitted, assert_same):
    stored = [path.read_bytes() for path in list_chunks(counted("a", r_reps=2))]
    less = {"reps": 7, "r_reps": 1, "methods": ["lasso-cp"]}
    fewer = counted("a", **less)
    assert [path.read_bytes() for path in list_chunks(fewer)] == stored
    fresh = counted(**less)
    assert fewer.summary.equals(fresh.summary)
    assert fewer.agreement.equals(fresh.agreement)
    again = counted("a", r_reps=2)
    assert not fitted
    assert_same(again, counted(r_reps=2))


def test_timed_out_fits_are_tried_again_and_failed_ones_are_not(run, engine_with):
    def corrupt_file(reps, method, fits):
        for rep, status in ((3, Status.TIMED_OUT), (4, Status.FAILED)):
            if rep in reps:
                fits.status[reps.index(rep)] = status

    first = run("a", engines=[engine_with(corrupt_file)], against="native", r_reps=5)
    assert list(first.agreement["failed"]) == [2, 2]
    second = run("a", engines=[engine_with(lambda *_: None)], against="native", r_reps=5)
    assert list(second.agreement["failed"]) == [1, 1]
    assert set(second.failures["rep"]) == {4}


def test_any_changed_byte_is_noticed(run):
    content = list_chunks(run())[0].read_bytes()
    assert is_intact(content)
    for at in range(len(content)):
        assert not is_intact(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(path.read_bytes().replace(b"lasso", b"LASSO")),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_not_reported_from_and_is_redone(counted, fitted, assert_same, damage):
    first = counted("a")
    DAMAGE[damage](path := list_chunks(first)[1])
    damaged_content = [path.read_bytes()] if path.exists() else []
    with pytest.raises(InputError, match="damaged or missing; run the study again"):
        _ = Results(first.folder).summary
    resumed = counted("a")
    assert sorted(fitted) == run_both(range(6, 11))
    assert [path.read_bytes() for path in first.folder.glob("damaged/*")] == damaged_content
    assert_same(resumed, counted())


def test_a_full_disk_loses_nothing_stored(counted, fitted, assert_same, monkeypatch, tmp_path):
    def fsync(_):
        if len(list(tmp_path.glob("a/replicates/*"))) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(SetupError, match=r"No space left.*the same command resumes"):
            counted("a", reps=20)
    partial = Results(tmp_path / "a")
    assert not partial.complete
    kept = set(partial.replicates()["rep"])
    resumed = counted("a", reps=20)
    assert kept
    assert sorted(fitted) == run_both(sorted(set(range(1, 21)) - kept))
    assert_same(resumed, counted(reps=20))


def make_labelled(method):
    return {"methods": [{"label": "x", "method": method}]}


CHANGES = {
    "the seed was 1 and is now 2": ({}, {"seed": 2}),
    "n was 30 and is now 40": ({}, {"design": {"n": 40}}),
    "snr was 1 and is now 2": (
        {"sweep": [{"snr": [1]}]},
        {"sweep": [{"snr": [1]}], "design": {"snr": 2}},
    ),
    "labelled 'x' was full and is now lasso-cp": (make_labelled("full"), make_labelled("lasso-cp")),
}


@pytest.mark.parametrize("message", CHANGES)
def test_results_of_another_study_are_left_alone(run, read_files, message):
    before, after = CHANGES[message]
    directory = run("a", **before).folder
    stored = read_files(directory)
    with pytest.raises(InputError, match=f"{message}.*another --out"):
        run("a", **after)
    assert read_files(directory) == stored


CODE = """
def fit(X, y):
    return 1.0, [0.0] * X.shape[1]
def first(fit, truth):
    return fit.coefficients[0] + 1.0
def draw(stream):
    return stream.normal((20, 2)), 1.0 + stream.normal(20), [0.5, 0.0]
"""


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("engines", "fit", "in the engine py:.*code was"),
        ("metrics", "first", "the code of the metric first has changed"),
        ("design", "draw", "design of scenario base, its code or data has changed"),
    ],
)
def test_results_of_changed_user_code_are_left_alone(run, read_files, tmp_path, key, name, message):
    path = tmp_path / "mine.py"
    code = f"py:{path}:{name}"
    keys = {key: {"kind": code} if key == "design" else [code], "reps": 2, "methods": ["full"]}
    path.write_text(CODE)
    stored = read_files(run("a", **keys).folder)
    path.write_text(CODE.replace("1.0", "2.0"))
    with pytest.raises(InputError, match=message):
        run("a", **keys)
    assert read_files(tmp_path / "a") == stored


def test_a_method_that_left_the_study_still_guards_its_rows(run):
    run("a", **make_labelled("full"))
    run("a")
    with pytest.raises(InputError, match="labelled 'x' was full"):
        run("a", **make_labelled("lasso-cp"))


def test_another_r_is_refused_and_another_numpy_is_not(run):
    path = run("a", r_reps=1).folder / "manifest.json"

    def patch_versions(engine, package):
        manifest = json.loads(path.read_text())
        assert package in manifest["versions"][engine]
        manifest["versions"][engine][package] = "0.1"
        path.write_text(json.dumps(manifest))

    patch_versions("native", "numpy")
    assert run("a", r_reps=1, reps=13).reps == 13
    patch_versions("r", "lars")
    with pytest.raises(InputError, match=r"in the engine r, lars was 0\.1"):
        run("a", r_reps=1)


def test_a_run_that_stored_nothing_binds_nothing(run):
    def share(fit, truth):
        raise ZeroDivisionError

    with pytest.raises(InputError, match="share failed on replicate 1"):
        run("a", metrics=[share])
    assert run("a", seed=2).complete


def test_a_file_from_other_results_is_refused(run):
    own, other = run("a"), run(seed=2)
    shutil.copy(list_chunks(other)[0], list_chunks(own)[0])
    with pytest.raises(InputError, match="belongs to other results"):
        run("a")


def test_a_folder_in_use_is_refused(run, tmp_path):
    with lock_directory(tmp_path / "a"), pytest.raises(InputError, match="in use by another run"):
        run("a")
    assert run("a").complete


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "summary.csv"])
def test_a_folder_of_other_files_is_refused_untouched(run, tmp_path, name):
    (directory := tmp_path / "a").mkdir()
    (directory / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        run("a")
    assert [(path.name, path.read_text()) for path in directory.iterdir()] == [(name, "{}")]


def test_a_later_format_is_refused(run):
    path = run("a").folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="format 2"):
        run("a")
