"""One problem on which two engines' results differ: the input of tie proofs and diagnoses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from selparity.adapters.engine import Engine
from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.harness.scaling import DifferenceScaler


class Move(NamedTuple):
    """A search's decision. Action 0 is the decision to stop."""

    action: int
    term: int
    criterion: float
    margin: float


@dataclass(frozen=True, eq=False)
class EngineResult:
    """One engine's result: a row of its fits."""

    name: str
    engine: Engine | None
    fits: Fits
    row: int

    @property
    def is_r(self) -> bool:
        """Return whether the engine is the built-in R reference, in any installation of R."""
        return self.name.partition(":")[0] in ("r", "r-default")

    @cached_property
    def row_fits(self) -> Fits:
        return self.fits.take(slice(self.row, self.row + 1))

    @property
    def intercept(self) -> float:
        return float(self.fits.intercept[self.row])

    @property
    def slopes(self) -> Floats:
        return self.fits.slopes[self.row]

    @property
    def selected(self) -> Flags:
        return self.fits.selected[self.row]

    @property
    def lambda_(self) -> float | None:
        return None if self.fits.lambda_ is None else float(self.fits.lambda_[self.row])

    @property
    def moves(self) -> list[Move]:
        """Return the moves, ending with the stop; none if the engine does not give them."""
        steps, row = self.fits.steps, self.row
        if steps is None:
            return []
        parts = (steps.action, steps.term, steps.criterion, steps.margin)
        moves = map(Move, *(part[row, : steps.count[row]].tolist() for part in parts))
        return [*moves, Move(0, -1, steps.stop_criterion[row], steps.stop_margin[row])]


@dataclass(frozen=True, eq=False)
class Disagreement:
    """`batch` holds this problem alone."""

    batch: Batch
    spec: MethodSpec
    candidate: EngineResult
    reference: EngineResult
    bound: float

    @cached_property
    def problem(self) -> Problem:
        return self.batch.get_problem(0)

    @cached_property
    def scaler(self) -> DifferenceScaler:
        return DifferenceScaler(self.batch)

    @property
    def seed(self) -> int:
        return int(self.batch.seeds[0])

    @property
    def sides(self) -> tuple[EngineResult, EngineResult]:
        return self.candidate, self.reference

    @cached_property
    def first_divergent_step(self) -> tuple[int, Move, Move] | None:
        """Return the first step, from 1, at which the paths differ, and each side's move."""
        paths = self.candidate.moves, self.reference.moves
        if not all(paths):
            return None
        of_columns = [bool(side.fits.steps and side.fits.steps.of_columns) for side in self.sides]
        for step, (candidate, reference) in enumerate(zip_longest(*paths), start=1):
            terms = [candidate.term, reference.term]
            if of_columns[0] != of_columns[1] and min(terms) >= 0:
                terms[of_columns[1]] = self.problem.layout.term_of_column[terms[of_columns[1]]]
            if candidate.action != reference.action or terms[0] != terms[1]:
                return step, candidate, reference
        return None

    def measure_difference(self, side: EngineResult, intercept: float, slopes: Floats) -> float:
        """Return how far a side's coefficients are from these, on the verdicts' scale."""
        change = (side.slopes - slopes)[None]
        at_means = self.scaler.scale_intercept_differences(
            np.array([side.intercept - intercept]), change
        )
        return float(self.scaler.scale_slope_differences(change).max(initial=at_means[0]))

    def has_finite_coefficients(self) -> bool:
        fits = (side.row_fits for side in self.sides)
        return all(np.isfinite(np.append(each.slopes, each.intercept)).all() for each in fits)

    def has_same_predictions(self) -> bool:
        candidate, reference = self.sides
        change = (
            self.problem.design.multiply(candidate.slopes - reference.slopes)
            + candidate.intercept
            - reference.intercept
        )
        if not self.problem.family.has_intercept:
            change -= change.mean()
        return bool(np.sqrt(np.mean(change**2)) <= self.bound * self.scaler.response_spread[0])
