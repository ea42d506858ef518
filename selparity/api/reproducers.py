"""Each failing problem of a check, at its smallest, as files for the output directory."""

import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from selparity.core.errors import InputError
from selparity.core.problem import Problem
from selparity.core.verdicts import Comparison
from selparity.harness.check import Checker, CheckOutcome, Progress
from selparity.harness.minimize import Reproducer, minimize_problem
from selparity.io import read_table
from selparity.reporting.csv_file import render_csv

_TOTAL_SECONDS, _MIN_SECONDS_EACH = 60.0, 1.0


def build_reproducers(
    checker: Checker,
    check_outcome: CheckOutcome,
    out: Path,
    progress: Progress | None,
    include_data: bool,
) -> tuple[dict[int, str], dict[str, bytes | str]]:
    """Return each failing comparison's file name by its index, and the files' contents.

    Without `include_data`, a file has row and column numbers, and no value from the data.
    """
    names: dict[int, str] = {}
    files: dict[str, bytes | str] = {}
    failing = [
        index
        for index, (*_, comparison) in enumerate(check_outcome.compared)
        # A reduced table is selparity's reading of the data, which cannot show a difference in it.
        if not comparison.passed and comparison.code != "data"
    ]
    for position, index in enumerate(failing):
        problem, spec, failure = check_outcome.compared[index]
        if progress is not None:
            progress(position, len(failing), f"reducing {problem.name}, {spec}")
        seconds = max(_MIN_SECONDS_EACH, _TOTAL_SECONDS / len(failing))
        example, outcome = minimize_problem(checker, problem, spec, failure, seconds)
        name = re.sub(r"\W+", "-", f"{position + 1} {problem.name} {spec}", flags=re.ASCII)[:80]
        stem = f"reproducers/{name.strip('-')}"
        if include_data:
            suffix, content = _render_table(example)
            names[index], files[stem + suffix] = stem + suffix, content
            command = _format_command(example, out / names[index], outcome, checker)
            files[f"{stem}.txt"] = f"{command}\n\n{outcome.verdict}: {outcome.cause}\n"
        else:
            names[index] = f"{stem}.txt"
            files[names[index]] = _describe_subset(example, problem, outcome)
    return names, files


def _describe_subset(example: Reproducer, problem: Problem, outcome: Comparison) -> str:
    """Leave out the cause's values: on a few rows, coefficients disclose the data."""
    headers = list(map(str, problem.inputs.headers if problem.inputs else ()))
    if problem.source is None:
        headers = list(problem.layout.names)
    columns = [
        f"{headers.index(name) + 1} ({name})" if name in headers else name
        for name in example.table.columns
    ]
    return (
        f"{outcome.method} on {problem.name}: {outcome.verdict} "
        f"({outcome.code})\n"
        f"formula: {example.formula}\n"
        f"rows: {', '.join(str(index + 1) for index in example.rows.index)}\n"
        f"columns: {', '.join(columns)}\n\n"
        "Rows and columns are numbered from 1, without the header.\n"
        "To save their values as a table, pass --include-data (include_data=True).\n"
    )


def _render_table(example: Reproducer) -> tuple[str, bytes]:
    """Return CSV if it reads back as the same problem; it keeps no order of levels, for one."""
    content = render_csv(example.table).encode()
    with suppress(InputError), tempfile.NamedTemporaryFile(suffix=".csv") as file:
        file.write(content)
        file.flush()
        expected, read = example.to_problem(), example.to_problem(read_table(Path(file.name)))
        same = np.array_equal(
            expected.design.to_dense(), read.design.to_dense()
        ) and np.array_equal(expected.y, read.y)
        if same and expected.layout.names == read.layout.names:
            return ".csv", content
    return ".parquet", example.table.to_parquet()


def _format_command(example: Reproducer, file: Path, outcome: Comparison, checker: Checker) -> str:
    options = {"formula": example.formula, **example.settings, "method": outcome.method}
    options |= {"engine": outcome.engine, "against": outcome.against, "seed": str(checker.seed)}
    pairs = [*options.items(), *(("force", term) for term in example.force)]
    pairs += checker.tolerances.list_arguments()
    pairs += {("r", engine.r_choice) for engine in checker.engines if engine.r_choice}
    pairs += [("outputs", ",".join(checker.outputs))] if checker.outputs else []
    words = (word for name, value in pairs for word in (f"--{name}", value))
    return shlex.join(["selparity", "check", str(file), *words])
