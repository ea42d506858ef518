import pickle

import numpy as np
import pandas as pd
import pytest

from selparity.adapters.engine import get_engine
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status
from selparity.methods.catalogue import parse_method
from selparity.simulation.designs import make_design
from selparity.simulation.metrics import METRICS, make_metrics
from selparity.simulation.r_draws import draw_replicates_in_r

DESIGN = {
    "kind": "gaussian",
    "n": 25,
    "beta": [2, 1, 0],
    "intercept": 1,
    "sigma2": 3,
    "correlations": [[2, 3, 0.5]],
}
METHODS = [
    "full",
    "backward-p:shrink=parameterwise,post_cv=loo,validate=5",
    "forward-p:alpha=0",
    "backward-p:alpha=auto,alpha_folds=5",
    "lasso-loo",
]


def list_applicable_metrics(design):
    names = [
        name
        for name, metric in METRICS.items()
        if metric.supports_family(design.family)
        and design.truth_fields.issuperset(metric.requirements)
    ]
    return make_metrics(names, design)


def fit(draw, methods=METHODS):
    return get_engine("native").fit(draw.batch, [*map(parse_method, methods)])


def build_fits(slopes, intercept=0.0):
    slopes = np.array([slopes], float)
    return Fits(np.zeros(1, np.int64), np.array([intercept]), slopes, slopes != 0)


def test_metrics_of_a_fit_worked_by_hand():
    design = make_design(DESIGN)
    scores = list_applicable_metrics(design).compute_columns(
        build_fits([1, 0, 1], 3.0), design.draw(1, [1])
    )
    expected = {
        "tp": 50,
        "fp": 100,
        "size": 2,
        "true_model": 0,
        "ce": 1,
        "va": 100 * 2.5**2 / (2 * 5),
        "model_error": 4 + 2,
        "prediction_error": 9,
        "r2_loss": 0.75 / 8,  # x3 stands in for a quarter of x2's variance
        "redundant": 0,
        "bias[x2]": -1,
        "inclusion[x2]": 0,
    }
    assert {name: scores[name][0] for name in expected} == pytest.approx(expected)


def test_an_empty_model_accounts_for_nothing():
    design = make_design(DESIGN)
    scores = list_applicable_metrics(design).compute_columns(
        build_fits([0, 0, 0]), design.draw(1, [1])
    )
    assert (scores["va"][0], scores["tp"][0], scores["r2_loss"][0]) == (0, 0, 5 / 8)


def assert_r_scores_alike(design):
    draw, metrics = design.draw(2, np.arange(1, 9)), list_applicable_metrics(design)
    fits = fit(draw)
    fits[0].status[3] = Status.FAILED
    scored = set()
    for one, reference in zip(fits, draw_replicates_in_r(draw, metrics, fits).metrics, strict=True):
        candidate = metrics.compute_columns(one, draw)
        assert candidate.keys() == reference.keys()
        for column, values in candidate.items():
            np.testing.assert_allclose(values, reference[column], 1e-10, 1e-12, err_msg=column)
            scored |= {column.partition("[")[0]} if np.isfinite(values).any() else set()
    assert np.isnan([values[3] for values in metrics.compute_columns(fits[0], draw).values()]).all()
    return set(metrics.names) - scored


def test_r_computes_every_metric_alike():
    assert assert_r_scores_alike(make_design(DESIGN)) == set()


@pytest.mark.parametrize(
    "table",
    [
        {"kind": "equicorrelated", "n": 20, "p": 1, "q": 0, "df": 1},
        DESIGN | {"beta": [0, 0, 0]},
    ],
    ids=["no false predictor, no variance", "no true predictor"],
)
def test_r_leaves_the_same_metrics_undefined(table):
    assert assert_r_scores_alike(make_design(table)) & {"tp", "fp"}


def test_r_computes_the_metrics_of_real_data_alike(tmp_path):
    batch = make_design(DESIGN).draw(1, [1]).batch
    pd.DataFrame(batch.design.to_dense()[0], columns=list("abc")).assign(y=batch.y[0]).to_csv(
        tmp_path / "d.csv", index=False
    )
    table = {"kind": "table", "data": "d.csv", "formula": "y ~ a + b + offset(c)", "train": 18}
    assert assert_r_scores_alike(make_design(table, tmp_path)) == set()


def test_the_full_models_intervals_have_their_nominal_coverage():
    design = make_design(DESIGN | {"n": 7})  # few rows, so that z for t would show
    draw = design.draw(1, np.arange(1, 10_001))
    scores = make_metrics(["coverage"], design).compute_columns(fit(draw, ["full"])[0], draw)
    assert [values.mean() for values in scores.values()] == pytest.approx([95] * 3, abs=0.7)


def test_a_replicates_scores_have_the_same_bits_in_any_batch():
    design = make_design({"kind": "equicorrelated"})
    metrics = pickle.loads(pickle.dumps(list_applicable_metrics(design)))
    many, one = (design.draw(1, reps) for reps in (np.arange(1, 30), [12]))
    among, alone = (metrics.compute_columns(fit(d, ["backward-aic"])[0], d) for d in (many, one))
    np.testing.assert_array_equal([v[11] for v in among.values()], [v[0] for v in alone.values()])


def first_error(fit, truth):
    return fit.coefficients[0] - truth.beta[0]


def mutate_arguments(fit, truth):
    fit.coefficients[0] = 0


def test_a_users_metric_gets_each_fit_and_its_truth():
    design = make_design({"kind": "equicorrelated"})
    draw = design.draw(1, [1, 2, 3])
    scores = make_metrics(["bias", first_error], design).compute_columns(
        fit(draw, ["full"])[0], draw
    )
    np.testing.assert_array_equal(scores["first_error"], scores["bias[x1]"])


def test_a_users_metric_cannot_change_the_fit():
    design = make_design(DESIGN)
    with pytest.raises(InputError, match=r"mutate_arguments failed on replicate 4: .*read-only"):
        make_metrics([mutate_arguments], design).compute_columns(
            build_fits([1, 0, 0]), design.draw(1, [4])
        )


@pytest.mark.parametrize(
    ("names", "message"),
    [(["tpp"], "did you mean 'tp'"), (["tp", "tp"], "two metrics"), (["test_error"], "test rows")],
)
def test_bad_metrics_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        make_metrics(names, make_design(DESIGN))


def test_the_mean_of_ce_is_marked_meaningless_without_a_variance():
    marked = [
        make_metrics(None, make_design({"kind": "equicorrelated", "df": df})).heavy_tailed
        for df in (2, 3)
    ]
    assert marked == [{"ce"}, set()]
