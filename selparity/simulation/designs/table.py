"""Real data: a whole table, or random splits of it into training and test rows."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.family import Family
from selparity.core.problem import Batch, Problem, Source
from selparity.rng.stream import RandomStream
from selparity.simulation.designs.design import DataLocator, Design, hash_values
from selparity.simulation.designs.draw import Seeds, Truth
from selparity.simulation.designs.table_source import RawTable

if TYPE_CHECKING:
    from pandas import DataFrame


class Correction(BaseModel):
    model_config = Design.model_config

    row: int
    column: str
    value: float


class TableDesign(Design):
    """Row numbers are 1-based positions in the source table."""

    r_function = "draw_table"

    data: str | None = None
    y: str | None = None
    formula: str | None = None
    outcome: str | None = Field(None, alias="family")
    predictors: list[str] | None = None
    without: list[str] | None = None
    drop_rows: list[int] | None = None
    corrections: list[Correction] | None = None
    standardise: bool = False
    train: int | None = Field(None, ge=2)

    _problem: Problem
    _raw_table: RawTable

    def prepare_design(self, locator: DataLocator) -> None:
        from selparity.problems.frames import build_frame_problem

        if (self.y is None) == (self.formula is None):
            raise InputError("give either design.y or design.formula")
        if self.formula is not None and self.predictors is not None:
            raise InputError("design.predictors requires design.y, not a formula")
        if self.formula is not None and self.standardise:
            raise InputError("design.standardise requires design.y; in a formula, write scale(x)")
        frame, origin = self._load_table(locator)
        self._raw_table = RawTable.from_origin(frame, origin)
        frame = self._select_columns(self._apply_row_edits(frame))
        problem = build_frame_problem(frame, self.formula, y=self.y, family=self.outcome)
        if {"starts", "clusters"} & problem.response.get_arrays().keys():
            raise InputError("Surv(start, stop, event) and cluster() are not supported in studies")
        if self.train is not None and self.train >= problem.n:
            raise InputError(
                f"design.train is {self.train}, which leaves none of the {problem.n} rows to test"
            )
        if self.standardise:
            frame = _standardise_columns(_select_fitted_rows(problem), exclude=self.y)
            problem = build_frame_problem(frame, y=self.y, family=self.outcome)
        self._problem = problem

    @property
    def names(self) -> tuple[str, ...]:
        return self._problem.layout.names

    @property
    def cells(self) -> int:
        return self._problem.n * self._problem.p

    @property
    def family(self) -> Family:
        return self._problem.family

    @property
    def truth_fields(self) -> frozenset[str]:
        return frozenset({"test rows"})

    def get_r_parameters(self) -> dict[str, Any]:
        source = _get_source(self._problem)
        parameters = {"table": source.table, "formula": source.formula, "family": self.family.name}
        return parameters | ({} if self.train is None else {"train": self.train})

    @contextmanager
    def open_r_generator(self) -> Iterator[tuple[str, dict[str, Any]]]:
        checked_formula = _get_source(self._problem).formula
        inputs = {"y": self.y, "formula": self.formula, "checked_formula": checked_formula}
        parameters = self.parameters | {"inputs": inputs, "family": self.family.name}
        with self._raw_table.open_r_origin() as origin:
            yield "draw_source_table", parameters | {"origin": origin}

    def compute_fingerprint(self) -> str:
        problem = self._problem
        # Stored fingerprints depend on this order; fields of other families follow.
        arrays: dict[str, Any] = dict.fromkeys(("x", "y", "offset", "trials", "events", "strata"))
        arrays |= {"x": problem.design.to_dense(), "offset": problem.offset}
        arrays |= problem.response.get_arrays()
        hashes = [
            None if array is None else hashlib.sha256(array.tobytes()).hexdigest()
            for array in arrays.values()
        ]
        hashes += problem.response.get_classes()
        return hash_values(hashes, problem.layout.terms, self.names, self.family.name, self.train)

    def sample(self, seeds: Seeds) -> tuple[Batch, Truth]:
        problem, count = self._problem, len(seeds.data)
        if self.train is None:
            order = np.tile(np.arange(problem.n), (count, 1))
        else:
            order = np.stack(
                [RandomStream(seed).sample(problem.n) - 1 for seed in seeds.data.tolist()]
            )
        rows, test_rows = np.hsplit(order, [self.train or problem.n])
        batch = Batch.from_rows(problem, np.ascontiguousarray(rows), seeds.folds)
        unknown = np.full(count, np.nan)
        beta = np.full((count, problem.p), np.nan)
        return batch, Truth(beta, unknown, unknown, extras={"test_rows": test_rows})

    def _load_table(self, locator: DataLocator) -> tuple[DataFrame, Any]:
        from selparity.io import load_table_file

        if self.data is None:
            raise InputError("this study needs a table: give --data FILE, or set design.data")
        if self.data.startswith("r:") and locator.load_dataset is not None:
            return locator.load_dataset(self.data), self.data
        return load_table_file(locator.base / Path(self.data).expanduser())

    def _apply_row_edits(self, frame: DataFrame) -> DataFrame:
        frame, corrections = frame.reset_index(drop=True), self.corrections or []
        dropped = self.drop_rows or []
        for row in [*dropped, *(correction.row for correction in corrections)]:
            if not 1 <= row <= len(frame):
                raise InputError(f"design: there is no row {row} among the table's {len(frame)}")
        for correction in corrections:
            _require_columns(frame, [correction.column])
            if frame[correction.column].dtype.kind not in "iuf":
                raise InputError(f"design.corrections: {correction.column!r} is not numeric")
            values = frame[correction.column].to_numpy(np.float64, copy=True)
            values[correction.row - 1] = correction.value
            frame[correction.column] = values
        return frame.drop(index=[row - 1 for row in dropped])

    def _select_columns(self, frame: DataFrame) -> DataFrame:
        if self.y is not None and self.predictors is not None:
            names = list(dict.fromkeys([self.y, *self.predictors]))
            _require_columns(frame, names)
            frame = frame[names]
        _require_columns(frame, self.without or [])
        return frame.drop(columns=self.without or [])


def _require_columns(frame: DataFrame, names: list[str]) -> None:
    for name in names:
        if name not in frame.columns:
            raise make_unknown_name_error("column", name, map(str, frame.columns))


def _get_source(problem: Problem) -> Source:
    assert problem.source is not None, "a problem from a table keeps it"
    return problem.source


def _select_fitted_rows(problem: Problem) -> DataFrame:
    table = _get_source(problem).table
    return table if len(table) == problem.n else table[problem.kept_rows]


def _standardise_columns(frame: DataFrame, exclude: str | None) -> DataFrame:
    """Apply R's `scale` to the non-constant numeric columns, except `exclude`."""
    frame = frame.copy()
    for name, column in frame.select_dtypes("float").items():
        if name != exclude and column.min() < column.max():
            frame[name] = (column - column.mean()) / column.std()
    return frame
