"""Tables of how each method performed."""

from collections import Counter, defaultdict
from dataclasses import replace

from selparity.reporting.agreement import format_engine_name, make_agreement_mark
from selparity.reporting.blocks import Cell, Mark, Table
from selparity.reporting.estimate import Estimate
from selparity.reporting.study_view import MethodKey, StudyView, get_metric_label
from selparity.reporting.text import format_count, split_evenly

_MAX_COLUMNS = 5  # of estimates, side by side
_MAX_COEFFICIENTS = 60


def group_metrics(view: StudyView, scenario: str) -> list[list[str]]:
    """Return a scenario's metrics, a few to a table."""
    return split_evenly(
        [m for m in view.metrics if view.list_scored_methods(scenario, m)], _MAX_COLUMNS
    )


def build_performance_tables(view: StudyView, scenario: str) -> list[Table]:
    return [
        _build_performance_table(view, scenario, group) for group in group_metrics(view, scenario)
    ]


def build_scenarios_table(view: StudyView, metric: str) -> Table:
    """Return one metric in every scenario."""
    rows: list[list[Cell]] = []
    for method_key in view.method_keys:
        if any(view.row(scenario, method_key, metric) for scenario in view.scenarios):
            cells = [_mark_best(view, scenario, method_key, metric) for scenario in view.scenarios]
            counts = sum((view.verdicts[s, method_key] for s in view.scenarios), Counter[str]())
            rows.append([view.format_name(method_key), *cells, make_agreement_mark(counts)])
    header = ["method", *view.scenarios, _format_agreement_title(view)]
    medians = [scenario for scenario in view.scenarios if view.should_use_median(scenario, metric)]
    caption = f"{get_metric_label(metric, median=medians == view.scenarios)} in each scenario."
    return Table(f"{metric}-by-scenario", caption + _describe_counts(rows), header, rows)


def build_paired_tables(view: StudyView, scenario: str) -> list[Table]:
    """Return how far each method is from the best one."""
    leaders = {m: ranking.best for m in view.ranked if (ranking := view.rank_methods(scenario, m))}
    tables = []
    for metrics in split_evenly(list(leaders), _MAX_COLUMNS):
        rows = [
            [
                view.format_name(method_key),
                *(_format_difference(view, scenario, method_key, leaders[m], m) for m in metrics),
            ]
            for method_key in view.method_keys
        ]
        caption = view.format_caption_prefix(scenario) + (
            "Each method minus the best, on the same replicates, with a 95% interval. Pairing "
            "removes the noise that methods share, so it can separate two whose own intervals "
            "overlap. The intervals do not allow for the number of comparisons."
        )
        tables.append(
            Table(f"paired-{scenario}", caption, _format_header(view, scenario, metrics), rows)
        )
    return tables


def build_coefficient_tables(view: StudyView, scenario: str) -> list[Table]:
    """Return the metrics that have a value for each coefficient."""
    columns = defaultdict(list)
    for column in view.coefficient_metrics:
        if view.list_scored_methods(scenario, column):
            columns[column.partition("[")[0]].append(column)
    tables = []
    for metric, named in columns.items():
        shown = named[:_MAX_COEFFICIENTS]
        label = get_metric_label(metric, median=view.should_use_median(scenario, named[0]))
        cut = "" if shown == named else f" The first {len(shown)}; summary.csv has all."
        caption = f"{view.format_caption_prefix(scenario)}{label}, by coefficient.{cut}"
        method_keys = [e for e in view.method_keys if any(view.row(scenario, e, c) for c in shown)]
        for group in split_evenly(method_keys, _MAX_COLUMNS):
            rows: list[list[Cell]] = [
                [
                    column[len(metric) + 1 : -1],
                    *(view.get_estimate(scenario, e, column) for e in group),
                ]
                for column in shown
            ]
            header = ["coefficient", *map(view.format_name, group)]
            tables.append(
                Table(f"{metric}-{scenario}", caption + _describe_counts(rows), header, rows)
            )
    return tables


def _build_performance_table(view: StudyView, scenario: str, metrics: list[str]) -> Table:
    counts = {
        method_key: view.get_replicate_count(scenario, method_key)
        for method_key in _add_reference_rows(view, scenario)
        if any(view.row(scenario, method_key, metric) for metric in metrics)
    }
    uneven = len(set(counts.values())) > 1
    rows: list[list[Cell]] = [
        [
            view.format_name(method_key),
            *(_mark_best(view, scenario, method_key, metric) for metric in metrics),
            *([int(count)] if uneven else []),
            make_agreement_mark(view.verdicts[scenario, method_key])
            if method_key in view.method_keys
            else Mark("reference"),
        ]
        for method_key, count in counts.items()
    ]
    size = "each method's replicates" if uneven else format_count(max(counts.values()), "replicate")
    header = [
        *_format_header(view, scenario, metrics),
        *(["replicates"] if uneven else []),
        _format_agreement_title(view),
    ]
    medians = [view.should_use_median(scenario, metric) for metric in metrics]
    statistic = "Medians" if all(medians) else "Means and medians" if any(medians) else "Means"
    caption = f"{statistic} over {size}." if view.has_replicates(scenario) else "One data set."
    caption += _describe_counts(rows)
    return Table(
        f"performance-{scenario}", view.format_caption_prefix(scenario) + caption, header, rows
    )


def _describe_counts(rows: list[list[Cell]]) -> str:
    has_count = any(isinstance(cell, Estimate) and cell.count for row in rows for cell in row)
    return " [N]: only N replicates have a value." if has_count else ""


def _format_agreement_title(view: StudyView) -> str:
    return f"agrees with {format_engine_name(view.against)}"


def _add_reference_rows(view: StudyView, scenario: str) -> list[MethodKey]:
    """Put the reference's row after each method that differs, to show the effect."""
    method_keys = []
    for label, engine in view.method_keys:
        method_keys.append((label, engine))
        if view.verdicts[scenario, (label, engine)]["differ"]:
            method_keys.append((label, view.reference[label, engine]))
    return list(dict.fromkeys(reversed(method_keys)))[::-1]


def _format_header(view: StudyView, scenario: str, metrics: list[str]) -> list[str]:
    return [
        "method",
        *(get_metric_label(m, median=view.should_use_median(scenario, m)) for m in metrics),
    ]


def _mark_best(view: StudyView, scenario: str, method_key: MethodKey, metric: str) -> Estimate:
    ranking = view.rank_methods(scenario, metric)
    best = ranking is not None and method_key in (ranking.best, *ranking.level)
    return replace(view.get_estimate(scenario, method_key, metric), best=best)


def _format_difference(
    view: StudyView, scenario: str, method_key: MethodKey, best: MethodKey, metric: str
) -> Cell:
    return (
        "best"
        if method_key == best
        else view.estimate_difference(scenario, method_key, best, metric)
    )
