"""The validation report of a suite of function comparisons, from `SuiteResult.to_dict`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from selparity.reporting.blocks import (
    Block,
    Cell,
    Code,
    Finding,
    Mark,
    Report,
    Section,
    Table,
    Tone,
)
from selparity.reporting.text import format_count, format_list
from selparity.reporting.validation_junit import render_validation_junit
from selparity.reporting.write import write_report

Json = Mapping[str, Any]

VALIDATION_FILES = ("report.html", "report.md", "report.json", "junit.xml")
_MAX_SAMPLED_CASES = 5
_MAX_ROWS = 50
# From the most severe to the least.
_VERDICTS: dict[str, tuple[Tone, str]] = {
    "failed": ("bad", "An error on one side, a crash, a timeout, or nothing to compare."),
    "differ": ("bad", "A difference, or a known difference that no longer occurs."),
    "known": ("warn", "Every difference is declared, with its reason. The case passes."),
    "agree": ("good", "Every compared value is within its tolerance."),
    "refused": ("plain", "Both sides raised an error. The case passes."),
}


def write_validation_report(suite: Json, output_directory: Path, *, overwrite: bool) -> None:
    extra_files = {
        "report.json": json.dumps(suite, indent=1, allow_nan=False) + "\n",
        "junit.xml": render_validation_junit(suite),
    }
    write_report(
        _build_report(suite), output_directory, extra_files=extra_files, overwrite=overwrite
    )


def _build_report(suite: Json) -> Report:
    comparisons = suite["comparisons"]
    legend = [(_make_mark(verdict), meaning) for verdict, (_, meaning) in _VERDICTS.items()]
    rule = "Numbers agree if |candidate - reference| ≤ atol + rtol·|reference|."
    summary: list[Block] = [
        _build_summary_table(comparisons),
        Section(
            "What the verdicts mean", [Table("", "", ["verdict", "meaning"], legend), rule], True
        ),
    ]
    blocks: list[Block] = [Section("Summary", summary)]
    if rows := list(_list_known_differences(comparisons)):
        columns = ["comparison", "cases", "fields", "reason"]
        blocks.append(Section("Known differences", [Table("", "", columns, rows)]))
    if rows := [
        (each["name"], _describe_tolerances(each), each["tolerance_reason"])
        for each in comparisons
        if each["tolerance_reason"]
    ]:
        columns = ["comparison", "tolerances", "reason"]
        blocks.append(Section("Tolerances", [Table("", "", columns, rows)]))
    failing_first = sorted(comparisons, key=lambda each: each["passed"])
    details = [_build_details(each, len(comparisons) > 1) for each in failing_first]
    blocks += [Section("Comparisons", details), Section("Provenance", _build_provenance(suite))]
    subtitle = f"Written by selparity {suite['selparity_version']} on {suite['date'][:10]}."
    return Report(suite["title"], subtitle, blocks, _build_headline(suite))


def _build_headline(suite: Json) -> list[Finding]:
    comparisons = suite["comparisons"]
    cases = [case for each in comparisons for case in each["cases"]]
    counts = Counter(case["verdict"] for case in cases)
    tally = [f"{counts[verdict]:,} {verdict}" for verdict in _VERDICTS if counts[verdict]]
    details = [f"{format_count(len(cases), 'case')}: {format_list(tally)}."]
    if len(comparisons) == 1:
        noun, verdicts = "case", {case["name"]: case["verdict"] for case in cases}
    else:
        noun = "comparison"
        verdicts = {each["name"]: _find_worst_verdict(each) for each in comparisons}
    total = format_count(len(verdicts), noun)
    tone: Tone = "good"
    answer = f"Yes, in {total}"
    if failing := [name for name, verdict in verdicts.items() if _VERDICTS[verdict][0] == "bad"]:
        tone, answer = "bad", f"No, not in {len(failing):,} of {total}"
        details.append(f"Failing: {format_list(failing)}.")
    elif known_count := list(verdicts.values()).count("known"):
        tone, answer = "warn", f"Yes, apart from known differences in {known_count:,} of {total}"
    value_count = sum(field["value_count"] for case in cases for field in case["values"])
    gaps = []
    if partial := [each["name"] for each in comparisons if _list_not_compared(each)]:
        gaps.append(f"Some fields or attributes were not compared in {format_list(partial)}.")
    if suite["not_run"]:
        gaps.append(f"Not run: {format_list(suite['not_run'])}.")
    if replayed_count := sum(bool(each["recorded_at"]) for each in comparisons):
        gaps.append(f"R's results were replayed in {format_count(replayed_count, 'comparison')}.")
    return [
        Finding("Does the candidate match the reference?", answer, details, tone),
        Finding("What was compared?", format_count(value_count, "value"), gaps),
    ]


def _build_summary_table(comparisons: Sequence[Json]) -> Table:
    rows: list[Sequence[Cell]] = []
    for each in comparisons:
        fields = [field for case in each["cases"] for field in case["values"]]
        rtols = [field["rtol"] for field in fields if field["rtol"] is not None]
        rows.append(
            (
                each["name"],
                _make_mark(_find_worst_verdict(each)),
                len(each["cases"]),
                sum(field["value_count"] for field in fields),
                f"{max(rtols):g}" if rtols else None,
            )
        )
    return Table("", "", ["comparison", "verdict", "cases", "values", "max rtol"], rows)


def _list_known_differences(comparisons: Sequence[Json]) -> Iterator[Sequence[Cell]]:
    for each in comparisons:
        by_reason = defaultdict(list)
        for case in each["cases"]:
            for difference in case["differences"]:
                if difference["known_reason"]:
                    by_reason[difference["known_reason"]].append((case["name"], difference["path"]))
        for reason, pairs in by_reason.items():
            cases, paths = (", ".join(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
            yield each["name"], cases, paths, reason


def _build_details(comparison: Json, can_fold: bool) -> Section:
    cases = sorted(comparison["cases"], key=lambda case: list(_VERDICTS).index(case["verdict"]))
    blocks: list[Block | None] = [
        comparison["description"],
        Code(f"candidate: {comparison['candidate']}\nreference: {comparison['reference']}"),
        f"Tolerances: {_describe_tolerances(comparison)}. {comparison['tolerance_reason']}",
        f"Seed: {comparison['seed']}."
        + (f" Rows matched by {format_list(keys)}." if (keys := comparison["keys"]) else "")
        + (f" R's results were recorded on {date}." if (date := comparison["recorded_at"]) else ""),
        _build_field_table(cases),
        f"Not compared: {', '.join(_list_not_compared(comparison)) or 'nothing'}.",
    ]
    if smallest := comparison["smallest_case"]:
        blocks += ["The smallest failing case, as Python and as R:"]
        blocks += [Code(smallest["python"]), Code(smallest["r"])]
    blocks += [_build_difference_table(cases), _build_message_table(cases), _build_values(cases)]
    title = f"{comparison['name']}: {_find_worst_verdict(comparison)}"
    return Section(title, [block for block in blocks if block], can_fold and comparison["passed"])


def _describe_tolerances(comparison: Json) -> str:
    settings = {f"rtol of {name}": rtol for name, rtol in comparison["tolerances"].items()}
    settings |= {key: comparison[key] for key in ("rtol", "atol")}
    return ", ".join(f"{name} = {value:g}" for name, value in settings.items())


def _build_field_table(cases: Sequence[Json]) -> Table | None:
    by_path = defaultdict(list)
    for case in cases:
        for field in case["values"]:
            by_path[field["path"]].append(field)
    rows: list[Sequence[Cell]] = [
        (
            path,
            sum(field["value_count"] for field in fields),
            None
            if fields[0]["rtol"] is None
            else f"{max(f['max_difference'] for f in fields):.2g}",
            "exact" if fields[0]["rtol"] is None else f"{fields[0]['rtol']:g}",
        )
        for path, fields in by_path.items()
    ]
    columns = ["field", "values", "largest absolute difference", "rtol"]
    case_count = sum(bool(case["values"]) for case in cases)
    return _build_table(f"Compared, in {format_count(case_count, 'case')}.", columns, rows)


def _build_difference_table(cases: Sequence[Json]) -> Table | None:
    rows: list[Sequence[Cell]] = [
        (
            case["name"],
            each["path"] + (each["location"] or ""),
            _format_element(each["candidate"]),
            _format_element(each["reference"]),
            ". ".join(filter(None, (each["message"], each["cause"])))
            + (". Known" if each["known_reason"] else ""),
        )
        for case in cases
        for each in case["differences"]
    ]
    return _build_table("Differences.", ["case", "field", "candidate", "reference", "detail"], rows)


def _build_message_table(cases: Sequence[Json]) -> Table | None:
    rows: list[Sequence[Cell]] = []
    for case in cases:
        for role, text in case["errors"].items():
            # The traceback of an expected error would only add the paths of a machine.
            shown = text if case["verdict"] == "failed" else _remove_frames(text)
            rows.append((case["name"], f"{role} error", Code(shown)))
        for role, texts in case["warnings"].items():
            rows += [(case["name"], f"{role} warning", text) for text in dict.fromkeys(texts)]
    return _build_table("Errors and warnings.", ["case", "source", "message"], rows)


def _remove_frames(traceback: str) -> str:
    lines = traceback.splitlines()
    return "\n".join(line for line in lines if line[:2] != "  " and ", line " not in line)


def _build_values(cases: Sequence[Json]) -> Table | None:
    sampled = [case for case in cases if case["values"]]
    rows: list[Sequence[Cell]] = [
        (
            case["name"],
            field["path"] + (element["location"] or ""),
            _format_element(element["candidate"]),
            _format_element(element["reference"]),
        )
        for case in sampled[:_MAX_SAMPLED_CASES]
        for field in case["values"]
        for element in field["elements"]
    ]
    caption = "Values side by side: each field's first two, and those that differ most."
    if len(sampled) > _MAX_SAMPLED_CASES:
        caption += f" {_MAX_SAMPLED_CASES} of {len(sampled):,} cases; report.json has the others."
    return _build_table(caption, ["case", "field", "candidate", "reference"], rows)


def _build_provenance(suite: Json) -> list[Block]:
    rows: list[Sequence[Cell]] = [
        ("date", suite["date"]),
        ("commit", suite["commit"] or "not in a git repository"),
    ]
    for role in ("candidate", "reference"):
        pairs = (pair for each in suite["comparisons"] for pair in each["versions"][role].items())
        rows.append((role, ", ".join(dict.fromkeys(map(" ".join, pairs)))))
    blocks: list[Block] = [Table("", "", ["item", "value"], rows)]
    if not suite["command"]:
        return [*blocks, "The comparison was called interactively, so no command repeats it."]
    return [*blocks, "This command repeats the comparison:", Code(suite["command"])]


def _build_table(caption: str, columns: list[str], rows: list[Sequence[Cell]]) -> Table | None:
    if len(rows) > _MAX_ROWS:
        caption += f" The first {_MAX_ROWS} of {len(rows):,} rows; report.json has them all."
    return Table("", caption, columns, rows[:_MAX_ROWS]) if rows else None


def _list_not_compared(comparison: Json) -> list[str]:
    return list(
        dict.fromkeys(path for case in comparison["cases"] for path in case["not_compared"])
    )


def _find_worst_verdict(comparison: Json) -> str:
    verdicts = {case["verdict"] for case in comparison["cases"]}
    return next(verdict for verdict in _VERDICTS if verdict in verdicts)


def _make_mark(verdict: str) -> Mark:
    return Mark(verdict, _VERDICTS[verdict][0])


def _format_element(element: Any) -> str:
    """Show every digit, since the two sides may differ only in the last."""
    return "NA" if element is None else str(element)
