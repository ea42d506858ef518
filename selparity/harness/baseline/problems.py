"""A problem as a baseline stores it: what the user gave, so that all that follows is retested."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from selparity.core.errors import InputError
from selparity.core.problem import Problem, RawInputs
from selparity.io.columns import CONTRASTS_KEY, Contrasts
from selparity.problems.arrays import build_array_problem
from selparity.problems.frames import build_frame_problem


class StoredModel(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")


class StoredFactor(StoredModel):
    levels: list[str]
    ordered: bool
    values: list[str | None]
    contrasts: Contrasts | None = None


class StoredDates(StoredModel):
    dates: list[str | None]  # YYYY-MM-DD


class StoredSparseColumn(StoredModel):
    rows: list[int]  # from 0
    values: list[float]


_StoredColumn = list[float] | list[bool | None] | StoredFactor | StoredDates | StoredSparseColumn


class StoredProblem(StoredModel):
    """With a formula, `columns` is its table. Without, they are the predictors, beside `y`."""

    name: str
    family: str
    formula: str | None = None
    ties: str = "efron"
    intercept: bool = True
    force: list[str] = []
    columns: dict[str, _StoredColumn]
    y: list[list[float]] | None = None  # by column: two for Cox models and for grouped binomial
    classes: list[str] = []  # the labels that a multinomial `y` indexes
    weights: list[float] | None = None
    offset: list[float] | None = None
    strata: list[int] | None = None
    folds: list[int | None] | None = None
    holdout: StoredProblem | None = None  # validation rows, as columns of the design matrix

    @classmethod
    def from_problem(cls, problem: Problem) -> StoredProblem:
        """Store the fitted rows, and also the dropped ones if a term such as scale() uses them."""
        stored = cls._from_rows(problem, all_rows=False)
        if problem.source is None or problem.kept_rows is None:
            return stored
        with suppress(InputError):
            if _has_same_values(stored.to_problem(), problem):
                return stored
        return cls._from_rows(problem, all_rows=True)

    @classmethod
    def _from_rows(cls, problem: Problem, *, all_rows: bool) -> StoredProblem:
        layout, source = problem.layout, problem.source
        fields: dict[str, Any] = {"name": problem.name, "family": problem.family.name}
        fields |= {
            **problem.response.get_settings(),
            "force": [layout.terms[t] for t in np.flatnonzero(layout.forced)],
        }
        by_row = {"weights": problem.weights, "folds": problem.folds}
        if source is None:
            by_row["offset"] = problem.offset
            by_row["strata"] = problem.response.get_arrays().get("strata")
            fields["columns"] = dict(zip(layout.names, _list_columns(problem), strict=True))
            fields |= {"y": _list_response_columns(problem), "intercept": layout.intercept}
            fields["classes"] = list(problem.response.get_classes())
        else:
            table = source.table
            contrasts = table.attrs.get(CONTRASTS_KEY, {})
            if problem.kept_rows is not None and not all_rows:
                table = table[problem.kept_rows]
            fields["columns"] = {
                name: _encode_column(table[name], contrasts.get(name)) for name in table
            }
            fields["formula"] = source.formula
        for name, values in by_row.items():
            if values is not None:
                rows: Any = problem.expand_rows(values) if all_rows else values
                fields[name] = rows.tolist()
        if all_rows and problem.folds is not None:
            fields["folds"] = [None if np.isnan(fold) else fold for fold in fields["folds"]]
        if problem.holdout is not None:
            fields["holdout"] = cls._from_rows(problem.holdout, all_rows=False)
        return cls(**fields)

    def is_close(self, other: StoredProblem) -> bool:
        """Return whether the two are equal but for rounding, as data computed elsewhere may be."""
        return _is_close(self.model_dump(), other.model_dump())

    def to_problem(self, inputs: RawInputs | None = None) -> Problem:
        """With the original problem's `inputs`, R checks the stored data against their source."""
        problem = self._build_problem()
        if self.holdout is not None:
            holdout = self.holdout.model_copy(update={"force": []})._build_problem()
            problem = replace(problem, holdout=replace(holdout, layout=problem.layout))
        return problem.attach_inputs(inputs)

    def _build_problem(self) -> Problem:
        common = self.model_dump(include={"name", "family", "ties", "force", "weights", "folds"})
        rest = self.model_dump(include={"offset", "strata", "intercept"})
        if any(isinstance(column, StoredSparseColumn) for column in self.columns.values()):
            X, y = self._build_sparse_arrays()
            y = self._decode_classes(y)
            return build_array_problem(X, y, names=list(self.columns), **common, **rest)
        columns = {name: _decode_column(values) for name, values in self.columns.items()}
        if len({len(values) for values in (*columns.values(), *(self.y or ()))}) > 1:
            raise InputError(
                f"the baseline is damaged: the columns of {self.name} differ in length"
            )
        table = pd.DataFrame(columns)
        table.attrs[CONTRASTS_KEY] = {
            name: column.contrasts
            for name, column in self.columns.items()
            if isinstance(column, StoredFactor) and column.contrasts
        }
        if self.formula is not None:
            return build_frame_problem(table, self.formula, **common)
        y = None if self.y is None else self._decode_classes(np.array(self.y).T)
        return build_array_problem(table.to_numpy(), y, names=list(table), **common, **rest)

    def _decode_classes(self, y: np.ndarray) -> Any:
        if not self.classes:
            return y
        return pd.Categorical(pd.Series(y[:, 0]).map(dict(enumerate(self.classes))), self.classes)

    def _build_sparse_arrays(self) -> tuple[Any, Any]:
        from scipy.sparse import csc_array

        columns: list[Any] = list(self.columns.values())
        try:
            y = np.column_stack(self.y or [])
            starts = np.cumsum([0, *(len(column.rows) for column in columns)])
            rows = np.array([row for column in columns for row in column.rows], np.int64)
            values = [value for column in columns for value in column.values]
            matrix = csc_array((values, rows, starts), (len(y), len(columns)))
            matrix.check_format()
        except (AttributeError, ValueError) as error:
            raise InputError(f"the baseline is damaged: in {self.name}, {error}") from None
        return matrix, y


def _is_close(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return list(one) == list(other) and _is_close(list(one.values()), list(other.values()))
    if isinstance(one, list) and len(one) == len(other) and one and isinstance(one[0], float):
        tolerance = 1e-12 * np.abs(one).max(where=np.isfinite(one), initial=0)
        return np.allclose(one, np.array(other, float), rtol=0, atol=tolerance, equal_nan=True)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_is_close, one, other))
    return bool(one == other)


def _list_columns(problem: Problem) -> list[Any]:
    matrix = problem.design.get_values()
    if not problem.design.is_sparse:
        return list(matrix.T.tolist())
    parts = (np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data))
    return [
        StoredSparseColumn(rows=rows.tolist(), values=values.tolist())
        for rows, values in zip(*parts, strict=True)
    ]


def _list_response_columns(problem: Problem) -> list[list[float]]:
    return [values.tolist() for values in problem.response.to_columns().values()]


def _has_same_values(first: Problem, second: Problem) -> bool:
    arrays = (
        [problem.design.to_dense(), problem.offset, *problem.response.get_arrays().values()]
        for problem in (first, second)
    )
    return first.layout.names == second.layout.names and all(map(np.array_equal, *arrays))


def _encode_column(values: pd.Series, contrasts: Contrasts | None) -> Any:
    if values.dtype.kind == "f":
        return values.tolist()
    items = values.dt.strftime("%Y-%m-%d") if values.dtype.kind == "M" else values
    nullable: Any = items.to_numpy(object, na_value=None).tolist()
    if values.dtype.kind == "M":
        return StoredDates(dates=nullable)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return nullable
    levels, ordered = values.cat.categories.tolist(), bool(values.cat.ordered)
    return StoredFactor(levels=levels, ordered=ordered, values=nullable, contrasts=contrasts)


def _decode_column(values: _StoredColumn) -> Any:
    if isinstance(values, StoredFactor):
        return pd.Categorical(values.values, values.levels, values.ordered)
    if isinstance(values, StoredDates):
        return np.array(values.dates, "datetime64[D]")
    return values
