"""Reducing a failing problem to a minimal set of rows and terms with the same failure."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.core.verdicts import Comparison
from selparity.formula import nodes
from selparity.formula.parser import parse_formula
from selparity.formula.terms import read_terms
from selparity.harness.check import Checker, ComparisonSkipped
from selparity.problems.frames import build_frame_problem

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class FormulaPart:
    """A piece of a formula, and the columns that it reads."""

    code: str
    columns: tuple[str, ...]
    forced_as: str | None = None

    @classmethod
    def from_variables(
        cls, variables: Sequence[nodes.Node], forced_as: str | None = None
    ) -> FormulaPart:
        columns = tuple(name for node in variables for name in node.list_columns())
        return cls(":".join(node.code for node in variables), columns, forced_as)


@dataclass(frozen=True, slots=True, eq=False)
class Reproducer:
    """A problem as a user would give it: a table, a formula and a few settings."""

    rows: pd.DataFrame
    response: FormulaPart
    terms: tuple[FormulaPart, ...]
    fixed: tuple[FormulaPart, ...]  # offsets, strata, clusters and the lack of an intercept
    settings: dict[str, str]  # family, ties, and the columns of weights and folds

    @classmethod
    def from_problem(cls, problem: Problem) -> Reproducer:
        table, formula = _build_table_and_formula(problem)
        if problem.kept_rows is None:
            table = table.reset_index(drop=True)
        else:  # the index numbers the rows of the user's data
            table = table if len(table) == problem.n else table[problem.kept_rows]
            table = table.set_axis(np.flatnonzero(problem.kept_rows))
        read = read_terms(*parse_formula(formula), tuple(table.columns))
        terms = [
            FormulaPart.from_variables(
                [read.variables[index] for index in term], read.get_label(term) if forced else None
            )
            for term, forced in zip(read.terms, problem.layout.forced, strict=True)
        ]
        fixed = [FormulaPart.from_variables([node]) for node in read.specials]
        fixed += [] if read.intercept else [FormulaPart("0", ())]
        settings = {"family": problem.family.name} | problem.response.get_settings()
        for role, values in (("weights", problem.weights), ("folds", problem.folds)):
            if values is not None:
                settings[role] = role + "_" * sum(name.startswith(role) for name in table.columns)
                table = table.assign(**{settings[role]: values})
        return cls(
            table, FormulaPart.from_variables([read.response]), tuple(terms), tuple(fixed), settings
        )

    @property
    def formula(self) -> str:
        return f"{self.response.code} ~ " + " + ".join(p.code for p in (*self.terms, *self.fixed))

    @property
    def force(self) -> list[str]:
        return [term.forced_as for term in self.terms if term.forced_as]

    @property
    def table(self) -> pd.DataFrame:
        used = {name for part in (self.response, *self.terms, *self.fixed) for name in part.columns}
        used |= {self.settings.get("weights", ""), self.settings.get("folds", "")}
        return self.rows[[name for name in self.rows if name in used]].reset_index(drop=True)

    def to_problem(self, table: pd.DataFrame | None = None) -> Problem:
        rows = self.table if table is None else table
        return build_frame_problem(rows, self.formula, force=self.force, **self.settings)


def minimize_problem(
    checker: Checker, problem: Problem, spec: MethodSpec, failure: Comparison, seconds: float
) -> tuple[Reproducer, Comparison]:
    """Return an example with no removable row or term, or the smallest comparison in `seconds`."""
    best, outcome = Reproducer.from_problem(problem), failure
    deadline = time.monotonic() + seconds

    def accept_if_failing(example: Reproducer) -> bool:
        nonlocal best, outcome
        if time.monotonic() > deadline:
            raise TimeoutError
        try:
            comparison = checker.compare(example.to_problem(), spec)
        except (InputError, ComparisonSkipped):
            return False
        if _get_failure_signature(comparison) != _get_failure_signature(failure):
            return False
        best, outcome = example, comparison
        return True

    # Each attempt at a fit that hangs would take the whole timeout.
    with suppress(TimeoutError):
        while failure.code != "timed-out":
            start = best
            _remove_chunks(
                start.terms, lambda terms: accept_if_failing(replace(best, terms=tuple(terms)))
            )
            _remove_chunks(
                list(best.rows.index),
                lambda index: accept_if_failing(replace(best, rows=best.rows.loc[index])),
            )
            if best is start:
                break
    return best, outcome


def _get_failure_signature(comparison: Comparison) -> tuple[str, str | None, str]:
    """Return what must not change, so that a reduced problem cannot fail for another reason."""
    exception_type = comparison.diagnosis.exception_type if comparison.diagnosis else ""
    return comparison.verdict, comparison.code, exception_type


def _remove_chunks(items: Sequence[T], accept: Callable[[list[T]], bool]) -> None:
    """Try to remove chunks of `items`, halving the chunk size down to 1."""
    kept, chunk_size = list(items), len(items)
    while chunk_size := chunk_size // 2:
        start = 0
        while start < len(kept):
            remaining = kept[:start] + kept[start + chunk_size :]
            if remaining and accept(remaining):
                kept = remaining
            else:
                start += chunk_size


def _build_table_and_formula(problem: Problem) -> tuple[pd.DataFrame, str]:
    if problem.source is not None:
        return problem.source.table, problem.source.formula
    columns: dict[str, np.ndarray] = problem.response.to_columns()
    response = problem.response.format_formula(list(columns))
    parts = [nodes.make_column_node(name).code for name in problem.layout.names]
    for special, values in problem.get_special_values().items():
        columns[special] = values
        parts.append(f"{special}({special})")
    if not problem.layout.intercept and problem.family.has_intercept:
        parts.append("0")
    columns |= dict(zip(problem.layout.names, problem.design.to_dense().T, strict=True))
    return pd.DataFrame(columns), f"{response} ~ {' + '.join(parts)}"
