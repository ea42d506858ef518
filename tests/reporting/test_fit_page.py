import pickle
import re

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.core.errors import InputError

ROW_COUNT = 90
RNG = np.random.default_rng(5)
FRAME = pd.DataFrame(RNG.normal(size=(ROW_COUNT, 2)), columns=["a", "=1+<b>"]).assign(
    y=lambda frame: frame.a + frame["=1+<b>"] + RNG.normal(size=ROW_COUNT),
    event=lambda frame: frame.a + 2 * RNG.normal(size=ROW_COUNT) > 0,
    time=RNG.exponential(size=ROW_COUNT),
    site=RNG.choice(["north", "south", "west"], ROW_COUNT),
    subject=[f"Patient {row // 2}" for row in range(ROW_COUNT)],
)
CASES = {
    "search": (
        "y ~ a + `=1+<b>` + site",
        "backward-aic",
        {"force": ["site"], "validate": 3},
        ["ignore selection", "Reference levels: site = north", "Forced into every model: site"],
    ),
    "subsamples": (
        "event ~ y + a + site",
        "lasso:lambda=0.01",
        {"family": "binomial", "bootstrap": 3, "subsample": 0.8},
        ["no standard errors", "80% of the data without replacement", "Odds ratios"],
    ),
    "no term": (
        "Surv(time, event) ~ a + strata(site)",
        "backward-p:alpha=1e-9",
        {},
        ["no term was selected", "stratum west", "lists every event time"],
    ),
    "clusters": (
        "Surv(time, event) ~ rcs(a, c(-1, 0, 1)) + cluster(subject)",
        "full",
        {},
        ["robust, from 45 clusters", "included: -1, 0, 1.", "basis functions"],
    ),
    "classes": ("site ~ a + y", "ridge:lambda=0.1", {"family": "multinomial"}, ["<td>west</td>"]),
}


@pytest.mark.parametrize(("formula", "method", "arguments", "phrases"), CASES.values(), ids=CASES)
def test_a_page_has_its_caveats_and_no_row(formula, method, arguments, phrases, tmp_path):
    result = selparity.fit(formula, FRAME, method, **arguments)
    page = result.write_report(tmp_path).read_text(encoding="utf-8")
    assert [phrase for phrase in phrases if phrase not in page] == []
    assert "<b>" not in page and not re.search(r"\b(nan|None)\b", page.partition("<h2>R code")[0])
    exports = "".join(path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.csv"))
    values = [*FRAME.subject, *map(repr, FRAME[["a", "y", "time"]].to_numpy().ravel().tolist())]
    assert [value for value in values if value in page + exports] == []
    assert ("\n'=1+<b>," in exports) == ("<b>" in formula)
    np.testing.assert_allclose(
        selparity.load_model(tmp_path / "model.json").predict(FRAME), result.predict(FRAME)
    )


def test_a_pickled_fit_writes_the_same_page(tmp_path):
    result = selparity.fit("event ~ a + site", FRAME, "full", family="binomial", optimism=2)
    copy = pickle.loads(pickle.dumps(result))
    assert (
        copy.write_report(tmp_path / "copy").read_bytes()
        == result.write_report(tmp_path).read_bytes()
    )


def test_a_second_run_leaves_no_stale_file_and_keeps_an_edited_one(tmp_path):
    selparity.fit("y ~ a", FRAME, "full", optimism=2).write_report(tmp_path)
    assert (tmp_path / "resampling.R").exists()
    result = selparity.fit("y ~ a", FRAME, "full")
    result.write_report(tmp_path)
    assert {path.name for path in tmp_path.rglob("[!.]*.*")} == {
        *("report.html", "report.md", "model.json", "fit.R", "coefficients.csv", "coefficients.tex")
    }
    (tmp_path / "fit.R").write_text("# edited")
    with pytest.raises(InputError, match="has been edited"):
        result.write_report(tmp_path)
