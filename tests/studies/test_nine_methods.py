import tomllib
from importlib.resources import files

import numpy as np
import pytest

import selparity
from selparity.reporting.claims import collect_claims
from selparity.studies.nine_methods import blocks
from selparity.studies.nine_methods_evidence import Evidence


def run(directory, reps, sweeps, **design):
    study = tomllib.loads(files("selparity.studies").joinpath("nine-methods.toml").read_text())
    study["sweep"] = study["sweep"][sweeps]
    study["design"] |= design
    return selparity.run(
        study, out=directory, reps=reps, r_reps=0, jobs=0, report=False, quiet=True
    )


def verdicts(results):
    return {claim.id: claim.verdict for claim in collect_claims(blocks(results))}


def test_the_clear_cut_conclusions_get_their_verdicts(tmp_path):
    found = verdicts(run(tmp_path, 200, slice(6)))
    expected = {
        "holds": ["lasso-beats-cv", "fp-order", "aic-finds-more", "aic-admits-more", "large-p"],
        "partly": ["direction", "lasso-best", "high-rho"],
        "fails": ["cv-beats-the-rest", "criteria-comparable", "tails-mislead"],
    }
    for verdict, names in expected.items():
        assert {name: found[name] for name in names} == dict.fromkeys(names, verdict)
    assert "not computed" not in found.values()


@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    return run(tmp_path_factory.mktemp("nested"), 300, slice(5, 6), samples=5)


def test_a_conclusion_whose_sweep_was_not_run_is_not_judged(nested):
    found = verdicts(nested)
    assert (found["large-p"], found["tails-harm"]) == ("not computed", "holds")


def test_errors_come_from_models_and_not_from_their_samples(nested):
    score = Evidence(nested).score("base", "lasso-cp", "ce")
    spread = nested.values("base", "lasso-cp", "ce").reshape(60, 5).mean(axis=1).std(ddof=1)
    assert score.reach == pytest.approx(1.96 * spread / np.sqrt(200))
    assert score.values[1:].std() == pytest.approx(spread / np.sqrt(60), rel=0.2)


def test_cauchy_noise_is_judged_by_the_median(nested):
    score = Evidence(nested).score("df=1", "lasso-cp", "ce")
    assert -score.values[0] == np.median(nested.values("df=1", "lasso-cp", "ce"))
    assert np.median(score.values[1:]) == pytest.approx(score.values[0], rel=0.1)
