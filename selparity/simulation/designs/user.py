"""A user's generator: `NAME(stream, **parameters)` returns X, y and the truth."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field

from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.family import Family, get_family
from selparity.core.problem import Batch, Problem
from selparity.problems.arrays import build_array_problem
from selparity.rng.stream import RandomStream
from selparity.runtime.user_code.loader import UserCode, format_user_error
from selparity.simulation.designs.design import DataLocator, Design, hash_values
from selparity.simulation.designs.draw import Seeds, Truth, stack_responses

_VALIDATION_SEED = 1


class UserDesign(Design):
    model_config = ConfigDict(extra="allow")

    outcome: str = Field("gaussian", alias="family")

    _code: UserCode
    _names: tuple[str, ...]
    _classes: tuple[str, ...]
    _row_count: int
    _truth_fields: frozenset[str]

    @classmethod
    def from_table(cls, table: Mapping[str, Any], locator: DataLocator) -> Self:
        code = UserCode.from_reference(table["kind"], locator.base)
        design = super().from_table({**table, "kind": code.label}, locator)
        design._code = code
        design._validate_generator()
        return design

    def prepare_design(self, locator: DataLocator) -> None:
        """Validate `family`; the generator validates the other keys."""
        get_family(self.outcome)

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @property
    def cells(self) -> int:
        return self._row_count * len(self._names)

    @property
    def family(self) -> Family:
        return get_family(self.outcome)

    @property
    def truth_fields(self) -> frozenset[str]:
        return self._truth_fields

    def compute_fingerprint(self) -> str:
        return hash_values(self._code.digest, self.parameters)

    def sample(self, seeds: Seeds) -> tuple[Batch, Truth]:
        pairs = zip(seeds.data.tolist(), seeds.model.tolist(), strict=True)
        problems, truths = zip(*(self._generate_replicate(*pair) for pair in pairs), strict=True)
        for problem, seed in zip(problems, seeds.data, strict=True):
            if (problem.n, problem.layout.names) != (self._row_count, self._names):
                raise InputError(
                    f"{self.kind} must return the same rows and columns for every replicate, "
                    f"but gave {problem.n} by {problem.p} for seed {seed} "
                    f"after {self._row_count} by {len(self._names)}"
                )
            if (classes := problem.response.get_classes()) != self._classes:
                raise InputError(
                    f"{self.kind} must return the same classes for every replicate, but gave "
                    f"{', '.join(classes)} for seed {seed} after {', '.join(self._classes)}"
                )
        batch = Batch(
            design=DenseMatrix(np.stack([problem.design.to_dense() for problem in problems])),
            response=stack_responses([problem.response for problem in problems]),
            layout=problems[0].layout,
            family=self.family,
            seeds=seeds.folds,
        )
        return batch, _stack_truths(truths)

    def _validate_generator(self) -> None:
        """Record the replicates' shape, and reject a non-deterministic generator."""
        problem, truth = self._generate_replicate(_VALIDATION_SEED, _VALIDATION_SEED)
        repeated, _ = self._generate_replicate(_VALIDATION_SEED, _VALIDATION_SEED)
        if not (
            np.array_equal(problem.design.to_dense(), repeated.design.to_dense())
            and np.array_equal(problem.y, repeated.y)
        ):
            raise InputError(
                f"{self.kind} gave other data from the same seed: draw every random number "
                "from its `stream`, or from a generator seeded with `stream.seed`"
            )
        self._names, self._row_count = problem.layout.names, problem.n
        self._classes = problem.response.get_classes()
        self._truth_fields = frozenset(truth) - (
            {"beta"} if np.isnan(truth["beta"]).all() else set()
        )

    def _generate_replicate(self, seed: int, model_seed: int) -> tuple[Problem, dict[str, Any]]:
        generator, keywords = self._code.target, dict(self.model_extra or {})
        if "model_stream" in inspect.signature(generator).parameters:
            keywords["model_stream"] = RandomStream(model_seed)
        elif self.samples > 1:
            raise InputError(f"design.samples needs {self.kind} to take `model_stream`")
        try:
            returned = generator(RandomStream(seed), **keywords)
        except Exception as error:
            raise InputError(
                f"{self.kind} failed for seed {seed}: {format_user_error(error)}"
            ) from error
        if not (isinstance(returned, tuple | list) and len(returned) == 3):
            raise InputError(f"{self.kind} must return X, y and the truth")
        X, y, truth = returned
        try:
            names = [str(name) for name in X.columns] if hasattr(X, "columns") else None
            problem = build_array_problem(X, y, family=self.outcome, names=names)
            if problem.dropped_rows:
                raise InputError("some values are missing")
            # The generator may fill the same arrays again for the next replicate.
            problem = replace(
                problem,
                design=DenseMatrix(problem.design.to_dense().copy()),
                response=problem.response.take(np.arange(problem.n)),
            )
            return problem, _validate_truth(truth, problem.p)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.kind}, seed {seed}: {error}") from None


def _validate_truth(truth: Any, p: int) -> dict[str, Any]:
    """Read slopes, None, or a dict of beta, intercept, sigma2, covariance and anything else."""
    fields = truth if isinstance(truth, Mapping) else {"beta": truth}
    parts = {name: value for name, value in fields.items() if value is not None}
    for name, shape in {"beta": (p,), "intercept": (), "sigma2": (), "covariance": (p, p)}.items():
        if name in parts:
            parts[name] = np.array(parts[name], np.float64)
            if parts[name].shape != shape:
                raise InputError(f"the truth's {name} has shape {parts[name].shape}, not {shape}")
    return {"beta": np.full(p, np.nan), **parts}


def _stack_truths(truths: tuple[dict[str, Any], ...]) -> Truth:
    def stack_field(name: str, default: float = np.nan) -> Any:
        return np.array([truth.get(name, default) for truth in truths])

    # Other fields are passed unchanged to user metrics.
    extra_names = truths[0].keys() - {"beta", "intercept", "sigma2", "covariance"}
    return Truth(
        beta=stack_field("beta"),
        intercept=stack_field("intercept", 0.0),
        sigma2=stack_field("sigma2"),
        covariance=stack_field("covariance") if "covariance" in truths[0] else None,
        extras={
            name: np.fromiter((truth.get(name) for truth in truths), object) for name in extra_names
        },
    )
