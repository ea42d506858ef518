"""Does backward elimination with parameterwise shrinkage match the lasso outside linear models?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from selparity.reporting.blocks import Block, Claim, Claims, Figure, Panel, Section, Table
from selparity.reporting.estimate import Estimate
from selparity.reporting.plots import lines
from selparity.reporting.style import method_styles
from selparity.simulation.analysis.results import Results

_SHRUNKEN, _UNSHRUNKEN, _LASSO = "BE(0.1573), parameterwise", "BE(0.1573)", "lasso, min"
_OUTCOMES = {"binomial": "Logistic", "cox": "Cox"}
_MARGIN = 0.01  # on concordance, and on deviance per row
_RULE = (
    "Each statement is judged on paired differences, over the replicates that both methods "
    "fitted. It holds if the whole 95% interval satisfies it, fails if none of it does, and "
    f"otherwise holds partly. To match the lasso is to be no more than {_MARGIN} worse, a margin "
    "that this study sets. "
    "The statements are the paper's findings for linear models, carried over: it has no results "
    "for these families."
)

Statistic = Callable[[str, str], Estimate]  # of a scenario and a method


def blocks(results: Results) -> list[Block]:
    claims = [claim for id in results.scenarios for claim in _build_claims(results, id)]
    parts: list[Block] = [
        _summarise_result(results),
        _build_table(results),
        _build_figure(results),
        Claims(_RULE, claims),
    ]
    return [Section("Parameterwise shrinkage against the lasso", parts)]


def _estimate_difference(
    results: Results, metric: str, other: str, id: str, label: str
) -> Estimate:
    return Estimate.of_mean(results.values(id, label, metric) - results.values(id, other, metric))


def _compare_with_lasso(results: Results, metric: str, id: str) -> Estimate:
    return _estimate_difference(results, metric, _LASSO, id, _SHRUNKEN)


def _summarise_result(results: Results) -> str:
    def list_cases(metric: str, limit: float, verdict: str) -> str:
        ids = [
            id
            for id in results.scenarios
            if _choose_verdict(_compare_with_lasso(results, metric, id), limit) == verdict
        ]
        return "every scenario" if len(ids) == len(results.scenarios) else ", ".join(ids) or "none"

    return (
        f"{_SHRUNKEN} keeps fewer predictors than the lasso in "
        f"{list_cases('size', 0, 'holds')}. Its "
        f"deviance per new row is within {_MARGIN} of the lasso's, or below it, in "
        f"{list_cases('deviance', _MARGIN, 'holds')}; it is worse than that in "
        f"{list_cases('deviance', _MARGIN, 'fails')}. "
        "The lasso's penalty is cv.glmnet's lambda.min, "
        "and the shrinkage factors come from leave-one-out refits."
    )


def _build_table(results: Results) -> Table:
    def pairs(id: str) -> int:
        sizes = [results.values(id, label, "size") for label in (_SHRUNKEN, _LASSO)]
        return int(np.isfinite(sizes).all(axis=0).sum())

    metrics = ("size", "deviance", "concordance", "ce")
    return Table(
        "against-lasso",
        f"{_SHRUNKEN} minus the lasso, with 95% intervals. Lower is better, but for concordance.",
        ["Scenario", "Replicates", "Predictors kept", "Deviance", "Concordance", "CE"],
        [
            [id, pairs(id), *(_compare_with_lasso(results, metric, id) for metric in metrics)]
            for id in results.scenarios
        ],
    )


def _build_figure(results: Results) -> Figure:
    def size(id: str, label: str) -> Estimate:
        return Estimate.of_mean(results.values(id, label, "size"))

    def slope(id: str, label: str) -> Estimate:
        return Estimate.of_median(results.values(id, label, "calibration_slope"))

    panels = partial(_build_panels, results)
    excess = partial(_estimate_difference, results, "deviance", _LASSO)
    return Figure(
        "against-lasso",
        "Deviance per new row above the lasso's, the predictors kept, and the median "
        "calibration slope (1 is ideal; below it, predictions are too extreme). "
        "Shrinkage does not change which predictors BE keeps, so those lines coincide.",
        [
            *panels(excess, "Deviance above the lasso's"),
            *panels(size, "Predictors kept"),
            *panels(slope, "Calibration slope"),
        ],
    )


def _build_panels(results: Results, statistic: Statistic, axis: str) -> list[Panel]:
    panels = []
    for family, title in _OUTCOMES.items():
        own = [scenario for scenario in results.scenarios.values() if scenario.family == family]
        series = {label: [statistic(s.id, label) for s in own] for label in results.labels}
        rows = [scenario.parameters["n"] for scenario in own]
        draw = lines(rows, series, method_styles(results.labels), log=True)
        panels.append(Panel(title, draw, "Rows", axis))
    return panels


def _build_claims(results: Results, id: str) -> list[Claim]:
    against = partial(_compare_with_lasso, results, id=id)
    gain = _estimate_difference(results, "deviance", _UNSHRUNKEN, id, _SHRUNKEN)
    shortfall = _estimate_difference(results, "concordance", _SHRUNKEN, id, _LASSO)
    statements = {
        "sparser": ("is sparser than the lasso (extra predictors)", against("size"), 0.0),
        "deviance": ("matches the lasso's deviance (excess)", against("deviance"), _MARGIN),
        "concordance": ("matches the lasso's concordance (shortfall)", shortfall, _MARGIN),
        "shrinkage": ("has a lower deviance than without shrinkage (excess)", gain, 0.0),
    }
    return [
        Claim(
            f"{id}-{key}", f"{_SHRUNKEN} {text}", None, e.value, e.mcse, _choose_verdict(e, limit)
        )
        for key, (text, e, limit) in statements.items()
    ]


def _choose_verdict(loss: Estimate, limit: float) -> str:
    if not np.isfinite(loss.high):
        return "not computed"
    return "holds" if loss.high < limit else "fails" if loss.low > limit else "partly"
