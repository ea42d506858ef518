"""A family takes one Python module, its R reference and an entry point."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import selparity
from selparity.core.errors import InputError, SelparityError
from selparity.core.family import FAMILIES

PLUGIN_DIRECTORY = Path(__file__).parent / "probit_plugin"


@pytest.fixture
def probit_data(tmp_path, monkeypatch):
    """Register the probit family for one test, and return `X`, `y` and the keywords of `fit`."""
    metadata = tmp_path / "probit_family-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: probit-family\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[selparity.families]\nprobit = probit_family:PROBIT\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(PLUGIN_DIRECTORY)
    monkeypatch.setattr(FAMILIES, "_items", dict(FAMILIES._items))
    monkeypatch.setattr(FAMILIES, "_loaded", dict(FAMILIES._loaded))
    rng = np.random.default_rng(3)
    X, offset = rng.normal(size=(120, 4)), rng.normal(size=120) / 3
    y = (X @ [0.8, -0.5, 0, 0] + offset + rng.normal(size=120) > 0.3).astype(float)
    return X, y, {"family": "probit", "weights": rng.integers(1, 4, 120), "offset": offset}


@pytest.mark.parametrize(
    "method",
    [
        "full",
        "backward-aic",
        "forward-p:shrink=global,shrink_folds=4",
        "forward-cv:folds=3",
        "lasso:lambda=0.03",
        "lasso-cv:folds=3",
    ],
)
def test_probit_agrees_with_its_r_reference(probit_data, method):
    X, y, keywords = probit_data
    result = selparity.check(X, y, method, **keywords)
    assert result.counts["agree"] == 1, str(result)


def test_probit_has_the_estimates_and_standard_errors_of_glm(probit_data, run_r):
    X, y, keywords = probit_data
    fit = selparity.fit(X, y, "full", **keywords)
    expected = run_r(
        "unname(coef(summary(glm(y ~ X, binomial('probit'), weights = w, offset = o,"
        " control = list(epsilon = 1e-16, maxit = 100)))))",
        X=X, y=y, w=keywords["weights"], o=keywords["offset"],
    )  # fmt: skip
    assert_allclose([fit.intercept, *fit.slopes], expected[:, 0], rtol=1e-6)
    assert_allclose(fit.fits.extras["standard_errors"][0].ravel(), expected[:, 1], rtol=1e-6)


def test_probit_declines_separated_and_constant_responses(probit_data):
    X, _, keywords = probit_data
    with pytest.raises(SelparityError, match="separation"):
        selparity.fit(X, X[:, 0] > 0, "full", **keywords)
    with pytest.raises(SelparityError, match="constant"):
        selparity.fit(X, np.ones(len(X)), "full", **keywords)


@pytest.mark.parametrize("function", [selparity.fit, selparity.check])
def test_an_unregistered_family_raises(function):
    with pytest.raises(InputError, match="probit"):
        function(np.eye(5, 2), np.arange(5) % 2, "full", family="probit")
