"""The user's tolerances for fits, with the selectors and the rule of `harness.values`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.verdicts import Comparison
from selparity.harness.values.arrays import Tolerance, compare_arrays
from selparity.harness.values.paths import find_match_depth


@dataclass(frozen=True, slots=True)
class FitTolerances:
    """Relative tolerances. An output without one has only the default bound."""

    rtol: float | None = None
    by_output: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.by_output, Mapping):
            raise InputError(f"tolerances must map output names to numbers; got {self.by_output!r}")
        for rtol in (0.0 if self.rtol is None else self.rtol, *self.by_output.values()):
            Tolerance(rtol, 0.0)  # validates it

    def get_rtol(self, output: str) -> float | None:
        """Return the innermost tolerance. As in R's `coef`, the intercept is a coefficient."""
        path = _split_name(output)
        matches: dict[int, float | None] = {
            find_match_depth(name, path): rtol for name, rtol in self.by_output.items()
        }
        matches[-1] = self.get_rtol("coefficients") if output == "intercept" else self.rtol
        return matches[max(matches)]

    def require_applied(self, comparisons: Collection[Comparison]) -> None:
        """Raise InputError if a check would pass with a tolerance that names no compared output."""
        applied = sorted({name for each in comparisons for name in each.tolerances})
        if all(each.passed for each in comparisons):
            compared = sorted({name for each in comparisons for name in each.compared})
            for name in self.by_output:
                if not any(is_selected(output, [name]) for output in applied):
                    numeric = [output for output in compared if not is_selected(output, [name])]
                    raise InputError(
                        f"tolerances: {make_unknown_name_error('numeric output', name, numeric)}"
                    )

    def list_arguments(self) -> list[tuple[str, str]]:
        """Return the equivalent command-line options and their values."""
        general = [] if self.rtol is None else [("rtol", str(self.rtol))]
        return general + [("tolerance", f"{name}={rtol}") for name, rtol in self.by_output.items()]


DEFAULT_TOLERANCES = FitTolerances()


def is_selected(output: str, selectors: Iterable[str] | None) -> bool:
    """Return whether a selector names `output` or its parent; None selects every output."""
    path = _split_name(output)
    return selectors is None or any(find_match_depth(name, path) >= 0 for name in selectors)


def find_exceeding_rows(
    candidate: Floats, reference: Floats, scaled_differences: Floats, bounds: Floats, rtol: float
) -> Flags:
    """Mark the problems with an element beyond both `rtol` and the absolute tolerance.

    The absolute tolerance applies to `scaled_differences`: it is the bound, or `rtol` if smaller.
    """
    size = len(bounds)
    candidate, reference, scaled = (
        each.reshape(size, -1) for each in (candidate, reference, scaled_differences)
    )
    is_beyond = scaled > np.minimum(bounds, rtol)[:, None]
    exceeds = np.asarray(np.isinf(scaled).any(axis=1))
    for row in np.flatnonzero(is_beyond.any(axis=1) & ~exceeds):
        pair = candidate[row, is_beyond[row]], reference[row, is_beyond[row]]
        exceeds[row] = compare_arrays(*pair, Tolerance(rtol, 0.0)).count > 0
    return exceeds


def _split_name(output: str) -> tuple[str, ...]:
    return tuple(output.split("."))
