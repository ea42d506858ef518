"""The tables on the page of one fit, each with the sentences that qualify it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.core.outputs import INTERCEPT_LABEL
from selparity.io.columns import LOGICAL_LEVELS
from selparity.reporting.blocks import Block, Cell, Number, Section, Table
from selparity.reporting.fit_summary import SCORE_LABELS
from selparity.reporting.text import format_count, format_list

if TYPE_CHECKING:
    from pandas import DataFrame

    from selparity.api.fit_result import FitResult

_MAX_STABILITY_ROWS = 200
_MAX_PAIRWISE_TERMS = 15
_MAX_STRATA = 50
_SPLINES = ("ns", "bs", "rcs")
_BASIS = re.compile(rf"\b({'|'.join(_SPLINES)}|poly)\(")
_WALD_TITLES = {"conf_low": "Wald 2.5%", "conf_high": "Wald 97.5%"}
_BOOTSTRAP_TITLES = {"low": "bootstrap 2.5%", "high": "bootstrap 97.5%"}


def list_coefficient_blocks(result: FitResult, frame: DataFrame, caveat: str) -> list[Block]:
    """`frame` is `result.to_frame()`; `caveat` ends each caption, so that LaTeX keeps it."""
    family = result.problem.family
    if not frame.selected.any():
        return ["The model has no coefficient: no term was selected."]
    titles = {
        "estimate": "coefficient",
        "shrinkage": "shrinkage factor",
        "unshrunken": "unshrunken",
        "std_error": "std. error",
        "statistic": "t" if family.is_least_squares else "z",
        "p_value": "p",
        **_WALD_TITLES,
    }
    ratio = family.ratio_name if result.selected else None
    titles |= {} if ratio else _BOOTSTRAP_TITLES
    in_model = frame[frame.selected]
    blocks: list[Block] = [
        _convert_frame("coefficients", f"Coefficients.{caveat}", in_model, titles)
    ]
    if ratio:
        ratios = result.to_frame(exponentiate=True)
        ratios = ratios[ratios.selected & (ratios.term != INTERCEPT_LABEL)]
        titles = {"estimate": ratio, "unshrunken": "unshrunken", **_WALD_TITLES}
        caption = f"{ratio.capitalize()}s, per unit or against the reference level.{caveat}"
        blocks.append(_convert_frame("ratios", caption, ratios, titles | _BOOTSTRAP_TITLES))
        if bases := [term for term in result.selected if _BASIS.search(term)]:
            blocks.append(
                f"The columns of {format_list(bases)} are basis functions, so their ratios have "
                "no meaning one by one; compare predictions instead."
            )
    return blocks


def build_performance_table(performance: Mapping[str, Mapping[str, float]]) -> Table:
    kinds = list(dict.fromkeys(kind for values in performance.values() for kind in values))
    rows = [
        [SCORE_LABELS[name], *(_round_measure(values.get(kind)) for kind in kinds)]
        for name, values in performance.items()
    ]
    columns = ["measure", *(kind.replace("_", "-") for kind in kinds)]
    return Table("performance", "Performance of the whole procedure", columns, rows)


def list_stability_blocks(result: FitResult, frame: DataFrame) -> list[Block]:
    bootstrap = result.bootstrap
    assert bootstrap is not None
    candidates = frame[frame.term != INTERCEPT_LABEL]
    shown = candidates.sort_values("inclusion", ascending=False, kind="stable")
    shown = shown.assign(inclusion=100 * shown.inclusion).head(_MAX_STABILITY_ROWS)
    titles = {
        "inclusion": "inclusion (%)",
        "estimate": "coefficient",
        **_BOOTSTRAP_TITLES,
        "rmsd_ratio": "RMSD ratio",
        "conditional_bias": "conditional bias (%)",
    }
    caption = "Stability of each candidate column"
    if len(shown) < len(candidates):
        caption += f": the {len(shown)} most often selected of {len(candidates):,}"
    blocks: list[Block] = [_convert_frame("stability", caption, shown, titles)]
    if "rmsd_ratio" in frame:
        blocks.append(
            "The RMSD ratio is the root mean squared difference between the resampled coefficients "
            "and that of the model with all terms, over the latter's standard error: above 1, "
            "selection adds variance. The conditional bias says by how much the mean coefficient "
            "in the resamples that select it exceeds that of the model with all terms."
        )
    chosen = result.selected
    rows: list[list[Cell]] = [
        [
            Number(100 * share, 1),
            (" + ".join(terms) or "(no term)") + " (chosen)" * (terms == chosen),
        ]
        for terms, share in bootstrap.models()
    ]
    blocks.append(Table("models", "The most frequent models", ["resamples (%)", "terms"], rows))
    if 1 < len(bootstrap.inclusion) <= _MAX_PAIRWISE_TERMS:
        pairs = bootstrap.pairwise_inclusion
        terms = list(dict.fromkeys(shown.term))
        rows = [[term, *(Number(100 * pairs[term][each], 1) for each in terms)] for term in terms]
        caption = "Resamples that selected both terms (%)"
        table = Table("pairwise-inclusion", caption, ["term", *terms], rows)
        blocks.append(Section("Pairwise inclusion", [table], folded=True))
    return blocks


def list_path_blocks(result: FitResult) -> list[Block]:
    blocks: list[Block] = []
    if steps := result.steps:
        rows: list[list[Cell]] = [
            [number, step.action, step.term, _make_significant_cell(step.criterion, 6), step.margin]
            for number, step in enumerate(steps, 1)
        ]
        caption = "The moves of the search; the margin is the distance to the next best choice"
        columns = ["step", "action", "term", result.criterion, "margin"]
        blocks.append(Table("steps", caption, columns, rows))
    if (path := result.path) is not None:
        frame = path.to_frame().reset_index()
        columns = [title.replace("_", " ") for title in frame.columns]
        rows = [list(row) for row in frame.itertuples(index=False)]
        table = Table("path", "The models among which the method chose", columns, rows)
        blocks.append(Section("Path", [table], folded=True))
    return blocks


def list_baseline_blocks(hazard: Any, times: Sequence[float] | None) -> list[Block]:
    """Tabulate a `BaselineHazard` at `times`; by default, at round times within the follow-up."""
    if len(hazard.strata) > _MAX_STRATA or not any(hazard.times):
        return []
    times = times or _choose_round_times([time for steps in hazard.times for time in steps])
    is_stratified = hazard.strata != ((),)
    columns: list[list[Cell]] = [[int(time) if time % 1 == 0 else time for time in times]]
    for steps, values in zip(hazard.times, hazard.log_hazards, strict=True):
        log_hazards = np.append(-np.inf, values)[np.searchsorted(steps, times, side="right")]
        with np.errstate(over="ignore"):
            columns.append(
                [_make_significant_cell(value, 4) for value in np.exp(log_hazards).tolist()]
            )
    titles = [f"stratum {', '.join(each)}" if is_stratified else "H0(t)" for each in hazard.strata]
    caption = "Cumulative baseline hazard H0(t), at a linear predictor of 0"
    return [
        Table("baseline-hazard", caption, ["time", *titles], list(zip(*columns, strict=True))),
        "The probability of survival to time t is exp(-H0(t) exp(lp)), where the linear predictor "
        "lp is the sum of each coefficient times its column, uncentred, plus any offset.",
    ]


def iter_coding_sentences(result: FitResult) -> Iterator[str]:
    """Yield the reference levels and spline knots, without which coefficients cannot be read."""
    design = getattr(source := result.problem.source, "design", None)
    if design is None:
        return
    references, knots = {}, {}
    for term in np.flatnonzero(result.fits.selected[0]).tolist():
        for index in design.terms.terms[term]:
            node, coding = design.terms.variables[index], design.codings[index]
            is_treatment = not (coding.ordered or coding.own_contrasts)
            if is_treatment and index in design.contrasts[term] and coding.levels != LOGICAL_LEVELS:
                references[node.label] = f"{node.label} = {coding.levels[0]}"
            if node.is_call_to(*_SPLINES):
                knots[node.label] = source.fitted_state[node.code, 0]  # type: ignore[union-attr]
    if references:
        yield f"Reference levels: {format_list(list(references.values()), 30)}."
    for label, values in knots.items():
        yield f"Knots of {label}, outer ones included: {', '.join(f'{x:.6g}' for x in values)}."


def describe_resamples(result: FitResult) -> str:
    bootstrap = result.bootstrap
    assert bootstrap is not None
    text = format_count(len(bootstrap.fitted), "resample")
    if bootstrap.subsample:
        text += f", each {100 * bootstrap.subsample:g}% of the data without replacement"
    if bootstrap.declined:
        reasons = ", ".join(
            f"{reason} in {count:,}" for reason, count in bootstrap.declined.items()
        )
        text += f"; the results use the {bootstrap.fitted.sum():,} that were fitted ({reasons})"
    return text


def _choose_round_times(event_times: list[float]) -> list[float]:
    from matplotlib.ticker import MaxNLocator

    first, last = min(event_times), max(event_times)
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(min(first, 0), last)
    rounded = [float(f"{tick:.12g}") for tick in ticks]
    return [tick for tick in rounded if first <= tick <= last] or rounded[-1:]


def _convert_frame(name: str, caption: str, frame: DataFrame, titles: dict[str, str]) -> Table:
    """Show the index, and those columns in `titles` that have a value."""
    keys = [key for key in titles if key in frame and frame[key].notna().any()]
    rows = [
        [
            *(labels if isinstance(labels, tuple) else [labels]),
            *(_make_cell(key, value) for key, value in zip(keys, values, strict=True)),
        ]
        for labels, values in zip(frame.index, frame[keys].to_numpy(float).tolist(), strict=True)
    ]
    return Table(name, caption, [*frame.index.names, *(titles[key] for key in keys)], rows)


def _make_cell(key: str, value: float) -> Cell:
    if math.isnan(value):
        return None
    if key in ("inclusion", "conditional_bias"):
        return Number(value, 1)
    if key in ("statistic", "rmsd_ratio"):
        return Number(value, 2)
    return _make_significant_cell(value, 2 if key == "p_value" else 4)


def _round_measure(value: float | None) -> Cell:
    if value is None or math.isnan(value):
        return None
    return Number(value, 3) if abs(value) < 10 else _make_significant_cell(value, 4)


def _make_significant_cell(value: float, digits: int) -> Cell:
    """Return a cell that shows `digits` significant digits, and exports the unrounded value."""
    if not value or not math.isfinite(value):
        return value
    return Number(value, digits - 1 - math.floor(math.log10(abs(value))))
