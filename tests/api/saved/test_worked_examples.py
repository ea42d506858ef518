"""Runs the commands of docs/worked-examples.md, and compares their output with plain R calls."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from selparity.api.fit_result import FitResult

PAGE = (Path(__file__).parents[3] / "docs" / "worked-examples.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
R_CODE = Path(__file__).with_name("worked_examples.R").read_text(encoding="utf-8")
RESAMPLE_COUNT = 3
COMMON_TABLES = {
    *("coefficients", "ratios", "performance", "stability", "models", "pairwise-inclusion"),
    *("steps", "path"),
}


def find_command(start):
    (code,) = [code for _, code in BLOCKS if code.startswith(f"selparity {start}")]
    words = shlex.split(code.replace("\\\n", " "))[1:]
    return [str(RESAMPLE_COUNT) if word == "200" else word for word in words]


def assert_close(actual, expected):
    # Both sides iterate to convergence, and R's covariance is that of its last iteration.
    np.testing.assert_allclose(np.asarray(actual, float), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["births", "cohort"])
def test_every_number_equals_that_of_r(name, cli, run_r, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for kind, code in BLOCKS:
        if kind == "python" and "to_csv" in code:
            exec(code, variables)
        elif kind == "text":
            header, _, content = code.partition("\n")
            Path(header.removeprefix("# file: ")).write_text(content)
    results = []
    write_report = FitResult.write_report
    monkeypatch.setattr(
        FitResult,
        "write_report",
        lambda self, *arguments, **keywords: (
            results.append(self) or write_report(self, *arguments, **keywords)
        ),
    )
    command = find_command(f"fit {name}.csv")
    assert cli(*command)[0] == 0
    call = {
        "births": "analyse_logistic(formula, count)",
        "cohort": "analyse_cox(formula, c(730, 1825), count)",
    }[name]
    in_directory = "previous <- setwd(directory); tryCatch({}, finally = setwd(previous))".format
    formula = command[command.index("--formula") + 1]
    expected = run_r(
        f"{R_CODE}\n{in_directory(call)}",
        directory=str(tmp_path),
        formula=formula,
        count=RESAMPLE_COUNT,
    )

    tables = {path.stem: pd.read_csv(path, index_col=0) for path in Path(name).glob("tables/*.csv")}
    assert set(tables) == COMMON_TABLES | ({"baseline-hazard"} if name == "cohort" else set())
    assert tables["coefficients"].index.tolist() == expected["names"]
    for table in ("coefficients", "ratios", "performance"):
        assert_close(tables[table], expected[table])
    assert_close(tables["stability"].loc[expected["candidates"]], expected["stability"])
    terms = expected["terms"]
    assert_close(tables["pairwise-inclusion"].loc[terms, terms], expected["pairs"])
    models = tables["models"].reset_index()
    shares = models.set_index(models.terms.str.removesuffix(" (chosen)"))["resamples (%)"]
    assert_close(shares[expected["model_names"]], expected["model_shares"])
    steps = tables["steps"]
    assert steps.term.tolist() == expected["dropped"]
    assert_close(steps.extractAIC, expected["path_aic"][1:])
    assert_close(steps.margin, expected["margins"])
    assert tables["path"].index.tolist() == [len(terms) - step for step in range(len(steps) + 1)]
    assert_close(tables["path"].df, expected["path_df"])
    if name == "cohort":
        assert_close(tables["baseline-hazard"]["H0(t)"], expected["baseline"])
    assert results[0].bootstrap.fitted.sum() == expected["fitted_count"].item()
    points = results[0].calibration
    assert_close(np.column_stack([points.predicted, points.observed]), expected["calibration"])

    page = Path(name, "report.html").read_text(encoding="utf-8")
    assert "{:.0f} rows, {:.0f} events".format(*expected["counts"]) in page
    assert f"{expected['counts'][1] / len(expected['candidates']):.1f} events per" in page
    assert f"C index {expected['performance'][0, 2]:.3f}" in page
    if name == "cohort":
        assert "outer ones included: {:g}, {:g}, {:g}, {:g}.".format(*expected["knots"]) in page
    (log_likelihood,) = re.findall(r"Log-likelihood[^:]*: (-[\d,.]+\d)", page)
    assert float(log_likelihood.replace(",", "")) == pytest.approx(
        expected["log_likelihood"].item(), rel=5e-6
    )

    lines = cli(*find_command(f"predict {name}/model.json"))[1].splitlines()
    assert_close(np.loadtxt(lines[1:], delimiter=",", ndmin=2), expected["predictions"])

    code = "capture.output(value <- source(path, local = new.env())$value); value[value != 0]"
    repeated = run_r(code, path=str(tmp_path / name / "fit.R"))
    assert_close(repeated, expected["coefficients"][:, 0])
    if name == "births":  # its leave-one-out refits in every resample are slow in R
        return
    code = "source(path, local = new.env())$value"
    repeated = run_r(code, path=str(tmp_path / name / "resampling.R"))
    assert_close(repeated["performance.c_index.corrected"], expected["performance"][0, 2])
    assert_close(repeated["bootstrap.rmsd_ratio"][1:], expected["stability"][:, 4])
