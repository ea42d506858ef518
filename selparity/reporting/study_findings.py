"""The findings on the first screen of a study's report."""

from collections import Counter
from itertools import product

from selparity.core.verdicts import FAILING
from selparity.reporting.agreement import (
    build_agreement_finding,
    describe_outputs,
    format_engine_name,
)
from selparity.reporting.blocks import Finding
from selparity.reporting.study_ranking import build_ranking_finding
from selparity.reporting.study_tables import group_metrics
from selparity.reporting.study_view import StudyView
from selparity.reporting.text import format_count, format_list
from selparity.simulation.storage.rows import get_metric_name

_MAX_METRICS = 4
_MAX_LISTED_SKIPS = 5


def build_findings(view: StudyView) -> list[Finding]:
    findings = [_build_agreement_summary(view)]
    if ranked := [m for m in view.ranked if any(view.rank_methods(s, m) for s in view.scenarios)]:
        opening = [m for group in group_metrics(view, view.lead)[:1] for m in group if m in ranked]
        findings.append(build_ranking_finding(view, (opening or ranked)[:_MAX_METRICS]))
    return findings + _find_missed_targets(view)


def _find_missed_targets(view: StudyView) -> list[Finding]:
    """Name the metrics whose Monte Carlo error is still above `target_mcse`."""
    details = []
    for metric, target in view.results.target_mcse.items():
        columns = [
            c for c in view.metrics + view.coefficient_metrics if get_metric_name(c) == metric
        ]
        cells = product(view.scenarios, view.method_keys, columns)
        errors = [error for cell in cells if (error := view.get_estimate(*cell).mcse) > target]
        if errors:
            details.append(f"{metric}: up to {max(errors):.2g} for target_mcse={target:g}.")
    return [Finding("Was the target error reached?", "No", details, "warn")] if details else []


def _build_agreement_summary(view: StudyView) -> Finding:
    results = view.results
    counts = sum(view.verdicts.values(), Counter[str]())
    compared = results.agreement[results.agreement["compared"] > 0]
    timing = results.timing
    own = [
        pair in view.method_keys for pair in zip(timing["method"], timing["engine"], strict=True)
    ]
    fits = int(timing.loc[own, "reps"].sum())
    against, more = format_engine_name(view.against), []
    if not counts.total():
        more.append(f"No replicate went through {against}; --r-reps sends some.")
    elif counts.total() < fits:
        more.append(f"Of the study's {fits:,} fits, {against} repeated {counts.total():,}.")
    else:
        more.append("Every fit of the study was compared.")
    if counts.total():
        more += _describe_coverage(view)
    unfitted = results.failures
    pairs = zip(unfitted["method"], unfitted["engine"], strict=True)
    if missing := int(unfitted.loc[[pair in view.method_keys for pair in pairs], "count"].sum()):
        more.append(f"The means leave out {format_count(missing, 'fit')} refused or failed.")
    engines = list(compared["engine"].unique()) or ["native"]
    failing_engines = list(compared.loc[compared[list(FAILING)].any(axis=1), "engine"].unique())
    if failing_engines and len(engines) > 1:
        more.insert(0, f"The disagreements come from {format_list(failing_engines)}.")
    return build_agreement_finding(
        engines, view.against, counts, compared["max_difference"].max(), more
    )


def _describe_coverage(view: StudyView) -> list[str]:
    results = view.results
    compared, not_compared = results.outputs
    partial = [name for name in compared if name in not_compared]
    sentences = describe_outputs(
        *([name for name in names if name not in partial] for names in (compared, not_compared))
    )
    if partial:
        sentences.append(f"Compared in some fits only: {', '.join(partial)}.")
    if count := results.unrecorded_verdict_count:
        sentences.append(
            f"An earlier selparity stored {format_count(count, 'verdict')} "
            "without naming the outputs "
            "compared; a run into a new directory names them."
        )
    for reason, group in results.skipped.groupby("reason", sort=False):
        names = dict.fromkeys(f"{row.method} on {row.engine}" for row in group.itertuples())
        sentences.append(f"Skipped, as {reason}: {format_list(list(names), _MAX_LISTED_SKIPS)}.")
    return sentences
