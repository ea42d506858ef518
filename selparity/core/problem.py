"""What an engine is asked to fit: one problem, or a batch of problems of one shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.design_matrix import DesignMatrix
from selparity.core.family import Family, get_family
from selparity.core.response import Response

if TYPE_CHECKING:
    from pandas import DataFrame

_ROW_FIELDS = ("weights", "offset", "folds", "row_ids")
_RESAMPLE_CELLS = 1 << 21


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """The design's columns (never the intercept) and the terms that group them, in R's order."""

    names: tuple[str, ...]
    terms: tuple[str, ...]
    starts: Ints  # term t owns columns starts[t]:starts[t + 1]
    degrees: Ints  # 1 for a main effect, 2 for a:b, ...
    margins: Ints  # rows (lower, higher): `higher` protects, and requires, `lower`
    forced: Flags
    intercept: bool = True  # False for `- 1`, and for Cox models
    # Pairs (needed, dependent): without `needed`, R would code a factor in `dependent` otherwise.
    contrast_dependencies: tuple[tuple[int, int], ...] = ()

    @classmethod
    def from_columns(cls, names: Sequence[str], *, intercept: bool = True) -> Layout:
        """Return the layout in which every column is a term of its own."""
        count = len(names)
        return cls(
            names=tuple(names),
            terms=tuple(names),
            starts=np.arange(count + 1, dtype=np.int64),
            degrees=np.ones(count, np.int64),
            margins=np.empty((0, 2), np.int64),
            forced=np.zeros(count, np.bool_),
            intercept=intercept,
        )

    @property
    def term_of_column(self) -> Ints:
        return np.repeat(np.arange(len(self.terms)), np.diff(self.starts))

    def describe_selection_conflict(self) -> str:
        """Say why terms cannot be selected on these fixed columns, if they cannot."""
        for needed, dependent in self.contrast_dependencies:
            if not self.forced[needed]:
                term = self.terms[needed]
                return (
                    f"R would code {self.terms[dependent]} with other columns once {term} left; "
                    f"force {term}, or add the intercept or main effect that the formula lacks"
                )
        return ""


class Source(Protocol):
    """The table and formula from which a problem can be built again.

    `table` has every row of the columns used, under their verbatim headers. `formula` is R code
    that the formula reader wrote from its parse tree, with `.` expanded: only known functions,
    headers and literals.
    """

    @property
    def table(self) -> DataFrame: ...

    @property
    def formula(self) -> str: ...

    @property
    def columns(self) -> Mapping[str, Any]: ...  # those of `table`, without building the frame


@dataclass(frozen=True, slots=True, eq=False)
class RawInputs:
    """The user's arguments before any processing, from which R builds the problem again.

    `data` is the array `X` or the whole table; it is None if R loads the table from `origin`.
    `y`, `weights`, `offset`, `strata` and `folds` are each a column's name or a value per row.
    """

    data: Any
    y: Any = None
    formula: str | None = None
    weights: Any = None
    offset: Any = None
    strata: Any = None
    folds: Any = None
    origin: Any = None
    headers: Iterable[Any] = ()  # of the whole table
    attributes: Mapping[Any, Any] | None = None  # the table's `DataFrame.attrs`

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle as None: a saved fit must not carry the columns that the model never used."""
        return type(None), ()


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class _Data:
    design: DesignMatrix
    response: Response
    layout: Layout
    family: Family = field(default_factory=lambda: get_family("gaussian"))
    weights: Floats | None = None  # as the user gave them: see `prior_weights`
    offset: Floats | None = None
    folds: Ints | None = None  # the user's own fold numbers, from 1; they replace drawn folds
    row_ids: Ints | None = None  # equal for copies of a row and within a cluster; None if distinct

    @property
    def n(self) -> int:
        return int(self.design.shape[-2])

    @property
    def p(self) -> int:
        return int(self.design.shape[-1])

    @property
    def prior_weights(self) -> Floats | None:
        """The weights of the likelihood; None means all 1."""
        return self.response.get_prior_weights(self.weights)

    @property
    def y(self) -> Floats:
        return self.response.y

    def _take_fields(self, index: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "layout": self.layout,
            "family": self.family,
            "design": self.design.take(index),
            "response": self.response.take(index),
        }
        for name in _ROW_FIELDS:
            values = getattr(self, name)
            fields[name] = None if values is None else values[index]
        return fields


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False, kw_only=True)
class Problem(_Data):
    """One data set, finite and complete: `design` is (n, p), and the other arrays are (n,)."""

    name: str = "data"
    response_name: str = "y"
    source: Source | None = None
    dropped_rows: int = 0  # left out for missing values
    kept_rows: Flags | None = None  # per row of the user's data; None if no row was dropped
    missing_counts: tuple[tuple[str, int], ...] = ()  # (variable, rows that it dropped)
    holdout: Problem | None = None  # validation rows, on this problem's columns
    modelled_level: str | None = None  # the level of a binomial factor response that counts as 1
    notes: tuple[str, ...] = ()  # remarks on how the data were read, for the fit's summary
    # `dataclasses.replace` resets this field, because the inputs no longer describe the result.
    inputs: RawInputs | None = field(default=None, init=False, repr=False)

    def attach_inputs(self, inputs: RawInputs | None) -> Problem:
        """Record the arguments that this problem was built from, and return the problem."""
        object.__setattr__(self, "inputs", inputs)
        return self

    def take_rows(self, rows: Ints | Flags) -> Problem:
        return Problem(**self._take_fields(rows))

    def get_special_values(self) -> dict[str, Any]:
        """Return the arrays that a formula gives by offset(), strata() and cluster()."""
        arrays = self.response.get_arrays()
        values = {
            "offset": self.offset,
            "strata": arrays.get("strata"),
            "cluster": arrays.get("clusters"),
        }
        return {name: array for name, array in values.items() if array is not None}

    def expand_rows(self, values: Floats | Ints | None) -> Floats | None:
        """Return `values` with an element per row of the user's data, NaN in dropped rows."""
        if values is None:
            return None
        kept = np.ones(self.n, np.bool_) if self.kept_rows is None else self.kept_rows
        expanded = np.full(len(kept), np.nan)
        expanded[kept] = values
        return expanded


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Batch(_Data):
    """Problems of one shape: `design` is (size, n, p), and the other arrays are (size, n).

    A problem's K folds are R's `set.seed(seed); sample(rep_len(1:K, n))`. A batch made from one
    problem keeps it as `parent`; if it holds resamples, `rows` are their indices into it.
    """

    seeds: Ints
    parent: Problem | None = None
    rows: Ints | None = None
    holdout: Batch | None = None  # each problem's validation rows, if there is no parent

    def __len__(self) -> int:
        return len(self.seeds)

    @classmethod
    def from_problem(cls, problem: Problem, seed: int = DEFAULT_SEED) -> Batch:
        fields = problem._take_fields(None)
        fields["seeds"], fields["parent"] = np.array([seed], np.int64), problem
        return cls(**fields)

    @classmethod
    def iter_resamples(cls, problem: Problem, rows: Ints, seed: int) -> Iterator[Batch]:
        """Yield the resamples that `rows` (count, n) picks, a few megabytes at a time."""
        step = max(1, _RESAMPLE_CELLS // (rows.shape[1] * (problem.p + 1)))
        for first in range(0, len(rows), step):
            part = np.ascontiguousarray(rows[first : first + step])
            yield cls.from_rows(problem, part, np.full(len(part), seed, np.int64))

    @classmethod
    def from_rows(cls, problem: Problem, rows: Ints, seeds: Ints) -> Batch:
        fields = problem._take_fields(rows)
        if problem.row_ids is None:
            fields["row_ids"] = rows
        return cls(**fields, seeds=seeds, parent=problem, rows=rows)

    def take(self, index: slice | Ints | Flags) -> Batch:
        rows = None if self.rows is None else self.rows[index]
        holdout = None if self.holdout is None else self.holdout.take(index)
        fields = self._take_fields(index)
        return replace(self, **fields, seeds=self.seeds[index], rows=rows, holdout=holdout)

    def get_holdout(self, index: int) -> Problem | None:
        """Return a problem's validation rows; resamples share those of their parent."""
        if self.parent is not None:
            return self.parent.holdout
        return None if self.holdout is None else self.holdout.get_problem(index)

    def get_problem(self, index: int) -> Problem:
        if self.parent is not None and self.rows is None:
            return self.parent
        return Problem(**self._take_fields(index), holdout=self.get_holdout(index))
