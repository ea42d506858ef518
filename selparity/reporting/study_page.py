"""The report of a study."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from selparity.reporting.agreement import build_versions_table
from selparity.reporting.blocks import Block, Code, Finding, Report, Section, Table
from selparity.reporting.claims import build_claims_finding, collect_claims
from selparity.reporting.plots import format_parameter_value
from selparity.reporting.study_checks import build_agreement_sections
from selparity.reporting.study_figures import build_scenario_figure, build_sweep_sections
from selparity.reporting.study_findings import build_findings
from selparity.reporting.study_tables import (
    build_coefficient_tables,
    build_paired_tables,
    build_performance_tables,
    build_scenarios_table,
    group_metrics,
)
from selparity.reporting.study_timing import build_speed_finding, build_timing_section
from selparity.reporting.study_view import StudyView, describe_metrics
from selparity.reporting.text import format_count

if TYPE_CHECKING:
    from selparity.simulation.analysis.results import Results

_MAX_SIDE_BY_SIDE = 6  # fit side by side in a table
_MAX_UNFOLDED_METHODS = 20
_MAX_ROWS = 3000  # in the tables of the other scenarios, which keeps the page small
_MAX_VALUE_LENGTH = 200


def build_study_report(
    results: Results, extra: Sequence[Block] = (), omitted_sections: Sequence[str] = ()
) -> Report:
    view = StudyView(results)
    headline = build_findings(view)
    if not results.complete:
        unfinished = ["This report covers what it had stored. Run it again to finish it."]
        headline.insert(0, Finding("Did the run finish?", "No", unfinished, "bad"))
    if omitted_sections:
        headline.insert(0, Finding("Is this report complete?", "No", omitted_sections, "warn"))
    claims = collect_claims(extra)
    headline += [build_claims_finding(claims)] if claims else build_speed_finding(view)
    blocks: list[Block] = [results.description] if results.description else []
    # Without a ranked metric, the study's own sections answer its question, and come first.
    opening, following = ((), extra) if view.ranked else (extra, ())
    blocks += opening
    if view.metrics or view.coefficient_metrics:
        # A long table would push the study's own sections off the first screens.
        folded = bool(extra) and len(view.method_keys) > _MAX_UNFOLDED_METHODS
        blocks.append(Section("Performance", _build_performance_blocks(view), folded))
    if sweeps := build_sweep_sections(view):
        blocks.append(Section("Sweeps", sweeps))
    blocks += [*following, *build_agreement_sections(view), build_timing_section(view)]
    if view.metrics and len(view.scenarios) > 1:
        blocks.append(Section("Other scenarios", _build_scenario_blocks(view), folded=True))
    blocks.append(Section("Repeat this run", _build_provenance_blocks(view)))
    return Report(results.title or results.name, _format_subtitle(view), blocks, headline)


def _format_subtitle(view: StudyView) -> str:
    results = view.results
    counts = {scenario.reps for scenario in results.scenarios.values()}
    size = f"{'up to ' if len(counts) > 1 else ''}{format_count(max(counts), 'replicate')}"
    if len(view.scenarios) > 1:
        size = format_count(len(view.scenarios), "scenario") + (
            f" of {size}" if max(counts) > 1 else ""
        )
    return f"{format_count(len(results.labels), 'method')} on {size}, with seed {results.seed}"


def _build_performance_blocks(view: StudyView) -> list[Block]:
    """Open with the leading scenario's first metrics, and fold the rest."""
    tables = build_performance_tables(view, view.lead)
    first, *others = group_metrics(view, view.lead) or [[]]
    few = view.scenarios if len(view.scenarios) <= _MAX_SIDE_BY_SIDE else [view.lead]
    blocks: list[Block] = [
        *tables[:1],
        f"{_describe_notation(view)} {describe_metrics(first)}".strip(),
    ]
    if len(few) > 1 and view.metrics and not view.results.sweeps:
        blocks.append(build_scenarios_table(view, (view.ranked or view.metrics)[0]))
    paired = []
    if view.has_replicates(view.lead):
        blocks += build_scenario_figure(view, view.lead, first)
        paired = build_paired_tables(view, view.lead)
    more = [metric for group in others for metric in group]
    folded: dict[str, Sequence[Block]] = {
        "Paired differences": paired,
        "More metrics": [*tables[1:], describe_metrics(more)] if more else [],
        "Each coefficient": [
            table for name in few for table in build_coefficient_tables(view, name)
        ],
    }
    return blocks + [Section(title, part, folded=True) for title, part in folded.items() if part]


def _describe_notation(view: StudyView) -> str:
    if not any(map(view.has_replicates, view.scenarios)):
        return ""
    reading = "± gives a 95% Monte Carlo interval."
    if view.ranked and len(view.method_keys) > 1:
        reading += " Bold marks the best method, and those that a paired comparison puts level."
    if any(view.should_use_median(s, metric) for s in view.scenarios for metric in view.metrics):
        reading += (
            " A heavy-tailed metric has no stable mean, so its median is shown, with an interval."
        )
    return reading


def _build_scenario_blocks(view: StudyView) -> list[Block]:
    others = [scenario for scenario in view.scenarios if scenario != view.lead]
    scenario_limit = 4 * _MAX_ROWS // (len(view.method_keys) * max(4, len(view.metrics)))
    blocks: list[Block] = [
        t for name in others[:scenario_limit] for t in build_performance_tables(view, name)
    ]
    if len(others) > scenario_limit:
        omitted = format_count(len(others) - scenario_limit, "more scenario")
        blocks.append(f"summary.csv has these and {omitted}.")
    return blocks


def _build_provenance_blocks(view: StudyView) -> list[Block]:
    results = view.results
    parameters = results.scenarios[view.lead].parameters
    settings = [
        (key, _truncate_value(format_parameter_value(value))) for key, value in parameters.items()
    ]
    blocks: list[Block] = [
        Code(results.command),
        Table(
            "design",
            f"{view.format_caption_prefix(view.lead)}The design.",
            ["parameter", "value"],
            settings,
        ),
    ]
    if any(each.label != each.method for each in results.methods):
        rows = [(each.label, Code(each.method), each.engine) for each in results.methods]
        blocks.append(Table("methods", "The methods.", ["label", "method", "engine"], rows))
    versions = dict(results.versions)
    for number, earlier in enumerate(results.manifest.earlier_versions, 1):
        versions |= {f"{part}, before upgrade {number}": items for part, items in earlier.items()}
    return [*blocks, build_versions_table(versions)]


def _truncate_value(text: str) -> str:
    return (
        text
        if len(text) <= _MAX_VALUE_LENGTH
        else f"{text[:_MAX_VALUE_LENGTH]} … (see manifest.json)"
    )
