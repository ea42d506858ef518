"""The description of agreement between engines, shared by all pages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from selparity.core.verdicts import FAILING, KNOWN, VERDICTS, Comparison
from selparity.reporting.blocks import Cell, Code, Finding, Mark, Section, Table, Tone
from selparity.reporting.estimate import format_significant
from selparity.reporting.text import format_count, format_list

Counts = Mapping[str, int]  # by verdict
OutputNames = tuple[tuple[str, ...], tuple[str, ...]]  # compared, and not compared

_MEANINGS: dict[str, tuple[Tone, str]] = {
    "agree": ("good", "The same terms and steps, and every output compared within the bound."),
    "tie": ("warn", "Other choices that are equally good up to rounding, and no other difference."),
    "tolerance": ("warn", "The same terms, and agreement once an engine's convergence is tighter."),
    "differ": ("bad", "Any other difference."),
    "refused": ("plain", "Both engines decline the input, for the same reason."),
    "failed": ("bad", "An engine crashed, timed out, or declined what the other fitted."),
    KNOWN: ("warn", "A difference or failure that the check was told to accept, with a reason."),
}
_OTHERWISE = {
    "differ": "differed",
    "failed": "failed",
    "tie": "parted at a tie",
    "tolerance": "agreed only with tighter convergence",
    "refused": "had both engines decline",
    KNOWN: "had a known difference",
}
_STACK_FRAME = re.compile(r'\s*(?:File ".*", |[^:]*, )line \d+[,:]')
_NUMBER = re.compile(r"(?<![A-Za-z_])\d[\d.]*(?:e[-+]?\d+)?")
_ENGINES = {"native": "Python", "r": "R"}


def format_engine_name(engine: str) -> str:
    return _ENGINES.get(engine, engine)


def make_verdict_mark(verdict: str) -> Mark:
    return Mark(verdict, _MEANINGS[verdict][0])


def make_agreement_mark(counts: Counts) -> Mark:
    """Return how many of the fits that were compared agree."""
    fitted = _count_fitted(counts)
    if not fitted:
        return Mark("both refuse" if counts["refused"] else "not checked")
    tone: Tone = (
        "bad" if _count_failing(counts) else "good" if counts["agree"] == fitted else "warn"
    )
    return Mark(f"{counts['agree']:,} of {fitted:,}", tone)


def build_agreement_finding(
    engines: Sequence[str], against: str, counts: Counts, largest: float, more: Sequence[str] = ()
) -> Finding:
    """Return the finding on agreement; `largest` is the largest difference among all fits."""
    names = [format_engine_name(name) for name in (*engines, against)]
    question = f"Do {format_list(names)} agree?"
    if len(engines) > 1:
        several = format_list(names[:-1]) if len(engines) == 2 else f"the {len(engines)} engines"
        question = f"Do {several} agree with {names[-1]}?"
    fitted = _count_fitted(counts)
    others = [f"{counts[name]:,} {words}" for name, words in _OTHERWISE.items() if counts.get(name)]
    details = [f"Of those compared, {format_list(others)}."] if others else []
    if not fitted:
        return Finding(question, "Not checked: no fit was compared", [*details, *more])
    if _count_failing(counts):
        details = details if len(others) > 1 or counts["failed"] else []
        answer = f"No, not on {_count_failing(counts):,} of {format_count(fitted, 'fit')}"
        return Finding(question, answer, [*details, *more], "bad")
    if known_count := counts.get(KNOWN):
        answer = f"Except for known differences on {known_count:,} of {format_count(fitted, 'fit')}"
        return Finding(question, answer, [*details, *more], "warn")
    if counts["agree"] < fitted:
        answer = f"Yes, on {counts['agree']:,} of {fitted:,} fits; none differs"
        return Finding(question, answer, [*details, *more], "good")
    details.insert(0, f"The largest standardised difference is {format_significant(largest, 2)}.")
    answer = f"Yes, on all {fitted:,} fits" if fitted > 1 else "Yes, on the one fit"
    return Finding(question, answer, [*details, *more], "good")


def describe_outputs(compared: Sequence[str], not_compared: Sequence[str]) -> list[str]:
    """Return sentences that name the outputs that a verdict covers, and those that it does not."""
    # Each score has up to four estimates, which are compared together.
    compared = list({re.sub(r"^(performance\.\w+)\.\w+$", r"\1", name): None for name in compared})
    groups = {
        "Compared": compared,
        "Not compared": [name for name in not_compared if name not in compared],
        "Not compared in every fit": [name for name in not_compared if name in compared],
    }
    return [f"{title}: {', '.join(names)}." for title, names in groups.items() if names]


def describe_allowances(comparisons: Sequence[Comparison]) -> list[str]:
    """Return sentences that state the user's tolerances and known differences that applied."""
    outputs: dict[float, dict[str, None]] = defaultdict(dict)
    reasons: dict[str, str] = {}
    for each in comparisons:
        reasons |= each.known_differences
        for name, rtol in each.tolerances.items():
            outputs[rtol][name] = None
    return [
        *(f"Tolerance rtol={rtol:g}: {', '.join(names)}." for rtol, names in outputs.items()),
        *(f"Known difference on {key}: {reason}" for key, reason in reasons.items()),
    ]


def group_by_outputs(comparisons: Iterable[Comparison]) -> dict[OutputNames, list[Comparison]]:
    """Group the comparisons in which both engines fitted by the outputs that they cover."""
    groups = defaultdict(list)
    for each in comparisons:
        if each.compared:
            groups[each.compared, each.not_compared].append(each)
    return groups


def redact_traceback(comparison: Comparison) -> Comparison:
    """Mask the numbers in the messages of a traceback, which can quote rows of the data."""
    diagnosis = comparison.diagnosis
    if diagnosis is None or not diagnosis.traceback:
        return comparison
    lines = diagnosis.traceback.split("\n")
    masked = [line if _STACK_FRAME.match(line) else _NUMBER.sub("#", line) for line in lines]
    return replace(comparison, diagnosis=replace(diagnosis, traceback="\n".join(masked)))


def build_verdict_legend() -> Section:
    rows = [(make_verdict_mark(verdict), meaning) for verdict, (_, meaning) in _MEANINGS.items()]
    scale = (
        "A slope's difference is |Δb| sd(x) / sd(y), and the intercept's is that of the "
        "prediction at the column means, over sd(y); other families than the Gaussian leave out "
        "sd(y). The bound is 1e-8 for direct methods and 1e-6 for iterative ones, and widens "
        "with the condition number of the chosen columns, to 1e-4 at most."
    )
    table = Table("", "", ["verdict", "meaning"], rows)
    return Section("What the verdicts mean", [table, scale], folded=True)


def list_observed_verdicts(counts: Counts) -> list[str]:
    """Return the verdicts that get a column: agree, differ, and any other that occurred."""
    return [name for name in _MEANINGS if counts.get(name) or name in ("agree", "differ")]


def build_versions_table(versions: Mapping[str, Mapping[str, str]]) -> Table:
    rows: list[Sequence[Cell]] = [
        (part, ", ".join(f"{name} {version}" for name, version in items.items()))
        for part, items in versions.items()
    ]
    return Table("versions", "Versions.", ["part", "versions"], rows)


def make_cause_cell(cause: str) -> Cell:
    """Keep a traceback's lines."""
    return Code(cause) if "\n" in cause else cause


def _count_fitted(counts: Counts) -> int:
    return sum(counts.get(name, 0) for name in (*VERDICTS, KNOWN)) - counts["refused"]


def _count_failing(counts: Counts) -> int:
    return sum(counts[name] for name in FAILING)
