import tomllib

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure as Canvas

import selparity
from selparity.api.studies import BUNDLED
from selparity.reporting.blocks import Figure, Table, iter_blocks
from selparity.reporting.claims import collect_claims
from selparity.studies import bodyfat, ozone, real_data, shrinkage

QUICK = {"jobs": 0, "report": False, "quiet": True}


def load_study_file(name):
    return tomllib.loads((BUNDLED / f"{name}.toml").read_text(encoding="utf-8"))


def list_exhibits(blocks):
    """Paint every figure, and return the names of the tables and figures."""
    found = [block for block in iter_blocks(blocks) if isinstance(block, Table | Figure)]
    ax = Canvas().add_subplot()
    for panel in (panel for block in found for panel in getattr(block, "panels", ())):
        before = len(ax.get_children())
        panel.draw(ax)
        assert len(ax.get_children()) > before
    return {block.name for block in found}


def group_by_verdict(blocks):
    ids = {}
    for claim in collect_claims(blocks):
        ids.setdefault(claim.verdict, set()).add(claim.id)
    return ids


def test_shrinkage_has_every_table_and_figure_and_no_printed_number_fails(tmp_path):
    blocks = shrinkage.blocks(selparity.run("shrinkage", out=tmp_path, reps=800, r_reps=0, **QUICK))

    numbered = {f"table-{n}" for n in range(1, 7)} | {f"figure-{n}" for n in range(1, 18)}
    assert list_exhibits(blocks) >= numbered
    ids = group_by_verdict(blocks)
    assert ids.keys() == {"holds", "erratum", "partly"}
    assert ids["partly"] <= {"t1.drop7.r2", "sec4.s1.pwsf_increase_pct"}
    assert ids["erratum"] >= {"t1.drop10.b5", "t1.drop4.b14", "sec4.s1.mid.apparent_q50"}
    assert len(collect_claims(blocks)) == 283


def test_shrinkage_can_be_reported_from_one_replicate_on_which_r_agrees(tmp_path):
    study = load_study_file("shrinkage")
    for scenario in study["scenario"][1:]:
        scenario["r_reps"] = 0
    results = selparity.run(study, out=tmp_path, reps=1, **QUICK)

    assert results.agreement.agree.sum() == results.agreement.compared.sum() == 13
    blocks = shrinkage.blocks(results)
    assert len(list_exhibits(blocks)) > 20
    assert "t2.s1.cv_mean" in group_by_verdict(blocks)["not computed"]


def test_bodyfat_gives_the_printed_digits_but_for_the_lasso_and_one_misprint(tmp_path):
    blocks = bodyfat.blocks(selparity.run("bodyfat", out=tmp_path, r_reps=0, **QUICK))

    assert list_exhibits(blocks) == {"table-9", "table-10-all", "table-10-nox6"}
    ids = group_by_verdict(blocks)
    assert ids.keys() == {"holds", "erratum", "partly", "fails"}
    assert ids["erratum"] == {"t9.nox6.be05.pwsf"}
    assert all("lasso" in id for id in ids["partly"] | ids["fails"])
    computed = {claim.id: claim.computed for claim in collect_claims(blocks)}
    assert computed["t9.all.lasso"] == pytest.approx(18.82, abs=0.005)
    assert any("n - k" in block for block in iter_blocks(blocks) if isinstance(block, str))


def simulate_ozone(path):
    """Write a table of the ozone file's shape, with binary predictors, one of them rare."""
    names, rng = load_study_file("ozone")["design"]["predictors"], np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(496, 24)), columns=names)
    frame["SEX"], frame["FSATEM"] = rng.integers(0, 2, 496), (np.arange(496) < 4).astype(int)
    frame["FFVC"] = 2 + 0.2 * frame.FLGROSS - 0.2 * frame.SEX + 0.2 * rng.normal(size=496)
    frame.to_csv(path, sep=" ", index=False)
    return frame


def test_ozone_runs_on_a_file_of_its_shape(tmp_path, run_r):
    frame, study = simulate_ozone(tmp_path / "ozone.txt"), load_study_file("ozone")
    study["methods"].pop()  # the doubly cross-validated lasso is slow, and bodyfat has it
    options = {"data": tmp_path / "ozone.txt", "reps": 6, "r_reps": 0}
    results = selparity.run(study, out=tmp_path / "out", **options, **QUICK)
    blocks = ozone.blocks(results)

    assert results.failures.empty
    assert list_exhibits(blocks) == {"table-7", "table-8", "figure-18", "figure-19", "figure-20"}
    claims = {claim.id: claim for claim in collect_claims(blocks)}
    assert all(claim.claim for claim in claims.values())
    assert claims["t7.full.flgross.t"].verdict == "fails"  # these are not the authors' data
    code = """fit <- lm(d$FFVC ~ scale(d[-25]))
        held_out <- resid(fit) / (1 - hatvalues(fit))
        c(coef(summary(fit))[12, 3] * sqrt(472 / 471), mean(held_out^2))"""
    actual = [claims[id].computed for id in ("t7.full.flgross.t", "t8.full.none")]
    np.testing.assert_allclose(actual, run_r(code, d=frame), rtol=1e-9)


def test_ozone_without_its_file_says_what_to_do(cli, tmp_path):
    code, _, errors = cli("run", "ozone", "--out", tmp_path)
    assert code == 2
    assert "--data FILE" in errors


def test_the_real_data_analysis_shows_whatever_strategies_a_study_has(tmp_path):
    study = {
        "reps": 3,
        "methods": ["backward-p:alpha=0.2,validate=5", "backward-p:shrink=global", "backward-aic"],
        "metrics": ["validated_error", "test_error", "size"],
        "design": {"kind": "table", "data": "r:datasets::swiss", "y": "Fertility"},
        "scenario": [{"id": "whole", "reps": 1}, {"id": "split", "train": 30}],
    }
    blocks = real_data.blocks(selparity.run(study, out=tmp_path, r_reps=0, **QUICK))
    assert list_exhibits(blocks) == {
        "prediction-errors",
        "coefficients-1",
        "split-sizes",
        "split-errors",
    }
    assert not any(
        isinstance(block, str) for block in iter_blocks(blocks)
    )  # n - k is not the default
