"""Binary, count and survival designs and their metrics, in both languages."""

import numpy as np
import pytest

import selparity
from selparity.kernels.concordance import compute_concordance
from selparity.simulation.designs import make_design

METRICS = {
    "binomial": ["brier", "deviance", "concordance", "calibration_slope"],
    "poisson": ["deviance", "calibration_slope"],
    "cox": ["deviance", "concordance", "calibration_slope"],
}


@pytest.mark.parametrize("kind", METRICS)
def test_r_redraws_and_scores_every_replicate_alike(kind, tmp_path):
    study = {
        "reps": 3,
        "r_reps": "all",
        "methods": ["backward-bic", "lasso:lambda=0.05", "lasso:lambda=50"],
        "metrics": ["ce", *METRICS[kind]],
        "design": {"kind": kind, "n": 60, "n_test": 200, "beta": [0.8, -0.4, 0], "rho": 0.3},
    }
    results = selparity.run(study, out=tmp_path / "out", jobs=0, report=False, quiet=True)
    assert results.agreement["agree"].tolist() == [3, 3, 3]
    for metric in METRICS[kind]:
        assert np.isfinite(results.values("base", "lasso:lambda=0.05", metric)).all()
    assert np.isnan(results.values("base", "lasso:lambda=50", "calibration_slope")).all()


def test_censoring_at_the_baseline_hazard_takes_half_the_rows():
    def compute_event_fraction(rate):
        design = make_design({"kind": "cox", "n": 5000, "beta": [1.0], "censoring_rate": rate})
        return design.draw(1, [1, 2]).batch.response.events.mean()

    assert compute_event_fraction(1) == pytest.approx(0.5, abs=0.02)
    assert compute_event_fraction(0) == 1


def test_concordance_counts_ties_as_survival_does(run_r):
    times, events, risks = np.random.default_rng(1).integers(0, [9, 2, 5], (80, 3)).T.astype(float)
    expected = run_r(
        "survival::concordance(survival::Surv(t, d) ~ r, reverse = TRUE)$concordance",
        t=times,
        d=events,
        r=risks,
    )
    assert compute_concordance(times, events, risks) == pytest.approx(expected.item(), rel=1e-14)
    assert np.isnan(compute_concordance(times, 0 * events, risks))


def test_the_bundled_study_reports_its_claims(tmp_path):
    results = selparity.run("shrinkage-glm", out=tmp_path, reps=8, r_reps=0, jobs=0, quiet=True)
    claims = (results.folder / "claims.csv").read_text(encoding="utf-8").splitlines()
    assert len(claims) == 1 + 4 * len(results.scenarios)
    assert "Parameterwise shrinkage against" in (tmp_path / "report.md").read_text(encoding="utf-8")
