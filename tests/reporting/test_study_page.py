import json
import shlex

import numpy as np
import pytest

import selparity
from selparity.reporting.blocks import Figure, Section, Table, iter_blocks
from selparity.reporting.drawing import draw_figure
from selparity.reporting.study_page import build_study_report
from selparity.simulation.metrics import METRICS

DESIGN = {"kind": "equicorrelated", "n": 60, "p": 3, "q": 4, "snr": 2}
PORT = """
import warnings
import numpy as np

def solve(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]

def shifted(X, y):
    warnings.warn("careful")
    return solve(X, y) + 0.1

def fussy(X, y):
    if y.std() > 1.5:
        raise ValueError("too noisy")
    return solve(X, y) * 1.1
"""


def run(directory, methods, *, reps=60, r_reps=0, **study):
    study = {"design": DESIGN, "methods": methods, **study}
    options = {"reps": reps, "r_reps": r_reps, "jobs": 0, "report": False, "quiet": True}
    return selparity.run(study, out=directory / "out", **options)


def port(directory, name):
    (directory / "port.py").write_text(PORT)
    return {"label": name, "method": "full", "engine": f"py:{directory / 'port.py'}:{name}"}


def named(report, kind):
    return {block.name: block for block in iter_blocks(report.blocks) if isinstance(block, kind)}


def records(report, name):
    table = named(report, Table)[name]
    return {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}


def test_the_first_screen_and_the_table_match_the_replicates(tmp_path):
    results = run(tmp_path, ["full", "forward-bic"], r_reps=3, metrics=["tp", "fp"])
    report = build_study_report(results)
    agreement, best, _ = report.headline
    assert (agreement.answer, agreement.tone) == ("Yes, on all 6 fits", "good")
    assert "Of the study's 120 fits, R repeated 6." in agreement.details
    assert best.answer == "full on TP; forward-bic on FP"
    row = records(report, "performance-base")["forward-bic"]
    values = results.values("base", "forward-bic", "tp")
    assert row["TP (%)"].value == pytest.approx(values.mean())
    assert row["TP (%)"].mcse == pytest.approx(values.std(ddof=1) / np.sqrt(60))
    assert (row["TP (%)"].best, row["FP (%)"].best) == (False, True)
    assert row["agrees with R"].text == "3 of 3"
    difference = records(report, "paired-base")["forward-bic"]["TP (%)"]
    assert difference.value == pytest.approx(values.mean() - 100)


def test_nothing_is_claimed_that_was_not_shown(tmp_path):
    twins = ["forward-aic", {"label": "twin", "method": "forward-aic"}]
    agreement, best = build_study_report(run(tmp_path, twins)).headline
    assert agreement.answer.startswith("Not checked")
    assert best.answer == "None clearly"


@pytest.mark.parametrize("sweep", [[], [{"snr": [1, 2]}]])
def test_variants_with_equal_values_share_the_lead(tmp_path, sweep):
    variant = {"label": "forward-bic, shrunk", "method": "forward-bic:shrink=global"}
    results = run(tmp_path, ["forward-bic", variant, "full"], metrics=["fp"], sweep=sweep)
    best = build_study_report(results).headline[1]
    group = "forward-bic and “forward-bic, shrunk”"
    assert best.answer == f"{group} on FP"
    assert best.details[0].startswith(f"FP: {group}{' share the lead in 2 of 2' if sweep else ','}")


def test_a_leader_that_is_not_alone_comes_with_its_rivals_and_the_methods_it_beats(tmp_path):
    rival = {"label": "rival", "method": "forward-aic:k=2.1"}
    results = run(tmp_path, ["full", "forward-aic", rival], metrics=["fp"])
    best = build_study_report(results).headline[1]
    assert best.answer == "None clearly"
    assert best.details[0].startswith("FP: rival, ")
    assert best.details[0].endswith(", level with forward-aic; clearly ahead of full.")


@pytest.mark.parametrize(("metric", "expected_index"), [("size", 0), ("fp", 1)])
def test_own_sections_come_first_unless_a_metric_is_ranked(tmp_path, metric, expected_index):
    section = Section("Own", ["Text."])
    report = build_study_report(run(tmp_path, ["full"], reps=2, metrics=[metric]), [section])
    assert report.blocks.index(section) == expected_index


def test_a_disagreement_comes_with_its_cause_and_a_command_that_works(tmp_path, cli, monkeypatch):
    results = run(tmp_path, ["full", port(tmp_path, "shifted")], reps=4, r_reps=2)
    report = build_study_report(results)
    assert (report.headline[0].answer, report.headline[0].tone) == ("No, not on 2 of 4 fits", "bad")
    performance = records(report, "performance-base")
    assert list(performance) == ["full", "shifted", "shifted (r)"]
    assert performance["shifted"]["agrees with R"].tone == "bad"
    assert records(report, "warnings")["shifted"]["fits"] == 4
    row = records(report, "disagreements")["shifted"]
    assert (row["verdict"].text, row["fits"]) == ("differ", 2)
    monkeypatch.chdir(results.folder)
    assert cli(*shlex.split(row["replay"].text)[1:])[0] == 0
    assert "set.seed" in (results.folder / "replay.R").read_text()


def test_a_method_gains_nothing_by_failing_on_the_hard_replicates(tmp_path):
    results = run(tmp_path, ["full", port(tmp_path, "fussy")], metrics=["ce"])
    report = build_study_report(results)
    full, fussy = records(report, "performance-base").values()
    assert fussy["CE"].value < full["CE"].value
    assert (full["CE"].best, fussy["CE"].best) == (True, False)
    failed = records(report, "failures")["fussy"]["fits"]
    assert failed == 60 - fussy["CE"].count > 0
    assert any(f"{failed} fits" in detail for detail in report.headline[0].details)


def test_noise_without_a_variance_gets_medians(tmp_path):
    results = run(tmp_path, ["full", "forward-bic"], sweep=[{"df": [1, 5]}], metrics=["tp", "ce"])
    report = build_study_report(results)
    median = records(report, "performance-df=1")["full"]["median CE"]
    assert median.low < median.value == np.median(results.values("df=1", "full", "ce"))
    assert "CE" in records(report, "performance-df=5")["full"]
    assert [panel.y for panel in named(report, Figure)["sweep-df"].panels] == [
        "TP (%)",
        "median CE",
    ]


def test_a_heat_map_puts_each_scenario_in_its_cell(tmp_path):
    sweep = [{"p": [3, 1, 2], "snr": [0.5, 1, 2, 4]}]
    results = run(tmp_path, ["forward-bic"], reps=20, sweep=sweep, metrics=["tp"])
    figures = named(build_study_report(results), Figure)
    cells = [
        results.row(results.scenario_at(p=p, snr=snr), "forward-bic", "tp").mean
        for snr in (0.5, 1, 2, 4)
        for p in (1, 2, 3)
    ]
    drawn = draw_figure(figures["heat-p-snr-tp"], "heat").svg
    index = 0
    for cell in cells:
        index = drawn.index(f">{cell:.0f}</text>", index) + 1
    assert ">forward-bic</text>" in draw_figure(figures["surface-p-snr"], "surface").svg


def test_a_study_in_which_every_fit_is_refused_still_has_a_report(tmp_path):
    results = run(tmp_path, ["backward-p"], reps=2, r_reps=2, design=DESIGN | {"n": 6})
    report = build_study_report(results)
    assert report.headline[0].answer.startswith("Not checked")
    assert "too few rows" in records(report, "failures")["backward-p"]["message"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("splits", "warned"), [(5, True), (30, False)])
def test_only_scenarios_with_intervals_can_have_too_few_replicates(tmp_path, splits, warned, order):
    results = run(
        tmp_path,
        ["full", "backward-aic"],
        reps=splits,
        metrics=["test_error", "size"],
        design={"kind": "table", "data": "r:datasets::swiss", "y": "Fertility"},
        scenario=[{"id": "whole", "reps": 1}, {"id": "split", "train": 30}][::order],
    )
    best = build_study_report(results).headline[1]
    assert ("so few replicates" in " ".join(best.details)) == warned


def test_calibration_slopes_are_medians_with_their_own_counts(tmp_path):
    design = {"kind": "binomial", "n": 60, "n_test": 200, "beta": [0.5, 0.3, 0, 0]}
    metrics = ["brier", "calibration_slope"]
    results = run(tmp_path, ["full", "backward-bic"], design=design, metrics=metrics)
    row = records(build_study_report(results), "performance-base")["backward-bic"]
    slopes = results.values("base", "backward-bic", "calibration_slope")
    cell, value_count = row["median Calibration slope"], np.isfinite(slopes).sum()
    assert cell.value == pytest.approx(np.nanmedian(slopes))
    assert cell.count == value_count < 60
    assert str(cell).endswith(f"[{value_count}]")
    assert row["Brier score"].count is None


@pytest.mark.parametrize(
    ("hard", "easy", "other_easy", "expected_best"),
    [(9.0, 1.05, 0.8, [True, False]), (0.2, 1.3, 1.1, [False, True]), (9.0, 1.2, 0.8, [True] * 2)],
)
def test_the_best_method_is_nearest_the_ideal_on_shared_replicates(
    tmp_path, monkeypatch, hard, easy, other_easy, expected_best
):
    noise = np.random.default_rng(1).normal(scale=0.01, size=20)
    slopes = [np.r_[[hard] * 40, easy + noise], np.r_[[np.nan] * 40, other_easy + noise]]
    metric = METRICS["calibration_slope"]
    design = {"kind": "binomial", "n": 200, "n_test": 20, "beta": [0.5]}
    results = run(tmp_path, ["full", "forward-aic"], design=design, metrics=[metric.name])
    by_label = dict(zip(results.labels, slopes, strict=True))
    monkeypatch.setattr(results, "values", lambda _, label, *__: by_label[label])
    rows = records(build_study_report(results), "performance-base").values()
    assert [row[f"median {metric.label}"].best for row in rows] == expected_best


def test_a_verdict_names_the_outputs_compared_and_the_methods_skipped(tmp_path):
    methods = ["forward-aic", port(tmp_path, "solve"), {"method": "lasso-cp", "r_reps": 0}]
    results = run(tmp_path, methods, reps=3, r_reps=None, metrics=["tp"])
    content = json.loads(json.dumps(results.to_dict(), allow_nan=False))
    assert {"coefficients", "standard_errors", "steps", "metric tp"} <= set(content["compared"])
    assert "standard_errors" in content["not_compared"]
    assert [entry["method"] for entry in content["skipped"]] == ["lasso-cp"]
    assert "lasso-cp on native" in repr(results)
    outputs = records(build_study_report(results), "outputs")
    assert "standard_errors" in outputs["forward-aic"]["compared"]
    assert "standard_errors" in outputs["solve"]["not compared"]


def test_a_missed_target_error_is_reported(tmp_path):
    assert "target error reached? No" in repr(run(tmp_path, ["full"], target_mcse={"ce": 1e-6}))
    assert "target error" not in repr(run(tmp_path, ["full"], target_mcse={"ce": 1.0}))


def test_two_replicates_decide_no_winner_within_the_t_interval(tmp_path):
    def scale_slopes(X, y):
        return 0.0, np.full(X.shape[1], 5.0 + 2 * y[0])

    methods = ["full", {"label": "scaled", "method": "full", "engine": scale_slopes}]
    results = run(tmp_path, methods, reps=2, metrics=["ce"])
    (pair,) = results.paired("ce").itertuples()
    assert 1.96 < abs(pair.difference) / pair.mcse < 12.7
    assert build_study_report(results).headline[1].answer == "None clearly"
