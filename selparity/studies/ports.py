"""How often each Python library matches R, why not, and the call that matches."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from selparity.adapters.engine import get_engine
from selparity.adapters.libraries.engine import LibraryEngine
from selparity.core.errors import SetupError
from selparity.core.verdicts import VERDICTS
from selparity.reporting.agreement import make_agreement_mark
from selparity.reporting.blocks import Block, Cell, Code, Mark, Section, Table
from selparity.reporting.text import format_list
from selparity.simulation.analysis.results import Results

_DEFAULT_SUFFIX = "-default"
_READING = (
    "Each row counts data sets. “Default call” is the library as its documentation calls it, and "
    "“cause” lists the codes that explain its fits that do not agree. “Configured” "
    "counts the fits of the call that matches R which agree with R or tie with it. "
    "fit_standardised divides each column by its deviation over n and a Gaussian ridge penalty by "
    "y's, calls the library, and returns the coefficients on the data's own scale."
)
_CALLS = (
    "These are the functions that the configured engines ran, each of which matched R on the data "
    "sets named. Their helpers are in selparity.methods.plain and selparity.adapters."
)


def blocks(results: Results) -> list[Block]:
    return [
        Section("Which libraries match R", [_build_library_table(results), _READING]),
        Section("The calls that match", [_CALLS, *_build_call_sections(results)]),
    ]


def _build_library_table(results: Results) -> Table:
    fits = results.replicates(["verdict", "cause_codes"]).dropna(subset="verdict")
    fits = fits[fits["engine"] != "native"]
    libraries = fits["engine"].str.removesuffix(_DEFAULT_SUFFIX)
    methods = fits["method"].map(lambda label: results.get_spec(label).method.name)
    rows: list[list[Cell]] = []
    for (library, method), group in fits.groupby([libraries, methods]):
        is_default = group["engine"] != library
        default, configured = group[is_default], group[~is_default]
        causes = [
            codes[0] for codes in default["cause_codes"][default["verdict"] != "agree"].dropna()
        ]
        functions = (_find_matching_function(results, fit) for fit in configured.itertuples())
        calls = (inspect.getdoc(function) or "" for function in functions if function)
        matched_count = configured["verdict"].isin(("agree", "tie")).sum()
        rows.append(
            [
                *(library, method, _make_verdict_mark(list(default["verdict"]))),
                _format_causes(causes),
                Mark(
                    f"{matched_count} of {len(configured)}",
                    "good" if matched_count == len(configured) else "bad",
                ),
                " ".join(dict.fromkeys(call.partition("\n")[0] for call in calls)),
            ]
        )
    columns = ["library", "method", "default call", "cause", "configured", "call that matches R"]
    return Table("libraries", "Each library against R, by method.", columns, rows)


def _make_verdict_mark(verdicts: list[str]) -> Mark:
    """Count each verdict, the worst first."""
    counts = Counter(verdicts)
    text = ", ".join(f"{counts[name]} {name}" for name in reversed(VERDICTS) if counts[name])
    return Mark(text, make_agreement_mark(counts).tone)


def _format_causes(explanations: list[list[str]]) -> str:
    """List each code once, with its count unless every explanation has it."""
    counts = Counter(code for codes in explanations for code in dict.fromkeys(codes))
    return ", ".join(
        code if count == len(explanations) else f"{code} ({count} of {len(explanations)})"
        for code, count in counts.most_common()
    )


def _find_matching_function(results: Results, row: Any) -> Callable[..., Any] | None:
    """Return the function that a configured library ran for a row's scenario and method."""
    if ":" in row.engine:  # py:, rfile: and r: would execute or install what a manifest names
        return None
    try:
        engine = get_engine(row.engine)
    except SetupError:  # the report is rendered where the library is not installed
        return None
    if not isinstance(engine, LibraryEngine) or engine.out_of_the_box:
        return None
    return engine.find_procedure(
        results.get_spec(row.method), results.scenarios[row.scenario].family
    )


def _build_call_sections(results: Results) -> list[Block]:
    matched: dict[tuple[str, Callable[..., Any]], dict[str, None]] = defaultdict(dict)
    for row in results.agreement.itertuples():
        function = _find_matching_function(results, row)
        if function is not None and row.agree + row.tie == row.compared:
            matched[row.engine, function][f"{row.method} ({row.scenario})"] = None
    return [
        Section(
            f"{function.__module__}.{function.__name__}",
            [f"{engine}: {format_list(list(methods), 12)}.", Code(inspect.getsource(function))],
            folded=True,
        )
        for (engine, function), methods in matched.items()
    ]
