import numpy as np
import pandas as pd
import pytest

from selparity import InputError
from selparity.adapters.engine import get_engine
from selparity.core.fits import Status
from selparity.simulation.analysis.comparison import compare_result_directories
from selparity.simulation.designs import Design
from selparity.simulation.metrics import MetricSet
from selparity.simulation.seeds import derive_replicate_seeds


def test_pandas_reads_the_replicates_and_gets_the_summary(run):
    results = run(sweep=[{"p": [2, 3]}], r_reps=2)
    stored = pd.read_parquet(results.folder / "replicates")
    expected = stored.groupby(["scenario", "method", "engine"])["ce"].agg(
        ["mean", "median", "std", "sem", "count"]
    )
    summary = results.summary.query("metric == 'ce'").set_index(["scenario", "method", "engine"])
    actual = summary.loc[expected.index, ["mean", "median", "sd", "mcse", "reps"]]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)
    wider = stored[stored["scenario"] == "p=3"]
    errors = np.stack(wider["coefficients"]) - np.stack(wider["truth"])
    np.testing.assert_allclose(np.sqrt((errors**2).mean(axis=1)), wider["ce"])
    assert (stored["seed"] == derive_replicate_seeds(1, stored["rep"])).all()


def test_paired_differences_use_the_shared_replicates(run):
    results = run(methods=["backward-aic", {"method": "lasso-cp", "reps": 8}])
    differences = results.values("base", "backward-aic", "ce")[:8] - results.values(
        "base", "lasso-cp", "ce"
    )
    (pair,) = results.paired("ce").itertuples()
    assert (pair.method, pair.other, pair.reps) == ("backward-aic", "lasso-cp", 8)
    assert (pair.difference, pair.mcse) == pytest.approx(
        (differences.mean(), differences.std(ddof=1) / 8**0.5)
    )


def test_samples_of_one_model_are_one_cluster(run):
    results = run(design={"samples": 3})
    truth = results.values("base", "lasso-cp", "truth").reshape(4, 3, -1)
    assert (truth == truth[:, :1]).all()
    means = results.values("base", "lasso-cp", "ce").reshape(4, 3).mean(axis=1)
    assert results.row("base", "lasso-cp", "ce").mcse == pytest.approx(means.std(ddof=1) / 2)


def test_refusals_are_counted_and_are_no_failure(run):
    results = run(design={"n": 5}, reps=3, r_reps=2, methods=["backward-aic"], metrics=["tp"])
    assert results.summary[["reps", "failed", "refused"]].values.tolist() == [[0, 0, 3], [0, 0, 2]]
    assert results.agreement[["compared", "refused"]].values.tolist() == [[2, 2]]
    assert results.passed


def test_stored_fits_are_the_engines(run):
    results = run(methods=["backward-aic:shrink=global"])
    label = results.labels[0]
    batch = results.make_design("base").draw(1, range(1, 13)).batch
    (expected,), stored = (
        get_engine("native").fit(batch, [results.get_spec(label)]),
        results.fits("base", label),
    )
    for name in ("status", "intercept", "slopes", "selected", "shrinkage"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(expected, name))
    np.testing.assert_equal(stored.extras, expected.extras)


def test_a_planted_fault_differs_from_r_in_its_replicate_alone(run, engine_with):
    def perturb_fits(reps, method, fits):
        if 2 in reps and method == "lasso-cp":
            fits.intercept[reps.index(2)] += 1e-4

    results = run(reps=3, r_reps="all", engines=[engine_with(perturb_fits), "native"])
    assert results.disagreements[["method", "engine", "rep", "verdict"]].values.tolist() == [
        ["lasso-cp", "hooked", 2, "differ"]
    ]
    assert results.agreement["agree"].sum() == 11
    assert not results.passed


def test_r_does_not_take_our_draw_or_our_metrics_on_trust(run, monkeypatch):
    compute, draw = MetricSet.compute_columns, Design.draw

    def draw_perturbed(*arguments):
        drawn = draw(*arguments)
        drawn.batch.y[:, 0] += 1e-6
        return drawn

    def compute_perturbed_metrics(*arguments, **keywords):
        return {name: values * 1.001 for name, values in compute(*arguments, **keywords).items()}

    for owner, name, wrong in (
        (Design, "draw", draw_perturbed),
        (MetricSet, "compute_columns", compute_perturbed_metrics),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, wrong)
            assert list(run(reps=2, r_reps=2).agreement["differ"]) == [2, 2]


def test_r_failing_to_redraw_spoils_no_native_fit(run, monkeypatch):
    def raise_error(*_):
        raise RuntimeError("R stopped")

    monkeypatch.setattr("selparity.simulation.execution.tasks.draw_replicates_in_r", raise_error)
    results = run(r_reps=1, methods=["full"], metrics=["ce"])
    assert results.summary[["engine", "reps", "failed"]].values.tolist() == [
        ["native", 12, 0],
        ["r", 0, 1],
    ]
    assert "R stopped" in results.disagreements["cause"][0]


def test_a_target_stops_each_scenario_at_the_first_fixed_count_that_meets_it(run, monkeypatch):
    monkeypatch.setattr("selparity.simulation.storage.provenance._MAX_BLOCK_SIZE", 2000)
    keys = {"reps": 3000, "sweep": [{"snr": [0.5, 50]}]}
    everything = run("a", **keys)

    def find_required_reps(scenario):
        values = [everything.values(scenario, label, "ce") for label in everything.labels]
        errors = {
            n: max(v[:n].std(ddof=1) for v in values) / n**0.5 for n in 100 * 2 ** np.arange(5)
        }
        return min(n for n, error in errors.items() if error <= 0.01)

    expected = {scenario: find_required_reps(scenario) for scenario in everything.scenarios}
    assert len(set(expected.values())) == 2
    for out in ("a", "b"):  # whether or not more are stored
        results = run(out, target_mcse={"ce": 0.01}, **keys)
        assert {id_: scenario.reps for id_, scenario in results.scenarios.items()} == expected


def test_a_dry_run_counts_what_is_missing_and_writes_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr("selparity.simulation.storage.provenance._MAX_BLOCK_SIZE", 2000)
    forecast = run("a", dry_run=True, reps=4000)
    assert not (tmp_path / "a").exists()
    stored = sum(path.stat().st_size for path in run("a", reps=4000).folder.rglob("*.parquet"))
    assert forecast.bytes == pytest.approx(stored, rel=0.3)
    assert forecast.seconds > 0
    more = run("a", dry_run=True, reps=5000, sweep=[{"n": [30, 60]}])
    assert [(s.id, s.missing) for s in more.scenarios] == [("base", 1000), ("n=60", 5000)]


def test_folders_are_compared_replicate_by_replicate(run, engine_with):
    def perturb_fits(reps, method, fits):
        fits.intercept += 1e-13
        if method == "lasso-cp" and 7 in reps:
            fits.intercept[reps.index(7)] += 1e-5
        if method == "lasso-cp" and 9 in reps:
            fits.status[reps.index(9)] = Status.FAILED

    first, longer, port = run(), run(reps=14), run(engines=[engine_with(perturb_fits)])
    assert compare_result_directories(first.folder, longer.folder).passed
    shorter = compare_result_directories(longer.folder, first.folder)
    assert (shorter.compared, shorter.moved, shorter.missing, shorter.passed) == (24, 0, 4, False)
    changed = compare_result_directories(first.folder, port.folder)
    assert [(arm.moved, arm.first_moved) for arm in changed.arms] == [(0, None), (2, 7)]
    assert "intercept" in str(changed)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 2}, "seeds 1 and 2"),
        ({"design": {"n": 40}}, "another design"),
        ({"methods": ["full"]}, "share no replicate"),
    ],
)
def test_folders_with_nothing_in_common_are_not_compared(run, keys, message):
    with pytest.raises(InputError, match=message):
        compare_result_directories(run().folder, run(**keys).folder)


@pytest.mark.parametrize("train", [None, 20])
def test_a_table_design_never_tests_on_training_rows_or_copies_a_row(run, tmp_path, train):
    values = np.random.default_rng(1).normal(size=(30, 3))
    values[4, 1] = np.nan
    np.savetxt(path := tmp_path / "data.csv", values, delimiter=",", header="y,a,b", comments="")
    design = {"kind": "table", "data": str(path), "y": "y", "standardise": True, "train": train}
    results = run(design=design, methods=["full"], metrics=["test_error"], reps=3, r_reps=1)
    assert results.agreement["agree"].tolist() == [1]
    draw = results.make_design("base").draw(1, [1, 2, 3])
    rows = np.hstack([draw.batch.rows, draw.truth.extras["test_rows"]])
    assert (np.sort(rows) == np.arange(29)).all()
    assert np.isnan(results.values("base", "full", "test_error")).all() == (train is None)
