"""Stepwise search by literal refits, under any rule."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags

Model = tuple[str, ...]  # its terms, in order of entry


class Step(NamedTuple):
    action: str
    term: str
    criterion: float
    margin: float


class CandidateMove(NamedTuple):
    action: str
    term: str
    model: Model


# Given the model and its permitted moves: the best move, and whether the rule would make it.
Rule = Callable[[Model, Sequence[CandidateMove]], tuple[CandidateMove, Step, bool]]


@dataclass(frozen=True, slots=True)
class Search:
    """`terms` has a label for each column; "a:b" protects, and requires, "a" and "b"."""

    terms: Sequence[str]
    direction: str
    start: str
    rank: Callable[[Model], int]
    force: Collection[str] = ()

    def get_columns(self, model: Model) -> Flags:
        return np.isin(self.terms, model)

    def run(self, rule: Rule) -> tuple[list[Model], list[Step]]:
        """Return every model visited, and the steps between them."""
        all_terms = dict.fromkeys(self.terms)
        models = [tuple(term for term in all_terms if self.start == "full" or term in self.force)]
        steps: list[Step] = []
        while moves := self.list_moves(models[-1]):
            redundant = [o for o in moves if self.rank(o.model) == self.rank(models[-1])]
            if redundant:  # a term without degrees of freedom leaves first, the last one first
                move, step, is_accepted = (
                    redundant[-1],
                    Step("drop", redundant[-1].term, np.nan, np.inf),
                    True,
                )
            else:
                move, step, is_accepted = rule(models[-1], moves)
            if not is_accepted:
                break
            steps.append(step)
            models.append(move.model)
            if set(move.model) in map(set, models[:-1]):
                break
        return models, steps

    def list_moves(self, model: Model) -> list[CandidateMove]:
        """Return the permitted moves in R's order of preference."""
        excluded_terms = [term for term in dict.fromkeys(self.terms) if term not in model]
        drops = [
            CandidateMove("drop", term, tuple(other for other in model if other != term))
            for term in (model if self.direction != "forward" else ())
            if term not in self.force and not any(_is_marginal_to(term, other) for other in model)
        ]
        adds = [
            CandidateMove("add", term, (*model, term))
            for term in (excluded_terms if self.direction != "backward" else ())
            if not any(_is_marginal_to(other, term) for other in excluded_terms)
        ]
        return drops + [add for add in adds if self.rank(add.model) > self.rank(model)]


def _is_marginal_to(lower: str, higher: str) -> bool:
    return ":" in higher and set(lower.split(":")) < set(higher.split(":"))


def search_by_criterion(criterion: Callable[[Model], float]) -> Rule:
    """Move to the model with the least criterion, while that is an improvement."""

    def apply_rule(
        model: Model, moves: Sequence[CandidateMove]
    ) -> tuple[CandidateMove, Step, bool]:
        return _choose_best_move(moves, [criterion(move.model) for move in moves], criterion(model))

    return apply_rule


def search_by_test(
    p_value: Callable[[Model, Model], float], alpha_in: float, alpha_out: float
) -> Rule:
    """Drop if a test allows it, else add. `p_value` compares a smaller model with a larger."""

    def apply_rule(
        model: Model, moves: Sequence[CandidateMove]
    ) -> tuple[CandidateMove, Step, bool]:
        drops = [move for move in moves if move.action == "drop"]
        adds = [move for move in moves if move.action == "add"]
        if drops:
            move, step, is_accepted = _choose_best_move(
                drops, [-p_value(o.model, model) for o in drops], -alpha_out
            )
            if is_accepted or not adds:
                return move, step._replace(criterion=-step.criterion), is_accepted
        return _choose_best_move(
            adds, [p_value(model, o.model) for o in adds], np.nextafter(alpha_in, 2)
        )

    return apply_rule


def _choose_best_move(
    moves: Sequence[CandidateMove], values: Sequence[float], threshold: float
) -> tuple[CandidateMove, Step, bool]:
    first, *others = np.argsort(values, kind="stable")
    move, value = moves[first], values[first]
    margin = min(
        abs(other_value - value) for other_value in [threshold, *(values[i] for i in others[:1])]
    )
    return move, Step(move.action, move.term, value, margin), bool(value < threshold)
