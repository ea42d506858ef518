"""The report of a check."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import shorten

from selparity.core.verdicts import Comparison, SkippedComparison
from selparity.reporting.agreement import (
    build_agreement_finding,
    build_verdict_legend,
    build_versions_table,
    describe_allowances,
    describe_outputs,
    group_by_outputs,
    list_observed_verdicts,
    make_agreement_mark,
    make_cause_cell,
    make_verdict_mark,
)
from selparity.reporting.blocks import Block, Cell, Code, Finding, Report, Section, Table
from selparity.reporting.junit import render_junit
from selparity.reporting.text import format_count, format_list
from selparity.reporting.write import REPORT_FILES, write_report

_MAX_SHOWN = 40
_TABLE_NAMES = ("methods", "outputs", "skipped", "disagreements", "comparisons", "versions")
CHECK_FILES = (
    *REPORT_FILES,
    "junit.xml",
    *(f"tables/{name}.{suffix}" for name in _TABLE_NAMES for suffix in ("csv", "tex")),
)


def write_check_report(
    comparisons: Sequence[Comparison],
    output_directory: Path | str,
    *,
    versions: Mapping[str, Mapping[str, str]],
    seed: int,
    command: str = "",
    skipped: Sequence[SkippedComparison] = (),
    notes: Sequence[str] = (),
    extra_files: Mapping[str, bytes | str] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write report.html, report.md, junit.xml and tables/; return the page's path."""
    problems = list(dict.fromkeys(each.problem for each in comparisons))
    methods = {each.method for each in comparisons}
    engines = list(dict.fromkeys(each.engine for each in comparisons))
    against = comparisons[0].against
    counts = Counter(each.verdict for each in comparisons)
    failures = [each for each in comparisons if not each.passed]
    headline = [
        build_agreement_finding(engines, against, counts, _find_max_difference(comparisons))
    ]
    blocks: list[Block] = [
        Section("Methods", [_build_method_table(comparisons), build_verdict_legend()])
    ]
    if failures:
        headline.append(_build_cause_finding(failures))
        blocks.append(Section("Disagreements", _build_disagreement_blocks(failures)))
    headline.append(_build_coverage_finding(comparisons, skipped, notes))
    if allowances := describe_allowances(comparisons):
        headline.append(_build_allowance_finding(comparisons, allowances))
    if group_by_outputs(comparisons):
        blocks.append(Section("Outputs", [_build_output_table(comparisons)]))
    if skipped:
        rows = [(each.problem, each.method, each.reason) for each in skipped]
        caption = "Each problem and method that was not compared."
        table = Table("skipped", caption, ["problem", "method", "reason"], rows)
        blocks.append(Section("Skipped", [table], folded=len(rows) > _MAX_SHOWN))
    every = _build_comparison_table(
        "comparisons", "A row for each problem and method.", comparisons
    )
    repeat: list[Block] = [f"The seed is {seed}.", *([Code(command)] if command else [])]
    blocks += [
        Section(
            "Every comparison", [every], folded=bool(failures) or len(comparisons) > _MAX_SHOWN
        ),
        Section("Repeat this check", [*repeat, build_versions_table(versions)]),
    ]
    data = problems[0] if len(problems) == 1 else format_count(len(problems), "problem")
    subtitle = f"{format_count(len(methods), 'method')} on {data}, with seed {seed}"
    title = f"{format_list(engines)} against {against}"
    files = {"junit.xml": render_junit(comparisons, skipped, notes), **(extra_files or {})}
    report = Report(title, subtitle, blocks, headline)
    return write_report(report, output_directory, extra_files=files, overwrite=overwrite)


def _build_coverage_finding(
    comparisons: Sequence[Comparison], skipped: Sequence[SkippedComparison], notes: Sequence[str]
) -> Finding:
    compared = dict.fromkeys(name for each in comparisons for name in each.compared)
    omitted = dict.fromkeys(name for each in comparisons for name in each.not_compared)
    answer = format_count(len(compared), "output") + (
        f"; {format_count(len(skipped), 'fit')} skipped" if skipped else ""
    )
    details = describe_outputs(list(compared), [name for name in omitted if name not in compared])
    if skipped:
        details.append(
            f"Skipped on {format_list(list(dict.fromkeys(e.problem for e in skipped)))}."
        )
    return Finding("What was compared?", answer, [*details, *notes])


def _build_allowance_finding(comparisons: Sequence[Comparison], details: list[str]) -> Finding:
    counts = {
        "stated tolerance": len(
            {rtol for each in comparisons for rtol in each.tolerances.values()}
        ),
        "known difference": len({key for each in comparisons for key in each.known_differences}),
    }
    answer = "; ".join(format_count(count, noun) for noun, count in counts.items() if count)
    return Finding("What was allowed?", answer, details, "warn")


def _build_output_table(comparisons: Sequence[Comparison]) -> Table:
    rows: list[Sequence[Cell]] = [
        (
            ", ".join(dict.fromkeys(each.method for each in members)),
            len(members),
            *(", ".join(names) for names in outputs),
        )
        for outputs, members in group_by_outputs(comparisons).items()
    ]
    caption = "An output is compared if both sides return it, unless the check was narrowed."
    return Table("outputs", caption, ["methods", "fits", "compared", "not compared"], rows)


def _find_max_difference(comparisons: Sequence[Comparison]) -> float:
    differences = (each.max_difference for each in comparisons)
    return max((value for value in differences if not math.isnan(value)), default=math.nan)


def _build_cause_finding(failures: Sequence[Comparison]) -> Finding:
    codes = Counter(each.code or "unknown" for each in failures)
    code = codes.most_common(1)[0][0]
    example = next(each.cause or code for each in failures if (each.code or "unknown") == code)
    answer = "; ".join(f"{code} ({count:,})" for code, count in codes.most_common(3))
    answer += "; others" if len(codes) > 3 else ""
    return Finding("Why not?", answer, [shorten(example.partition("\n")[0], 280, placeholder=" …")])


def _build_method_table(comparisons: Sequence[Comparison]) -> Table:
    groups = defaultdict(list)
    for each in comparisons:
        groups[each.method].append(each)
    others = list_observed_verdicts(Counter(each.verdict for each in comparisons))[1:]
    rows = []
    for method, group in groups.items():
        counts = Counter(each.verdict for each in group)
        row: list[Cell] = [method, make_agreement_mark(counts), *(counts[name] for name in others)]
        seconds = sum(each.seconds for each in group), sum(each.against_seconds for each in group)
        rows.append([*row, _find_max_difference(group), *seconds])
    times = [f"{name} (s)" for name in (comparisons[0].engine, comparisons[0].against)]
    return Table(
        "methods",
        "Each method's verdicts, largest standardised difference and CPU time, over all problems.",
        ["method", "agree", *others, "largest difference", *times],
        rows,
    )


def _build_disagreement_blocks(failures: Sequence[Comparison]) -> list[Block]:
    """List the disagreements; of many, one for each method and cause."""
    if len(failures) <= _MAX_SHOWN:
        return [
            _build_comparison_table("disagreements", "Each fit that differs or failed.", failures)
        ]
    examples: dict[tuple[str, str], Comparison] = {}
    for each in failures:
        examples.setdefault((each.method, each.code or ""), each)
    caption = f"The first for each method and cause; “Every comparison” has all {len(failures):,}."
    return [_build_comparison_table("disagreements", caption, list(examples.values()))]


def _build_comparison_table(name: str, caption: str, comparisons: Sequence[Comparison]) -> Table:
    columns: dict[str, list[Cell]] = {
        "problem": [each.problem for each in comparisons],
        "method": [each.method for each in comparisons],
        "verdict": [make_verdict_mark(each.verdict) for each in comparisons],
        "difference": [each.max_difference for each in comparisons],
        "bound": [each.bound for each in comparisons],
        "cause": [make_cause_cell(each.cause or "") for each in comparisons],
        "smallest problem": [each.reproducer or "" for each in comparisons],
    }
    used = {title: cells for title, cells in columns.items() if any(c != "" for c in cells)}
    return Table(name, caption, list(used), list(zip(*used.values(), strict=True)))
