"""The page of one fit. It shows totals and estimates, never a row of the data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from selparity import __version__
from selparity.problems.counts import RowTotals
from selparity.problems.missing import describe_dropped_rows
from selparity.reporting import fit_tables
from selparity.reporting.blocks import Block, Code, Figure, Finding, Panel, Report, Section
from selparity.reporting.fit_summary import SCORE_LABELS, iter_statistic_lines
from selparity.reporting.text import format_count, format_list

if TYPE_CHECKING:
    from selparity.api.fit_result import FitResult

MODEL_FILE, R_FILE, RESAMPLING_FILE = "model.json", "fit.R", "resampling.R"
_MAX_FORMULA_LENGTH = 2000
_MAX_OPEN_CODE_LINES = 40
_FIGURE_CAPTIONS = {
    "selection": "The criterion at each move of the search.",
    "path": "The coefficients at each penalty.",
    "cv": "The cross-validated measure at each penalty.",
    "inclusion": "The share of resamples that selected each term.",
    "calibration": "Observed against predicted, in groups of rows by the model's own prediction. "
    "The points are apparent; a line shows what to expect in new data.",
}
_SECTION_PLOTS = ("inclusion", "calibration")


def build_fit_report(result: FitResult, totals: RowTotals, times: Sequence[float] | None) -> Report:
    """Return the page; `times` are those at which a Cox model's baseline hazard is saved."""
    problem, frame = result.problem, result.to_frame()
    sections = {
        "Coefficients": [
            *fit_tables.list_coefficient_blocks(result, frame, _format_caveat(result)),
            *_iter_coefficient_notes(result, totals),
        ],
        "Performance": _list_performance_blocks(result),
        "Stability": _list_stability_blocks(result, frame),
        "Selection": _list_selection_blocks(result),
        "Prediction": _list_prediction_blocks(result, times),
        "R code": _list_code_blocks(result),
    }
    blocks: list[Block] = [f"Note: {note}" for note in result.notes]
    if problem.source is not None:
        blocks.insert(0, Code(shorten(problem.source.formula, _MAX_FORMULA_LENGTH)))
    adjective = problem.family.adjective
    return Report(
        f"{adjective[0].upper()}{adjective[1:]} model of {problem.response_name}",
        f"{result.method} on {problem.name} · {result.engine} engine, seed {result.seed} · "
        f"selparity {__version__}",
        [*blocks, *(Section(title, parts) for title, parts in sections.items() if parts)],
        list(_iter_findings(result, totals)),
    )


def _iter_findings(result: FitResult, totals: RowTotals) -> Iterator[Finding]:
    problem = result.problem
    counts = {"row": result.n, "event": totals.event_count, "cluster": totals.cluster_count}
    summary = ", ".join(format_count(n, noun) for noun, n in counts.items() if n is not None)
    details = []
    if result.dropped_rows:
        dropped = describe_dropped_rows(result.dropped_rows, problem.missing_counts)
        details.append(f"Of {result.n + result.dropped_rows:,} rows, {dropped}.")
    if result.modelled_level is not None:
        details.append(f"The event is {problem.response_name} = {result.modelled_level!r}.")
    if totals.event_count is not None:
        ratio = totals.event_count / len(problem.layout.names)
        details.append(f"{ratio:.1f} events per candidate coefficient.")
    yield Finding("Data", summary + ", weighted" * totals.is_weighted, details)

    terms = format_count(len(problem.layout.terms), "term")
    summary = f"{len(result.selected)} of {terms} selected" if _is_selection(result) else terms
    yield Finding("Model", summary, [format_list(result.selected, 12)])

    if performance := result.performance:
        kinds = ("corrected", "cross_validated", "apparent")
        kind = next(kind for kind in kinds if any(kind in each for each in performance.values()))
        first = next(name for name in ("c_index", "r_squared", *performance) if name in performance)
        texts = [
            f"{SCORE_LABELS[name]} {performance[name][kind]:.3f}"
            for name in dict.fromkeys([first, "calibration_slope"])
            if math.isfinite(performance.get(name, {}).get(kind, math.nan))
        ]
        if texts:
            title = kind.replace("corrected", "corrected for optimism").replace("_", "-")
            yield Finding(f"Performance, {title}", texts[0], texts[1:])


def _is_selection(result: FitResult) -> bool:
    return result.spec.method.kind != "full"


def _format_caveat(result: FitResult) -> str:
    """Return the sentence, after a space, that must stay with the tests and intervals."""
    limits = {
        "ignore selection": _is_selection(result),
        "belong to the unshrunken estimates": result.shrinkage is not None,
    }
    clauses = " and ".join(text for text, applies in limits.items() if applies)
    has_caveat = clauses and result.standard_errors
    return f" Standard errors, tests and Wald intervals {clauses}." if has_caveat else ""


def _iter_coefficient_notes(result: FitResult, totals: RowTotals) -> Iterator[str]:
    layout = result.problem.layout
    if result.standard_errors:
        if _is_selection(result):
            yield (
                "Tests and Wald intervals treat the chosen model as fixed in advance, so they "
                "overstate the evidence."
            )
        if totals.cluster_count is not None:
            yield f"Standard errors are robust, from {totals.cluster_count:,} clusters."
        if result.spec.options.get("firth"):
            yield "The estimates have Firth's correction."
    elif result.lambda_ is not None:
        yield "The coefficients are penalised, so they have no standard errors or p-values."
    if result.bootstrap and not result.bootstrap.subsample:
        yield (
            "Bootstrap intervals are percentiles from repeating the whole procedure on "
            f"{fit_tables.describe_resamples(result)}."
            + " An unselected coefficient counts as 0."
            * _is_selection(result)
        )
    yield from fit_tables.iter_coding_sentences(result)
    if forced := list(compress(layout.terms, layout.forced)):
        yield f"Forced into every model: {format_list(forced, 30)}."
    selected = set(result.selected)
    if others := [term for term in layout.terms if term not in selected]:
        yield f"Not selected: {format_list(others, 30)}."
    yield from (f"{line}." for line in iter_statistic_lines(result))


def _list_performance_blocks(result: FitResult) -> list[Block]:
    blocks: list[Block] = []
    if result.performance:
        blocks.append(fit_tables.build_performance_table(result.performance))
    if result.resampling and (count := result.resampling.optimism):
        blocks.append(
            f"The optimism is the mean, over {format_count(count, 'bootstrap resample')}, of a "
            "refit's score on its resample minus its score on the data; a resample without a fit "
            "is left out. Selection, tuning and shrinkage are repeated in each."
        )
    if result.performance and (folds := result.spec.options.get("validate")) is not None:
        blocks.append(
            f"Cross-validated scores (validate={folds}) are those of the held-out predictions of "
            "all folds together; the whole procedure is repeated without each fold."
        )
    if "c_index" in (result.performance or {}):
        blocks.append("R squared is Nagelkerke's.")
    return blocks + _list_figures(result, ["calibration"])


def _list_stability_blocks(result: FitResult, frame: Any) -> list[Block]:
    if not (result.bootstrap and _is_selection(result)):
        return []
    return [
        f"The whole procedure was repeated on {fit_tables.describe_resamples(result)}.",
        *_list_figures(result, ["inclusion"]),
        *fit_tables.list_stability_blocks(result, frame),
    ]


def _list_selection_blocks(result: FitResult) -> list[Block]:
    kinds = [kind for kind in result.plots if kind not in _SECTION_PLOTS]
    kinds = [kind for kind in kinds if result.steps or kind != "selection"]
    return [*_list_figures(result, kinds), *fit_tables.list_path_blocks(result)]


def _list_prediction_blocks(result: FitResult, times: Sequence[float] | None) -> list[Block]:
    command = f"selparity predict {MODEL_FILE} DATA"
    text = f"The saved model, {MODEL_FILE}, predicts without the data and without R."
    if (hazard := result.baseline_hazard) is None:
        return [f"{text} It holds no row of the data.", Code(command)]
    command += f" --times {','.join(f'{time:.15g}' for time in times) if times else 'T1,T2'}"
    text += (
        " Its baseline hazard has only the times above."
        if times
        else " Its baseline hazard lists every event time, unless the fit is given --times."
    )
    return [*fit_tables.list_baseline_blocks(hazard, times), text, Code(command)]


def _list_code_blocks(result: FitResult) -> list[Block]:
    code = result.r_call
    blocks: list[Block] = [f"This code, also in {R_FILE}, repeats the fit in R.", Code(code)]
    if (line_count := code.count("\n") + 1) > _MAX_OPEN_CODE_LINES:
        blocks[1] = Section(format_count(line_count, "line"), blocks[1:], folded=True)
    if result.r_resampling_call:
        blocks.append(f"{RESAMPLING_FILE} repeats the resampling, on the same resamples and folds.")
    return blocks


def _list_figures(result: FitResult, kinds: Sequence[str]) -> list[Block]:
    figures: list[Block] = []
    available = result.plots + ["calibration"] * (result.performance is not None)
    for kind in (kind for kind in kinds if kind in available):
        height = 3.2
        if kind == "inclusion":
            height = 1.0 + 0.18 * min(len(result.problem.layout.terms), 40)
        panel = Panel("", partial(_draw_plot, result, kind))
        figures.append(Figure(kind, _FIGURE_CAPTIONS.get(kind, kind), [panel], height=height))
    return figures


def _draw_plot(result: FitResult, kind: str, ax: Any) -> None:
    """Draw the fit's own plot, and leave its legend to the figure."""
    result.plot(kind, ax)
    if (legend := ax.get_legend()) is not None:
        legend.remove()
