"""The nine-method study's own part of its report."""

from itertools import product

from selparity.reporting.blocks import Block, Cell, Section, Table
from selparity.reporting.study_view import MethodKey, get_metric_label, get_metric_title
from selparity.simulation.analysis.results import Results
from selparity.studies.nine_methods_conclusions import (
    CRITERIA,
    CV,
    LASSO,
    evaluate_conclusions,
    pair_by_direction,
)
from selparity.studies.nine_methods_evidence import SIGNS, Evidence

_CONTRASTS = [
    *product(LASSO, CV),
    *pair_by_direction(["cv"], ["aic"]),
    *pair_by_direction(["aic"], ["p", "bic"]),
    *pair_by_direction(["p"], ["bic"]),
    *((f"forward-{criterion}", f"backward-{criterion}") for criterion in CRITERIA),
]


def blocks(results: Results) -> list[Block]:
    evidence = Evidence(results)
    return [
        Section("Method against method", _build_contrast_blocks(evidence)),
        Section("The source's conclusions", [evaluate_conclusions(evidence)]),
    ]


def _build_contrast_blocks(evidence: Evidence) -> list[Block]:
    view, method_keys = evidence.view, evidence.method_keys
    metrics = [metric for metric in view.metrics if metric in SIGNS]
    differences: list[list[Cell]] = []
    tallies: list[list[Cell]] = []
    for first, second in _CONTRASTS:
        if first in method_keys and second in method_keys:
            pair = method_keys[first], method_keys[second]
            paired_differences = (
                view.estimate_difference(view.lead, *pair, metric) for metric in metrics
            )
            differences.append([first, second, *paired_differences])
            tallies.append(
                [first, second, *(_format_difference_counts(evidence, *pair, m) for m in metrics)]
            )
    labels = [get_metric_label(m, median=view.should_use_median(view.lead, m)) for m in metrics]
    in_base = "The first method minus the second in the base specification, model by model."
    in_all = (
        f"In how many of the {len(evidence.specifications)} specifications the first method is "
        "better, and in how many worse, by the 95% interval of the paired difference. In brackets "
        "are the same counts by the source's rule, that the methods' own intervals do not "
        "overlap. Both use all of this run's models."
    )
    return [
        Table("contrasts-in-base", in_base, ["first", "second", *labels], differences),
        Table("contrasts", in_all, ["first", "second", *map(get_metric_title, metrics)], tallies),
    ]


def _format_difference_counts(
    evidence: Evidence, first: MethodKey, second: MethodKey, metric: str
) -> str:
    paired, apart = [0, 0], [0, 0]  # the first is higher, and lower
    for scenario in evidence.specifications:
        paired_difference = evidence.view.estimate_difference(scenario, first, second, metric)
        one, other = (
            evidence.view.get_estimate(scenario, each, metric) for each in (first, second)
        )
        paired[0] += paired_difference.low > 0
        paired[1] += paired_difference.high < 0
        apart[0] += one.low > other.high
        apart[1] += one.high < other.low
    return "{}:{} ({}:{})".format(*paired[:: SIGNS[metric]], *apart[:: SIGNS[metric]])
