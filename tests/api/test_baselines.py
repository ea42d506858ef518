import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.api.testing import BaselineAssertion
from selparity.core.errors import SelparityError
from selparity.testing import assert_matches_r

STORED = Path(__file__).parents[1] / "fixtures" / "baseline-v1.json"

rng = np.random.default_rng(3)
X = rng.normal(size=(30, 3)) * [1, 5, 0.2]
y = X @ [1, 0, 2] + rng.normal(size=30)


def fit_least_squares(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]


def fit_without_intercept(X, y):
    return 0.0, np.linalg.lstsq(X, y)[0]


def edit_baseline(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture
def table(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b c", "d"]).assign(y=y, w=np.arange(30) % 3 + 1)
    frame.assign(g=list("xyz") * 10, flag=y > 0).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_a_baseline_needs_only_itself_and_shows_what_moved(cli, table, tmp_path):
    file = tmp_path / "baseline.json"
    methods = ["--method", "both-aic:shrink=joint", "--method", "lasso-cv:folds=3"]
    model = ["--formula", "y ~ a * g + `b c` + poly(d, 2) + flag", "--weights", "w", "--force", "a"]
    assert cli("record", file, table, *model, *methods, "--seed", 7)[0] == 0
    table.unlink()
    code, output, _ = cli("diff", file)
    assert (code, "2 fits compared with seed 7: 2 agree" in output) == (0, True)

    def perturb_case(content):
        content["cases"][0]["coefficients"]["a"] += 1e-5

    edit_baseline(file, perturb_case)
    code, output, _ = cli("diff", file)
    assert (code, "the slope of a" in output) == (1, True)


def test_every_problem_of_the_battery_comes_back_as_it_was(tmp_path):
    recorded = selparity.record(tmp_path / "all.json", method=["full", "backward-aic"])
    result = selparity.diff(recorded.path)
    assert {each.verdict for each in result.comparisons} == {"agree", "refused"}
    assert len(result.comparisons) == len(recorded.baseline.cases)
    assert np.nanmax([each.max_difference for each in result.comparisons]) == 0


def test_a_stored_baseline_of_format_1_still_opens_and_agrees():
    result = selparity.diff(STORED)
    assert result.counts["agree"] == len(json.loads(STORED.read_text())["cases"])


def test_only_update_overwrites_and_only_a_baseline(cli, table, tmp_path):
    file, data = tmp_path / "baseline.json", table.read_bytes()
    selparity.record(file, X, y, "forward-p", seed=5)
    before = file.read_bytes()
    assert cli("record", file, "--method", "full")[::2] == (
        2,
        f"error: {file} exists; use --update (update=True) to replace that baseline\n",
    )
    assert cli("record", table, "--update")[0] == 2
    assert cli("record", file, "--update")[0] == 0
    assert (file.read_bytes(), table.read_bytes()) == (before, data)


def test_a_failed_fit_is_never_stored(tmp_path):
    for engine in (lambda X, y: 1 / 0, lambda X, y: np.full(4, np.nan)):
        with pytest.raises(SelparityError, match="nothing recorded"):
            selparity.record(tmp_path / "baseline.json", X, y, "full", engine=engine)
    assert not list(tmp_path.iterdir())


def test_a_tie_has_moved_only_against_the_engines_own_results(tmp_path):
    file = tmp_path / "baseline.json"
    selparity.record(file, np.column_stack([X[:, 0], X[:, 0]]), y, "forward-aic")
    file.write_text(file.read_text().replace('"x1"', '"x3"').replace('"x2"', '"x1"'))
    file.write_text(file.read_text().replace('"x3"', '"x2"'))

    def move_x1_first(content):
        columns = content["problems"][0]["columns"]
        content["problems"][0]["columns"] = dict(sorted(columns.items()))

    edit_baseline(file, move_x1_first)
    assert [each.verdict for each in selparity.diff(file).comparisons] == ["differ"]
    edit_baseline(file, lambda content: content.update(engine="r"))
    assert [each.verdict for each in selparity.diff(file).comparisons] == ["tie"]


def test_a_case_that_can_no_longer_be_run_counts(tmp_path):
    file = tmp_path / "baseline.json"
    selparity.record(file, X, y, ["full", "forward-p"])
    edit_baseline(file, lambda content: content["cases"][1].update(method="sideways-p"))
    (missing,) = selparity.diff(file).failures
    assert missing.cause.startswith("missing: unknown method 'sideways-p'")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(format_version=2), "has format version 2"),
        (lambda content: content.update(cases=[]), "no fit could be compared"),
        (lambda content: content.update(problems=[]), "lacks the problem"),
        (lambda content: content.pop("seed"), "damaged at seed"),
        (lambda content: content["problems"][0]["columns"]["x1"].pop(), "differ in length"),
    ],
)
def test_a_damaged_baseline_is_named(cli, tmp_path, change, message):
    selparity.record(tmp_path / "baseline.json", X, y, "full")
    edit_baseline(tmp_path / "baseline.json", change)
    code, _, error = cli("diff", tmp_path / "baseline.json")
    assert (code, message in error) == (2, True)


def test_assert_matches_r_fails_with_the_diagnosis():
    assert assert_matches_r(fit_least_squares, "full", X, y).counts["agree"] == 1
    with pytest.raises(AssertionError, match="no-intercept"):
        assert_matches_r(fit_without_intercept, "full", X, y)


def test_the_fixture_records_from_r_and_then_runs_without_it(tmp_path, monkeypatch):
    file = tmp_path / "baselines" / "test.json"

    def compare(*arguments):
        return BaselineAssertion(file, False, "--flag")(*arguments)

    with pytest.raises(AssertionError, match="missing: run pytest --flag"):
        compare(fit_least_squares, "full", X, y)
    BaselineAssertion(file, True, "--flag")(fit_least_squares, "full", X, y)
    assert json.loads(file.read_text())["engine"] == "r"

    monkeypatch.setattr(
        "selparity.adapters.r.worker.RWorker.call", lambda *_: pytest.fail("R was asked for")
    )
    assert compare(fit_least_squares, "full", X, y * (1 + 1e-15)).passed
    with pytest.raises(AssertionError, match="no-intercept"):
        compare(fit_without_intercept, "full", X, y)
    with pytest.raises(AssertionError, match="other data"):
        compare(fit_least_squares, "full", X, y + 1)
    with pytest.raises(AssertionError, match="other methods"):
        compare(fit_least_squares, "backward-aic", X, y)
