"""One table gives plain lm's, glm's or coxph's coefficients by every route, at every size."""

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyreadstat
import pytest

import selparity
from selparity.formula import design
from selparity.io import delimited, header
from selparity.problems import frame_columns

FAMILIES = ("gaussian", "binomial", "poisson", "cox")
RESPONSES = {
    "gaussian": "y",
    "binomial": "cbind(successes, trials - successes)",
    "poisson": "successes",
    "cox": "Surv(time, status)",
}
PLAIN_FIT = """
Surv <- survival::Surv
formula <- as.formula(text)
data$prior <- if (nzchar(weights)) data[[weights]] else 1
fit <- switch(family,
  gaussian = lm(formula, data, weights = prior),
  cox = survival::coxph(formula, data, weights = prior, robust = FALSE, eps = 1e-11),
  glm(formula, family, data, weights = prior, epsilon = 1e-13)
)
list(names = names(coef(fit)), values = unname(coef(fit)), rows = NROW(residuals(fit)))
"""


def make_table(rng, row_count, numeric_count=6, missing_share=0.03):
    """Return columns of mixed types in random order. Values survive a round trip through text."""
    X = rng.normal(size=(row_count, numeric_count)).round(4)
    columns = {f"x{index + 1}": values for index, values in enumerate(X.T)}
    trials = rng.integers(2, 9, row_count)
    columns |= {
        "y": (X[:, 0] + rng.normal(size=row_count)).round(4),
        "trials": trials,
        "successes": rng.binomial(trials, 1 / (1 + np.exp(-X[:, 0] / 2))),
        "time": rng.integers(1, 60, row_count),
        "status": (rng.random(row_count) < 0.8).astype(int),
        "count": rng.integers(1, 6, row_count),
        "site": rng.choice(["north", "East", "south"], row_count),
        "treated": rng.random(row_count) < 0.5,
        "comment": rng.choice(["seen twice", "ok"], row_count),
        "unused": np.where(rng.random(row_count) < 0.5, np.nan, 1.5),
    }
    table = pd.DataFrame({str(name): columns[name] for name in rng.permutation(list(columns))})
    table["treated"] = table["treated"].astype("boolean")
    for name in ("x1", "site", "treated", "count"):
        table[name] = table[name].mask(rng.random(row_count) < missing_share)
    return table


def draw_model(rng, family, term_count):
    """Return a formula and a column of weights; `count`, `trials` and `x1` can have two roles."""
    candidates = ["x1", "x2", "x3", "x4", "x5", "x6", "trials", "site", "treated", "x1:x2"]
    terms = ["count", *rng.permutation(candidates)[: term_count - 1]]
    extra = rng.choice(["", " + I(x1^2)", " + offset(x1/4)", " + ifelse(x2 > 0, x1, 0)"])
    formula = f"{RESPONSES[family]} ~ {' + '.join(rng.permutation(terms))}{extra}"
    return formula, [None, "count", "trials"][rng.integers(3)]


def fit_in_r(run_r, table, formula, family, weights):
    data = table.assign(
        site=pd.Categorical(table.site, ["East", "north", "south"]),
        treated=table.treated.to_numpy(float, na_value=np.nan),
    ).drop(columns="comment")
    code = f"data$treated <- data$treated == 1\n{PLAIN_FIT}"
    return run_r(code, data=data, text=formula, family=family, weights=weights or "")


def assert_matches_r(result, expected, label=""):
    estimates = result.to_frame()["estimate"]
    assert (list(estimates.index), result.n) == (expected["names"], expected["rows"].item()), label
    np.testing.assert_allclose(estimates, expected["values"], rtol=1e-7, atol=1e-9, err_msg=label)


def make_routes(run_r, table, directory):
    table.to_csv(directory / "t.csv", index=False)
    table.to_csv(directory / "t.txt", index=False, sep=";", decimal=",", na_rep="NA")
    table.to_csv(directory / "t.csv.gz", index=False)
    # Stata and SPSS have no logical type.
    spelt = table.assign(treated=table.treated.map({False: "FALSE", True: "TRUE"}))
    spelt = spelt.astype({"treated": object, "site": object}).fillna({"treated": "", "site": ""})
    pyreadstat.write_dta(spelt, directory / "t.dta")
    pyreadstat.write_sav(spelt, directory / "t.sav")
    table.to_parquet(directory / "t.parquet")
    run_r(
        """table <- read.csv(file.path(directory, "t.csv"), na.strings = "")
        table$treated <- as.logical(table$treated)
        saveRDS(table, file.path(directory, "t.rds"))
        table$site <- factor(table$site, c("East", "north", "unused", "south"))
        save(table, file = file.path(directory, "t.rda"))""",
        directory=str(directory),
    )
    if len(table) < 500:  # a sheet has no threshold beyond this, and is slow to write
        table.to_excel(directory / "t.xlsx", index=False)
    return {path.name: path for path in directory.iterdir()} | {
        "pandas": table,
        "pandas, other index": table.set_axis(np.arange(len(table))[::-1] // 2),
        "pandas, nullable": table.convert_dtypes(),
        "pandas, Arrow": table.convert_dtypes(dtype_backend="pyarrow"),
        "pandas, objects": table.astype(object),
        "polars": polars.from_pandas(table),
        "dict": table.to_dict("series"),
    }


def check_every_route(run_r, directory, seed, row_count, families):
    rng = np.random.default_rng(seed)
    table = make_table(rng, row_count)
    routes = make_routes(run_r, table, directory)
    for family in families:
        formula, weights = draw_model(rng, family, rng.integers(2, 11))
        expected = fit_in_r(run_r, table, formula, family, weights)
        for route, data in routes.items():
            result = selparity.fit(formula, data, "full", family=family, weights=weights)
            assert_matches_r(result, expected, f"{route}: {formula}, weights={weights}")


@pytest.mark.parametrize("row_count", [header.SAMPLE_RECORDS - 10, header.SAMPLE_RECORDS + 10])
def test_every_route_gives_the_plain_fit(run_r, tmp_path, row_count):
    check_every_route(run_r, tmp_path, row_count, row_count, FAMILIES)


@pytest.mark.parametrize("excess", [-1, 0])
def test_every_route_around_the_bulk_copy_threshold(run_r, tmp_path, excess):
    check_every_route(run_r, tmp_path, 2 + excess, frame_columns._SHORT_ROWS + excess, FAMILIES[:1])


def test_every_route_in_several_blocks(run_r, tmp_path, monkeypatch):
    monkeypatch.setattr(design, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 12_000)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4_000)
    check_every_route(run_r, tmp_path, 3, 600, FAMILIES[:2])


@pytest.mark.parametrize("seed", range(40))
def test_unused_reordered_and_doubly_used_columns(run_r, seed):
    """The number of columns read crosses 4, from which they are copied in bulk."""
    rng = np.random.default_rng(seed)
    family, table = FAMILIES[seed % 4], make_table(rng, 80)
    formula, weights = draw_model(rng, family, 1 + seed // 4)
    expected = fit_in_r(run_r, table, formula, family, weights)
    named = [name for name in table if name in formula or name == weights]
    # With as many columns as roles, a count of roles would pass for a count of columns.
    for columns in (list(table), named, [*named, "unused"], ["unused", *named[::-1]]):
        result = selparity.fit(formula, table[columns], "full", family=family, weights=weights)
        assert_matches_r(result, expected, f"{columns}: {formula}, weights={weights}")


# Kernels work in groups of 8 lanes, tiles of 16 rows, and blocks of 256 and 1,024 rows.
@pytest.mark.parametrize("row_count", [47, 48, 49, 255, 256, 257, 1023, 1024, 1025])
@pytest.mark.parametrize("family", FAMILIES)
def test_arrays_around_the_block_sizes_of_kernels(run_r, family, row_count):
    rng = np.random.default_rng(row_count)
    names = [f"x{index + 1}" for index in range(7 + row_count % 3)]
    table = make_table(rng, row_count, len(names), missing_share=0)
    y = {
        "gaussian": table.y,
        "binomial": np.column_stack([table.successes, table.trials - table.successes]),
        "poisson": table.successes,
        "cox": table[["time", "status"]],
    }[family]
    formula = f"{RESPONSES[family]} ~ {' + '.join(names)}"
    # Collinearity switches least squares from cross-products to Householder reflections.
    for x2 in (table.x2, table.x1 + table.x2 / 300):
        table = table.assign(x2=x2)
        expected = fit_in_r(run_r, table, formula, family, "count")
        X = table[names].to_numpy()
        for matrix in (np.ascontiguousarray(X), np.asfortranarray(X), X.tolist(), table[names]):
            result = selparity.fit(matrix, y, "full", family=family, weights=table["count"])
            assert_matches_r(result, expected)


@pytest.mark.parametrize("spare_rows", [1, 2])
def test_arrays_with_barely_more_rows_than_coefficients(run_r, spare_rows):
    table = make_table(np.random.default_rng(1), 7 + spare_rows, missing_share=0)
    names = [f"x{index + 1}" for index in range(6)]
    expected = fit_in_r(run_r, table, f"y ~ {' + '.join(names)}", "gaussian", None)
    assert_matches_r(selparity.fit(table[names].to_numpy(), table.y, "full"), expected)


def test_arrays_with_missing_values(run_r):
    table = make_table(np.random.default_rng(1), 100, missing_share=0.1)
    X, weights = table[["x1", "x2"]].to_numpy(), table["count"].to_numpy()
    expected = fit_in_r(run_r, table, "y ~ x1 + x2", "gaussian", "count")
    for matrix in (X, np.ma.masked_array(np.nan_to_num(X), np.isnan(X))):
        result = selparity.fit(matrix, table.y.to_numpy(), "full", weights=weights)
        assert_matches_r(result, expected)
        assert result.missing_counts == {
            "x1": np.isnan(X).sum(),
            "weights": np.isnan(weights).sum(),
        }


def test_resamples_give_the_same_result_in_any_number_of_batches(monkeypatch):
    table = make_table(np.random.default_rng(1), 40)

    def fit_with_resamples():
        method = "backward-aic:shrink=global"
        result = selparity.fit("y ~ x1 + x2 + site", table, method, validate=5, bootstrap=6)
        return [result.prediction_error, *result.bootstrap.to_frame().to_numpy().ravel()]

    expected = fit_with_resamples()
    for threshold in (
        "core.problem._RESAMPLE_CELLS",
        "methods.resampling.resamples._CHUNK_ROW_COUNT",
        "methods.resampling.validation._MAX_ROWS_PER_BATCH",
        "methods.unpenalised.gaussian_fitter._MAX_FACTOR_CELLS",
    ):
        monkeypatch.setattr(f"selparity.{threshold}", 1)
    np.testing.assert_allclose(fit_with_resamples(), expected, rtol=1e-12)


def test_an_integer_category_is_a_factor_by_every_route(run_r, tmp_path):
    table = make_table(np.random.default_rng(1), 60, missing_share=0)
    expected = fit_in_r(run_r, table, "y ~ x1 + factor(count)", "gaussian", None)
    expected["names"] = [name.replace("factor(count)", "count") for name in expected["names"]]
    table = table.astype({"count": "category"})
    table.to_parquet(tmp_path / "t.parquet")
    arrow_backed = pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)
    for data in (table, tmp_path / "t.parquet", arrow_backed):
        assert_matches_r(selparity.fit("y ~ x1 + count", data, "full"), expected)
