"""The base class of designs: validated parameters, and replicates drawn by number."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.family import Family, get_family
from selparity.core.problem import Batch
from selparity.runtime.hashing import hash_code
from selparity.simulation.designs.draw import Draw, Seeds, Truth
from selparity.simulation.seeds import derive_replicate_seeds


@dataclass(frozen=True, slots=True)
class DataLocator:
    """Resolves the files and data sets that a design refers to."""

    base: Path
    load_dataset: Callable[[str], Any] | None


class Design(BaseModel):
    """The fields are the keys of a study's [design] table."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    # The R function that draws the same replicates. Without one, R fits the Python arrays.
    r_function: ClassVar[str | None] = None

    kind: str
    samples: int = Field(1, ge=1)  # consecutive replicates that share their coefficients

    @classmethod
    def from_table(cls, table: Mapping[str, Any], locator: DataLocator) -> Self:
        values = {key: _to_toml_value(value) for key, value in table.items()}
        for key in values.keys() & cls.model_fields.keys():
            if isinstance(values[key], float) and values[key].is_integer():  # such as n = 1e3
                values[key] = int(values[key])
        try:
            design = cls.model_validate(values)
        except ValidationError as validation_error:
            raise cls._convert_validation_error(validation_error) from None
        design.prepare_design(locator)
        return design

    def prepare_design(self, locator: DataLocator) -> None:
        """Validate constraints between keys, and precompute values that all replicates share."""

    @abstractmethod
    def sample(self, seeds: Seeds) -> tuple[Batch, Truth]:
        """Draw a replicate for each seed; it must not depend on the other seeds."""

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The coefficients' names."""

    @property
    @abstractmethod
    def cells(self) -> int:
        """The approximate number of array elements per replicate."""

    @property
    def family(self) -> Family:
        return get_family("gaussian")

    @property
    def truth_fields(self) -> frozenset[str]:
        """The fields of `Truth` that are available to metrics."""
        return frozenset({"beta", "covariance", "sigma2"})

    @property
    def heavy_tailed(self) -> bool:
        """Whether the noise variance is infinite."""
        return False

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"kind"}, exclude_none=True, by_alias=True)

    def get_r_parameters(self) -> dict[str, Any]:
        """Return the self-contained `parameters` argument of `r_function`."""
        return self.parameters

    @contextmanager
    def open_r_generator(self) -> Iterator[tuple[str | None, dict[str, Any]]]:
        """Yield the R function and the parameters with which R verifies the replicates."""
        yield self.r_function, self.get_r_parameters()

    def compute_fingerprint(self) -> str:
        """Hash the inputs that determine the replicates, except the seed and selparity's code."""
        return hash_values(self.kind, self.parameters)

    def draw(self, study_seed: int, reps: ArrayLike) -> Draw:
        """Draw the replicates with these numbers, which count from 1."""
        replicate_numbers = np.asarray(reps, np.int64)
        seeds = Seeds(
            data=derive_replicate_seeds(study_seed, replicate_numbers, "data"),
            folds=derive_replicate_seeds(study_seed, replicate_numbers, "folds"),
            model=derive_replicate_seeds(
                study_seed, (replicate_numbers - 1) // self.samples + 1, "model"
            ),
        )
        return Draw(self, *self.sample(seeds), replicate_numbers, seeds.data, seeds.model)

    @classmethod
    def _convert_validation_error(cls, validation_error: ValidationError) -> InputError:
        # A misspelt key also causes a "missing" error; report the unknown key first.
        error = min(validation_error.errors(), key=lambda error: error["type"] != "extra_forbidden")
        key = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            return make_unknown_name_error("design key", key, keys)
        if error["type"] == "missing":
            return InputError(f"design.{'.'.join(map(str, error['loc']))} is missing")
        requirement = error["msg"].removeprefix("Input ")
        return InputError(f"design.{key} {requirement}, not {error['input']!r:.60}")


def hash_values(*parts: Any) -> str:
    return hash_code([json.dumps(parts, sort_keys=True, default=repr)])


def _to_toml_value(value: Any) -> Any:
    """Convert arrays and tuples to the types that the TOML parser returns."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_to_toml_value(item) for item in value] if isinstance(value, tuple | list) else value
