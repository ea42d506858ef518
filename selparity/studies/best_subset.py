"""The numbers and conclusions of Hastie, Tibshirani and Tibshirani's low-dimensional comparison."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from selparity.reporting.blocks import Block, Claim, Claims, Figure, Panel, Section
from selparity.reporting.estimate import Estimate
from selparity.reporting.plots import lines
from selparity.reporting.style import method_styles
from selparity.simulation.analysis.results import Results
from selparity.studies.published import ClaimChecker, read_printed

_METHODS = _LASSO, _FORWARD, _SUBSET, _RELAXED = (
    "lasso",
    "forward stepwise",
    "best subset",
    "relaxed lasso",
)
_ERROR = "relative_test_error"
_PATTERNS = {
    (1, 0, 1, 0, 0, 1, 0, 1, 0, 1): 1,
    (1, 1, 1, 1, 1, 0, 0, 0, 0, 0): 2,
    (10, 7.625, 5.25, 2.875, 0.5, 0, 0, 0, 0, 0): 3,
}
_PRINTED_SETTING, _PRINTED_REPS = (2, 0.35), 10
_SNR_RANKS = {f"{0.05 * 120 ** (rank / 9):.3g}": rank + 1 for rank in range(10)}
_MARGIN = 0.01  # of relative test error
_RULE = (
    "A case is one pattern, correlation and SNR that the conclusion covers. One method is "
    "better than another if the 95% interval of their paired difference in relative test error "
    f"excludes 0, and about as good if it is at most {_MARGIN} worse. A conclusion holds if at "
    "least 90% of its cases support it, and in part if at least half do. The computed value is "
    "that percentage."
)

Settings = Mapping[tuple[int, float], Mapping[float, str]]  # (pattern, rho): {snr: scenario}


def blocks(results: Results) -> list[Block]:
    settings: dict[tuple[int, float], dict[float, str]] = defaultdict(dict)
    for scenario, record in results.scenarios.items():
        parameters = record.parameters
        if pattern := _PATTERNS.get(tuple(parameters["beta"])):
            settings[pattern, parameters["rho"]][parameters["snr"]] = scenario
    if not settings or not set(_METHODS) <= set(results.labels):
        return ["This run lacks the source's methods or patterns, so its claims are not checked."]
    ordered = {key: dict(sorted(settings[key].items())) for key in sorted(settings)}
    figures = [
        _build_figure(results, ordered, _ERROR, "relative test error"),
        _build_figure(results, ordered, "size", "nonzero slopes"),
    ]
    printed = (
        "The source's means are of 10 replicates, which all ten SNRs share, so their errors are "
        "correlated across SNRs."
    )
    return [
        Section("The source's conclusions", [_check_conclusions(results, ordered), *figures]),
        Section("The source's numbers", [printed, _check_numbers(results, ordered)]),
    ]


def _estimate_mean(results: Results, scenario: str, method: str, metric: str) -> Estimate:
    return Estimate.of_mean(results.values(scenario, method, metric))


def _build_figure(results: Results, settings: Settings, metric: str, label: str) -> Figure:
    panels = []
    for (pattern, rho), scenarios in settings.items():
        series = {
            method: [_estimate_mean(results, each, method, metric) for each in scenarios.values()]
            for method in _METHODS
        }
        snrs = [float(f"{snr:.2g}") for snr in scenarios]
        draw = lines(snrs, series, method_styles(results.labels), log=True)
        panels.append(Panel(f"Pattern {pattern}, rho {rho:g}", draw, "SNR", label))
    return Figure(f"by-snr-{metric}", f"Mean {label}, with 95% intervals.", panels, columns=3)


def _check_numbers(results: Results, settings: Settings) -> Claims:
    checker = ClaimChecker(read_printed("best-subset"))
    for snr, scenario in settings.get(_PRINTED_SETTING, {}).items():
        effort = results.scenarios[scenario].reps / _PRINTED_REPS
        for method in _METHODS:
            for key, metric in (("error", _ERROR), ("size", "size")):
                checker.check_result(
                    f"{key}.{method.replace(' ', '-')}.snr{_SNR_RANKS.get(f'{snr:.3g}')}",
                    f"Mean {metric.replace('_', ' ')} of {method} at SNR {snr:.2g}.",
                    _estimate_mean(results, scenario, method, metric),
                    effort=effort,
                )
    return checker.build_claims()


def _check_conclusions(results: Results, settings: Settings) -> Claims:
    def estimate_excess(first: str, second: str, scenario: str) -> Estimate:
        values = [results.values(scenario, method, _ERROR) for method in (first, second)]
        return Estimate.of_mean(values[0] - values[1])

    def is_better(first: str, second: str, scenario: str) -> bool:
        return estimate_excess(first, second, scenario).high < 0

    def has_close_searches(scenario: str) -> bool:
        return abs(estimate_excess(_FORWARD, _SUBSET, scenario).value) <= _MARGIN

    def is_relaxed_close(scenario: str) -> bool:
        others = _LASSO, _FORWARD, _SUBSET
        return all(estimate_excess(_RELAXED, each, scenario).value <= _MARGIN for each in others)

    check = partial(_check_conclusion, settings)
    return Claims(
        _RULE,
        [
            check(
                "low-snr",
                "The lasso is better than best subset at low SNR (up to 0.15).",
                (0, 0.15),
                partial(is_better, _LASSO, _SUBSET),
            ),
            check(
                "high-snr",
                "Best subset is better than the lasso at high SNR (from 2).",
                (2, math.inf),
                partial(is_better, _SUBSET, _LASSO),
            ),
            check(
                "forward",
                "Forward stepwise and best subset do about equally well.",
                (0, math.inf),
                has_close_searches,
            ),
            check(
                "relaxed",
                "The relaxed lasso is about as good as the best other method at every SNR.",
                (0, math.inf),
                is_relaxed_close,
            ),
        ],
    )


def _check_conclusion(
    settings: Settings,
    id_: str,
    text: str,
    snr_range: Sequence[float],
    holds: Callable[[str], bool],
) -> Claim:
    low, high = snr_range
    outcomes = {
        key: [holds(scenario) for snr, scenario in scenarios.items() if low <= snr <= high]
        for key, scenarios in settings.items()
    }
    cases = [outcome for each in outcomes.values() for outcome in each]
    if not cases:
        return Claim(id_, text, None, None, None, "not computed", "This run has no such SNR.")
    percent = 100 * sum(cases) / len(cases)
    verdict = "holds" if percent >= 90 else "partly" if percent >= 50 else "fails"
    exceptions = [
        f"pattern {pattern} with rho {rho:g} ({each.count(False)})"
        for (pattern, rho), each in outcomes.items()
        if not all(each)
    ]
    note = f"{sum(cases)} of {len(cases)} cases support it."
    note += f" Exceptions: {', '.join(exceptions)}." if exceptions else ""
    return Claim(id_, text, None, percent, None, verdict, note)
