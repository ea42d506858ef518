"""What a study's report says of agreement between engines, and of failed fits."""

import shlex
from collections import Counter
from typing import Any

from selparity.core.causes import get_leading_code
from selparity.core.verdicts import FAILING, VERDICTS
from selparity.reporting.agreement import (
    build_verdict_legend,
    format_engine_name,
    list_observed_verdicts,
    make_agreement_mark,
    make_cause_cell,
    make_verdict_mark,
)
from selparity.reporting.blocks import Block, Cell, Code, Section, Table
from selparity.reporting.study_view import StudyView

_MAX_ROWS = 40


def build_agreement_sections(view: StudyView) -> list[Block]:
    sections: list[Block] = []
    if view.results.agreement["compared"].sum():
        title = f"Agreement with {format_engine_name(view.against)}"
        sections.append(
            Section(
                title,
                [
                    _build_agreement_table(view),
                    *_build_coverage_sections(view),
                    build_verdict_legend(),
                ],
            )
        )
    if len(view.results.disagreements):
        sections.append(Section("Disagreements", _build_disagreement_blocks(view)))
    return [*sections, Section("Refusals, failures and warnings", _build_failure_blocks(view))]


def _build_agreement_table(view: StudyView) -> Table:
    groups = view.results.agreement.groupby(["method", "engine"], observed=True)
    totals = groups[list(VERDICTS)].sum()
    largest = groups["max_difference"].max()
    others = list_observed_verdicts(totals.sum().to_dict())[1:]
    rows: list[list[Cell]] = []
    for method_key in view.method_keys:
        counts = Counter(totals.loc[method_key].to_dict() if method_key in totals.index else {})
        row: list[Cell] = [view.format_name(method_key), make_agreement_mark(counts)]
        rows.append([*row, *(counts[name] for name in others), largest.get(method_key)])
    caption = "Verdicts on the fits that were repeated, with the same data and folds."
    return Table("agreement", caption, ["method", "agree", *others, "largest difference"], rows)


def _build_coverage_sections(view: StudyView) -> list[Block]:
    """Return each method's compared outputs, and the methods that were skipped."""
    outputs = view.results.outputs_by_method.drop(columns="scenario").drop_duplicates()
    rows = [
        (view.format_name((label, engine)), compared or "not recorded", not_compared or None)
        for label, engine, compared, not_compared in outputs.itertuples(index=False)
    ]
    header = ["method", "compared", "not compared"]
    tables = [Table("outputs", "The outputs that the verdicts cover.", header, rows)]
    if len(skipped := view.results.skipped):
        counts = skipped.groupby(["method", "engine", "reason"], sort=False).size().reset_index()
        header = ["method", "engine", "reason", "scenarios"]
        tables.append(
            Table("skipped", "Methods without a verdict.", header, counts.to_numpy().tolist())
        )
    return [Section("What was compared", tables, folded=True)]


def _build_disagreement_blocks(view: StudyView) -> list[Block]:
    results = view.results
    keys = ["method", "engine", "verdict", "code"]
    counts = results.causes.groupby(keys, observed=True)["count"].sum().to_dict()
    examples: dict[tuple[str, ...], Any] = {}
    for row in results.disagreements.itertuples():
        examples.setdefault((row.method, row.engine, row.verdict, get_leading_code(row.cause)), row)
    worst_first = sorted(counts, key=lambda key: (key[2] not in FAILING, -counts[key]))
    rows: list[list[Cell]] = []
    for key in worst_first[:_MAX_ROWS]:
        example = examples.get(key)
        rows.append(
            [
                view.format_name(key[:2]),
                make_verdict_mark(key[2]),
                counts[key],
                make_cause_cell(example.cause) if example else key[3],
                _format_replay_command(example) if example else None,
            ]
        )
    caption = (
        "Each cause, with its first example. Run in this report's directory, the command writes a "
        f"plain R script that draws and fits that replicate.{_describe_truncation(len(counts))}"
    )
    return [Table("disagreements", caption, ["method", "verdict", "fits", "cause", "replay"], rows)]


def _format_replay_command(row: Any) -> Code:
    options = ["--scenario", row.scenario, "--rep", str(row.rep), "--method", row.method]
    return Code(shlex.join(["selparity", "replay", ".", *options, "--out", "replay.R"]))


def _build_failure_blocks(view: StudyView) -> list[Block]:
    failures, warnings = view.results.failures, view.results.warnings
    blocks: list[Block] = []
    if len(failures):
        caption = "Fits that were refused or failed. They are not redrawn, nor part of any mean."
        blocks.append(_build_message_table("failures", caption, failures))
    else:
        blocks.append("No fit was refused, and none failed.")
    if len(warnings):
        blocks.append(
            _build_message_table("warnings", "Warnings, with the fits that raised each.", warnings)
        )
    else:
        blocks.append("No engine gave a warning.")
    return blocks


def _build_message_table(name: str, caption: str, frame: Any) -> Table:
    """Count each message over all scenarios, and say where it first arose."""
    groups = frame.groupby(["method", "engine", "message"], observed=True, sort=False)
    merged = groups.agg(fits=("count", "sum"), scenario=("scenario", "first"), rep=("rep", "first"))
    merged = merged.reset_index().sort_values("fits", ascending=False, kind="stable")
    rows = [
        (row.method, row.engine, row.fits, make_cause_cell(row.message), row.scenario, row.rep)
        for row in merged.head(_MAX_ROWS).itertuples()
    ]
    header = ["method", "engine", "fits", "message", "first in scenario", "replicate"]
    return Table(name, caption + _describe_truncation(len(merged)), header, rows)


def _describe_truncation(count: int) -> str:
    return f" These are the first {_MAX_ROWS} of {count:,}." if count > _MAX_ROWS else ""
