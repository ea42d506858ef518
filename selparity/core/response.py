"""The response of one problem, or of a batch. Families extend it with their own fields."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from selparity.core.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Response:
    """Array fields have a value for each row; any other field is a setting of the model.

    Fields are named as in the R reference's `problem`, and are None where they do not apply.
    """

    y: Floats

    def take(self, index: Any) -> Self:
        """Index the first axis as NumPy does: rows of a problem, or problems of a batch."""
        return type(self)(
            *[
                value[index] if isinstance(value, np.ndarray) else value
                for value in vars(self).values()
            ]
        )

    def get_arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def get_classes(self) -> tuple[str, ...]:
        """Return the labels that `y` indexes, if the family has a predictor for each class."""
        return ()

    def to_indicators(self) -> Floats:
        """Return 1 for each row's own class and otherwise 0, with the classes as a last axis."""
        return np.eye(len(self.get_classes()))[self.y.astype(np.intp)]

    def get_settings(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if isinstance(value, str)}

    def get_model_arguments(self) -> dict[str, Any]:
        """Return the keywords that a user's function needs beside `y`; not defaults."""
        return {}

    def to_columns(self) -> dict[str, Floats]:
        """Return the columns as a user gives them, under their conventional names."""
        return {"y": self.y}

    def format_formula(self, names: list[str]) -> str:
        """Return the left side of an R formula over `to_columns`, whose R names are `names`."""
        return names[0]

    def to_function_argument(self) -> Floats:
        """Return `y` as a user's function receives it."""
        return self.y

    def get_prior_weights(self, weights: Floats | None) -> Floats | None:
        """Return the weights of the likelihood, given the user's; None means all 1."""
        return weights

    def get_counted_rows(self) -> Flags | None:
        """Return the rows that count as observations in BIC; None means all."""
        return None
