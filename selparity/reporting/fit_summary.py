"""A fit's summary, as text for a terminal or as HTML for a notebook."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import compress
from textwrap import indent, shorten
from typing import Any, NamedTuple, Protocol

import numpy as np

from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.options import USER_FOLDS
from selparity.core.outputs import INTERCEPT_LABEL
from selparity.core.problem import Problem
from selparity.families.cox import SurvivalResponse
from selparity.methods.resampling.bootstrap import Bootstrap
from selparity.methods.resampling.performance import Performance
from selparity.methods.unpenalised.inference import CoefficientTable
from selparity.problems.missing import describe_dropped_rows
from selparity.reporting.blocks import Code
from selparity.reporting.text import format_count, format_list, replace_unprintable

_MAX_TABLE_ROWS = 60
_MAX_LISTED_NAMES = 12
_MAX_R_CODE_LENGTH = 2000
_TABLE_FIELDS = "estimate", "statistic", "p_value"
SCORE_LABELS = {
    "c_index": "C index",
    "r_squared": "R squared",
    "brier": "Brier score",
    "mean_squared_error": "Mean squared error",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
_EXTRA_LABELS = {
    "alpha": "Level chosen by cross-validation",
    "gamma": "Relaxation gamma",
    "residual_variance": "Residual variance",
    "cv_error": "Cross-validated error at this lambda (optimistic)",
    "post_cv_error": "Cross-validated error of the chosen model alone (optimistic)",
    "post_cv_shrunken_error": "The same with shrinkage (optimistic)",
}


class Step(NamedTuple):
    """One move of a search."""

    action: str  # "add" or "drop"
    term: str
    criterion: float  # the value that decided the move
    margin: float  # its distance from the next best choice


class SummarisedFit(Protocol):
    """The members of `FitResult` that a summary reads."""

    problem: Problem
    spec: MethodSpec
    engine: str
    seed: int
    fits: Fits
    bootstrap: Bootstrap | None
    performance: Performance | None

    @property
    def method(self) -> str: ...
    @property
    def selected(self) -> list[str]: ...
    @property
    def aliased(self) -> list[str]: ...
    @property
    def steps(self) -> list[Step] | None: ...
    @property
    def criterion(self) -> str: ...
    @property
    def lambda_(self) -> float | None: ...
    @property
    def shrinkage(self) -> dict[str, float] | None: ...
    @property
    def standard_errors(self) -> dict[str, float] | None: ...
    @property
    def coefficient_table(self) -> CoefficientTable | None: ...
    @property
    def log_likelihood(self) -> float | None: ...
    @property
    def prediction_error(self) -> float | None: ...
    @property
    def extras(self) -> dict[str, float]: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def r_call(self) -> str: ...


class SummaryTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]  # a name, then numbers


class _Column(NamedTuple):
    title: str
    values: dict[str, float]
    digits: int = 6


_Part = str | SummaryTable | Code


def format_fit_text(result: SummarisedFit) -> str:
    def format_part(part: _Part) -> str:
        if isinstance(part, Code):
            return "In R:\n" + indent(part.text, "  ")
        return part if isinstance(part, str) else _format_text_table(part)

    return replace_unprintable("\n\n".join(map(format_part, iter_summary_parts(result))))


def format_fit_html(result: SummarisedFit) -> str:
    def format_part(part: _Part) -> str:
        if isinstance(part, Code):
            return f"<details><summary>In R</summary><pre>{escape(part.text)}</pre></details>"
        if isinstance(part, str):
            return f"<p>{'<br>'.join(map(escape, part.splitlines()))}</p>"
        rows = [
            _format_html_row("th", part.header),
            *(_format_html_row("td", row) for row in part.rows),
        ]
        return f"<p><b>{escape(part.title)}</b></p><table>{''.join(rows)}</table>"

    body = "".join(map(format_part, iter_summary_parts(result)))
    # These classes keep MathJax from reading a name such as $x$ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def iter_summary_parts(result: SummarisedFit) -> Iterator[_Part]:
    yield _format_heading(result)
    if steps := result.steps:
        rows = [
            [
                f"{step.action} {step.term}",
                _format_number(step.criterion),
                _format_number(step.margin, 3),
            ]
            for step in steps
        ]
        yield from _truncate_table(SummaryTable("Steps", ["", result.criterion, "margin"], rows))
    yield from _iter_coefficient_parts(result)
    if lines := list(iter_statistic_lines(result)):
        yield "\n".join(lines)
    if result.performance:
        yield from _iter_performance_parts(result.performance)
    if result.bootstrap:
        yield from _iter_bootstrap_parts(result.bootstrap, _is_selection_method(result))
    if notes := result.notes:
        yield "\n".join(f"Note: {note}" for note in notes)
    if len(call := result.r_call) <= _MAX_R_CODE_LENGTH:
        yield Code(call)
    else:
        yield "The R code for this fit is too long to show; it is r_call in Python and in --json."


def _is_selection_method(result: SummarisedFit) -> bool:
    return result.spec.method.kind != "full"


def _format_heading(result: SummarisedFit) -> str:
    problem = result.problem
    model = f"{problem.response_name} on {format_count(len(problem.layout.terms), 'term')}"
    model = shorten(problem.source.formula, 200, placeholder=" ...") if problem.source else model
    facts = [f"{problem.family.name} family", format_count(problem.n, "row")]
    if problem.dropped_rows:
        facts[-1] += f" ({describe_dropped_rows(problem.dropped_rows, problem.missing_counts)})"
    if (level := problem.modelled_level) is not None:
        facts[0] += f" for the probability that {problem.response_name} is {level!r}"
    if isinstance(problem.response, SurvivalResponse):
        facts.append(format_count(int(problem.response.events.sum()), "event"))
    if classes := result.fits.classes:
        facts.append(f"{len(classes)} classes")
    if problem.weights is not None:
        facts.append("weighted")
    title = f"{result.method} on {problem.name} ({result.engine} engine, seed {result.seed})"
    return f"{title}\n{model}\n{', '.join(facts)}"


def _list_estimate_columns(result: SummarisedFit) -> list[_Column]:
    """Return the title and values of each numeric column: estimates, then percentiles."""
    intervals = get_percentile_intervals(result)
    layout, columns = result.problem.layout, []
    names = (INTERCEPT_LABEL, *layout.names)
    is_shown = (layout.intercept, *result.fits.selected[0, layout.term_of_column])
    by_class = result.fits.stack_coefficients().reshape(-1, len(names)).tolist()
    for label, values in zip(result.fits.classes or [None], by_class, strict=True):
        estimates = dict(compress(zip(names, values, strict=True), is_shown))
        estimates |= dict.fromkeys(result.aliased, math.nan)
        columns.append(_Column("estimate" if label is None else label, estimates))
        if pairs := intervals if label is None else intervals.get(label):
            for end, title in enumerate(("2.5%", "97.5%")):
                columns.append(
                    _Column(title, {name: bounds[end] for name, bounds in pairs.items()})
                )
    return columns


def get_percentile_intervals(result: SummarisedFit) -> dict[str, Any]:
    bootstrap = result.bootstrap
    return bootstrap.intervals() if bootstrap and bootstrap.subsample is None else {}


def label_coefficient_table(result: SummarisedFit) -> dict[str, dict[str, float]] | None:
    """Return the table's row for each coefficient that has a standard error."""
    if (table := result.coefficient_table) is None:
        return None
    rows = zip((INTERCEPT_LABEL, *result.problem.layout.names), *table, strict=True)
    return {
        name: dict(zip(table._fields, map(float, values), strict=True))
        for name, *values in rows
        if name in (result.standard_errors or {})
    }


def _build_table(title: str, names: Iterable[str], columns: Sequence[_Column]) -> SummaryTable:
    rows = [
        [name, *(_format_number(each.values.get(name, math.nan), each.digits) for each in columns)]
        for name in names
    ]
    return SummaryTable(title, ["", *(each.title for each in columns)], rows)


def _iter_interval_tables(
    result: SummarisedFit, table: dict[str, dict[str, float]], mark: str
) -> Iterator[_Part]:
    """Yield the 95% intervals; as ratios, where the family has them."""
    ratio_name, is_shrunken = result.problem.family.ratio_name, result.shrinkage is not None
    names = [name for name in table if not (ratio_name and name == INTERCEPT_LABEL)]
    titles = {"estimate": "unshrunken" if is_shrunken else "estimate"}
    titles |= {"conf_low": f"2.5%{mark}", "conf_high": f"97.5%{mark}"}
    values = {title: [table[name][key] for name in names] for key, title in titles.items()}
    if is_shrunken:
        estimates = _list_estimate_columns(result)[0].values
        values = {"estimate": [estimates[name] for name in names]} | values
    if intervals := get_percentile_intervals(result):
        for end, title in enumerate(("bootstrap 2.5%", "97.5% ")):
            values[title] = [intervals[name][end] for name in names]
    with np.errstate(over="ignore"):
        columns = [
            _Column(
                title.strip(), dict(zip(names, np.exp(row) if ratio_name else row, strict=True)), 4
            )
            for title, row in values.items()
        ]
    title = f"{ratio_name.capitalize()}s with 95% intervals" if ratio_name else "95% intervals"
    if names:
        yield from _truncate_table(_build_table(title, names, columns))


def _iter_coefficient_parts(result: SummarisedFit) -> Iterator[_Part]:
    layout, columns = result.problem.layout, _list_estimate_columns(result)
    selects, factors = _is_selection_method(result), result.shrinkage
    errors, table = result.standard_errors, label_coefficient_table(result)
    mark = "*" if selects or factors else ""
    inserted = [_Column("shrinkage", factors)] if factors else []
    if table:
        del columns[1:]  # the percentiles stand beside the other intervals
        by_field = {key: {name: row[key] for name, row in table.items()} for key in _TABLE_FIELDS}
        statistic = "t" if result.problem.family.is_least_squares else "z"
        inserted += [_Column("unshrunken", by_field["estimate"])] * bool(factors)
        columns.append(_Column(f"{statistic}{mark}", by_field["statistic"], 4))
        columns.append(_Column(f"p-value{mark}", by_field["p_value"], 3))
    columns[1:1] = inserted + ([_Column(f"std. error{mark}", errors)] if errors else [])
    selected = set(result.selected)
    title = f"Coefficients ({len(selected)} of {format_count(len(layout.terms), 'term')} selected)"
    title = title if selects else "Coefficients"
    yield from _truncate_table(_build_table(title, columns[0].values, columns))
    if table:
        yield from _iter_interval_tables(result, table, mark)
    footnotes = []
    subject = "Standard errors, tests and intervals" if table else "Standard errors"
    if errors and factors and not selects:
        footnotes.append(f"* {subject} are those of the unshrunken model.")
    if errors and selects:
        footnotes.append(
            f"* {subject} ignore selection: they treat this model as fixed in advance"
            + (", and unshrunken." if factors else ".")
        )
    if errors and isinstance(response := result.problem.response, SurvivalResponse):
        footnotes += ["Standard errors are robust, by cluster."] * (response.clusters is not None)
    if unselected := [term for term in layout.terms if term not in selected]:
        footnotes.append(f"Not selected: {format_list(unselected, _MAX_LISTED_NAMES)}")
    if footnotes:
        yield "\n".join(footnotes)


def iter_statistic_lines(result: SummarisedFit) -> Iterator[str]:
    if (log_likelihood := result.log_likelihood) is not None:
        label = "Penalised log-likelihood" if result.spec.options.get("firth") else "Log-likelihood"
        yield f"{label}{' (unshrunken)' * bool(result.shrinkage)}: {_format_number(log_likelihood)}"
    if result.lambda_ is not None:
        yield f"lambda: {_format_number(result.lambda_)}"
    for key, value in result.extras.items():
        if key in _EXTRA_LABELS and not math.isnan(value):
            yield f"{_EXTRA_LABELS[key]}: {_format_number(value)}"
    if (error := result.prediction_error) is not None:
        folds = result.spec["validate"]
        scheme = {"loo": "leave-one-out", USER_FOLDS: "given folds"}.get(folds, f"{folds}-fold")
        loss = result.problem.family.loss_name
        label = f"Prediction error of the whole procedure ({scheme}, mean {loss})"
        yield f"{label}: {_format_number(error)}"


def _iter_performance_parts(performance: Performance) -> Iterator[_Part]:
    estimates = next(iter(performance.values()))
    if intercepts := performance.get("calibration_intercept"):  # often 0, up to rounding
        rounded = intercepts | {"apparent": round(intercepts["apparent"], 10)}
        performance = performance | {"calibration_intercept": rounded}
    columns = [
        _Column(
            estimate.replace("_", "-"),
            {SCORE_LABELS[score]: values[estimate] for score, values in performance.items()},
            4,
        )
        for estimate in estimates
    ]
    yield _build_table("Performance of the whole procedure", columns[0].values, columns)


def _iter_bootstrap_parts(bootstrap: Bootstrap, selects: bool) -> Iterator[_Part]:
    text = f"Bootstrap of {format_count(len(bootstrap.fitted), 'resample')}"
    if bootstrap.subsample:
        text += f", each {100 * bootstrap.subsample:g}% of the data without replacement"
    if bootstrap.declined:
        reasons = ", ".join(f"{count} {reason}" for reason, count in bootstrap.declined.items())
        text += f", of which {bootstrap.fitted.sum():,} were fitted ({reasons})"
    if not bootstrap.subsample:
        text += ". The bootstrap intervals above are percentiles"
        text += " that count an unselected coefficient as 0" * selects
    yield f"{text}."
    if not selects:
        return
    frequencies = sorted(bootstrap.inclusion.items(), key=lambda item: -item[1])
    rows = [[term, f"{share:.1%}"] for term, share in frequencies]
    yield from _truncate_table(SummaryTable("Inclusion", ["", "resamples"], rows))
    if (ratios := bootstrap.rmsd_ratio) and (biases := bootstrap.conditional_bias):
        columns = [_Column("RMSD ratio", ratios, 3), _Column("conditional bias (%)", biases, 3)]
        yield from _truncate_table(_build_table("Against the global model", ratios, columns))
    rows = [
        [shorten(" + ".join(terms), 80, placeholder=" ...") or "(no term)", f"{share:.1%}"]
        for terms, share in bootstrap.models(5)
    ]
    yield SummaryTable("Most frequent models", ["", "resamples"], rows)


def _truncate_table(table: SummaryTable) -> Iterator[_Part]:
    yield table._replace(rows=table.rows[:_MAX_TABLE_ROWS])
    if (more := len(table.rows) - _MAX_TABLE_ROWS) > 0:
        yield f"... and {more:,} more, in --json and to_dict()"


def _format_number(value: float, digits: int = 6) -> str:
    return "" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def _format_text_table(table: SummaryTable) -> str:
    rows = [table.header, *table.rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join([table.title, *map(str.rstrip, lines)])


def _format_html_row(tag: str, cells: list[str]) -> str:
    name, *numbers = map(escape, cells)
    rest = "".join(f'<{tag} style="text-align:right">{cell}</{tag}>' for cell in numbers)
    return f'<tr><{tag} style="text-align:left">{name}</{tag}>{rest}</tr>'
