import pickle

import numpy as np
import pandas as pd
import pytest

from selparity.core.errors import InputError
from selparity.simulation.designs import make_design
from selparity.simulation.metrics import make_metrics
from selparity.simulation.r_draws import draw_replicates_in_r

EQUI = {"kind": "equicorrelated"}
GAUSSIAN = {"kind": "gaussian", "n": 30, "beta": [1, 0, -2]}
COVARIANCE = [[4, 1, 0], [1, 1, 0.2], [0, 0.2, 9]]
DESIGNS = {
    "base": EQUI,
    "one predictor": EQUI | {"p": 1, "q": 0, "n": 5},
    "Cauchy noise, nested": EQUI | {"df": 1, "samples": 3, "rho_z": -0.1, "snr": 0.25},
    "independent": GAUSSIAN,
    "one slope": GAUSSIAN | {"beta": [2], "covariance": [[3]]},
    "matrix": GAUSSIAN | {"covariance": COVARIANCE, "intercept": 5, "sigma2": 2, "df": 4},
    "ar1, padded": GAUSSIAN | {"p": 40, "rho": -0.6, "structure": "ar1", "snr": 2},
    "several column blocks": GAUSSIAN | {"p": 300, "n": 5, "rho": 0.6},
    "listed pairs": GAUSSIAN | {"rho": 0.2, "correlations": [[1, 3, 0.7]]},
    **{e: GAUSSIAN | {"errors": e} for e in ("uniform", "laplace", "exponential", "lognormal")},
}


def compare_with_r(draw):
    return draw_replicates_in_r(draw, make_metrics(["size"], draw.design), [])


@pytest.mark.parametrize("name", DESIGNS)
def test_r_draws_the_same_replicates(name):
    draw = make_design(DESIGNS[name]).draw(3, [1, 2, 4, 10**6])
    assert compare_with_r(draw).difference.max() < 1e-13


def test_a_wrong_generator_does_not_match_r():
    draw = make_design(EQUI).draw(1, [1, 2, 3, 4])
    draw.batch.design.to_dense()[0, 5, 2] += 1e-8
    draw.batch.y[1, 0] = np.nan
    draw.truth.beta[2, 0] *= 1 + 1e-8
    assert compare_with_r(draw).matches.tolist() == [False, False, False, True]


@pytest.mark.parametrize("name", ["base", "matrix", "ar1, padded"])
def test_a_replicate_has_the_same_bits_in_any_batch_and_after_pickling(name):
    design = make_design(DESIGNS[name])
    among_many = design.draw(1, np.arange(1, 40)).take(slice(16, 17))
    alone = pickle.loads(pickle.dumps(design)).draw(1, [17])
    np.testing.assert_array_equal(alone.batch.design.to_dense(), among_many.batch.design.to_dense())
    for field in ("y", "seeds"):
        np.testing.assert_array_equal(getattr(alone.batch, field), getattr(among_many.batch, field))


@pytest.mark.parametrize("errors", ["normal", "uniform", "laplace", "exponential", "lognormal"])
def test_the_data_follow_the_truth(errors):
    table = GAUSSIAN | {"n": 400_000, "covariance": COVARIANCE, "snr": 4, "errors": errors}
    draw = make_design(table | {"intercept": 3}).draw(1, [1])
    X, truth = draw.batch.design.to_dense()[0], draw.truth.take(0)
    noise = draw.batch.y[0] - 3 - X @ truth.beta

    np.testing.assert_allclose(np.cov(X.T), COVARIANCE, atol=0.08)
    assert truth.sigma2 == (4 + 4 * 9) / 4
    assert noise.mean() == pytest.approx(0, abs=0.02)
    assert noise.var() == pytest.approx(truth.sigma2, rel=0.06)


@pytest.mark.parametrize(("df", "variance"), [(4, 6), (2, np.inf)])
def test_sigma2_is_the_squared_scale_of_t_noise(df, variance):
    design = make_design(GAUSSIAN | {"sigma2": 3, "df": df})
    assert design.draw(1, [1]).truth.sigma2[0] == variance
    assert design.heavy_tailed == (variance == np.inf)


def test_samples_share_their_models_slopes_and_nothing_else():
    draw = make_design(EQUI | {"samples": 2}).draw(1, [1, 2, 3])
    first, second, third = draw.truth.beta
    assert (first == second).all()
    assert (first != third).any()
    assert len({*draw.seeds, *draw.batch.seeds}) == 6


def test_scenarios_share_their_random_numbers():
    low, high = (make_design(EQUI | {"snr": snr}).draw(1, [5]) for snr in (1, 4))
    np.testing.assert_array_equal(low.batch.design.to_dense(), high.batch.design.to_dense())
    np.testing.assert_array_equal(low.batch.seeds, high.batch.seeds)


def test_the_fingerprint_follows_values_not_spelling():
    fingerprints = [
        make_design(EQUI | t).compute_fingerprint() for t in ({}, {"snr": 1}, {"snr": 2})
    ]
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "design.kind must be"),
        ({"kind": "gausian"}, "did you mean 'gaussian'"),
        (EQUI | {"rho_y": 0.5}, "unknown design key 'rho_y'"),
        (EQUI | {"n": "100"}, "design.n"),
        (EQUI | {"n": True}, "design.n"),
        (EQUI | {"n": 10**12}, "the limit is"),
        (EQUI | {"q": 10**12}, "design.q"),
        (EQUI | {"snr": 0}, "design.snr"),
        (EQUI | {"df": float("nan")}, "design.df"),
        (EQUI | {"rho_x": 1}, "design.rho_x"),
        (EQUI | {"rho_x": -0.25}, "design.rho_x must exceed -1/4"),
        ({"kind": "gaussian"}, "design.beta is missing"),
        (GAUSSIAN | {"p": 2}, "design.p is 2"),
        (GAUSSIAN | {"covariance": [[1, 0], [0, 1]]}, "3 rows of 3"),
        (GAUSSIAN | {"covariance": [[1, 0, 0], [0.5, 1, 0], [0, 0, 1]]}, "not symmetric"),
        (GAUSSIAN | {"correlations": [[1, 2, 1.2]]}, "not positive definite"),
        (GAUSSIAN | {"correlations": [[0, 2, 0.5]]}, "from 1 to 3"),
        (GAUSSIAN | {"sigma2": 1, "snr": 1}, "not both"),
        (GAUSSIAN | {"errors": "laplace", "df": 3}, "belongs to t"),
        ({"kind": "table", "y": "y"}, "--data FILE"),
    ],
)
def test_a_bad_design_names_its_key(table, message):
    with pytest.raises(InputError, match=message):
        make_design(table)


def test_whole_numbers_may_be_written_as_floats():
    assert make_design(EQUI | {"n": 1e3}).n == 1000


def generate_data(stream, model_stream, n):
    X, beta = stream.normal((n, 2)), model_stream.normal(2)
    return X, X @ beta + stream.normal(n), {"beta": beta, "note": "mine"}


def test_a_users_generator_gets_rs_streams(run_r):
    draw = make_design({"kind": generate_data, "n": 6, "samples": 2}).draw(1, [1, 2])
    expected = run_r("set.seed(seed); matrix(rnorm(12), 6)", seed=int(draw.seeds[1]))
    np.testing.assert_array_equal(draw.batch.design.to_dense()[1], expected)
    np.testing.assert_array_equal(*draw.truth.beta)
    assert draw.truth.extras["note"].tolist() == ["mine", "mine"]


def generate_unseeded(stream):
    return np.random.default_rng().normal(size=(5, 2)), stream.normal(5), None


def generate_varying_shape(stream):
    n = int(stream.sample(1000, 1)[0]) + 5
    return stream.normal((n, 2)), stream.normal(n), None


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": generate_unseeded}, "other data from the same seed"),
        ({"kind": generate_varying_shape}, "same rows and columns"),
        ({"kind": generate_varying_shape, "samples": 2}, "model_stream"),
        ({"kind": generate_data, "m": 6}, "unexpected keyword argument 'm'"),
        ({"kind": lambda stream: 1 / 0}, "ZeroDivisionError"),
        ({"kind": lambda stream: (1, 2)}, "X, y and the truth"),
        ({"kind": lambda s: (s.normal((5, 2)), s.normal(5), [1])}, "beta has shape"),
    ],
)
def test_a_faulty_generator_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        make_design(table).draw(1, [1, 2])


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 50, (12, 4)), columns=["y", "a", "b", "c"])
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame, {"kind": "table", "data": str(tmp_path / "data.csv"), "y": "y"}


def test_a_table_is_apply_row_edits_then_standardised_as_in_r(run_r, table):
    frame, keys = table
    keys |= {"without": ["b"], "drop_rows": [2], "standardise": True}
    keys |= {"corrections": [{"row": 5, "column": "a", "value": 0.5}]}
    draw = make_design(keys).draw(1, [1])

    expected = run_r("d$a[5] <- 0.5; scale(d[-2, c('a', 'c')])", d=frame)

    np.testing.assert_allclose(draw.batch.design.to_dense()[0], expected, rtol=1e-13)
    np.testing.assert_array_equal(draw.batch.y[0], frame.y.drop(1))


def test_splits_are_rs_shuffles_and_partition_the_rows(table):
    draw = make_design(table[1] | {"train": 8}).draw(1, [1, 2])
    assert compare_with_r(draw).matches.all()
    both = np.hstack([draw.batch.rows, draw.truth.extras["test_rows"]])
    np.testing.assert_array_equal(np.sort(both), [range(12)] * 2)
    assert (both[0] != both[1]).any()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"train": 12}, "none of the 12 rows"),
        ({"drop_rows": [13]}, "no row 13"),
        ({"predictors": ["a", "bb"]}, "unknown column 'bb'"),
        ({"formula": "y ~ a"}, "either"),
    ],
)
def test_a_bad_table_design_is_refused(table, keys, message):
    with pytest.raises(InputError, match=message):
        make_design(table[1] | keys)
