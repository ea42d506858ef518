"""Searches that skip drops by their bounds, against those that fit every drop."""

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.core.family import get_family


def draw_table(rng):
    n, rho = rng.integers(30, 200), rng.choice([0, 0.6, 0.95])
    X = np.sqrt(1 - rho) * rng.standard_t(rng.choice([2, 30]), (n, 6))
    X += np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = np.clip(X @ (rng.choice([0, 0.2, 1], 6) * rng.normal(size=6)), -4, 4)
    time = np.ceil(20 * rng.exponential(np.exp(-eta)))
    return pd.DataFrame(X, columns=list("abcdef")).assign(
        g=rng.choice(list("uvwx"), n),
        h=rng.choice(list("pq"), n),
        w=rng.choice([0, 1, 2.5], n, p=[0.1, 0.6, 0.3]),
        binomial=1 * (eta > rng.logistic(size=n)),
        poisson=rng.poisson(np.exp(eta / 2)),
        start=np.floor(time * rng.random(n) / 2),
        time=time,
        status=1 * (rng.random(n) < 0.7),
    )


def run_search(*arguments, **options):
    try:
        return selparity.fit(*arguments, **options)
    except selparity.InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("family", "model"),
    [
        ("binomial", "binomial ~"),
        ("poisson", "poisson ~"),
        ("cox", "Surv(time, status) ~"),
        ("cox", "Surv(start, time, status) ~ strata(h) +"),
    ],
)
def test_bounds_change_no_move_criterion_or_margin(monkeypatch, family, model):
    rng, step_count = np.random.default_rng(8), 0
    for _ in range(50):
        table = draw_table(rng)
        method = rng.choice(["backward-aic", "backward-p", "both-bic", "backward-p:alpha=0.0001"])
        arguments = f"{model} a * b + c + d + e + f + g", table, method
        options = {"family": family, "weights": "w" if rng.random() < 0.3 else None}
        actual = run_search(*arguments, **options)
        with monkeypatch.context() as patch:
            patch.setattr(type(get_family(family)), "is_self_concordant", False)
            expected = run_search(*arguments, **options)
        if isinstance(expected, str):
            assert actual == expected
            continue
        assert [step[:2] for step in actual.steps] == [step[:2] for step in expected.steps]
        for name in ("criterion", "margin", "stop_criterion", "stop_margin"):
            values = (getattr(result.fits.steps, name) for result in (actual, expected))
            np.testing.assert_allclose(*values, rtol=1e-8, atol=1e-8)
        step_count += len(actual.steps)
    assert step_count > 150
