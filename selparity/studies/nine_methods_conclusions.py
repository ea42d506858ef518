"""The conclusions of the nine-method study's source, each as statements that can be counted."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations, product

import numpy as np

from selparity.core.arrays import Flags
from selparity.reporting.blocks import Claim, Claims
from selparity.reporting.text import format_list
from selparity.studies.nine_methods_evidence import (
    RESAMPLES,
    SOURCE_MODELS,
    Evidence,
    MissingResultError,
    Score,
)

Pairs = Sequence[tuple[str, str]]
Relation = Callable[[Score, Score], Flags]
Test = Callable[[Evidence, str], list[Flags]]  # for a metric, whether each case supports it

DIRECTIONS = ("forward", "backward")
CRITERIA = ("p", "aic", "bic", "cv")
LASSO = ["lasso-cp"]
CV = [f"{direction}-cv" for direction in DIRECTIONS]
CLASSICAL = [f"{direction}-{name}" for name in CRITERIA[:3] for direction in DIRECTIONS]
ALL = [*CLASSICAL, *CV, *LASSO]
ACCURACY = ("tp", "ce", "va")
EVERY_METRIC = ("tp", "fp", "ce", "va")


def pair_by_direction(firsts: Sequence[str], seconds: Sequence[str]) -> Pairs:
    return [(f"{d}-{a}", f"{d}-{b}") for d, a, b in product(DIRECTIONS, firsts, seconds)]


def _make_specification_test(relation: Relation, pairs: Iterable[tuple[str, str]]) -> Test:
    """A case is a specification, in which all the pairs must stand in the relation."""
    pairs = list(pairs)

    def evaluate_cases(evidence: Evidence, metric: str) -> list[Flags]:
        cases = []
        for scenario in evidence.specifications:
            score = partial(evidence.score, scenario, metric=metric)
            cases.append(np.all([relation(score(a), score(b)) for a, b in pairs], axis=0))
        return cases

    return evaluate_cases


def _make_method_test(parameter: str, first: float, second: float, relation: Relation) -> Test:
    """A case is a method, whose scores at two values of a parameter must stand in the relation."""
    return lambda evidence, metric: [
        relation(*evidence.get_scores_along(parameter, [first, second], method, metric))
        for method in ALL
    ]


def _make_largest_gain_test(methods: list[str], parameter: str, start: float, end: float) -> Test:
    """A case is one of `methods`, which must gain more than any p, AIC or BIC search."""

    def evaluate_cases(evidence: Evidence, metric: str) -> list[Flags]:
        ends = {m: evidence.get_scores_along(parameter, [start, end], m, metric) for m in ALL}
        gains = {method: last.values - first.values for method, (first, last) in ends.items()}
        rivals = np.max([gains[method] for method in CLASSICAL], axis=0)
        return [gains[method] > rivals for method in methods]

    return evaluate_cases


def _make_metric_statements(
    metrics: Sequence[str], evaluate_cases: Test, prefix: str = ""
) -> dict[str, tuple[Test, str]]:
    return {f"{prefix}{metric.upper()}": (evaluate_cases, metric) for metric in metrics}


def _make_lasso_cv_statements(
    parameter: str, start: float, end: float
) -> dict[str, tuple[Test, str]]:
    lasso = _make_metric_statements(
        ACCURACY, _make_largest_gain_test(LASSO, parameter, start, end), "lasso on "
    )
    return lasso | _make_metric_statements(
        ACCURACY, _make_largest_gain_test(CV, parameter, start, end), "CV on "
    )


def _make_false_selection_statements(relation: Relation) -> dict[str, tuple[Test, str]]:
    return {
        "lasso": (_make_specification_test(relation, product(CV, LASSO)), "fp"),
        "CV": (_make_specification_test(relation, pair_by_direction(CRITERIA[:3], ["cv"])), "fp"),
    }


def _compare_directions(evidence: Evidence, metric: str) -> list[Flags]:
    """A case is a criterion in a specification."""
    pairs = [(f"forward-{name}", f"backward-{name}") for name in CRITERIA]
    tests = (_make_specification_test(Score.is_level_with, [pair]) for pair in pairs)
    return [case for evaluate_cases in tests for case in evaluate_cases(evidence, metric)]


_CLASSICAL_LEVEL = _make_specification_test(Score.is_level_with, combinations(CLASSICAL, 2))

# id: (the conclusion, its statements)
_CONCLUSIONS = {
    "lasso-beats-cv": (
        "The lasso is ahead of both CV searches on TP, CE and VA.",
        _make_metric_statements(
            ACCURACY, _make_specification_test(Score.is_ahead_of, product(LASSO, CV))
        ),
    ),
    "cv-beats-the-rest": (
        "CV is significantly ahead of the p, AIC and BIC searches of its direction on TP, CE "
        "and VA.",
        _make_metric_statements(
            ACCURACY,
            _make_specification_test(
                Score.is_clearly_ahead_of, pair_by_direction(["cv"], CRITERIA[:3])
            ),
        ),
    ),
    "fp-order": (
        "The lasso selects more false predictors than CV, and CV more than the other searches of "
        "its direction.",
        _make_false_selection_statements(Score.is_ahead_of),
    ),
    "fp-gaps": (
        "The lasso's excess of false predictors over CV is significant, and so is CV's over the "
        "other searches of its direction.",
        _make_false_selection_statements(Score.is_clearly_ahead_of),
    ),
    "criteria-comparable": (
        "The p, AIC and BIC searches select alike: no two differ significantly on TP or FP.",
        _make_metric_statements(("tp", "fp"), _CLASSICAL_LEVEL),
    ),
    "aic-finds-more": (
        "AIC finds more true predictors than BIC, in both directions.",
        _make_metric_statements(
            ["tp"], _make_specification_test(Score.is_ahead_of, pair_by_direction(["aic"], ["bic"]))
        ),
    ),
    "aic-admits-more": (
        "AIC selects more false predictors than BIC, in both directions.",
        _make_metric_statements(
            ["fp"], _make_specification_test(Score.is_ahead_of, pair_by_direction(["bic"], ["aic"]))
        ),
    ),
    "criteria-accuracy": (
        "No two of the p, AIC and BIC searches differ significantly on CE or VA.",
        _make_metric_statements(("ce", "va"), _CLASSICAL_LEVEL),
    ),
    "large-p": (
        "TP, CE and VA are significantly worse with ten true predictors than with one.",
        _make_metric_statements(ACCURACY, _make_method_test("p", 1, 10, Score.is_clearly_ahead_of)),
    ),
    "robust-to-p": (
        "From one true predictor to ten, the lasso and CV lose less than any other search.",
        _make_lasso_cv_statements("p", 1, 10),
    ),
    "moderate-rho": (
        "A correlation of 0.5 among the true predictors changes no metric significantly.",
        _make_metric_statements(
            EVERY_METRIC, _make_method_test("rho_x", 0, 0.5, Score.is_level_with)
        ),
    ),
    "high-rho": (
        "A correlation of 0.9 among the true predictors makes TP, CE and VA significantly worse.",
        _make_metric_statements(
            ACCURACY, _make_method_test("rho_x", 0, 0.9, Score.is_clearly_ahead_of)
        ),
    ),
    "low-snr": (
        "As S/N rises from 0.1 to 0.25, the lasso and CV gain more than any other search.",
        _make_lasso_cv_statements("snr", 0.1, 0.25),
    ),
    "tails-harm": (
        "TP, CE and VA are significantly worse at V = 1 than with normal noise.",
        _make_metric_statements(
            ACCURACY, _make_method_test("df", math.inf, 1, Score.is_clearly_ahead_of)
        ),
    ),
    "tails-mislead": (
        "Heavy tails bring false selections: FP is significantly higher at V = 1 than with "
        "normal noise.",
        _make_metric_statements(
            ["fp"], _make_method_test("df", math.inf, 1, Score.is_clearly_ahead_of)
        ),
    ),
    "tails-hit-lasso-cv": (
        "From V = 3 to V = 1, the lasso and CV lose more than any other search.",
        _make_lasso_cv_statements("df", 1, 3),
    ),
    "direction": (
        "A criterion's forward and backward searches do not differ significantly.",
        _make_metric_statements(EVERY_METRIC, _compare_directions),
    ),
    "lasso-best": (
        "The lasso is the best of the nine methods.",
        _make_metric_statements(
            EVERY_METRIC, _make_specification_test(Score.is_ahead_of, product(LASSO, ALL[:-1]))
        ),
    ),
}

_WHY_NOT = {
    "cv-beats-the-rest": "CV and AIC estimate the same prediction error, and so choose much alike.",
    "criteria-comparable": "AIC acts as a test at a level of about 0.16, and BIC, on 100 rows, of "
    "about 0.03.",
    "tails-mislead": "An outlier inflates the residual variance as much as it helps a false "
    "predictor's fit.",
}


def evaluate_conclusions(evidence: Evidence) -> Claims:
    rule = (
        "The source gives conclusions but no numbers, so each is restated here as statements "
        "that can be counted, mostly one for each metric. A statement's cases are the "
        f"{len(evidence.specifications)} specifications that change at most one parameter of the "
        "base (for each criterion, where directions are compared), or the methods, where it "
        "concerns a change of parameter. It is true if more than half of its cases bear it out. "
        "A conclusion holds if all its statements are true, holds in part if some are, and fails "
        "if none is. "
        "“Significantly”, which also stands for the source's “substantially”, is the source's "
        "rule at the source's precision: the 95% intervals that "
        f"{SOURCE_MODELS} models would give do not overlap. “Computed” is the percentage of all "
        f"cases that bear the conclusion out, with its error from {RESAMPLES} resamples of the "
        "models. S/N is snr, and V is df."
    )
    return Claims(rule, [_build_claim(evidence, name) for name in _CONCLUSIONS])


def _build_claim(evidence: Evidence, name: str) -> Claim:
    text, statements = _CONCLUSIONS[name]
    try:
        cases = {
            key: np.array(evaluate_cases(evidence, m))
            for key, (evaluate_cases, m) in statements.items()
        }
    except MissingResultError:
        return Claim(name, text, None, None, None, "not computed", "This run lacks its cases.")
    counts = {key: (int(supported[:, 0].sum()), len(supported)) for key, supported in cases.items()}
    true = [key for key, (count, total) in counts.items() if 2 * count > total]
    false = [key for key in counts if key not in true]
    verdict = "fails" if not true else "partly" if false else "holds"
    percent = 100 * np.concatenate(list(cases.values())).mean(axis=0)
    note = [
        f"{opening} {format_list([_format_case_counts(key, *counts[key]) for key in keys])}."
        for opening, keys in (("True of", true), ("Not true of", false))
        if keys
    ]
    note += [_WHY_NOT[name]] if false and name in _WHY_NOT else []
    error = float(percent[1:].std(ddof=1))
    return Claim(name, text, None, float(percent[0]), error, verdict, " ".join(note))


def _format_case_counts(statement: str, count: int, total: int) -> str:
    return f"{statement} ({count} of {total})" if total > 1 else statement
